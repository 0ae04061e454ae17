"""How tightly expressions bind, so that a mutation writes brackets where they are needed and nowhere else."""

from __future__ import annotations

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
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
_BINDING = {
    "sequence_expression": 0,
    **dict.fromkeys(("assignment_expression", "augmented_assignment_expression"), ITEM),
    **dict.fromkeys(("arrow_function", "yield_expression", "spread_element"), ITEM),
    "ternary_expression": TERNARY,
    **dict.fromkeys(("as_expression", "satisfies_expression"), TERNARY),  # A type swallows a `<` or `|` after it.
    **dict.fromkeys(("unary_expression", "await_expression", "type_assertion"), UNARY),
    **dict.fromkeys(("update_expression", "number"), UNARY + 1),
}


def symbol_of(node: Node | None) -> str:
    return text_of(field(node, "operator"))


def binding(node: Node) -> int:
    return LEVEL[symbol_of(node)] if node.type == "binary_expression" else _BINDING.get(node.type, ATOM)


def bare(node: Node) -> Node:
    """Without its brackets."""
    while node.type == "parenthesized_expression" and parts(node):
        node = parts(node)[0]
    return node


def outermost(node: Node) -> Node:
    """With its brackets, unless they are those of an `if` or the like."""
    while (above := node.parent) and above.type == "parenthesized_expression":
        if field(above.parent, "condition") == above or field(above.parent, "body"):
            break
        node = above
    return node


def written(node: Node, least: int = ITEM) -> str:
    """In brackets if it binds less tightly than `least`."""
    node = bare(node)
    return f"({text_of(node)})" if binding(node) < least else text_of(node)


def fits_beside(binds: int, symbol: str, *, is_left: bool) -> bool:
    """`??` does not mix with `||` and `&&`, nor `**` with a sign."""
    if symbol == "??":
        return binds > LEVEL["&&"] or (is_left and binds == COALESCE)
    if symbol == "**":
        return binds > UNARY if is_left else binds >= LEVEL[symbol]
    return binds >= LEVEL[symbol] + (not is_left and symbol not in ("&&", "||"))


def operand(node: Node, symbol: str, *, is_left: bool = True) -> str:
    return written(node, 0 if fits_beside(binding(bare(node)), symbol, is_left=is_left) else ATOM + 1)


def joined(left: Node, symbol: str, right: Node) -> str:
    return f"{operand(left, symbol)} {symbol} {operand(right, symbol, is_left=False)}"


def fits_at(node: Node, binds: int) -> bool:
    parent = node.parent
    if parent is None:
        return True
    if parent.type == "binary_expression":
        return fits_beside(binds, symbol_of(parent), is_left=node == field(parent, "left"))
    if node in (field(parent, "object"), field(parent, "function")) or parent.type == "non_null_expression":
        return binds >= ATOM
    if parent.type == "ternary_expression":
        return binds > TERNARY or (binds >= ITEM and node != field(parent, "condition"))
    if parent.type in (
        "unary_expression",
        "await_expression",
        "as_expression",
        "satisfies_expression",
        "type_assertion",
    ):
        return binds >= UNARY
    return binds >= ITEM and (parent.type != "new_expression" or binds > ATOM)
