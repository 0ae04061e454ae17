"""How tightly Python's operators bind, which decides where new code needs parentheses."""

from __future__ import annotations

import ast

LOWEST, OR, AND, NOT, COMPARISON, SUM, PRODUCT, UNARY, ATOM = 0, 1, 2, 3, 4, 9, 10, 11, 14
_PRECEDENCE: dict[type, int] = {
    **dict.fromkeys((ast.Lambda, ast.NamedExpr, ast.IfExp, ast.Yield), LOWEST),
    ast.Or: OR,
    ast.And: AND,
    ast.Not: NOT,
    ast.Compare: COMPARISON,
    ast.BitOr: 5,
    ast.BitXor: 6,
    ast.BitAnd: 7,
    **dict.fromkeys((ast.LShift, ast.RShift), 8),
    **dict.fromkeys((ast.Add, ast.Sub), SUM),
    **dict.fromkeys((ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.MatMult), PRODUCT),
    **dict.fromkeys((ast.USub, ast.UAdd, ast.Invert), UNARY),
    ast.Pow: 12,
    ast.Await: 13,
}


def precedence_of(node: ast.expr) -> int:
    return _PRECEDENCE.get(type(getattr(node, "op", node)), ATOM)


def required_precedence(node: ast.AST, parent: ast.AST | None) -> int:
    """Returns the lowest precedence that can stand in the node's place without parentheses."""
    match parent:
        case ast.BinOp() if node is parent.right or isinstance(parent.op, ast.Pow):
            return precedence_of(parent) + 1
        case ast.Compare() | ast.IfExp():
            return precedence_of(parent) + 1
        case ast.BinOp() | ast.BoolOp() | ast.UnaryOp() | ast.Await():
            return precedence_of(parent)
        case ast.Call(head) | ast.Attribute(head) | ast.Subscript(head) | ast.Starred(head) if head is node:
            return ATOM
    return OR if isinstance(parent, ast.comprehension) else LOWEST
