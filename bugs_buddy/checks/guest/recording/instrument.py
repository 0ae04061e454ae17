"""Rewrites a test so that each call, attribute, subscript and operator passes through the recorder."""

from __future__ import annotations

import ast
import copy
import symtable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from ..to_source import NoSourceError

RECORDER = "__recorder__"
_SLOT = ast.Name("{}")
_NEEDS_ITS_FRAME = {"super", "locals", "globals", "vars", "dir", "eval", "exec"}
_Defining = TypeVar("_Defining", ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass
class Definition:
    """A function, class, lambda or generator expression in a test, as it was written."""

    node: Any

    @property
    def name(self) -> str | None:
        return getattr(self.node, "name", None)

    @cached_property
    def source(self) -> str:
        node = copy.deepcopy(self.node)
        if self.name:
            node.decorator_list = []  # They are recorded as calls.
        for each in ast.walk(node):
            for field in ("annotation", "returns"):
                if getattr(each, field, None) and not isinstance(each, ast.AnnAssign):
                    setattr(each, field, None)
            if isinstance(each, ast.Nonlocal) and each in node.body:
                each.__class__ = ast.Global  # type: ignore[assignment]
        return ast.unparse(node)

    @cached_property
    def free_names(self) -> list[str]:
        """The names that it takes from the scopes around it."""
        try:
            pending = [symtable.symtable(self.source, "", "exec")]
        except SyntaxError:
            raise NoSourceError from None
        names = set()
        while pending:
            table = pending.pop()
            pending += table.get_children()
            names |= {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global()}
        return sorted(names - {self.name})

    def attributes_of(self, name: str) -> list[str]:
        found = (each for each in ast.walk(self.node) if isinstance(each, ast.Attribute))
        return sorted({each.attr for each in found if isinstance(each.value, ast.Name) and each.value.id == name})


class Instrument(ast.NodeTransformer):
    """Rewrites one file into `tree`, and adds what the file defines to `definitions`."""

    def __init__(self, definitions: list[Definition], text: str | bytes) -> None:
        self._definitions = definitions
        self.tree = ast.parse(text)
        pristine = ast.walk(ast.parse(text))
        self._as_written = {id(node): twin for node, twin in zip(ast.walk(self.tree), pristine, strict=True)}
        ast.fix_missing_locations(self.visit(self.tree))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id in _NEEDS_ITS_FRAME:
            return node
        call = _through("call", node, node.func, *node.args)
        call.keywords = node.keywords
        return call

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        node.value = _through("on", node, node.value)
        return node

    visit_Subscript = visit_Attribute

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return _operation(node, ast.BinOp(_SLOT, node.op, _SLOT), self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        return _operation(node, ast.UnaryOp(node.op, _SLOT), self.visit(node.operand))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if len(node.ops) > 1:
            return node
        return _operation(node, ast.Compare(_SLOT, node.ops, [_SLOT]), node.left, node.comparators[0])

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return node
        symbol = ast.Constant(ast.unparse(ast.BinOp(_SLOT, node.op, _SLOT)).split()[1])
        before = ast.Name(node.target.id, ast.Load())
        return ast.copy_location(ast.Assign([node.target], _through("update", node, symbol, before, node.value)), node)

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        node.test = _operation(node, ast.Call(ast.Name("bool"), [_SLOT], []), self.visit(node.test))
        return node

    def visit_Await(self, node: ast.Await) -> ast.expr:
        node.value = _through("awaited", node, self.visit(node.value))
        return node

    def visit_For(self, node: Any) -> Any:
        self.generic_visit(node)
        if isinstance(node, ast.AsyncFor) or getattr(node, "is_async", False):
            may_stop = any(isinstance(each, ast.Break | ast.Return) for each in ast.walk(node))
            node.iter = _through("iterate_async", node.iter, node.iter, ast.Constant(may_stop))
        else:
            node.iter = _through("iterate", node.iter, node.iter)
        return node

    visit_comprehension = visit_AsyncFor = visit_For

    def visit_With(self, node: ast.With | ast.AsyncWith) -> ast.stmt:
        self.generic_visit(node)
        for item in node.items:
            item.context_expr = _through("context", node, item.context_expr)
        return node

    visit_AsyncWith = visit_With

    def visit_Lambda(self, node: ast.Lambda | ast.GeneratorExp) -> ast.expr:
        self.generic_visit(node)
        return ast.copy_location(ast.Call(self._registration(node), [node], []), node)

    visit_GeneratorExp = visit_Lambda

    def visit_FunctionDef(self, node: _Defining) -> _Defining:
        self.generic_visit(node)
        decorators: list[ast.expr] = [_through("decorator", each, each) for each in node.decorator_list]
        node.decorator_list = [*decorators, self._registration(node)]
        return node

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        node.target, node.value = self.visit(node.target), node.value and self.visit(node.value)
        return node

    def visit_arg(self, node: ast.AST) -> ast.AST:
        return node

    visit_MatchValue = visit_MatchClass = visit_MatchMapping = visit_arg

    def _registration(self, node: ast.AST) -> ast.expr:
        self._definitions.append(Definition(self._as_written[id(node)]))
        return _through("defined", node, ast.Constant(len(self._definitions) - 1))


def _through(method: str, at: ast.AST, *args: ast.expr) -> ast.Call:
    function = ast.Attribute(ast.Name(RECORDER, ast.Load()), method, ast.Load())
    return ast.copy_location(ast.Call(function, list(args), []), at)


def _operation(at: ast.AST, template: ast.expr, *operands: ast.expr) -> ast.expr:
    """Has the recorder do an operation. `template` is that operation, with a slot for each operand."""
    return _through("operate", at, ast.Constant(ast.unparse(template)), *operands)
