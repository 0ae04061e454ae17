"""Finds code that has no effect. A patch can delete behaviour and keep every statement, by making one a no-op."""

from __future__ import annotations

import ast

from bugs_buddy.languages.python.statements import FUNCTIONS, parse_python


def count_no_ops(text: str) -> int:
    """Counts the statements that do nothing, and the collections that are built and then thrown away."""
    nodes = list(ast.walk(parse_python(text) or ast.Pass()))
    return sum(map(_does_nothing, nodes)) + sum(_thrown_away(node) for node in nodes if isinstance(node, FUNCTIONS))


def _does_nothing(node: ast.AST) -> bool:
    match node:
        case ast.Expr(value):
            return not isinstance(value, ast.Call | ast.Await | ast.Yield | ast.YieldFrom)
        case ast.AugAssign(_, ast.Add() | ast.Sub(), ast.Constant(0)):
            return True
        case ast.AugAssign(_, ast.Mult() | ast.Div() | ast.FloorDiv(), ast.Constant(1)):
            return True
    return False


def _thrown_away(function: ast.AST) -> int:
    """Counts the local collections that begin empty, and are then only added to or tested."""
    built, used = set[str](), set[str]()
    for node in ast.walk(function):
        value = getattr(node, "value", None) or getattr(node, "iter", None)
        if not isinstance(node, ast.stmt) or not value:
            continue
        targets = [*getattr(node, "targets", ()), getattr(node, "target", None), getattr(value, "func", None)]
        if isinstance(node, ast.Assign | ast.AnnAssign) and ast.unparse(value) in ("[]", "{}", "set()"):
            built |= {each.id for each in targets if isinstance(each, ast.Name)}
        filled = targets if isinstance(node, ast.Expr) else targets[:-1]
        used |= _names(value).difference(*map(_names, filter(None, filled)))
    return len(built - used)


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
