"""Operator precedence, which lets a mutation write brackets where they are needed and nowhere else."""

from __future__ import annotations

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.nodes import operator_of, without_brackets
from bugs_buddy.languages.typescript.syntax import field, parts

_LEVELS = (
    "??",
    "||",
    "&&",
    "|",
    "^",
    "&",
    "== != === !==",
    "< <= > >= in instanceof",
    "<< >> >>>",
    "+ -",
    "* / %",
    "**",
)
LEVEL = {symbol: level for level, symbols in enumerate(_LEVELS, 3) for symbol in symbols.split()}
ITEM, TERNARY, COALESCE, EQUALITY, SUM, PRODUCT = 1, 2, LEVEL["??"], LEVEL["=="], LEVEL["+"], LEVEL["*"]
UNARY, ATOM = 15, 17
_PREFIXED = ("unary_expression", "await_expression", "type_assertion")
_CASTS = ("as_expression", "satisfies_expression")
_PRECEDENCE = {
    "sequence_expression": 0,
    **dict.fromkeys(("assignment_expression", "augmented_assignment_expression"), ITEM),
    **dict.fromkeys(("arrow_function", "yield_expression", "spread_element"), ITEM),
    "ternary_expression": TERNARY,
    **dict.fromkeys(_CASTS, TERNARY),  # A type swallows a `<` or `|` after it.
    **dict.fromkeys(_PREFIXED, UNARY),
    **dict.fromkeys(("update_expression", "number"), UNARY + 1),
}


def precedence(node: Node) -> int:
    return LEVEL[operator_of(node)] if node.type == "binary_expression" else _PRECEDENCE.get(node.type, ATOM)


def operands(node: Node) -> tuple[Node, Node]:
    return parts(node)[0], parts(node)[-1]


def with_brackets(node: Node) -> Node:
    """Returns the expression with the brackets around it, unless they belong to an `if` or the like."""
    while (above := node.parent) and above.type == "parenthesized_expression":
        if field(above.parent, "condition") == above or field(above.parent, "body"):
            break
        node = above
    return node


def source_of(node: Node, least: int = ITEM) -> str:
    """Returns an expression's source, in brackets if its precedence is below `least`."""
    node = without_brackets(node)
    return f"({text_of(node)})" if precedence(node) < least else text_of(node)


def fits_beside(level: int, symbol: str, *, is_left: bool) -> bool:
    """Says whether an operand of that precedence needs no brackets beside the operator.

    `??` can't be mixed with `||` or `&&`, and the left side of `**` can't have a sign.
    """
    if symbol == "??":
        return level > LEVEL["&&"] or (is_left and level == COALESCE)
    if symbol == "**":
        return level > UNARY if is_left else level >= LEVEL[symbol]
    return level >= LEVEL[symbol] if is_left or symbol in ("&&", "||") else level > LEVEL[symbol]


def operand(node: Node, symbol: str, *, is_left: bool = True) -> str:
    return source_of(node, 0 if fits_beside(precedence(without_brackets(node)), symbol, is_left=is_left) else ATOM + 1)


def joined(left: Node, symbol: str, right: Node) -> str:
    return f"{operand(left, symbol)} {symbol} {operand(right, symbol, is_left=False)}"


def fits_at(node: Node, level: int) -> bool:
    """Says whether an expression of that precedence can replace the node without brackets."""
    parent = node.parent
    if parent is None:
        return True
    if parent.type == "binary_expression":
        return fits_beside(level, operator_of(parent), is_left=node == field(parent, "left"))
    if node in (field(parent, "object"), field(parent, "function")) or parent.type == "non_null_expression":
        return level >= ATOM
    if parent.type == "ternary_expression":
        return level > TERNARY or (level >= ITEM and node != field(parent, "condition"))
    if parent.type in (*_PREFIXED, *_CASTS):
        return level >= UNARY
    return level >= ITEM and (parent.type != "new_expression" or level > ATOM)
