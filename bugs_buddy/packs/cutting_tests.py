"""Takes tests out of their files, along with the imports, fixtures and headings that only they needed."""

from __future__ import annotations

import ast
import itertools
import re
import threading
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from cachetools import LRUCache, cached

from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.python.cutting import is_comment, with_blanks, with_comments
from bugs_buddy.languages.python.mutations.syntax import bound_by
from bugs_buddy.languages.python.statements import FUNCTIONS, first_line, parse_python
from bugs_buddy.languages.python.walking import walk
from bugs_buddy.packs.format import Cut, Cuts

_LONGEST_IMPORT = 88
_IMPORT = re.compile(r"^[ \t]*(?:from|import) (.*)", re.MULTILINE)


def name_of_test(test: str) -> str:
    """Returns the name of the function in a test's id."""
    return test.partition("[")[0].rpartition("::")[2]


def cuts_for(workspace: Workspace, tests: Collection[str]) -> Cuts:
    """Returns the cuts that take out the tests with these ids, as far as they can be taken out."""
    cuts = {}
    for path in sorted({test.partition("::")[0] for test in tests}):
        if stands_alone(workspace, path):
            file = FileOfTests(workspace, path)
            names = {name_of_test(test) for test in tests if test.startswith(f"{path}::")}
            if names := names.intersection(file.removable):
                cuts[path] = file.cuts(names)
    return cuts


def with_cuts(workspace: Workspace, path: str, cuts: list[Cut]) -> File:
    lines = [f"{line}\n" for line in workspace.lines(path)]
    for first, last, text in sorted(cuts, reverse=True):
        lines[first - 1 : last] = [text]
    return workspace.files[path].rewritten("".join(lines))


def with_all_cuts(workspace: Workspace, cuts: Cuts) -> Workspace:
    return (
        workspace.with_files({path: with_cuts(workspace, path, each) for path, each in cuts.items()})
        if cuts
        else workspace
    )


def stands_alone(healthy: Workspace, path: str) -> bool:
    """Says whether the path is a file of tests that no other imports."""
    if not (path in healthy.files and path.endswith(".py") and healthy.layout.is_test(path)):
        return False
    return _importers(healthy).get(PurePosixPath(path).stem, set()) <= {path}


@cached(LRUCache(4), key=lambda healthy: healthy.digest, lock=threading.Lock())
def _importers(healthy: Workspace) -> dict[str, set[str]]:
    """Maps each imported name to the files that import it."""
    found: dict[str, set[str]] = {}
    for path, file in healthy.files.items():
        for line in _IMPORT.findall(file.text or "") if path.endswith(".py") else ():
            for word in re.findall(r"\w+\b(?!\.)", line):
                found.setdefault(word, set()).add(path)
    return found


def mentions(node: ast.AST) -> Counter[str]:
    """Counts the names in a node. Parameters and strings count too, since they can ask for a fixture."""
    words = (getattr(each, field, None) for each in walk(node) for field in ("id", "attr", "arg", "value"))
    return Counter(word for word in words if isinstance(word, str))


def _is_test(node: ast.stmt) -> bool:
    return isinstance(node, FUNCTIONS) and node.name.startswith("test")


class FileOfTests:
    """A file from which tests can be cut. `removable` names those that nothing else in it needs."""

    def __init__(self, healthy: Workspace, path: str) -> None:
        self.path, self._lines = path, healthy.lines(path)
        tree = parse_python(healthy.text(path)) or ast.Module([], [])
        self._top = tree.body
        self._classes = [each for each in self._top if isinstance(each, ast.ClassDef)]
        members = [member for each in self._classes for member in each.body]
        self._mentions = {each: mentions(each) for each in self._top + members}
        self._used = Counter[str]()
        for each in self._top:
            self._used.update(self._mentions[each])
        self._tests = list(filter(_is_test, self._top + members))
        # A class that others need can't go, so it must not be left empty.
        kept = {each.body[-1] for each in self._classes if not self._can_be_removed(each)}
        kept |= {test for test in self._tests if test.end_lineno == test.lineno and test.col_offset}
        pinned = {getattr(each, "name", "") for each in kept}
        names = dict.fromkeys(getattr(each, "name", "") for each in self._tests)
        self.removable = [name for name in names if name not in pinned and not self._used[name]]

    def _can_be_removed(self, node: ast.ClassDef) -> bool:
        is_plain = all(ast.unparse(base).endswith(("TestCase", "object")) for base in node.bases)
        return is_plain and not self._used[node.name]

    def cuts(self, names: set[str]) -> list[Cut]:
        """Returns the cuts that remove the named tests, and everything that only they used."""
        removed: set[ast.stmt] = {each for each in self._tests if getattr(each, "name", "") in names}
        for each in self._classes:
            tests = list(filter(_is_test, each.body))
            if tests and removed.issuperset(tests) and self._can_be_removed(each):
                removed = removed - set(tests) | {each}
        left = self._used - sum((self._mentions[each] for each in removed), Counter[str]())
        while unused := [each for each in self._top if each not in removed and self._is_now_unused(each, left)]:
            removed.update(unused)
            left -= sum((self._mentions[each] for each in unused), Counter[str]())
        rest = [each for each in self._top if each not in removed]
        blocks = [(self._top, 0), *((each.body, each.lineno) for each in self._classes if each not in removed)]
        cuts = [cut for block, floor in blocks for cut in self._cuts_in(block, floor, removed)]
        cuts += [cut for each in rest for cut in self._narrowed_import(each, left)]
        return _merged(cuts)

    def _is_now_unused(self, node: ast.stmt, left: Counter[str]) -> bool:
        """Says whether only the removed code used this import, helper or constant."""
        match node:
            case ast.Import(names) | ast.ImportFrom(names=names):
                return all(self._became_unused(bound_by(each), left) for each in names)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                has_tests = any(map(_is_test, [node, *node.body])) or name.startswith("Test")
                is_automatic = "autouse" in self._mentions[node]
                return (
                    not has_tests and not is_automatic and self._became_unused(name, left, self._mentions[node][name])
                )
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                return self._became_unused(name, left, own=1)
        return False

    def _became_unused(self, name: str, left: Counter[str], own: int = 0) -> bool:
        return left[name] <= own < self._used[name]

    def _cuts_in(self, block: list[ast.stmt], floor: int, removed: set[ast.stmt]) -> Iterator[Cut]:
        lines = self._lines
        for is_removed, places in itertools.groupby(range(len(block)), lambda at: block[at] in removed):
            run = list(places)
            above, closes = block[run[0] - 1].end_lineno or 0 if run[0] else floor, run[-1] == len(block) - 1
            if is_removed:
                first, last = first_line(block[run[0]]), block[run[-1]].end_lineno or 0
                first, last = with_comments(lines, first, last, above) if above else (first, last)
                # A heading with nothing left under it goes too.
                if above and (closes or _opens_with_heading(lines[last:])):
                    first = next(at for at in range(above + 1, first + 1) if lines[at - 1].strip())
                yield *with_blanks(lines, first, last, opens=first == floor + 1, closes=closes), ""

    def _narrowed_import(self, node: ast.stmt, left: Counter[str]) -> Iterator[Cut]:
        if not isinstance(node, ast.ImportFrom):
            return
        kept = [ast.unparse(each) for each in node.names if not self._became_unused(bound_by(each), left)]
        if len(kept) < len(node.names):
            start = f"from {'.' * node.level}{node.module or ''} import "
            text = start + ", ".join(kept)
            if node.end_lineno != node.lineno and len(text) > _LONGEST_IMPORT:
                text = start + "(\n" + "".join(f"    {name},\n" for name in kept) + ")"
            yield node.lineno, node.end_lineno or 0, text + "\n"


def _opens_with_heading(lines: Sequence[str]) -> bool:
    """Says whether the lines begin with a comment that stands apart from the code below it."""
    paragraph = list(itertools.takewhile(str.strip, itertools.dropwhile(lambda line: not line.strip(), lines)))
    return all(map(is_comment, paragraph))


def _merged(cuts: list[Cut]) -> list[Cut]:
    """Joins cuts that overlap, since two may have claimed the same blank lines."""
    merged: list[Cut] = []
    for first, last, text in sorted(cuts):
        if merged and first <= merged[-1][1]:
            first, end, earlier = merged.pop()
            last, text = max(last, end), earlier + text
        merged.append((first, last, text))
    return merged
