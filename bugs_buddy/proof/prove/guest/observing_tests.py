"""The job that watches the tests call one function: its arguments, and what a failing test expected of it."""

from __future__ import annotations

import ast
import builtins
import contextlib
import copy
import dis
import functools
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from time import process_time
from types import FrameType, FunctionType, TracebackType
from typing import Any

import pytest

from ....checks.guest.direct_calls import CallWriter
from ....checks.guest.messages import Function
from ....checks.guest.to_source import NoSourceError
from ....languages.python.guest import django_app, suite
from ....languages.python.guest.signatures import signature_of
from ....sandbox.guest import codebase
from ....sandbox.guest.tracer import OverBudget, Tracer, backstop
from .conditions import names_in
from .messages import Case, Observations, Texts

_MOST_CALLS, _MOST_CALLS_A_TEST, _MOST_WRITTEN_A_TEST, _MOST_EXPECTATIONS = 60, 4, 30, 8
_MOST_OBJECTS_A_TEST, _LONGER_IF_NAMED = 5000, 8
_RETURNS = {dis.opmap[name] for name in ("RETURN_VALUE", "RETURN_CONST", "YIELD_VALUE") if name in dis.opmap}
_COMPARISONS = {
    "assertEqual": "==",
    "assertNotEqual": "!=",
    "assertIs": "is",
    "assertIn": "in",
    "assertListEqual": "==",
}


def observe_tests(args: list[str], sources: list[str], path: str, name: str, seconds: float) -> Observations:
    observer = _Observer(sources, Function(path, name))
    if not importlib.util.find_spec("pytest_django"):  # Such tests expect `manage.py test` to start Django.
        django_app.prepare()
    suite.run_pytest(args, [observer, *([_Hurry(name, seconds)] if seconds else [])])
    found = observer.found
    calls = list({repr(each): each for each in found.calls}.values())
    found.calls = calls[:: len(calls) // _MOST_CALLS + 1]
    found.instances = list(dict.fromkeys(found.instances))[:_MOST_CALLS]
    found.imports, found.raised = list(dict.fromkeys(found.imports)), sorted(set(found.raised))
    return found


@dataclass(eq=False)
class _Hurry:
    """A pytest plugin that gives the tests a while of CPU time, and those that name the function longer."""

    function: str
    seconds: float

    def pytest_collection_finish(self) -> None:
        self._began = process_time()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if self._seconds_left(item) <= 0:
            pytest.skip()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        try:
            with backstop(max(self._seconds_left(item), self.seconds / 4), is_retried=True):
                return (yield)
        except OverBudget:
            pytest.skip()

    def _seconds_left(self, item: pytest.Item) -> float:
        code = getattr(inspect.unwrap(getattr(item, "function", len)), "__code__", None)
        name = next(each for each in [*self.function.split(".")[::-1], ""] if not each.startswith("__"))
        factor = _LONGER_IF_NAMED if name in getattr(code, "co_names", ()) else 1
        return self._began + factor * self.seconds - process_time()


class _Observer(CallWriter):
    """A pytest plugin that writes down the calls to the function, and the assertions about it that fail."""

    def __init__(self, sources: list[str], function: Function) -> None:
        super().__init__(sources, function)
        self._globals: dict[str, Any] = {}
        self.found = Observations()
        self._calls: list[Texts] = []
        self._raised: list[str] = []
        self._last: tuple[Texts | None, Any] = None, None
        self._depth = self._entered = 0
        self._tracer = Tracer(on_any_call=self._enter)  # An argument may be built by a class outside the codebase.

    def imported(self, module: str, name: str | None) -> str:
        """Adds an import that hides no name of the function's module, where the inputs are evaluated."""
        value = getattr(sys.modules[module], name) if name else sys.modules[module]
        alias, own = name or module.replace(".", "_"), self._globals
        if own.get(alias, ...) is not value:
            if alias in own:
                alias += "_"
            statement = f"from {module} import {name}" if name else f"import {module}"
            self.found.imports.append(statement if alias == (name or module) else f"{statement} as {alias}")
        return alias

    def known(self, value: Any) -> str | None:
        """Writes a test's own small function as a lambda."""
        cls: Any = type(value)
        is_bare = cls.__init__ is object.__init__ and cls.__new__ is object.__new__
        if is_bare and codebase.defines(cls) and getattr(value, "__dict__", None) == {}:
            return f"{self.source_of(cls)}()"  # No constructor ran that could be watched.
        is_the_tests = inspect.isfunction(value) and codebase.relative(value.__code__.co_filename)
        return _as_lambda(value) if is_the_tests and not self.library.owns(value) else super().known(value)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Iterator[None]:
        self._calls, self._raised, self._last, self._depth = [], [], (None, None), 0
        self._entered = 0
        self._built.clear()
        with self._tracer:
            return (yield)

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        if call.when != "call":
            return
        self.found.calls += self._calls
        if not call.excinfo:
            self.found.raised += self._raised
            with contextlib.suppress(NoSourceError, RecursionError, KeyError):
                self._note_an_instance()
        elif call.excinfo.errisinstance(AssertionError) and len(self.found.expected) < _MOST_EXPECTATIONS:
            with contextlib.suppress(NoSourceError, RecursionError, KeyError):
                self._expect(item.nodeid, call.excinfo.tb)

    def _note_an_instance(self) -> None:
        owner = self._function.name.rpartition(".")[0]
        for instance, *_ in list(self._built.values())[:_MOST_WRITTEN_A_TEST]:
            for cls in type(instance).__mro__:
                if (cls.__qualname__, codebase.file_of(cls.__module__)) == (owner, self._function.path):
                    self._globals = vars(sys.modules[cls.__module__])
                    self.found.instances.append(self.source_of(instance))
                    return

    def _enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        name = frame.f_code.co_name
        if name != "__init__" and not self._function.name.endswith(name):
            return None
        if self._entered > _MOST_WRITTEN_A_TEST or len(self._built) > _MOST_OBJECTS_A_TEST:
            self._last = None, None
            self._tracer.stop()  # The rest of a long test adds little, and runs much faster unwatched.
            return None
        if not self.notice(frame) or self._depth:  # Its own recursion says nothing of what callers pass.
            return None
        inputs, error, self._globals = None, "", frame.f_globals
        self._entered += 1
        with contextlib.suppress(NoSourceError, RecursionError, KeyError):
            inputs = self._inputs(frame)
        self._depth, frame.f_trace_lines = 1, False

        def leave(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal error
            if event == "exception":
                error = argument[0].__name__
            elif event == "return":
                self._depth = 0
                if frame.f_code.co_code[frame.f_lasti] in _RETURNS:
                    self._last = inputs, argument
                    if inputs is not None and len(self._calls) < _MOST_CALLS_A_TEST:
                        self._calls.append(inputs)
                else:
                    self._last = None, None
                    self._raised.append(error)
            return leave

        return leave

    def _inputs(self, frame: FrameType) -> Texts:
        names, spread, keywords, values = inspect.getargvalues(frame)
        if frame.f_code.co_name in ("__init__", "__new__") or names[:1] == ["cls"]:
            names = names[1:]
        given = [*names, *(name for name in (spread, keywords) if name and values[name])]
        defaults = self._defaults()
        return {name: self.source_of(values[name]) for name in given if values[name] is not defaults.get(name, ...)}

    def _defaults(self) -> dict[str, Any]:
        outermost, *inner = self._function.name.split(".")
        function: Any = self._globals.get(outermost)
        for name in inner:
            function = getattr(function, name, None)
        try:
            return {name: each.default for name, each in signature_of(function).parameters.items()}
        except (TypeError, ValueError):
            return {}

    def _expect(self, test: str, entry: TracebackType | None) -> None:
        """Rewrites the failed assertion as a postcondition, if it is about the function's latest result alone."""
        entries = [each for each in traceback.walk_tb(entry) if codebase.relative(each[0].f_code.co_filename)]
        inputs, result = self._last
        if inputs is None or not entries or self.library.has_module(entries[-1][0].f_globals.get("__name__")):
            return
        frame, line = entries[-1]
        tree = _tree_of(frame.f_code.co_filename)
        statements = [node for node in ast.walk(tree) if isinstance(node, ast.Assert | ast.Expr)]
        claim = next((_claim(each) for each in statements if each.lineno <= line <= (each.end_lineno or 0)), None)
        if claim is None:
            return
        name = self._function.name.rpartition(".")[2]
        assigned = {
            ast.unparse(node.targets[0])
            for node in ast.walk(tree)
            if isinstance(node, ast.Assign) and frame.f_code.co_firstlineno <= node.lineno < line
            if _is_call_to(node.value, name)
        }
        rewriter = _Rewriter(self, {**frame.f_globals, **frame.f_locals}, name, assigned, result)
        condition = ast.unparse(rewriter.visit(copy.deepcopy(claim)))
        if len(rewriter.results) == 1:
            self.found.expected.append(
                Case(inputs, list(dict.fromkeys(self.found.imports)), origin=test, expects=condition)
            )


@dataclass
class _Rewriter(ast.NodeTransformer):
    """Puts `result` in an assertion in place of the function's result, and values in place of the test's variables."""

    _writer: _Observer
    _scope: dict[str, Any]
    _function: str
    _assigned: set[str]
    _result: Any
    results: set[str] = field(default_factory=set)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if _is_call_to(node, self._function):
            self.results.add(ast.unparse(node))
            return ast.Name("result", ast.Load())
        if ast.unparse(node.func).endswith("approx") and len(node.args) == 1 and not node.keywords:
            raise NoSourceError  # Only `==` against it can be written without pytest.
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        match node:
            case ast.Compare(left, [ast.Eq()], [ast.Call(func, [near], [])]) if ast.unparse(func).endswith("approx"):
                sides = ", ".join(ast.unparse(self.visit(each)) for each in (left, near))
                return ast.parse(f"math.isclose({sides}, rel_tol=1e-06, abs_tol=1e-12)", mode="eval").body
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id not in self._scope:
            return node
        value = self._scope[node.id]
        if node.id in self._assigned and value is self._result:
            self.results.add(node.id)
            return ast.Name("result", ast.Load())
        is_code = callable(value) or inspect.ismodule(value)
        if is_code and self._writer.library.owns(value) and not inspect.isclass(value):
            raise NoSourceError  # The other function may be the one at fault.
        return ast.parse(self._writer.source_of(value), mode="eval").body


def _as_lambda(function: FunctionType) -> str:
    code, found = function.__code__, []
    for node in ast.walk(_tree_of(code.co_filename)):
        match node:
            case ast.Lambda(args, body) | ast.FunctionDef(args=args, body=[ast.Return(ast.expr() as body)]):
                if node.lineno == code.co_firstlineno:
                    found.append(ast.Lambda(args, body))
    if len(found) != 1:
        raise NoSourceError
    written = copy.deepcopy(found[0])
    for parameter in (node for node in ast.walk(written) if isinstance(node, ast.arg)):
        parameter.annotation = None
    if not names_in(written) <= set(vars(builtins)):
        raise NoSourceError
    return f"({ast.unparse(written)})"


@functools.cache
def _tree_of(filename: str) -> ast.Module:
    return ast.parse(Path(filename).read_bytes())


def _is_call_to(node: ast.expr, name: str) -> bool:
    node = node.value if isinstance(node, ast.Await) else node
    return isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == name


def _claim(statement: ast.Assert | ast.Expr) -> ast.expr | None:
    match statement:
        case ast.Assert(test=test):
            return test
        case ast.Expr(ast.Call(ast.Attribute(attr=method), [one, other, *_])) if method in _COMPARISONS:
            return ast.parse(f"({ast.unparse(one)}) {_COMPARISONS[method]} ({ast.unparse(other)})", mode="eval").body
        case ast.Expr(ast.Call(ast.Attribute(attr="assertTrue" | "assertFalse" as method), [one, *_])):
            return one if method == "assertTrue" else ast.UnaryOp(ast.Not(), one)
    return None
