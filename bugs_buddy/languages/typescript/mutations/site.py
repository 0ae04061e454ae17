"""A statement that is being mutated, with helpers that write valid and tidy code in its place."""

from __future__ import annotations

import re
from functools import cached_property

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.typescript.mutations.inference import RoughType
from bugs_buddy.languages.typescript.mutations.precedence import ATOM, fits_at, precedence, with_brackets
from bugs_buddy.languages.typescript.mutations.scopes import Binding, is_in_loop
from bugs_buddy.languages.typescript.mutations.source_file import SourceFile, own_nodes
from bugs_buddy.languages.typescript.nodes import (
    function_around,
    kind_of,
    operator_of,
    parameters_of,
    without_brackets,
)
from bugs_buddy.languages.typescript.syntax import bound_names, field, has_keyword, walk

ASSIGNABLE = ("identifier", "member_expression", "subscript_expression")
ASSIGNMENTS = ("assignment_expression", "augmented_assignment_expression")
_PATTERNS = ("array_pattern", "object_pattern", "rest_pattern", "formal_parameters", "catch_clause")
_MOST_VARIABLES, _MOST_EXPRESSIONS = 12, 400
_ONE_TOKEN = re.compile(r"[\w$]{2}|\+\+|--|//")


class Site:
    """Builds mutations of one statement. `stated` holds the nodes of the user's conditions.

    In each method, `kind` names the mistake that is repaired, and a lower `cost` marks a likelier one.
    """

    def __init__(self, file: SourceFile, statement: Node, line: int, stated: list[Node]) -> None:
        self.file, self.statement, self.line, self.stated = file, statement, line, stated
        self.function, self.is_in_loop = function_around(statement), is_in_loop(statement)
        self.indent, self.type_of = file.indent_of(statement), file.types.of
        self.expressions = [each for each in own_nodes(statement) if not _declares(each)][:_MOST_EXPRESSIONS]
        self._in_body = bool(self.function) or any(each.type == "arrow_function" for each in self.expressions)

    @cached_property
    def parameters(self) -> list[str]:
        return [name for each in parameters_of(self.function) for name in bound_names(each)]

    def variables(self, node: Node, type_: RoughType, *, is_local: bool = True) -> list[Binding]:
        """Returns the variables of that type that are in scope at the node, the nearest first."""
        visible = [each for each in self.file.scopes.at(node).values() if each.is_local == is_local]
        types = ((each, self.file.types.of_binding(each)) for each in visible)
        fitting = [each for each, own in types if type_.accepts(own) and (own.name != "Function" or own == type_)]
        return fitting[:_MOST_VARIABLES]

    def is_compatible(self, node: Node, other: Node) -> bool:
        """Says whether the type of `other` lets it stand in for `node`."""
        return self.type_of(node).accepts(self.type_of(other))

    def expected_type(self, node: Node) -> RoughType:
        """Returns the node's own type or, if that is unknown and the node is returned, the function's."""
        type_, function = self.type_of(node), function_around(node)
        is_returned = kind_of(node.parent) in ("return_statement", "arrow_function")
        return self.file.types.returned_by(function) if function and is_returned and not type_.name else type_

    def can_assign(self, node: Node) -> bool:
        declared = self.file.scopes.at(node).get(text_of(node))
        return not declared.is_constant if declared else node.type in ASSIGNABLE[1:] and "?." not in text_of(node)

    def literals(self, kind: str) -> list[str]:
        """Returns the numbers, or the strings, that appear in the conditions and in the function."""
        return [self.quoted(text) if kind == "string" else text for text, of in self._literals.items() if of == kind]

    @cached_property
    def _literals(self) -> dict[str, str]:
        # A callback also gets the literals of the function around it.
        scope = (function_around(self.function) or self.function) if self.function else self.statement
        found = (node for node in (*self.stated, *walk(scope)) if node.type in ("number", "string"))
        return {text_of(node): node.type for node in found if len(text_of(node)) < 30}

    def quoted(self, literal: str) -> str:
        """Rewrites a string literal with the quotes that the file prefers."""
        quote = self.file.quote
        return literal if quote in literal[1:-1] else quote + literal[1:-1] + quote

    def empty_values(self, type_: RoughType) -> list[str]:
        """Returns the source of that type's empty values, such as `0` or `[]`."""
        known = {"number": ["0"], "string": [self.quoted("''")], "Array": ["[]"], "boolean": ["false", "true"]}
        known |= {"Record": ["{}"], "Map": ["new Map()"], "Set": ["new Set()"], "bigint": ["0n"]}
        return known.get(type_.name, []) if type_.name else ["0", *known["string"], "[]"]

    def splice(self, start: int, end: int, text: str, kind: str, cost: float) -> Mutation:
        return Mutation(self.file.path, start, end, text, self.line, kind, cost, self._in_body)

    def rewrite(self, node: Node, text: str, kind: str, cost: float) -> Mutation:
        """Replaces exactly that node, which need not be an expression."""
        (start, end), source = self.file.span(node), self.file.text
        before = " " if _ONE_TOKEN.match(source[start - 1 : start] + text[:1]) else ""
        after = " " if _ONE_TOKEN.match(text[-1:] + source[end : end + 1]) else ""
        return self.splice(start, end, before + text + after, kind, cost)

    def replace(self, node: Node, text: str, kind: str, cost: float, level: int = ATOM) -> Mutation:
        """Replaces an expression with `text`, whose precedence is `level`. Brackets are added only if needed."""
        whole = with_brackets(node)
        if whole.start_point[0] != node.start_point[0]:
            return self.rewrite(node, text, kind, cost)
        if node.type == "shorthand_property_identifier":
            return self.rewrite(node, f"{text_of(node)}: {text}", kind, cost)
        is_mistaken = text.startswith(("{", "function")) and _may_open_block(whole)
        text = text if fits_at(whole, level) and not is_mistaken else f"({text})"
        opens = self.statement.start_byte == whole.start_byte
        if opens and text[0] in "([`+-/" and not self.file.semicolon:  # It would continue the line above.
            text = text_of(whole)
        return self.rewrite(whole, text, kind, cost)

    def keep(self, node: Node, part: Node, kind: str, cost: float) -> Mutation:
        """Replaces an expression with one of its parts."""
        return self.replace(node, text_of(without_brackets(part)), kind, cost, precedence(without_brackets(part)))

    def swapped(self, one: Node, other: Node, cost: float = 1.5) -> Mutation:
        (start, middle), (resume, end), text = self.file.span(one), self.file.span(other), self.file.text
        return self.splice(start, end, text[resume:end] + text[middle:resume] + text[start:middle], "swap", cost)

    def inserted(self, at: int, lines: list[str], kind: str, cost: float) -> Mutation:
        """Inserts whole lines at an offset, indented like the statement."""
        return self.splice(at, at, "".join(f"{self.indent}{each}\n" for each in lines), kind, cost)

    def conditional(self, test: str, statement: str) -> list[str]:
        """Returns the lines of an `if`, in the file's style."""
        if self.file.uses_braces:
            return [f"if ({test}) {{", self.file.indent_unit + statement, "}"]
        return [f"if ({test}) {statement}"]


def is_written(node: Node) -> bool:
    """Says whether the node is assigned to, incremented or deleted."""
    while node.parent and node.parent.type in ("parenthesized_expression", "non_null_expression"):
        node = node.parent
    parent = node.parent
    if parent is None or parent.type in ("update_expression", *_PATTERNS) or operator_of(parent) == "delete":
        return True
    return parent.type == "pair_pattern" or (parent.type != "binary_expression" and node == field(parent, "left"))


def is_called(node: Node) -> bool:
    return node in (field(node.parent, "function"), field(node.parent, "constructor"))


def is_condition(node: Node) -> bool:
    parent = node.parent
    if parent is None or node == field(parent, "condition"):
        return parent is not None
    if parent.type == "parenthesized_expression" or operator_of(parent) in ("&&", "||"):
        return is_condition(parent)
    return operator_of(parent) == "!"


def can_await(node: Node) -> bool:
    function = function_around(node)
    body = field(function, "body")
    return bool(function and body and has_keyword(function, "async") and node.start_byte >= body.start_byte)


def _may_open_block(node: Node) -> bool:
    start = node.start_byte
    while node.parent and node.parent.start_byte == start:
        node = node.parent
    return node.type.endswith("_statement") or node == field(node.parent, "body")


def _declares(node: Node) -> bool:
    """Says whether the node is a name being declared, or a key, and not a value that is read."""
    parent = node.parent
    if parent is None or node in (field(parent, name) for name in ("name", "pattern", "parameter", "key", "source")):
        return True
    if node.type != "identifier":
        return False
    is_bound = parent.type in (*_PATTERNS, "pair_pattern")
    return is_bound or (parent.type in ("for_in_statement", "assignment_pattern") and node == field(parent, "left"))
