"""Counts the lines that the codebase runs, as a budget that is the same on every machine."""

from __future__ import annotations

import contextlib
import functools
import signal
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any, Self

from . import codebase

was_hurried = False
"""Whether a backstop has gone off in this process."""


class OverBudget(BaseException):
    """Not an Exception, so that the code's own handlers don't swallow it."""


class Meter:
    def __init__(self, budget: int, on_call: Callable[[FrameType], None] | None = None) -> None:
        """A budget of 0 counts nothing, and leaves the code its full speed."""
        self.budget, self._on_call = budget, on_call
        self.count = 0
        self.codes: set[CodeType] = set()
        self.arcs: set[tuple[str, int, int]] = set()
        """Which line followed which: it tells branches apart where lines alone don't."""

    def __enter__(self) -> Self:
        sys.settrace(self._enter if self.budget else None)
        return self

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)

    @property
    def is_spent(self) -> bool:
        return self.count > self.budget

    @property
    def lines(self) -> set[tuple[str, int]]:
        return {(path, line) for path, _, line in self.arcs}

    def _enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        if (path := _counted_path(frame.f_code.co_filename)) is None:
            return None
        if path:
            self.codes.add(frame.f_code)
        if self._on_call:
            self._on_call(frame)
        previous = 0

        def line(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal previous
            if event == "line":
                self.count += 1
                if self.count > self.budget:
                    raise OverBudget
                self.arcs.add((path, previous, frame.f_lineno))
                previous = frame.f_lineno
            return line

        return line


@functools.cache  # It is asked on every call, pytest's own included.
def _counted_path(filename: str) -> str | None:
    return codebase.relative(filename) or ("" if filename == codebase.SCRIPT_FILE else None)


@contextlib.contextmanager
def backstop(cpu_seconds: float, seconds: float = 0, *, is_made_good: bool = False) -> Iterator[None]:
    """For what counting lines can't stop: a long call into C, or a lock. 0 sets no limit.

    `is_made_good` says that the caller does the work again if it is cut short, so that the clock changes no result.
    """
    if not (cpu_seconds or seconds) or not hasattr(signal, "setitimer"):
        yield
        return
    timers = (signal.SIGPROF, signal.ITIMER_PROF, cpu_seconds), (signal.SIGALRM, signal.ITIMER_REAL, seconds)
    for number, timer, limit in timers:
        signal.signal(number, _interrupt if is_made_good else _stop)
        signal.setitimer(timer, limit, limit)
    try:
        yield
    finally:
        for _, timer, _ in timers:
            signal.setitimer(timer, 0)


def _interrupt(*_: object) -> None:
    raise OverBudget


def _stop(*_: object) -> None:
    global was_hurried
    was_hurried = True
    raise OverBudget
