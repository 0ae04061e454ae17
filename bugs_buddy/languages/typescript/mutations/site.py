"""A statement in its file, with what a mutation needs to know in order to write valid, tidy code there."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from tree_sitter import Node

from bugs_buddy.languages.parsing import parse, text_of
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.typescript.mutations.binding import ATOM, bare, binding, fits_at, outermost, symbol_of
from bugs_buddy.languages.typescript.mutations.module import Module, own_nodes
from bugs_buddy.languages.typescript.mutations.scopes import (
    Binding,
    ancestors,
    function_around,
    loops_around,
    parameters_of,
)
from bugs_buddy.languages.typescript.mutations.sorts import Sort
from bugs_buddy.languages.typescript.syntax import FUNCTIONS, bound_names, field, grammar_for, has_keyword, parts, walk

PLACES = ("identifier", "member_expression", "subscript_expression")
ASSIGNMENTS = ("assignment_expression", "augmented_assignment_expression")
_PATTERNS = ("array_pattern", "object_pattern", "rest_pattern", "formal_parameters", "catch_clause")
_MOST_VARIABLES, _MOST_EXPRESSIONS = 12, 400
_GLUED = re.compile(r"[\w$]{2}|\+\+|--|//")


def stated_in(conditions: Sequence[str]) -> list[Node]:
    """The nodes of those that parse."""
    trees = (parse(f"({each}\n)", grammar_for(".ts")) for each in conditions)
    return [node for tree in trees if not tree.has_error for node in walk(tree)]


class Site:
    def __init__(self, module: Module, statement: Node, line: int, stated: list[Node]) -> None:
        self.module, self.statement, self.line, self.stated = module, statement, line, stated
        self.function, self.loops = function_around(statement), loops_around(statement)
        self.indent, self.sort = module.indent_of(statement), module.sorts.of
        self.expressions = [each for each in own_nodes(statement) if not _declares(each)][:_MOST_EXPRESSIONS]
        self._in_body = bool(self.function) or any(each.type == "arrow_function" for each in self.expressions)

    @cached_property
    def parameters(self) -> list[str]:
        return [name for each in parameters_of(self.function) for name in bound_names(each)]

    def variables(self, node: Node, sort: Sort, *, is_local: bool = True) -> list[Binding]:
        """Those that can stand there, the nearest first."""
        visible = [each for each in self.module.scopes.at(node).values() if each.is_local == is_local]
        sorts = ((each, self.module.sorts.of_binding(each)) for each in visible)
        fitting = [each for each, own in sorts if sort.accepts(own) and (own.name != "Function" or own == sort)]
        return fitting[:_MOST_VARIABLES]

    def needed(self, node: Node) -> Sort:
        """Its own sort, or if that is unknown and it is returned, the function's."""
        sort, function = self.sort(node), function_around(node)
        is_returned = node.parent is not None and node.parent.type in ("return_statement", "arrow_function")
        return self.module.sorts.returned_by(function) if function and is_returned and not sort.name else sort

    def can_assign(self, node: Node) -> bool:
        declared = self.module.scopes.at(node).get(text_of(node))
        return not declared.is_constant if declared else node.type in PLACES[1:] and "?." not in text_of(node)

    def literals(self, kind: str) -> list[str]:
        """The numbers or strings of the specification and of the function."""
        return [self.quoted(text) if kind == "string" else text for text, of in self._literals.items() if of == kind]

    @cached_property
    def _literals(self) -> dict[str, str]:
        scope = [each for each in ancestors(self.statement) if each.type in FUNCTIONS][:2][-1:] or [self.statement]
        found = (node for node in (*self.stated, *walk(scope[0])) if node.type in ("number", "string"))
        return {text_of(node): node.type for node in found if len(text_of(node)) < 30}

    def quoted(self, literal: str) -> str:
        """With the quotes that the file prefers."""
        quote = self.module.quote
        return literal if quote in literal[1:-1] else quote + literal[1:-1] + quote

    def empties(self, sort: Sort) -> list[str]:
        """What stands for nothing, in that sort."""
        known = {"number": ["0"], "string": [self.quoted("''")], "Array": ["[]"], "boolean": ["false", "true"]}
        known |= {"Record": ["{}"], "Map": ["new Map()"], "Set": ["new Set()"], "bigint": ["0n"]}
        return known.get(sort.name, []) if sort.name else ["0", *known["string"], "[]"]

    def splice(self, start: int, end: int, text: str, kind: str, oddity: float) -> Mutation:
        return Mutation(self.module.path, start, end, text, self.line, kind, oddity, self._in_body)

    def rewrite(self, node: Node, text: str, kind: str, oddity: float) -> Mutation:
        """Exactly that node, which need not be an expression."""
        (start, end), source = self.module.span(node), self.module.text
        before, after = source[start - 1 : start] + text[:1], text[-1:] + source[end : end + 1]
        return self.splice(
            start, end, " " * bool(_GLUED.match(before)) + text + " " * bool(_GLUED.match(after)), kind, oddity
        )

    def replace(self, node: Node, text: str, kind: str, oddity: float, binds: int = ATOM) -> Mutation:
        """An expression, with brackets only if it needs them."""
        whole = outermost(node)
        if whole.start_point[0] != node.start_point[0]:
            return self.rewrite(node, text, kind, oddity)
        if node.type == "shorthand_property_identifier":
            return self.rewrite(node, f"{text_of(node)}: {text}", kind, oddity)
        is_mistaken = text.startswith(("{", "function")) and _may_open_block(whole)
        text = text if fits_at(whole, binds) and not is_mistaken else f"({text})"
        opens = self.statement.start_byte == whole.start_byte
        if opens and text[0] in "([`+-/" and not self.module.end:  # It would continue the line above.
            text = text_of(whole)
        return self.rewrite(whole, text, kind, oddity)

    def keep(self, node: Node, part: Node, kind: str, oddity: float) -> Mutation:
        """Only that part of it."""
        return self.replace(node, text_of(bare(part)), kind, oddity, binding(bare(part)))

    def swapped(self, one: Node, other: Node, oddity: float = 1.5) -> Mutation:
        (start, middle), (resume, end), text = self.module.span(one), self.module.span(other), self.module.text
        return self.splice(start, end, text[resume:end] + text[middle:resume] + text[start:middle], "swap", oddity)

    def inserted(self, at: int, lines: list[str], kind: str, oddity: float) -> Mutation:
        """At the start of a line, at the statement's depth."""
        return self.splice(at, at, "".join(f"{self.indent}{each}\n" for each in lines), kind, oddity)

    def conditional(self, test: str, statement: str) -> list[str]:
        """The lines of an `if`, as the file writes one."""
        if self.module.uses_braces:
            return [f"if ({test}) {{", self.module.step + statement, "}"]
        return [f"if ({test}) {statement}"]


def is_written(node: Node) -> bool:
    """Assigned to, incremented or deleted."""
    while node.parent and node.parent.type in ("parenthesized_expression", "non_null_expression"):
        node = node.parent
    parent = node.parent
    if parent is None or parent.type in ("update_expression", *_PATTERNS) or symbol_of(parent) == "delete":
        return True
    return parent.type == "pair_pattern" or (parent.type != "binary_expression" and node == field(parent, "left"))


def is_called(node: Node) -> bool:
    return node in (field(node.parent, "function"), field(node.parent, "constructor"))


def is_condition(node: Node) -> bool:
    parent = node.parent
    if parent is None or node == field(parent, "condition"):
        return parent is not None
    if parent.type == "parenthesized_expression" or symbol_of(parent) in ("&&", "||"):
        return is_condition(parent)
    return symbol_of(parent) == "!"


def can_await(node: Node) -> bool:
    function = function_around(node)
    body = field(function, "body")
    return bool(function and body and has_keyword(function, "async") and node.start_byte >= body.start_byte)


def call_parts(node: Node | None) -> tuple[Node | None, str, list[Node]]:
    """The object, the name and the arguments of a call. The name is empty for anything else."""
    called, arguments = field(node, "function") or field(node, "constructor"), field(node, "arguments")
    if arguments is None or arguments.type != "arguments":
        return None, "", []
    return field(called, "object"), text_of(field(called, "property") or called), parts(arguments)


def _may_open_block(node: Node) -> bool:
    start = node.start_byte
    while node.parent and node.parent.start_byte == start:
        node = node.parent
    return node.type.endswith("_statement") or node == field(node.parent, "body")


def _declares(node: Node) -> bool:
    """It is a name being declared or a key, and not a value."""
    parent = node.parent
    if parent is None or node in (field(parent, name) for name in ("name", "pattern", "parameter", "key", "source")):
        return True
    if node.type != "identifier":
        return False
    is_bound = parent.type in (*_PATTERNS, "pair_pattern")
    return is_bound or (parent.type in ("for_in_statement", "assignment_pattern") and node == field(parent, "left"))
