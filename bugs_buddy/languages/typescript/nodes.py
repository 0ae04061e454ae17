"""Helpers on TypeScript syntax trees that the type reader, the mutations and the measures of a patch share."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from tree_sitter import Node

from bugs_buddy.languages.parsing import parse, text_of
from bugs_buddy.languages.typescript.syntax import CLASSES, FUNCTIONS, bound_names, field, grammar_for, parts, walk

LOOPS = ("for_statement", "for_in_statement", "while_statement", "do_statement")
JUMPS = ("return_statement", "throw_statement", "break_statement", "continue_statement")
VARIABLE_DECLARATIONS = ("lexical_declaration", "variable_declaration")
NAMES = ("identifier", "shorthand_property_identifier")
LITERALS = ("number", "string", "true", "false", "null", "undefined")
ORDERINGS = ("<", "<=", ">", ">=")
EQUALITIES = ("==", "===", "!=", "!==")
COMPARISONS = (*ORDERINGS, *EQUALITIES, "in", "instanceof")
ARITHMETIC = ("-", "*", "/", "%", "**", "<<", ">>", ">>>", "&", "|", "^")
"""The operators that always give a number, which `+` does not."""


def kind_of(node: Node | None) -> str:
    return "" if node is None else node.type


def outwards(node: Node | None) -> Iterator[Node]:
    """Yields the node, and then its ancestors."""
    while node is not None:
        yield node
        node = node.parent


def enclosing(node: Node, kinds: Collection[str]) -> Node | None:
    """Returns the nearest ancestor of one of these kinds."""
    return next((each for each in outwards(node.parent) if each.type in kinds), None)


def function_around(node: Node) -> Node | None:
    return enclosing(node, FUNCTIONS)


def first_part(node: Node | None) -> Node | None:
    return next(iter(parts(node)), None)


def operator_of(node: Node | None) -> str:
    return text_of(field(node, "operator"))


def name_of(node: Node | None) -> str:
    return text_of(field(node, "name"))


def without_brackets(node: Node) -> Node:
    while node.type == "parenthesized_expression" and parts(node):
        node = parts(node)[0]
    return node


def parameters_of(function: Node | None) -> list[Node]:
    only = field(function, "parameter")
    return [only] if only else parts(field(function, "parameters"))


def declared_names(statement: Node) -> set[str]:
    """Returns the variables that a statement declares, or else its own name if it has one."""
    if statement.type in VARIABLE_DECLARATIONS:
        return {name for each in parts(statement) for name in bound_names(field(each, "name"))}
    return {name_of(statement)} - {""}


def call_parts(node: Node | None) -> tuple[Node | None, str, list[Node]]:
    """Returns the object, the name and the arguments of a call. The name is empty for any other node."""
    called, arguments = field(node, "function") or field(node, "constructor"), field(node, "arguments")
    if kind_of(arguments) != "arguments":
        return None, "", []
    return field(called, "object"), text_of(field(called, "property") or called), parts(arguments)


def class_members(node: Node) -> list[Node]:
    return [each for each in parts(field(node, "body")) if each.type != "decorator"] if node.type in CLASSES else []


def member_named(node: Node, name: str) -> Node | None:
    """Returns a class's last member of that name, which is the one that follows any overloads."""
    return next((each for each in reversed(class_members(node)) if name_of(each) == name), None)


def names_in(node: Node) -> set[str]:
    return {text_of(each) for each in walk(node) if each.type in NAMES}


def condition_nodes(conditions: Sequence[str]) -> list[Node]:
    """Returns every node of the expressions that parse."""
    trees = (parse(f"({each}\n)", grammar_for(".ts")) for each in conditions)
    return [node for tree in trees if not tree.has_error for node in walk(tree)]
