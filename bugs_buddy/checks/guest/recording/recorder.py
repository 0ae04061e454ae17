"""The job that records what the tests, or a witness, do to the library.

A recording need not be faithful. It only supplies inputs: what they should give is found by replaying them.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import inspect
import operator
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

from ....languages.python.guest import django_app, suite
from ....sandbox.guest import codebase
from ..to_source import CONTAINERS, TEST_FRAMEWORK, Library, NoSourceError, is_builtin_data
from ..witness import run_uncalled_tests
from .instrument import RECORDER, Definition, Instrument
from .proxies import Context, Proxy
from .steps import StepRecorder, holds
from .transcript import Transcript, is_temporary_folder

_MOST_STEPS_A_TEST, _MOST_STEPS_A_WITNESS = 100, 300
# Their results show private state, or depend on the scheduler.
_UNRECORDED_MODULES = ("pickle", "_pickle", "inspect", "sys", "gc", "concurrent", "multiprocessing", "subprocess")
_UNRECORDED = (id, hash, getattr, threading.Thread, threading.Timer)
_ASSERTIONS = {
    "assertEqual": "{} == {}",
    "assertNotEqual": "{} != {}",
    "assertIn": "{} in {}",
    "assertNotIn": "{} not in {}",
    "assertLess": "{} < {}",
    "assertGreater": "{} > {}",
    "assertIs": "{} is {}",
    "assertIsNot": "{} is not {}",
    "assertTrue": "bool({})",
    "assertFalse": "bool({})",
}
_CALLS_ITS_ARGUMENT = {"raises": 1, "warns": 1, "assertRaises": 1, "assertWarns": 1, "assertRaisesRegex": 2}
_UPDATES = {"+": "iadd", "-": "isub", "*": "imul", "|": "ior", "&": "iand", "^": "ixor"}


def record(sources: list[str], args: list[str], witness: str | None, is_labelled: bool = False) -> list[list[str]]:
    """Returns the witness's script if one is given, or else a script for each test."""
    recorder = Recorder(Library(sources), _MOST_STEPS_A_WITNESS if witness else _MOST_STEPS_A_TEST)
    setattr(builtins, RECORDER, recorder)

    def instrumented(filename: str) -> CodeType | None:
        path = codebase.relative(filename)
        return recorder.compile(Path(filename).read_bytes(), filename) if path and path not in sources else None

    codebase.load_code_with(instrumented)
    if witness is None:
        scripts: list[list[str]] = []
        suite.run_pytest(args, [_ScriptCollector(recorder.transcript, scripts, is_labelled)])
        return scripts
    django_app.prepare()
    names = {"__name__": "__main__"}
    with contextlib.suppress(Exception, SystemExit):
        exec(recorder.compile(witness, "<witness>"), names)
        run_uncalled_tests(witness, names)
    return [recorder.transcript.cut()]


class _ScriptCollector:
    """A pytest plugin that cuts a script from the transcript after each test."""

    def __init__(self, transcript: Transcript, scripts: list[list[str]], is_labelled: bool) -> None:
        self._transcript, self._scripts, self._is_labelled = transcript, scripts, is_labelled

    def pytest_collectreport(self, report: Any) -> None:
        self.pytest_runtest_logfinish(report.nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._transcript.is_shared = report.when == "teardown"

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if script := self._transcript.cut():
            self._scripts.append([*script, nodeid] if self._is_labelled else script)


class Recorder(StepRecorder):
    """Instrumented code calls these methods. Each does what the original code did, and perhaps writes it down."""

    def __init__(self, library: Library, most_steps: int) -> None:
        super().__init__(library, most_steps)
        self._definitions: list[Definition] = []

    def compile(self, text: str | bytes, filename: str) -> CodeType:
        return compile(Instrument(self._definitions, text).tree, filename, "exec", dont_inherit=True)

    def defined(self, index: int) -> Callable[[Any], Any]:
        frame = sys._getframe(1)

        def register(value: Any) -> Any:
            if self._is_recording:
                self.transcript.define(value, self._definitions[index], frame)
            return value

        return register

    def decorator(self, function: Any) -> Callable[[Any], Any]:
        return functools.partial(self.call, function)

    def on(self, subject: Any) -> Any:
        return Proxy(self, subject) if self._is_recording and self._is_followed(subject) else subject

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        def act() -> Any:
            return function(*args, **keywords)

        def write() -> str:
            written = {key: self.transcript.operand(value) for key, value in keywords.items()}
            arguments = self.transcript.arguments(map(self.transcript.operand, args), written)
            return f"__result__ = {self.transcript.source_of(function)}({arguments})"

        if not self._is_recording or self._is_unrecorded(function):
            return act()
        if _module_of(function).startswith(TEST_FRAMEWORK):
            return function(*self._asserted(getattr(function, "__name__", ""), args), **keywords)
        operands = (function, *args, *keywords.values())
        if self.transcript.has_name(function) or any(map(self._is_interesting, operands)):
            return self.step(write, act, operands)
        result = act()
        if not is_builtin_data(result) and type(result) not in CONTAINERS and not self._has_source(result):
            self.step(write, lambda: result, operands)  # It may be handed to the library later.
        return result

    def operate(self, template: str, *operands: Any) -> Any:
        def act() -> Any:
            return _operation(template, len(operands))(*operands)

        aliasing = " is " in template and all(map(self.transcript.has_name, operands))
        if not self._is_recording or not (aliasing or any(map(self._is_interesting, operands))):
            return act()
        return self.step(lambda: "__result__ = " + template.format(*map(self._grouped, operands)), act, operands)

    def update(self, symbol: str, subject: Any, change: Any) -> Any:
        if symbol in _UPDATES and self._is_recording and self._is_followed(subject):
            function, operands = getattr(operator, _UPDATES[symbol]), (subject, change)
            source_of = self.transcript.source_of
            return self.step(
                lambda: f"__result__ = {source_of(function)}({source_of(subject)}, {source_of(change)})",
                lambda: function(*operands),
                operands,
            )
        return _update(symbol)(subject, change)

    def iterate(self, iterable: Any) -> Any:
        if self._is_recording and self._is_interesting(iterable):
            return self._items(iterable)
        return suite.in_stable_order(iterable)

    def context(self, manager: Any) -> Any:
        return Context(self, manager) if self._is_recording and self.transcript.has_name(manager) else manager

    async def awaited(self, awaitable: Awaitable[Any]) -> Any:
        if not self._is_recording or not self.transcript.has_name(awaitable):
            return await awaitable
        name = self.transcript.add(f"__result__ = await {self.transcript.source_of(awaitable)}")
        return self.follow(await awaitable, name)

    def _items(self, iterable: Any) -> Iterator[Any]:
        iterator = self.call(iter, iterable)
        while True:
            try:
                yield self.call(next, iterator)
            except StopIteration:
                return

    def _asserted(self, name: str, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """Records what an assertion is about to do out of sight, and returns the arguments to give it."""
        if name in _ASSERTIONS and len(args) >= (count := _ASSERTIONS[name].count("{}")):
            with contextlib.suppress(Exception):
                self.operate(_ASSERTIONS[name], *args[:count])
        if len(args) > (at := _CALLS_ITS_ARGUMENT.get(name, len(args))):
            return (*args[:at], lambda *rest, **named: self.call(args[at], *rest, **named), *args[at + 1 :])
        return args

    def _is_unrecorded(self, function: Any) -> bool:
        """Says whether to leave a call out. A test's own helper is, since what it does is recorded in its place."""
        is_helper = type(function) is FunctionType and self.transcript.is_defined(function)
        if is_helper and not inspect.isgeneratorfunction(function):
            return True
        return (
            any(function is each for each in _UNRECORDED) or _module_of(function).split(".")[0] in _UNRECORDED_MODULES
        )

    def _has_source(self, value: Any) -> bool:
        with contextlib.suppress(NoSourceError, RecursionError), self.paused():
            return bool(self.transcript.source_of(value))
        return False

    def _is_followed(self, value: Any) -> bool:
        return self.transcript.has_name(value) or self._library.owns(value) or is_temporary_folder(value)

    def _is_interesting(self, value: Any) -> bool:
        return not is_builtin_data(value) and holds(value, self._is_followed)


def _module_of(function: Any) -> str:
    named = inspect.isroutine(function) or inspect.isclass(function)
    function = function.__func__ if type(function) is MethodType else function
    return str(getattr(function if named else type(function), "__module__", ""))


@functools.cache
def _operation(template: str, count: int) -> Callable[..., Any]:
    names = "ab"[:count]
    function: Callable[..., Any] = eval(f"lambda {', '.join(names)}: {template.format(*names)}")
    return function


@functools.cache
def _update(symbol: str) -> Callable[[Any, Any], Any]:
    names: dict[str, Callable[[Any, Any], Any]] = {}
    exec(f"def update(a, b):\n a {symbol}= b\n return a", names)
    return names["update"]
