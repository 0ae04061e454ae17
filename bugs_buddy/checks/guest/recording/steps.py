"""Performs one operation of a test, and adds it to the transcript as a step."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import inspect
import threading
from collections.abc import Awaitable, Callable, Iterator
from types import FrameType
from typing import Any

from ....sandbox.guest import codebase
from ....sandbox.guest.tracer import Tracer, following_threads
from ..to_source import CONTAINERS, Library, NoSourceError, is_builtin_data
from .kinds import is_in_answer
from .transcript import Transcript

_METHOD_MAKERS = (classmethod, functools.partialmethod, functools.singledispatchmethod)
# Each task has its own, so that one can be recorded while another waits inside a step.
_inside_step = contextvars.ContextVar("inside_step", default=False)


class StepRecorder:
    """Records the steps that it is given. The proxies use it, and `Recorder` adds the choice of what to record."""

    def __init__(self, library: Library, most_steps: int) -> None:
        self.transcript = Transcript(library)
        self._library, self._most_steps = library, most_steps
        self._thread = threading.get_ident()

    def step(
        self,
        write: Callable[[], str],
        act: Callable[[], Any],
        operands: tuple[Any, ...],
        *,
        reaches_library: bool = False,
    ) -> Any:
        """Calls `act`, and keeps the step that `write` gives, unless an operand can't be written as source."""
        with self.paused():
            try:
                text = write()
                self.transcript.settings.write_changes()
                name = self.transcript.add(
                    text, touches_library=reaches_library or any(map(self._is_from_library, operands))
                )
            except (NoSourceError, RecursionError):
                name = None
        if not name:
            return act()
        with self.performing(), self._noticing_library(name):
            return self.follow(act(), name)

    async def awaiting(self, awaitable: Awaitable[Any], name: str, part: str = "") -> Any:
        """Awaits the result of the step of that name, or a part of it such as `[0]`."""
        with self.performing(), self._noticing_library(name):
            return self.follow(await awaitable, name + part)

    @contextlib.contextmanager
    def performing(self) -> Iterator[None]:
        """Encloses the work of a step that has been written."""
        with self.paused():
            try:
                yield
            finally:
                self.transcript.settings.accept_changes()

    @contextlib.contextmanager
    def watching(self) -> Iterator[list[str]]:
        """Gives a list, which gets the name of each of the library's functions that runs meanwhile, on any thread."""
        called: list[str] = []

        def note_call(frame: FrameType, path: str) -> None:
            if self._library.has_file(path) and frame.f_code.co_flags & inspect.CO_OPTIMIZED:
                called.append(frame.f_code.co_name)

        with following_threads(tracer := Tracer(on_call=note_call)), tracer:
            yield called

    @contextlib.contextmanager
    def _noticing_library(self, name: str) -> Iterator[None]:
        """A call on a dependency's object can reach the library, as a request through a test client does."""
        if self.transcript.touches_library(name) or not codebase.has_dependencies():
            yield
            return
        with self.watching() as called:
            try:
                yield
            finally:
                if called:
                    self.transcript.mark(name)

    def attribute(self, subject: Any, name: str) -> Any:
        def write() -> str:
            return f"{self._grouped(subject)}.{name}"

        if is_in_answer(subject, name):
            return getattr(subject, name)
        static = inspect.getattr_static(subject, name, None)
        # Any other descriptor gives a value, as a cached property or a model's `objects` does.
        is_method = inspect.isroutine(static) and (callable(static) or isinstance(static, _METHOD_MAKERS))
        if not (is_method or inspect.ismodule(static) or inspect.isclass(static) or name.startswith("_")):
            return self.step(lambda: f"__result__ = {write()}", lambda: getattr(subject, name), (subject,))
        value = getattr(subject, name)
        if is_method and not inspect.ismodule(subject):
            with contextlib.suppress(NoSourceError), self.paused():
                self.transcript.name(value, write())
        return value

    def follow(self, result: Any, name: str) -> Any:
        """Gives a result its step's name, unless it is a constant or can be imported. Returns the result."""
        shared = inspect.isclass(result) or (is_builtin_data(result) and type(result) not in (list, dict, set))
        if not (shared or result is NotImplemented or (callable(result) and self._library.export_of(result))):
            self.transcript.name(result, name)
        return result

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Records nothing meanwhile. What a callback does during a step is part of that step."""
        before = _inside_step.get()
        _inside_step.set(True)
        try:
            yield
        finally:
            _inside_step.set(before)

    @property
    def _is_recording(self) -> bool:
        return (
            not _inside_step.get() and threading.get_ident() == self._thread and len(self.transcript) < self._most_steps
        )

    def _grouped(self, operand: Any) -> str:
        text = self.transcript.operand(operand)
        return f"({text})" if text.startswith("-") else text

    def _is_from_library(self, value: Any) -> bool:
        return holds(value, self._library.owns)


def holds(value: Any, wanted: Callable[[Any], bool], depth: int = 2) -> bool:
    """Says whether the value, or an item near the top of it, is wanted."""
    if wanted(value):
        return True
    if depth and type(value) in CONTAINERS:
        return any(holds(item, wanted, depth - 1) for item in (value.values() if type(value) is dict else value))
    return False
