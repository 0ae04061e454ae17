"""A pytest plugin that finds what each of a new project's tests costs.

The cost is a count of calls, so that it is the same everywhere. Waiting, and starting a thread or a process, are
charged as the calls that would take as long. Timers only stop what would never end.
"""

from __future__ import annotations

import cProfile
import functools
import os
import selectors
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from types import CodeType, MethodType
from typing import Any

import pytest

from .diagnosis import PROCESS_EVENTS
from .suite_result import CALLS_A_SECOND, SHARED

_MOST_TESTS, _MOST_CALLS_A_TEST = 5000, 3_000_000
_CALLS_A_THREAD, _CALLS_A_PROCESS = 8000, 200_000
_SHARE_AT_THE_START = 0.5
_MOST_CPU_SECONDS, _MOST_SECONDS, _TICK_SECONDS = 4, 15, 0.25
_MORE_FOR_A_SHARED_FIXTURE = 5
_OUR_FOLDER = os.path.dirname(__file__)
_cpu_clock, _wall_clock = time.process_time, time.monotonic


@dataclass
class _Meter:
    """Measures one phase of a test, or the set-up of a fixture that many tests share."""

    allowance: int
    charged: int
    cpu: float = field(default_factory=_cpu_clock)
    wall: float = field(default_factory=_wall_clock)
    profile: cProfile.Profile = field(default_factory=cProfile.Profile)
    threads: set[threading.Thread] = field(default_factory=lambda: {threading.current_thread()})

    def cost(self) -> int:
        # How often the timer fires is up to the machine, so what it calls must not count.
        callers = filter(_is_not_ours, self.profile.getstats())
        return self.charged + sum(
            each.callcount for caller in callers for each in filter(_is_not_ours, caller.calls or ())
        )

    def is_over(self, cost: int) -> bool:
        return cost > _MOST_CALLS_A_TEST * self.allowance

    def is_overdue(self) -> bool:
        is_busy = _cpu_clock() - self.cpu > _MOST_CPU_SECONDS * self.allowance
        return is_busy or _wall_clock() - self.wall > _MOST_SECONDS * min(self.allowance, 2)


class Survey:
    def __init__(self, most_calls: int) -> None:
        """Patches at once, since a module may import `sleep` by name."""
        self.costs: Counter[str] = Counter()
        self.unfit: set[str] = set()
        """Tests that are too slow, or were not tried."""
        self._test, self._meters = "", list[_Meter]()
        self._most_calls, self._spent = most_calls, 0
        self._allowed, self._allowance = most_calls * _SHARE_AT_THE_START, 0.0
        self._slow_fixtures: set[str] = set()
        vars(time)["sleep"] = MethodType(self._sleep, time.sleep)
        _after(threading.Condition, "wait", self._note_wait)
        _after(selectors.DefaultSelector, "select", self._note_wait)
        _before(threading.Thread, "start", self._note_thread)
        sys.addaudithook(lambda event, _: self._charge(_CALLS_A_PROCESS) if event in PROCESS_EVENTS else None)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        sizes = Counter(item.nodeid.partition("::")[0] for item in session.items)
        while sizes.total() > _MOST_TESTS and len(sizes) > 1:
            del sizes[sizes.most_common(1)[0][0]]
        items = [item for item in session.items if item.nodeid.partition("::")[0] in sizes][:_MOST_TESTS]
        self.unfit.update(item.nodeid for item in set(session.items).difference(items))
        session.items = items
        self._allowance = (self._most_calls - self._allowed) / max(len(items), 1)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        """A suite that is too long to try whole is sampled, from its start to its end."""
        self._allowed += self._allowance
        if self._spent > self._allowed or self._slow_fixtures.intersection(getattr(item, "fixturenames", ())):
            self.unfit.add(item.nodeid)
            pytest.skip()
        return (yield from self.pytest_runtest_call(item))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        self._test = item.nodeid
        return (yield from self._measured(item.nodeid, _Meter(1, self.costs[item.nodeid])))

    pytest_runtest_teardown = pytest_runtest_call

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None]:
        """Making a database, say, is not the fault of the first test that needs it."""
        if fixturedef.scope == "function" or len(self._meters) != 1:
            return (yield)
        outer, meter = self._meters[0], _Meter(_MORE_FOR_A_SHARED_FIXTURE, 0)
        outer.profile.disable()
        try:
            return (yield from self._measured(SHARED, meter))
        finally:
            if self._test in self.unfit:
                self._slow_fixtures.add(fixturedef.argname)
            outer.cpu += _cpu_clock() - meter.cpu
            outer.wall += _wall_clock() - meter.wall
            outer.profile.enable()

    def _measured(self, account: str, meter: _Meter) -> Generator[None]:
        before, was_fit = meter.charged, self._test not in self.unfit
        self._meters.append(meter)
        _every(_TICK_SECONDS, self._stop_if_slow)
        meter.profile.enable()
        try:
            return (yield)
        finally:
            self._meters.pop()
            if not self._meters:
                _every(0, signal.SIG_IGN)
            meter.profile.disable()
            if meter.is_over(cost := meter.cost()):
                self.unfit.add(self._test)
            if self._test in self.unfit:  # Where it was stopped is up to the machine.
                self._spent += _MOST_CALLS_A_TEST * was_fit
            else:
                self.costs[account] += cost - before
                self._spent += cost - before

    def _stop_if_slow(self, *_: object) -> None:
        for meter in self._meters[-1:]:
            if meter.is_over(meter.cost()) or meter.is_overdue():
                self.unfit.add(self._test)
                pytest.skip()

    def _sleep(self, sleep: Callable[[float], None], seconds: float) -> None:
        self._charge_for(seconds)
        for meter in self._meters[-1:]:
            if meter.is_over(meter.charged) and threading.current_thread() is threading.main_thread():
                self._stop_if_slow()
        sleep(seconds)

    def _note_wait(self, has_come: object, _: object, timeout: float | None = None) -> None:
        if not has_come:
            self._charge_for(timeout)

    def _note_thread(self, thread: threading.Thread) -> None:
        self._charge(_CALLS_A_THREAD)
        for meter in self._meters[-1:]:
            if not thread.daemon:  # Nothing need wait for a daemon.
                meter.threads.add(thread)

    def _charge_for(self, seconds: float | None) -> None:
        if isinstance(seconds, int | float) and 0 < seconds < 1e9:
            self._charge(int(round(seconds, 2) * CALLS_A_SECOND))

    def _charge(self, calls: int) -> None:
        for meter in self._meters[-1:]:
            if threading.current_thread() in meter.threads:
                meter.charged += calls


def _before(owner: type, name: str, note: Callable[..., object]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def watched(*args: Any, **options: Any) -> Any:
        note(*args, **options)
        return original(*args, **options)

    setattr(owner, name, watched)


def _after(owner: type, name: str, note: Callable[..., object]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def watched(*args: Any, **options: Any) -> Any:
        note(result := original(*args, **options), *args, **options)
        return result

    setattr(owner, name, watched)


def _is_not_ours(entry: Any) -> bool:
    return not entry.code.co_filename.startswith(_OUR_FOLDER) if isinstance(entry.code, CodeType) else True


def _every(seconds: float, handler: Any) -> None:
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
