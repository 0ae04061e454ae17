"""Traces the codebase as it runs. Only this module sets Python's trace function.

A count of traced events is a budget that is the same on every machine. `backstop` adds a time limit, for what the
count cannot stop.
"""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import math
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any, Self

from . import codebase

TraceFunction = Callable[[FrameType, Any, Any], Any]
hit_time_limit = False
"""Whether `backstop` has stopped some work in this process that was not then done again."""
ever_metered: dict[int, CodeType] = {}
"""The codebase's functions that any `LineMeter` has seen, by id."""
_follows_threads: Tracer | None = None
# How many calls it takes to wait for another thread is up to the scheduler.
_UNCOUNTED_FILES = frozenset({__file__, threading.__file__, queue.__file__, concurrent.futures._base.__file__})


class OverBudget(BaseException):
    """Stops code that has used up its budget. It is not an Exception, so that the code's own handlers let it pass."""


class Tracer:
    """Counts each line, return and exception in the codebase and in scripts, and stops the code at a budget."""

    def __init__(
        self,
        budget: float = math.inf,
        on_call: Callable[[FrameType, str], TraceFunction | None] | None = None,
        *,
        on_any_call: TraceFunction | None = None,
    ) -> None:
        """Sets up a tracer. A `with` block turns it on.

        Args:
            budget: How many events to allow before raising `OverBudget`.
            on_call: Gets each new frame of the codebase with its path, and each of a script with an empty path. It
                returns the trace function for that frame, which counts only if it is, or calls, `count_event`.
            on_any_call: Gets every new frame, wherever its code is, in place of `on_call`. Nothing is then counted.
        """
        self.budget, self._on_call, self._on_any_call = budget, on_call, on_any_call
        self.count = 0
        self.outside_calls = 0
        """How many Python functions outside the codebase were called. Their lines are not counted."""
        self.threads_started = 0

        def count_event(frame: FrameType, event: str, argument: Any) -> TraceFunction:
            self.count += 1
            if self.count > budget:
                raise OverBudget
            return count_event

        self.count_event: TraceFunction = count_event  # A closure is quicker to call than a bound method.

    def start(self) -> Self:
        sys.settrace((self._on_any_call or self._enter) if self.budget else None)
        return self

    def stop(self, *_: object) -> None:
        sys.settrace(None)

    __enter__, __exit__ = start, stop

    @property
    def is_spent(self) -> bool:
        return self.count > self.budget

    def _enter(self, frame: FrameType, event: str, argument: Any) -> TraceFunction | None:
        filename = frame.f_code.co_filename
        if (path := _traced_path(filename)) is None:
            if filename not in _UNCOUNTED_FILES:
                self.outside_calls += 1
            elif frame.f_code.co_qualname == "Thread.start":
                self.threads_started += 1
            return None
        return self._on_call(frame, path) if self._on_call else self.count_event


class LineMeter(Tracer):
    """Counts only lines towards its budget. It notes which functions and branches ran."""

    budget: int

    def __init__(self, budget: int, on_call: Callable[[FrameType], None] | None = None) -> None:
        """A budget of 0 counts nothing, and leaves the code its full speed."""
        super().__init__(budget)
        self._notify = on_call
        self._codes: dict[int, CodeType] = {}  # By id, since a code object is slow to hash.
        self.arcs: set[tuple[str, int, int]] = set()
        """Which line followed which. That tells branches apart where lines alone don't."""

    @property
    def codes(self) -> set[CodeType]:
        return set(self._codes.values())

    @property
    def lines(self) -> set[tuple[str, int]]:
        return {(path, line) for path, _, line in self.arcs}

    def _enter(self, frame: FrameType, event: str, argument: Any) -> TraceFunction | None:
        code = frame.f_code
        if (path := _traced_path(code.co_filename)) is None:
            self.outside_calls += code.co_filename not in _UNCOUNTED_FILES
            return None
        if path:
            key = id(code)
            self._codes[key] = ever_metered[key] = code
        if self._notify:
            self._notify(frame)
        previous = 0

        def count_line(frame: FrameType, event: str, argument: Any) -> TraceFunction:
            nonlocal previous
            if event == "line":
                self.count += 1
                if self.count > self.budget:
                    raise OverBudget
                line = frame.f_lineno
                self.arcs.add((path, previous, line))
                previous = line
            return count_line

        return count_line


@functools.cache  # It is asked on every call, pytest's own included.
def _traced_path(filename: str) -> str | None:
    return codebase.relative(filename) or ("" if filename == codebase.SCRIPT_FILE else None)


@contextlib.contextmanager
def following_threads(tracer: Tracer) -> Iterator[None]:
    """Has the tracer also see the codebase's code on other threads, where a test client runs an application."""
    global _follows_threads
    threading.settrace(_enter_on_a_thread)
    _follows_threads = tracer
    try:
        yield
    finally:
        _follows_threads = None


def _enter_on_a_thread(frame: FrameType, event: str, argument: Any) -> TraceFunction | None:
    """Looks up the tracer at each call, since a pool's threads outlive the run that started them."""
    if (tracer := _follows_threads) and _traced_path(frame.f_code.co_filename) is not None:
        return tracer._enter(frame, event, argument)
    return None


def pause() -> TraceFunction | None:
    """Turns tracing off if that makes the sandbox's own code quicker, and then returns what to give `resume`.

    Python 3.11 is slow in every frame while a trace function is set. In later versions it is setting one that is slow.
    """
    paused = None if sys.version_info >= (3, 12) else sys.gettrace()
    if paused:
        sys.settrace(None)
    return paused


def resume(paused: TraceFunction | None) -> None:
    sys.settrace(paused)


@contextlib.contextmanager
def untraced() -> Iterator[None]:
    """Turns tracing off for a while, so that the work done meanwhile is not counted."""
    paused = sys.gettrace()
    sys.settrace(None)
    try:
        yield
    finally:
        sys.settrace(paused)


def call_traced(paused: TraceFunction, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Makes one call with tracing on, while it is otherwise paused."""
    sys.settrace(paused)
    try:
        return function(*arguments)
    finally:
        sys.settrace(None)


@contextlib.contextmanager
def backstop(cpu_seconds: float, seconds: float = 0, *, is_retried: bool = False) -> Iterator[None]:
    """Raises `OverBudget` at a time limit, for what a count can't stop: a long call into C, or a lock.

    A limit of 0 is none. `is_retried` says that the caller does the work again if it is cut short, so that the clock
    changes no result.
    """
    if not (cpu_seconds or seconds) or not hasattr(signal, "setitimer"):
        yield
        return
    timers = (signal.SIGPROF, signal.ITIMER_PROF, cpu_seconds), (signal.SIGALRM, signal.ITIMER_REAL, seconds)
    for number, timer, limit in timers:
        signal.signal(number, _interrupt if is_retried else _stop)
        signal.setitimer(timer, limit, limit)
    try:
        yield
    finally:
        for _, timer, _ in timers:
            signal.setitimer(timer, 0)


def _interrupt(*_: object) -> None:
    raise OverBudget


def _stop(*_: object) -> None:
    global hit_time_limit
    hit_time_limit = True
    raise OverBudget
