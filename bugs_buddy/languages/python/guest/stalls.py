"""A pytest plugin that acts out a busy machine, so that a test which races against the clock fails at once.

Whenever the codebase waits for a short time, the wait is over before anything else has moved. Its threads start late,
and a stopwatch that it reads has jumped. A test that waits for an event, or polls for it, still passes.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import functools
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from ....sandbox.guest import codebase, determinism
from ....sandbox.guest.folders import GUEST_FOLDERS

_STALL, _MOST_WAITING_SKIPPED, _MOST_JUMPED = 0.5, 1.0, 2.0  # In seconds. The last two are for each test.
_LONGEST_HOLD, _MOST_HOLDS = 0.25, 3
_PYTHON_FOLDER = os.path.dirname(threading.__file__)
_BLOCKING = {"wait", "join", "_wait_for_tstate_lock", "select"}
_ANYIO_TIMERS = {"sleep", "_timeout", "__enter__", "fail_after", "fail_at"}
# Each is given with the place of its `timeout` among its arguments.
_WAITS = [
    (threading.Condition, "wait", 1),
    (threading.Thread, "join", 1),
    (queue.Queue, "get", 2),
    (concurrent.futures.Future, "result", 1),
    (subprocess.Popen, "wait", 1),
    (subprocess.Popen, "communicate", 2),
]
_real_sleep, _real_clock = time.sleep, time.monotonic


class Stalls:
    def __init__(self) -> None:
        """Patches at once, since a module may import the functions of `time` by name."""
        self._ahead = self._skipped = self._jumped = 0.0
        self._holds, self._test = 0, ""
        for name in ("monotonic", "perf_counter", "monotonic_ns", "perf_counter_ns"):
            setattr(time, name, _Function(functools.partial(self._read, getattr(time, name))))
        vars(time)["sleep"] = _Function(functools.partial(self._sleep, time.sleep))
        for owner, name, place in _WAITS:
            _wrap(owner, name, functools.partial(self._wait, place))
        _wrap(asyncio.BaseEventLoop, "call_at", self._call_at)
        _wrap(threading.Thread, "start", self._start)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._skipped = self._jumped = 0.0
        self._holds, self._test = 0, nodeid

    def _read(self, clock: Callable[[], float]) -> float:
        if self._jumped < _MOST_JUMPED and codebase.relative(sys._getframe(2).f_code.co_filename):
            self._jumped += _STALL
            self._ahead += _STALL
        return now + int(self._ahead * 1e9) if isinstance(now := clock(), int) else now + self._ahead

    def _skips(self, seconds: object) -> bool:
        if not isinstance(seconds, int | float) or not 0 < seconds <= _STALL or self._skipped >= _MOST_WAITING_SKIPPED:
            return False
        if not _is_called_by_codebase():
            return False
        self._skipped += seconds
        self._ahead += seconds
        return True

    def _sleep(self, sleep: Callable[[float], None], seconds: float) -> None:
        (determinism.skip if self._skips(seconds) else sleep)(seconds)

    def _wait(self, place: int, wait: Callable[..., Any], *args: Any, **options: Any) -> Any:
        if self._skips(options.get("timeout")):
            options["timeout"] = 0
        elif len(args) > place and self._skips(args[place]):
            args = (*args[:place], 0, *args[place + 1 :])
        return wait(*args, **options)

    def _call_at(self, call_at: Callable[..., Any], loop: Any, when: float, *args: Any, **options: Any) -> Any:
        timer = call_at(loop, when, *args, **options)
        self._skips(when - loop.time())
        return timer

    def _start(self, start: Callable[[threading.Thread], None], thread: threading.Thread) -> None:
        if self._holds >= _MOST_HOLDS or not _is_called_by_codebase():
            return start(thread)
        run, starter, test, started = thread.run, threading.get_ident(), self._test, threading.Event()

        def run_late() -> None:
            started.wait()
            until = _real_clock() + _LONGEST_HOLD
            while self._test == test and self._skipped < _MOST_WAITING_SKIPPED and not _is_blocked(starter):
                if _real_clock() > until:
                    self._holds += 1
                    break
                _real_sleep(0.001)
            run()

        vars(thread)["run"] = run_late
        try:
            return start(thread)
        finally:
            started.set()


class _Function:
    """Like a built-in function, it takes no `self` if it is put in a class."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *args: Any) -> Any:
        return self._function(*args)


def _wrap(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)
    setattr(owner, name, functools.wraps(original)(lambda *args, **options: wrapper(original, *args, **options)))


def _is_called_by_codebase() -> bool:
    """Looks past Python's own modules, and past the parts of anyio that only pass a timeout on to asyncio."""
    frame: FrameType | None = sys._getframe()
    while frame:
        file, function = frame.f_code.co_filename, frame.f_code.co_name
        is_pythons = file.startswith(_PYTHON_FOLDER) and "site-packages" not in file
        is_passing_on = "/anyio/" in file and function in _ANYIO_TIMERS
        if not (is_pythons or is_passing_on or file.startswith(GUEST_FOLDERS)):
            return bool(codebase.relative(file))
        frame = frame.f_back
    return False


def _is_blocked(thread: int) -> bool:
    frame = sys._current_frames().get(thread)
    if frame is None:
        return True
    if frame.f_code.co_filename.startswith(_PYTHON_FOLDER) and frame.f_code.co_name in _BLOCKING:
        return bool(frame.f_locals.get("timeout") != 0)
    return False
