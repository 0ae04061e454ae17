"""Finds the lines that a fix leaves unchanged, and that are just as much the fault."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.changes import Change
from bugs_buddy.languages.python.statements import Statement, parse_python, statements_of

_LATER_CLAUSES = ("else:", "elif ", "except", "finally:")
_LONGEST_SWAPPED = 12  # In statements. Of a longer block, only the header counts.


def equally_faulty_lines(served: Workspace, path: str, changes: Sequence[Change]) -> Iterator[int]:
    """Yields the other end of a move or a swap, and the header of an `if`, loop or `try` that lacks a clause."""
    added = [(change, change.new) for change in changes if change.new]
    removed = [(change, change.old) for change in changes if change.old]
    moves = [
        (addition.position, removal.position)
        for addition, new in added
        for removal, old in removed
        if old.text == new.text and old.scope.name == new.scope.name and addition is not removal
    ]
    clauses = [
        (change, new) for change, new in added if new.text.startswith(_LATER_CLAUSES) and not _had_clause(change)
    ]
    if not (moves or clauses) or not (tree := parse_python(served.text(path))):
        return
    statements = statements_of(tree, served.text(path))
    found = [each for change, clause in clauses for each in _earlier_clauses(statements[: change.position], clause)]
    changed = {change.position for change, _ in removed}
    for destination, origin in moves:
        between = range(min(destination, origin), max(destination, origin))
        found += _ends([statements[at] for at in between if at not in changed and not statements[at].is_docstring])
    for statement in found:
        yield from range(statement.first, statement.last + 1)


def _had_clause(change: Change) -> bool:
    return change.old is not None and change.old.text.startswith(_LATER_CLAUSES)


def _earlier_clauses(above: Sequence[Statement], clause: Statement) -> Iterator[Statement]:
    """Yields the headers of the compound statement that the clause belongs to."""
    for statement in reversed(above):
        if statement.depth > clause.depth:
            continue
        if statement.depth < clause.depth:
            return
        if statement.opens_block:
            yield statement
            if not statement.text.startswith(_LATER_CLAUSES):
                return


def _ends(passed: list[Statement]) -> list[Statement]:
    """Returns the first and last statements that a moved one passed. Moving those instead would be the same fix."""
    if not passed:
        return []
    depth = min(each.depth for each in passed)
    starts = [each for each in passed if each.depth == depth and not each.text.startswith(_LATER_CLAUSES)] or passed
    if len(starts) == 1 and len(passed) <= _LONGEST_SWAPPED:
        return passed
    return [starts[0], starts[-1]]
