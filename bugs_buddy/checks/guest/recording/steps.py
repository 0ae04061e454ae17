"""Performs one operation of a test, and adds it to the transcript as a step."""

from __future__ import annotations

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ..to_source import CONTAINERS, Library, NoSourceError, is_builtin_data
from .transcript import Transcript


class StepRecorder:
    """Records the steps that it is given. The proxies use it, and `Recorder` adds the choice of what to record."""

    def __init__(self, library: Library, most_steps: int) -> None:
        self.transcript = Transcript(library)
        self._library, self._most_steps = library, most_steps
        self._thread = threading.get_ident()
        self._inside_step = False

    def step(self, write: Callable[[], str], act: Callable[[], Any], operands: tuple[Any, ...]) -> Any:
        """Calls `act`, and keeps the step that `write` gives, unless an operand can't be written as source."""
        with self.paused():
            try:
                name = self.transcript.add(write(), touches_library=any(map(self._is_from_library, operands)))
            except (NoSourceError, RecursionError):
                name = None
            if name:
                return self.follow(act(), name)
        return act()

    def attribute(self, subject: Any, name: str) -> Any:
        def write() -> str:
            return f"{self._grouped(subject)}.{name}"

        static = inspect.getattr_static(subject, name, None)
        is_method = inspect.isroutine(static) and not isinstance(static, functools.cached_property)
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
        before, self._inside_step = self._inside_step, True
        try:
            yield
        finally:
            self._inside_step = before

    @property
    def _is_recording(self) -> bool:
        return (
            not self._inside_step and threading.get_ident() == self._thread and len(self.transcript) < self._most_steps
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
