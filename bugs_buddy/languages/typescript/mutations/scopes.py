"""Finds the variables that are in scope at a node, and where each is declared."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from bugs_buddy.languages.typescript.nodes import (
    LOOPS,
    VARIABLE_DECLARATIONS,
    enclosing,
    function_around,
    kind_of,
    name_of,
    outwards,
    parameters_of,
)
from bugs_buddy.languages.typescript.syntax import FUNCTIONS, bound_names, field, has_keyword, parts


@dataclass(frozen=True)
class Binding:
    name: str
    node: Node
    """A declarator, a parameter, a `for...of`, or a function's or an enum's declaration."""
    is_constant: bool = False
    is_local: bool = True


class Scopes:
    def __init__(self) -> None:
        self._declared: dict[int, list[Binding]] = {}
        self._visible: dict[int, dict[str, Binding]] = {}

    def at(self, node: Node) -> dict[str, Binding]:
        """Returns the names that have a value at the node, the nearest first."""
        if node.id not in self._visible:
            found: dict[str, Binding | None] = {}
            is_deferred = False  # Inside a function, which may run after what is declared below it.
            for scope in outwards(node.parent):
                if scope.id not in self._declared:
                    self._declared[scope.id] = list(_declared_in(scope))[::-1]
                for each in self._declared[scope.id]:
                    is_ready = (is_deferred and not each.is_local) or _ready_from(each.node) <= node.start_byte
                    found.setdefault(each.name, each if is_ready else None)
                is_deferred = is_deferred or scope.type in FUNCTIONS
            self._visible[node.id] = {name: each for name, each in found.items() if each}
        return self._visible[node.id]


def is_in_loop(node: Node) -> bool:
    """Says whether a loop of the node's own function contains it."""
    return kind_of(enclosing(node, {*LOOPS, *FUNCTIONS})) in LOOPS


def own_descendants(function: Node) -> Iterator[Node]:
    """Yields the nodes inside one, without entering nested functions."""
    pending = function.named_children[::-1]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children) if node.type not in FUNCTIONS else ()


def _ready_from(declaration: Node) -> int:
    if declaration.type == "for_in_statement":
        return (field(declaration, "right") or declaration).end_byte
    return 0 if declaration.type in FUNCTIONS else declaration.end_byte


def _declared_in(scope: Node) -> Iterator[Binding]:
    if scope.type in FUNCTIONS:
        yield from (Binding(name, each) for each in parameters_of(scope)[::-1] for name in bound_names(each))
        for each in own_descendants(scope):
            yield from _declared_by(each, is_local=True) if each.type == "variable_declaration" else ()
    elif scope.type == "for_in_statement" and field(scope, "kind"):
        yield from (Binding(name, scope, has_keyword(scope, "const")) for name in bound_names(field(scope, "left")))
    elif scope.type in ("program", "statement_block", "for_statement", "switch_case", "switch_default"):
        is_local = function_around(scope) is not None
        for each in parts(scope):
            yield from _declared_by(field(each, "declaration") or each, is_local=is_local)


def _declared_by(statement: Node, *, is_local: bool) -> Iterator[Binding]:
    if statement.type in VARIABLE_DECLARATIONS:
        for each in parts(statement):
            for name in bound_names(field(each, "name")):
                yield Binding(name, each, has_keyword(statement, "const"), is_local)
    elif statement.type in ("function_declaration", "enum_declaration"):
        yield Binding(name_of(statement), statement, is_constant=True, is_local=False)
