"""The job that records what the tests, or a witness, do to the library.

A recording need not be faithful. It only supplies inputs: what they should give is found by replaying them.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import inspect
import itertools
import operator
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from ....languages.python.guest import django_app, suite
from ....sandbox.guest import codebase
from ..commands import command_in, run_in_process
from ..to_source import CONTAINERS, TEST_FRAMEWORK, Library, NoSourceError, is_builtin_data
from ..witness import run_uncalled_tests
from .instrument import RECORDER, Definition, Instrument
from .kinds import is_async_sleep, is_client, is_left_out, is_test_helper, module_of, starts_a_process
from .processes import command_step
from .proxies import Context, Proxy
from .steps import StepRecorder, holds
from .transcript import Transcript

_MOST_STEPS_A_TEST, _MOST_STEPS_A_WITNESS = 100, 300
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

    run_in_process()
    codebase.load_code_with(instrumented)
    if witness is None:
        scripts: list[list[str]] = []
        suite.run_pytest(args, [_ScriptCollector(recorder.transcript, scripts, is_labelled)])
        return scripts
    django_app.prepare()
    recorder.transcript.settings.begin()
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

    def pytest_collection_finish(self) -> None:
        self._transcript.settings.begin()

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

        if not self._is_recording:
            return act()
        if args and starts_a_process(function) and (command := command_in(args[0], keywords)):
            text = functools.partial(command_step, self.transcript, command, keywords)
            return self.step(text, act, (), reaches_library=True)
        if module_of(function).startswith(TEST_FRAMEWORK):
            return function(*self._asserted(getattr(function, "__name__", ""), args), **keywords)
        if self._is_unrecorded(function):
            return act()
        if is_async_sleep(function) and args and type(args[0]) in (int, float):  # Other tasks run meanwhile.
            self.transcript.add_setting(f"await {self.transcript.imported('asyncio', None)}.sleep({args[0]})")
            return act()
        operands = (function, *args, *keywords.values())
        # `open` is written down first, or the file that it makes would be taken for one that the test had made.
        if function is open or self.transcript.has_name(function) or any(map(self._is_interesting, operands)):
            return self.step(write, act, operands)
        return self._call_outside(write, act, operands)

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

    def iterate_async(self, iterable: Any, may_stop: bool) -> Any:
        if not (self._is_recording and self._is_interesting(iterable) and self._has_source(iterable)):
            return iterable
        return self._some_async_items(iterable) if may_stop else self._all_async_items(iterable)

    async def awaited(self, awaitable: Awaitable[Any]) -> Any:
        if not self._is_recording or not self.transcript.has_name(awaitable):
            return await awaitable
        name = self.transcript.source_of(awaitable)
        if not inspect.iscoroutine(awaitable):  # A task or a future may be used again.
            return await self.awaiting(awaitable, self.transcript.add(f"__result__ = await {name}"))
        self.transcript.forget(awaitable)
        return await self.awaiting(awaitable, self.transcript.add_awaiting(name))

    async def _some_async_items(self, iterable: Any) -> AsyncIterator[Any]:
        iterator = iterable if inspect.isasyncgen(iterable) else self.call(aiter, iterable)
        while True:
            try:
                if self._is_recording and self.transcript.has_name(iterator):
                    name = self.transcript.add(f"__result__ = await anext({self.transcript.source_of(iterator)})")
                    item = await self.awaiting(anext(iterator), name)
                else:
                    item = await anext(iterator)
            except StopAsyncIteration:
                return
            yield item

    async def _all_async_items(self, iterable: Any) -> AsyncIterator[Any]:
        """Writes one step for all the items, since other inputs give other numbers of them."""
        name = self.transcript.add(f"__result__ = [item async for item in {self.transcript.source_of(iterable)}]")
        self.transcript.mark(name)
        iterator = aiter(iterable)
        for at in itertools.count():
            try:
                item = await self.awaiting(anext(iterator), name, f"[{at}]")
            except StopAsyncIteration:
                return
            yield item

    def _call_outside(self, write: Callable[[], str], act: Callable[[], Any], operands: tuple[Any, ...]) -> Any:
        """Makes a call that is given nothing of the library's, and then decides whether it was a step."""
        called: list[str] = []
        if not codebase.is_dependency(module_of(operands[0])):
            result = act()
        else:
            with self.paused():
                self.transcript.settings.write_changes()
            with self.watching() as called:
                result = act()
        if called:
            self.transcript.settings.accept_changes()
            self.step(write, lambda: result, operands, reaches_library=True)
        elif is_client(result) or not (
            is_builtin_data(result) or type(result) in CONTAINERS or self._has_source(result)
        ):
            self.step(write, lambda: result, operands)  # It may be handed to the library later.
        return result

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
        if is_helper:
            return not (inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function))
        return is_left_out(function) or is_test_helper(function, self._library)

    def _has_source(self, value: Any) -> bool:
        with contextlib.suppress(NoSourceError, RecursionError), self.paused():
            return bool(self.transcript.source_of(value))
        return False

    def _is_followed(self, value: Any) -> bool:
        return self.transcript.has_name(value) or self._library.owns(value) or is_client(value)

    def _is_interesting(self, value: Any) -> bool:
        return not is_builtin_data(value) and holds(value, self._is_followed)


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
