"""Which names can be used at a place, and where each is declared."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.syntax import FUNCTIONS, bound_names, field, has_keyword, parts, walk

LOOPS = ("for_statement", "for_in_statement", "while_statement", "do_statement")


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
        """Those that have a value there, the nearest first."""
        if node.id not in self._visible:
            found: dict[str, Binding | None] = {}
            is_deferred = False  # Inside a function, which may run after what is declared below it.
            for scope in ancestors(node):
                if scope.id not in self._declared:
                    self._declared[scope.id] = list(_declared_in(scope))[::-1]
                for each in self._declared[scope.id]:
                    is_ready = (is_deferred and not each.is_local) or _ready_from(each.node) <= node.start_byte
                    found.setdefault(each.name, each if is_ready else None)
                is_deferred = is_deferred or scope.type in FUNCTIONS
            self._visible[node.id] = {name: each for name, each in found.items() if each}
        return self._visible[node.id]


def ancestors(node: Node) -> Iterator[Node]:
    above = node.parent
    while above is not None:
        yield above
        above = above.parent


def function_around(node: Node) -> Node | None:
    return next((each for each in ancestors(node) if each.type in FUNCTIONS), None)


def loops_around(node: Node) -> list[Node]:
    """Within its function, the innermost first."""
    found = []
    for each in ancestors(node):
        if each.type in FUNCTIONS:
            break
        found += [each] * (each.type in LOOPS)
    return found


def parameters_of(function: Node | None) -> list[Node]:
    only = field(function, "parameter")
    return [only] if only else parts(field(function, "parameters"))


def within(function: Node) -> Iterator[Node]:
    """Its nodes, without those of the functions inside it."""
    pending = function.named_children[::-1]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children) if node.type not in FUNCTIONS else ()


def names_in(node: Node) -> set[str]:
    return {text_of(each) for each in walk(node) if each.type in ("identifier", "shorthand_property_identifier")}


def _ready_from(declaration: Node) -> int:
    if declaration.type == "for_in_statement":
        return (field(declaration, "right") or declaration).end_byte
    return 0 if declaration.type in FUNCTIONS else declaration.end_byte


def _declared_in(scope: Node) -> Iterator[Binding]:
    if scope.type in FUNCTIONS:
        yield from (Binding(name, each) for each in parameters_of(scope)[::-1] for name in bound_names(each))
        for each in within(scope):
            yield from _declared_by(each, is_local=True) if each.type == "variable_declaration" else ()
    elif scope.type == "for_in_statement" and field(scope, "kind"):
        yield from (Binding(name, scope, has_keyword(scope, "const")) for name in bound_names(field(scope, "left")))
    elif scope.type in ("program", "statement_block", "for_statement", "switch_case", "switch_default"):
        is_local = function_around(scope) is not None
        for each in parts(scope):
            yield from _declared_by(field(each, "declaration") or each, is_local=is_local)


def _declared_by(statement: Node, *, is_local: bool) -> Iterator[Binding]:
    if statement.type in ("lexical_declaration", "variable_declaration"):
        for each in parts(statement):
            for name in bound_names(field(each, "name")):
                yield Binding(name, each, has_keyword(statement, "const"), is_local)
    elif statement.type in ("function_declaration", "enum_declaration"):
        yield Binding(text_of(field(statement, "name")), statement, is_constant=True, is_local=False)
