"""Takes a writer's change from the files that it left, and refuses one that is empty or too large."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from bugs_buddy.core.edits import line_changes
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.counted_changes import counted_fix
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.writing.assignment import MOST_LINES
from bugs_buddy.factory.bug_sources.diff import fault_between
from bugs_buddy.languages.python.mutations.syntax import is_docstring
from bugs_buddy.languages.python.statements import parse_python, without_blocks
from bugs_buddy.languages.python.units import Unit, differing, text_of

_MOST_CHARS_A_LINE = 120


@dataclass(frozen=True)
class Change:
    """The healthy code and the buggy, which differ only in library files."""

    healthy: Workspace
    fault: FaultDiff

    @property
    def buggy(self) -> Workspace:
        return self.fault.served

    @cached_property
    def units(self) -> list[Unit]:
        """The functions, constants and imports that differ."""
        return differing(self.healthy, self.buggy)

    @cached_property
    def before(self) -> list[ast.AST]:
        """The statements of those units in the healthy code. A compound one has only its header."""
        return [each for unit in self.units for each in _statements(text_of(self.healthy, unit))]

    @cached_property
    def after(self) -> list[ast.AST]:
        return [each for unit in self.units for each in _statements(text_of(self.buggy, unit))]

    @cached_property
    def added(self) -> list[ast.AST]:
        return _without(self.after, self.before)

    @cached_property
    def removed(self) -> list[ast.AST]:
        return _without(self.before, self.after)


def change_in(healthy: Workspace, edited: Workspace) -> Change:
    """Keeps what was done to the library. Tests and documents stay as they are, so that they cannot mislead."""
    counted, layout = counted_fix(healthy, edited), healthy.layout
    paths = [path for path in counted.changed_since(healthy) if layout.is_library(path)]
    if not paths:
        others = "Changes to tests, documents and other files do not count. " if edited.changed_since(healthy) else ""
        raise BadInputError(f"It changes nothing in the library. {others}Change the library's own code.")
    for path in paths:
        if path not in healthy.files or path not in counted.files:
            raise BadInputError(f"It adds or deletes the file {path}. Change only files that exist.")
        if counted.files[path].text is None:
            raise BadInputError(f"It leaves {path} with bytes that are not text. Undo that.")
    buggy = healthy.with_files({path: counted.files[path] for path in paths})
    if (size := sum(_lines_changed(healthy, buggy, path) for path in paths)) > MOST_LINES:
        raise BadInputError(f"It is too large: {size} lines added and removed, where the limit is {MOST_LINES}.")
    return Change(healthy, fault_between(healthy, buggy))


def _lines_changed(healthy: Workspace, buggy: Workspace, path: str) -> int:
    """A very long line counts as several."""
    old, new = healthy.lines(path), buggy.lines(path)
    changes = (each for each in line_changes(old, new) if each[0] != "equal")
    return sum(1 + len(line) // _MOST_CHARS_A_LINE for _, a, b, c, d in changes for line in (*old[a:b], *new[c:d]))


def _statements(code: str) -> Iterator[ast.AST]:
    tree = parse_python(code) or parse_python(f"class _:\n{code}")  # A method is indented.
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.match_case | ast.ExceptHandler) or (
            isinstance(node, ast.stmt) and not is_docstring(node)
        ):
            yield without_blocks(node)


def _without(statements: list[ast.AST], others: list[ast.AST]) -> list[ast.AST]:
    known = set(map(ast.dump, others))
    return [each for each in statements if ast.dump(each) not in known]


def literals_in(*nodes: ast.AST) -> set[str | int | float]:
    """Returns the numbers and texts, apart from those in the message of an error."""
    inside = (each for node in nodes if not isinstance(node, ast.Raise) for each in ast.walk(node))
    values = (each.value for each in inside if isinstance(each, ast.Constant))
    return {each for each in values if isinstance(each, str | int | float) and not isinstance(each, bool)}
