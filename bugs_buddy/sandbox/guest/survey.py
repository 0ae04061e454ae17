"""A pytest plugin that finds what each of a new project's tests costs, and which depend on the machine.

The cost is a count of calls, so that it is the same everywhere. Timers only stop what would never end.
"""

from __future__ import annotations

import asyncio
import cProfile
import signal
import sys
import time
from collections import Counter
from collections.abc import Generator
from types import CodeType
from typing import Any

import pytest

from . import chance

_MOST_TESTS, _MOST_CALLS_A_TEST = 5000, 1_000_000
_MOST_CPU_SECONDS, _MOST_SECONDS, _LONGEST_WAIT, _TICK_SECONDS = 3, 15, 0.02, 0.25
_THREAD_EVENTS = {"_thread.start_new_thread", "_thread.start_joinable_thread"}
_cpu_clock, _wall_clock, _async_sleep = time.process_time, time.monotonic, asyncio.sleep


class Survey:
    def __init__(self) -> None:
        self.costs: Counter[str] = Counter()
        self.unfit: set[str] = set()
        """Tests that are slow, wait or race, and files with too many tests even to collect quickly."""
        self._test = ""

    def pytest_configure(self) -> None:
        chance.stop_clocks(ticking=True)
        vars(asyncio)["sleep"] = self._async_sleep
        sys.addaudithook(self._notice_thread)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        sizes = Counter(item.nodeid.partition("::")[0] for item in session.items)
        while sizes.total() > _MOST_TESTS and len(sizes) > 1:
            largest = sizes.most_common(1)[0][0]
            self.unfit.add(largest)
            del sizes[largest]
        items = [item for item in session.items if item.nodeid.partition("::")[0] in sizes]
        self.unfit.update(item.nodeid for item in items[_MOST_TESTS:])
        # Hypothesis fails a test that misses a deadline, which would make a score depend on the machine.
        self.unfit.update(item.nodeid for item in items if hasattr(getattr(item, "obj", None), "is_hypothesis_test"))
        session.items = [item for item in items if item.nodeid not in self.unfit]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        test = self._test = item.nodeid
        profile, began, cpu, wall = cProfile.Profile(), chance.now(), _cpu_clock(), _wall_clock()

        def calls() -> int:
            # How often the timer fires is up to the machine, so what it calls must not count.
            callers = filter(_is_not_ours, profile.getstats())
            return sum(callee.callcount for caller in callers for callee in filter(_is_not_ours, caller.calls or ()))

        def is_slow() -> bool:
            return self.costs[test] + calls() > _MOST_CALLS_A_TEST or chance.now() - began > _LONGEST_WAIT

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
            if is_slow():
                self.unfit.add(test)
            self.costs[test] += calls()
            self._test = ""

    pytest_runtest_setup = pytest_runtest_call

    def _notice_thread(self, event: str, _: object) -> None:
        if event in _THREAD_EVENTS and self._test:
            self.unfit.add(self._test)

    async def _async_sleep(self, delay: float, result: Any = None) -> Any:
        if delay > _LONGEST_WAIT and self._test:
            self.unfit.add(self._test)
        return await _async_sleep(delay, result)


def _is_not_ours(entry: Any) -> bool:
    return entry.code.co_filename != __file__ if isinstance(entry.code, CodeType) else True


def _every(seconds: float, handler: Any) -> None:
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
