"""The reference with its floating-point results nudged, as another right way of writing it would nudge them.

A check whose result then changes sits on a rounding cliff, where a right fix could land on either side.
"""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Collection

from bugs_buddy.source.statements import Scope, after_preamble
from bugs_buddy.workspace import File, Workspace

NUDGES = (2e-14, -2e-14)
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
# The error of a sum is in proportion to its terms, however small the result.
_HELPER = """
def __nudged__(operate, is_sum, left, right):
    result = operate(left, right)
    if result.__class__ is not (0.0).__class__ or result.is_integer():
        return result
    terms = [each for each in (left, right) if is_sum and each.__class__ is result.__class__]
    return result + {} * __import__("math").hypot(result, *terms)
"""


def nudged(reference: Workspace, scopes: Collection[tuple[str, Scope]], error: float) -> Workspace:
    files = {}
    for path in {path for path, _ in scopes}:
        spans = [range(scope.first, scope.last + 1) for each, scope in scopes if each == path]
        tree = _Nudge(spans).visit(ast.parse(reference.text(path)))
        tree.body.insert(after_preamble(tree.body), ast.parse(_HELPER.format(error)).body[0])
        with contextlib.suppress(ValueError):  # Python 3.11 can't write some f-strings out again.
            files[path] = File(ast.unparse(tree).encode())
    return reference.with_files(files)


class _Nudge(ast.NodeTransformer):
    def __init__(self, spans: list[range]) -> None:
        self._spans = spans

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        symbol = _OPERATORS.get(type(node.op))
        if not symbol or not any(node.lineno in span for span in self._spans):
            return node
        call = ast.parse(f"__nudged__(lambda a, b: a {symbol} b, {symbol in '+-'})", mode="eval").body
        assert isinstance(call, ast.Call)
        call.args += [node.left, node.right]
        return call
