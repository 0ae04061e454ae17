"""Cuts a project's code into the passages that a search ranks."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import call_graph
from bugs_buddy.languages.source_files import name_row

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_IMPORT = re.compile(r"(import|from)\s|(const|let|var)\s.*=\s*require\(")
_MOST_LOOSE_LINES = 60


@dataclass(frozen=True)
class Passage:
    path: str
    name: str
    """Empty for code outside any definition, such as a table or a handler with no name."""
    first: int
    last: int
    header: str
    code: str
    """Its text, without the definitions inside it."""

    @cached_property
    def words(self) -> tuple[str, str, str]:
        """The words of its name, of its path and of its code."""
        return words_in(self.name), words_in(self.path.rpartition(".")[0]), words_in(self.code)


def words_in(text: str) -> str:
    """`parseHTTPDate` and `parse_http_date` both give `parse http date`."""
    return " ".join(_WORD.findall(text)).lower()


def passages_in(workspace: Workspace, paths: Iterable[str]) -> Iterator[Passage]:
    graph = call_graph(workspace)
    for path in paths:
        lines, symbols = workspace.lines(path), graph.symbols(path)
        owners = [""] * len(lines)
        for each in sorted(symbols.definitions.values(), key=lambda each: each.first - each.last):  # Inner ones last.
            start = each.first - 1
            while start and lines[start - 1].lstrip().startswith(("#", "//", "/*", "*")):
                start -= 1
            owners[start : each.last] = [each.name] * len(owners[start : each.last])
        rows = defaultdict[str, list[int]](list)
        for row, owner in enumerate(owners):
            rows[owner].append(row)
        for name, each in symbols.definitions.items():
            header = lines[min(name_row(symbols, each), len(lines) - 1)].strip()
            yield Passage(path, name, each.first, each.last, header, "\n".join(lines[row] for row in rows[name]))
        for run in _paragraphs(lines, rows[""]):
            own = [lines[row] for row in run]
            header = next((line for line in own if not line.lstrip().startswith(("#", "/", "*"))), own[0])
            yield Passage(path, "", run[0] + 1, run[-1] + 1, header.strip(), "\n".join(own))


def _paragraphs(lines: list[str], rows: list[int]) -> Iterator[list[int]]:
    """Groups rows into paragraphs. A new one starts at an unindented line after a gap."""
    run: list[int] = []
    for row in (row for row in rows if lines[row].strip() and not _IMPORT.match(lines[row])):
        if run and ((row > run[-1] + 1 and not lines[row][0].isspace()) or row - run[0] >= _MOST_LOOSE_LINES):
            yield run
            run = []
        run.append(row)
    if run:
        yield run
