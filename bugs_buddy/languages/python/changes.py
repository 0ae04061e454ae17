"""Finds what differs between two versions of a codebase, statement by statement."""

from __future__ import annotations

import ast
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cachetools import cached

from bugs_buddy.core.edits import line_changes
from bugs_buddy.core.memory import SharedCache
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.statements import FUNCTIONS, Scope, Statement, lines_of, parse_python, statements_of

_BYTES_A_STATEMENT = 3500  # With its syntax tree.
_MOST_PAIRS = 10_000  # Beyond this, statements are paired in order.
_Renames = dict[int, dict[str, str]]  # By the line of each function.


@dataclass(frozen=True)
class Change:
    """One statement replaced, removed or added."""

    path: str
    position: int
    """An index into the old file's statements: the one that is removed, or the one that an addition comes before."""
    old: Statement | None
    new: Statement | None
    lines: frozenset[int]
    """The statement's lines in the old file or, for an addition, the lines beside it."""
    scope: Scope
    """The scope in the old file."""
    order: int
    """Its index in `Difference.changes`."""


class Difference:
    """The changes between two workspaces. It ignores layout, comments, docstrings and the names of local variables."""

    def __init__(self, before: Workspace, after: Workspace) -> None:
        self.changes: list[Change] = []
        for path in filter(before.layout.is_source, after.changed_since(before)):
            old_tree, (new_tree, new, known) = parse_python(before.text(path)), _read(after.files[path].text or "\0")
            if old_tree and new_tree:
                if renames := _local_renames(old_tree, new_tree, before.lines(path), after.lines(path)):
                    new = _renamed(after.text(path), renames)
                self._compare(path, statements_of(old_tree, before.text(path), dict(known)), new)

    def _compare(self, path: str, old: list[Statement], new: list[Statement]) -> None:
        positions = [at for at, statement in enumerate(old) if not statement.is_docstring]
        old_code, new_code = [old[at] for at in positions], [each for each in new if not each.is_docstring]
        positions.append(len(old))
        for tag, old_start, old_end, new_start, new_end in line_changes(old_code, new_code):
            if tag == "equal":
                continue
            for old_at, new_at in _paired(old_code[old_start:old_end], new_code[new_start:new_end]):
                removed = old_code[old_start + old_at] if old_at >= 0 else None
                added = new_code[new_start + new_at] if new_at is not None else None
                at = old_start + (old_at if removed else ~old_at)
                if removed:
                    lines, scope = frozenset(range(removed.first, removed.last + 1)), removed.scope
                else:
                    assert added
                    above, below = old_code[at - 1] if at else None, old_code[at] if at < len(old_code) else None
                    lines, scope = _beside_gap(above, below, added)
                self.changes.append(Change(path, positions[at], removed, added, lines, scope, len(self.changes)))


# A codebase's tasks share their references.
@cached(SharedCache[object, Any](lambda read: _BYTES_A_STATEMENT * len(read[1])), lock=threading.Lock())
def _read(text: str) -> tuple[ast.Module | None, list[Statement], dict[object, str]]:
    tree, known = parse_python(text), dict[object, str]()
    return tree, statements_of(tree, text, known) if tree else [], known


def _paired(old: list[Statement], new: list[Statement]) -> Iterator[tuple[int, int | None]]:
    """Matches each old statement with the new one that is most like it, keeping their order.

    An added statement comes with the complement (`~`) of the old position that it goes before.
    """
    next_new = 0
    by_similarity = len(old) * len(new) <= _MOST_PAIRS
    for old_at, statement in enumerate(old):
        spare = (len(new) - next_new) - (len(old) - old_at) if by_similarity else 0
        if next_new == len(new) or (spare < 0 and not _fits_best(statement, old[old_at:][: 1 - spare], new[next_new])):
            yield old_at, None
            continue
        choices = range(next_new, next_new + max(spare, 0) + 1)
        chosen = max(choices, key=lambda at: _similarity(statement, new[at]))
        yield from ((~old_at, at) for at in range(next_new, chosen))
        yield old_at, chosen
        next_new = chosen + 1
    yield from ((~len(old), at) for at in range(next_new, len(new)))


def _fits_best(statement: Statement, candidates: list[Statement], other: Statement) -> bool:
    return max(candidates, key=lambda each: _similarity(each, other)) is statement


def _similarity(one: Statement, other: Statement) -> float:
    pairs = [{text[at : at + 2] for at in range(len(text))} for text in (one.text[:300], other.text[:300])]
    return len(pairs[0] & pairs[1]) / len(pairs[0] | pairs[1])


def _beside_gap(above: Statement | None, below: Statement | None, added: Statement) -> tuple[frozenset[int], Scope]:
    neighbours = [each for each in (above, below) if each]
    if not neighbours:
        return frozenset({1}), Scope("", 1, 1, is_function=False)
    # At the edge of a function, the next function's header is no neighbour.
    near = [each for each in neighbours if each.scope.name == added.scope.name] or neighbours
    first, last = near[0].first, near[-1].last
    if below not in near:
        last += 1
    scopes = [each.scope for each in near]
    scope = Scope(scopes[0].name, scopes[0].first, max(each.last for each in scopes), scopes[0].is_function)
    return frozenset(range(first, last + 1)), scope if scopes[0].name == scopes[-1].name else scopes[0]


def _local_renames(old: ast.Module, new: ast.Module, old_lines: list[str], new_lines: list[str]) -> _Renames:
    """Maps the locals that were only renamed back to their old names, function by function."""
    old_functions, renames = dict(_functions(old)), _Renames()
    for name, function in _functions(new):
        if name not in old_functions or lines_of(function, new_lines) == lines_of(old_functions[name], old_lines):
            continue
        in_use, were_in_use = _names(function), _names(old_functions[name])
        if in_use <= were_in_use or were_in_use <= in_use:  # A renaming both adds a name and removes one.
            continue
        before, after = _locals(old_functions[name]), _locals(function)
        removed = [each for each in before if each not in in_use]
        added = [each for each in after if each not in were_in_use]
        renamed: dict[str, str] = {}
        for each in added:  # Names are paired by how they are first assigned, and the rest by their order.
            if matches := [other for other in removed if before[other] == after[each]]:
                renamed[each] = matches[0]
                removed.remove(matches[0])
        added = [each for each in added if each not in renamed]
        if len(removed) == len(added):
            renamed.update(zip(added, removed, strict=True))
        if renamed:
            renames[function.lineno] = renamed
    return renames


def _renamed(text: str, renames: _Renames) -> list[Statement]:
    tree = parse_python(text) or ast.Module([], [])  # Its own, since the one from `_read` is shared.
    for _, function in _functions(tree):
        if names := renames.get(function.lineno):
            for node in ast.walk(function):
                if isinstance(node, ast.Name):
                    node.id = names.get(node.id, node.id)
    return statements_of(tree, text)


def _functions(node: ast.Module | ast.ClassDef, prefix: str = "") -> Iterator[tuple[str, ast.stmt]]:
    for each in node.body:
        if isinstance(each, FUNCTIONS):
            yield prefix + each.name, each
        elif isinstance(each, ast.ClassDef):
            yield from _functions(each, f"{prefix}{each.name}.")


def _names(function: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}


def _locals(function: ast.AST) -> dict[str, tuple[str, ...]]:
    """Returns the function's variables in order, each with the shape of the statement that first binds it."""
    found: dict[str, tuple[str, ...]] = {}
    statements = [node for node in ast.walk(function) if isinstance(node, ast.stmt) and node is not function]
    for statement in sorted(statements, key=lambda node: (node.lineno, node.col_offset)):
        own = [child for child in ast.iter_child_nodes(statement) if not isinstance(child, ast.stmt)]
        nodes = [node for child in own for node in ast.walk(child)]
        shape = tuple(type(node).__name__ + str(getattr(node, "attr", "")) for node in nodes)
        for node in nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                found.setdefault(node.id, shape)
    return found
