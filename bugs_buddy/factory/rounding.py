"""The reference with its floating-point results nudged, as another right way of writing it would nudge them.

A check whose result then changes sits on a rounding cliff, where a right fix could land on either side.
"""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Collection

from bugs_buddy.source.statements import Scope, after_preamble
from bugs_buddy.workspace import File, Workspace

NUDGES = (1 + 4e-15, 1 - 4e-15)
_HELPER = "__nudged__ = lambda x: x * {} if x.__class__ is (0.0).__class__ and not x.is_integer() else x"


def nudged(reference: Workspace, scopes: Collection[tuple[str, Scope]], factor: float) -> Workspace:
    files = {}
    for path in {path for path, _ in scopes}:
        spans = [range(scope.first, scope.last + 1) for each, scope in scopes if each == path]
        tree = _Nudge(spans).visit(ast.parse(reference.text(path)))
        tree.body.insert(after_preamble(tree.body), ast.parse(_HELPER.format(factor)).body[0])
        with contextlib.suppress(ValueError):  # Python 3.11 can't write some f-strings out again.
            files[path] = File(ast.unparse(tree).encode())
    return reference.with_files(files)


class _Nudge(ast.NodeTransformer):
    def __init__(self, spans: list[range]) -> None:
        self._spans = spans

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        is_arithmetic = isinstance(node.op, ast.Add | ast.Sub | ast.Mult | ast.Div | ast.Pow)
        inside = is_arithmetic and any(node.lineno in span for span in self._spans)
        return ast.Call(ast.Name("__nudged__", ast.Load()), [node], []) if inside else node
