"""Rewrites the function under study, so that it reports its comparisons or its floats are slightly off."""

from __future__ import annotations

import ast
import builtins
import datetime
import decimal
import fractions
import math
import operator
from collections.abc import Callable
from typing import Any

FLOAT_ERRORS = (2e-14, -2e-14)
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
_OPERATIONS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"}
_MOST_READINGS = 200
_LARGEST = 1e12
_floats_moved = 0
Site = tuple[int, int]
"""A line and a column."""


def call_to(name: str, *arguments: object) -> ast.Call:
    """Builds a call to a function. An argument that is not an expression becomes a constant."""
    nodes = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]  # type: ignore[arg-type]
    return ast.Call(ast.Name(name, ast.Load()), nodes, [])


def _magnitude(value: Any) -> float | None:
    kind = type(value)
    if kind is datetime.datetime:
        return float((value.replace(tzinfo=None) - datetime.datetime(2000, 1, 1)).total_seconds())
    if kind is datetime.date or kind is datetime.timedelta:
        return float(value.toordinal() if kind is datetime.date else value.total_seconds())
    is_number = kind in (int, float, fractions.Fraction) or (kind is decimal.Decimal and value.is_finite())
    return float(value) if is_number and abs(value) < _LARGEST else None


class ComparisonProbe:
    """Reads how far apart the two sides of each comparison are, so that a search can make them meet."""

    def __init__(self) -> None:
        self.readings: list[tuple[Site, float, float]] = []
        self._before: dict[Site, float | None] = {}
        vars(builtins)["__compared__"] = self._compared

    def rewrite(self, tree: ast.Module) -> ast.Module:
        for node in list(ast.walk(tree)):
            if isinstance(node, ast.Compare) and all(isinstance(each, _ORDERINGS) for each in node.ops):
                node.left, *node.comparators = self._reported(node, [node.left, *node.comparators])
            elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("min", "max") and len(node.args) == 2:
                node.args = self._reported(node, node.args)
        return tree

    def _reported(self, node: ast.expr, sides: list[ast.expr]) -> list[ast.expr]:
        if any(isinstance(each, ast.Starred) for each in sides):
            return sides
        site = node.lineno, node.col_offset
        return [ast.copy_location(call_to("__compared__", site, at, each), each) for at, each in enumerate(sides)]

    def _compared(self, site: Site, position: int, value: Any) -> Any:
        if len(self.readings) < _MOST_READINGS:
            left, right = self._before.get(site), _magnitude(value)
            self._before[site] = right
            if position and left is not None and right is not None:
                self.readings.append(((site[0], site[1] + position), left, right))
        return value


def perturbing_floats(error: float) -> Callable[[ast.Module], ast.Module]:
    """Returns a rewrite that moves floats, as another right way of writing the function would move them.

    A check whose result then changes depends on rounding, and a right fix could fail it.
    """

    class Perturb(ast.NodeTransformer):
        def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
            self.generic_visit(node)
            name = _OPERATIONS.get(type(node.op))
            return (
                ast.copy_location(call_to("__perturbed__", name, error, node.left, node.right), node) if name else node
            )

    vars(builtins)["__perturbed__"] = _perturbed
    return lambda tree: Perturb().visit(tree)


def floats_moved() -> int:
    """Returns how many results the rewrites of `perturbing_floats` have changed in this process."""
    return _floats_moved


def _perturbed(operation: str, error: float, left: Any, right: Any) -> Any:
    global _floats_moved
    result = getattr(operator, operation)(left, right)
    if type(result) is not float or result.is_integer():
        return result
    _floats_moved += 1
    # The error of a sum is in proportion to its terms, however small the result.
    terms = [each for each in (left, right) if operation in ("add", "sub") and type(each) is float]
    return result + error * math.hypot(result, *terms)
