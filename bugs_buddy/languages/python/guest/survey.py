"""A pytest plugin that finds what each of a new project's tests costs, and which depend on the machine.

The cost is a count of calls, so that it is the same everywhere. Timers only stop what would never end.
"""

from __future__ import annotations

import asyncio
import cProfile
import functools
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator
from types import CodeType
from typing import Any

import pytest

from ....sandbox.guest import determinism

_MOST_TESTS, _MOST_CALLS_A_TEST = 5000, 1_000_000
_SHARE_AT_THE_START = 0.3
_MOST_CPU_SECONDS, _MOST_SECONDS, _LONGEST_WAIT, _TICK_SECONDS = 3, 15, 0.02, 0.25
_cpu_clock, _wall_clock = time.process_time, time.monotonic


class Survey:
    def __init__(self, most_calls: int) -> None:
        self.costs: Counter[str] = Counter()
        self.unfit: set[str] = set()
        """Tests that are slow, wait, race or were not tried, and files with too many tests even to collect quickly."""
        self._test = ""
        self._most_calls, self._spent = most_calls, 0
        self._allowed, self._allowance = most_calls * _SHARE_AT_THE_START, 0.0

    def pytest_configure(self) -> None:
        determinism.stop_clocks(ticking=True)
        self._watch(asyncio, "sleep", lambda delay, result=None: delay > _LONGEST_WAIT)
        self._watch(threading.Thread, "start", lambda self: True)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        sizes = Counter(item.nodeid.partition("::")[0] for item in session.items)
        while sizes.total() > _MOST_TESTS and len(sizes) > 1:
            largest = sizes.most_common(1)[0][0]
            self.unfit.add(largest)
            del sizes[largest]
        items = [item for item in session.items if item.nodeid.partition("::")[0] in sizes]
        self.unfit.update(item.nodeid for item in items[_MOST_TESTS:])
        session.items = [item for item in items if item.nodeid not in self.unfit]
        self._allowance = (self._most_calls - self._allowed) / max(len(session.items), 1)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        """A suite that is too long to try whole is sampled, from its start to its end."""
        self._allowed += self._allowance
        if self._spent > self._allowed:
            self.unfit.add(item.nodeid)
            pytest.skip()
        return (yield from self.pytest_runtest_call(item))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        test = self._test = item.nodeid
        profile, began, cpu, wall = cProfile.Profile(), determinism.now(), _cpu_clock(), _wall_clock()

        def calls() -> int:
            # How often the timer fires is up to the machine, so what it calls must not count.
            callers = filter(_is_not_ours, profile.getstats())
            return sum(callee.callcount for caller in callers for callee in filter(_is_not_ours, caller.calls or ()))

        def is_slow() -> bool:
            return self.costs[test] + calls() > _MOST_CALLS_A_TEST or determinism.now() - began > _LONGEST_WAIT

        def stop_if_slow(*_: object) -> None:
            if is_slow() or _cpu_clock() - cpu > _MOST_CPU_SECONDS or _wall_clock() - wall > _MOST_SECONDS:
                self.unfit.add(test)
                pytest.skip()

        _every(_TICK_SECONDS, stop_if_slow)
        profile.enable()
        try:
            return (yield)
        finally:
            _every(0, signal.SIG_IGN)
            profile.disable()
            if was_slow := is_slow():
                self.unfit.add(test)
            self.costs[test] += (made := calls())
            self._spent += _MOST_CALLS_A_TEST if was_slow else made  # Where it was stopped is up to the machine.
            self._test = ""

    def _watch(self, owner: object, name: str, is_unfit: Callable[..., bool]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def watched(*args: Any, **options: Any) -> Any:
            if self._test and is_unfit(*args, **options):
                self.unfit.add(self._test)
            return original(*args, **options)

        setattr(owner, name, watched)


def _is_not_ours(entry: Any) -> bool:
    return entry.code.co_filename != __file__ if isinstance(entry.code, CodeType) else True


def _every(seconds: float, handler: Any) -> None:
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
