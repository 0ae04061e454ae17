"""Rewrites the studied functions to report what lines alone don't: conditions, and the values in a statement."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ....checks.guest.probes import Site, call_to

_COLLECTIONS = frozenset({list, tuple, dict, set})
_PLAINLY_TRUE_OR_FALSE = _COLLECTIONS | {type(None), bool, int, float, str, bytes}
_WORD = re.compile(r"[^\W\d]{2,}")
_MOST_VALUES, _MOST_CONSTANTS, _LONGEST_TEXT = 24, 6, 200


class Probes:
    def __init__(self) -> None:
        self.conditions: set[tuple[Site, bool]] = set()
        """Which way each part of an `and`, an `or` or a conditional expression went."""
        self.values: list[tuple[Site, Any]] = []
        """The texts that the statements that differ worked on, and the sizes of the collections."""
        vars(builtins).update(__tested__=self._tested, __used__=self._used)

    def clear(self) -> None:
        self.conditions, self.values = set(), []

    def rewrite(self, tree: ast.Module, lines: Collection[int]) -> ast.Module:
        """Adds the probes. `lines` are where the statements that differ begin."""
        nodes = list(ast.walk(tree))
        for statement in (each for each in nodes if isinstance(each, ast.stmt) and each.lineno in lines):
            expressions = [each for each in ast.iter_child_nodes(statement) if isinstance(each, ast.expr)]
            for node in [inner for each in expressions for inner in ast.walk(each)]:
                _report_operands(node)
        for node in nodes:
            if isinstance(node, ast.BoolOp):
                node.values = [_reported("__tested__", each) for each in node.values]
            elif isinstance(node, ast.IfExp):
                node.test = _reported("__tested__", node.test)
            elif isinstance(node, ast.comprehension):
                node.ifs = [_reported("__tested__", each) for each in node.ifs]
        return tree

    @property
    def texts(self) -> list[str]:
        """The texts that were worked on, and their words, since a text is often built from parts of a literal."""
        whole = list(dict.fromkeys(value for _, value in self.values if type(value) is str and value))
        return list(dict.fromkeys([*(word for text in whole[:4] for word in _WORD.findall(text)[:3]), *whole]))

    def shapes(self, constants: Sequence[str]) -> Iterator[object]:
        """Yields each collection's size, and for each text how often it holds each constant and whether at an end."""
        for site, value in self.values:
            if type(value) is not str:
                yield site, value
                continue
            yield site, min(len(value), 3), value != value.strip(), value != value.lower()
            for each in constants[:_MOST_CONSTANTS]:
                if each in value:
                    yield site, each, min(value.count(each), 3), value.startswith(each), value.endswith(each)

    def _tested(self, site: Site, value: Any) -> Any:
        if type(value) in _PLAINLY_TRUE_OR_FALSE:  # Asking any other could run the library's code a second time.
            self.conditions.add((site, bool(value)))
        return value

    def _used(self, site: Site, value: Any) -> Any:
        if len(self.values) < _MOST_VALUES:
            if type(value) is str and len(value) <= _LONGEST_TEXT:
                self.values.append((site, value))
            elif type(value) in _COLLECTIONS:
                self.values.append((site, min(len(value), 3)))
        return value


def _report_operands(node: ast.AST) -> None:
    def reported(operand: ast.expr) -> ast.expr:
        return operand if isinstance(operand, ast.Constant | ast.Starred) else _reported("__used__", operand)

    match node:
        case ast.Compare():
            node.left, node.comparators = reported(node.left), list(map(reported, node.comparators))
        case ast.BinOp():
            node.left, node.right = reported(node.left), reported(node.right)
        case ast.Subscript() | ast.Attribute():
            node.value = reported(node.value)
        case ast.Call():
            node.args = list(map(reported, node.args))


def _reported(name: str, node: ast.expr) -> ast.expr:
    return ast.copy_location(call_to(name, (node.lineno, node.col_offset), node), node)
