"""The `search_code` tool, which finds lines by plain text or a regular expression."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import re2
from pydantic import Field

from bugs_buddy.core.errors import BadInputError, counted, quoted, shortened
from bugs_buddy.core.layout import is_code
from bugs_buddy.core.workspace import File, Workspace, per_origin
from bugs_buddy.env.tools.base import MAX_NAME_CHARS, BlockingTool, ToolResult
from bugs_buddy.env.tools.context import Context
from bugs_buddy.env.tools.needed_words import Choice, needed_words

_MOST_MATCHES, _MOST_SKIPPED = 200, 100_000
_TINY_BYTES = 64 << 10
_LONGEST_LINE = 240
_PATTERN_MEMORY = 256 << 10  # RE2's time is linear in the text's size and in this limit.


class SearchCode(BlockingTool):
    """Find the lines that hold some text, in any case."""

    query: str = Field(min_length=1, max_length=MAX_NAME_CHARS)
    regex: bool = Field(default=False, description="Read the query as a regular expression (RE2 syntax).")
    path: str = Field(default=".", max_length=MAX_NAME_CHARS, description="A file or folder to search in.")
    offset: int = Field(default=0, ge=0, le=_MOST_SKIPPED, description="How many matches to skip, for the next page.")

    def run_blocking(self, context: Context) -> ToolResult:
        """The data is the paths of the files that matched."""
        matches = self._matches(context, self._pattern())
        skipped = sum(1 for _ in islice(matches, self.offset))
        found = list(islice(matches, _MOST_MATCHES + 1))
        shown = found[:_MOST_MATCHES]
        if skipped and not shown:
            raise BadInputError(f"There are only {counted(skipped, 'matching line')}. Give a smaller offset.")
        lines = [f"{path}:{number}: {shortened(line.decode().strip(), _LONGEST_LINE)}" for path, number, line in shown]
        offers_pages = bool(self.offset) or not _is_tiny(context.workspace)

        def advice(count: int) -> str:
            if offers_pages:
                return f"Go on with offset={self.offset + min(count, len(shown))}, narrow the query, or give a path."
            return "Narrow the query, or give a path."

        if len(found) > _MOST_MATCHES:
            which = "next" if self.offset else "first"
            lines.append(f"[Only the {which} {_MOST_MATCHES} matches are shown. {advice(_MOST_MATCHES)}]")
        return ToolResult("\n".join(lines) or self._nothing(), {path for path, _, _ in shown}, see_more=advice)

    def _nothing(self) -> str:
        """Without the hints, a query that can never match would pass for proof that the text is absent."""
        text = f"No line matches {quoted(self.query)}."
        if "\n" in self.query:
            return f"{text} A match cannot span lines, so search for one of them."
        if not self.regex and any(sign in self.query for sign in ("|", ".*", "\\")):
            return f"{text} It was read as plain text. For a regular expression, set `regex`."
        return text

    def _matches(self, context: Context, pattern: Any) -> Iterator[tuple[str, int, bytes]]:
        workspace, changes = context.workspace, context.workspace.changes
        paths = workspace.files if self.path == "." else workspace.find_files(self.path)
        if context.project:  # Scripts count as source too, or a lock file's matches could crowd out theirs.
            files = _in_order(workspace, paths, _code_in_any_language(workspace))
        else:
            files = _source_first(workspace) if self.path == "." else _in_order(workspace, paths, _sources(workspace))
        candidates: Iterable[tuple[str, File]] = ((path, changes.get(path, file)) for path, file in files)
        for choice in needed_words(self.query, self.regex):
            candidates = _having(choice, candidates)
        return ((path, *each) for path, file in candidates for each in _matching_lines(pattern, file.utf8))

    def _pattern(self) -> Any:
        options = re2.Options()
        options.case_sensitive, options.log_errors, options.max_mem = False, False, _PATTERN_MEMORY
        options.never_capture = options.never_nl = True
        try:
            return re2.compile("(?m)" + (self.query if self.regex else re2.escape(self.query)), options)
        except re2.error as error:
            problem = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
            raise BadInputError(
                f"That regular expression cannot be used: {shortened(problem.replace('(?m)', ''))}. "
                "It is RE2's syntax, with no look-around or back-references. Leave `regex` out for plain text."
            ) from None


def _in_order(workspace: Workspace, paths: Iterable[str], sources: frozenset[str]) -> list[tuple[str, File]]:
    """Puts the source first, since a long answer is cut."""
    return [(path, workspace.origin.files[path]) for path in sorted(paths, key=sources.__contains__, reverse=True)]


@per_origin
def _sources(workspace: Workspace) -> frozenset[str]:
    return frozenset(filter(workspace.layout.is_source, workspace.files))


@per_origin
def _source_first(workspace: Workspace) -> list[tuple[str, File]]:
    return _in_order(workspace, workspace.files, _sources(workspace))


@per_origin
def _code_in_any_language(workspace: Workspace) -> frozenset[str]:
    return frozenset(path for path in workspace.files if is_code(path) and not workspace.layout.is_test(path))


@per_origin
def _is_tiny(workspace: Workspace) -> bool:
    """In a tiny codebase, a narrower query is a better use of a step than another page."""
    return not workspace.is_large and sum(len(file.data) for file in workspace.files.values()) < _TINY_BYTES


def _having(choice: Choice, files: Iterable[tuple[str, File]]) -> Iterator[tuple[str, File]]:
    for each in files:
        for word in choice:
            if word in each[1].vocabulary:
                yield each
                break


def _matching_lines(pattern: Any, text: bytes) -> Iterator[tuple[int, bytes]]:
    number, counted_to, start = 1, 0, 0
    while start < len(text) and (match := pattern.search(text, start)):
        at = match.start()
        if (start := text.rfind(b"\n", 0, at) + 1) == len(text):
            return
        end = found if (found := text.find(b"\n", at)) >= 0 else len(text)
        number += text.count(b"\n", counted_to, start)
        yield number, text[start:end]
        counted_to, start = start, end + 1
