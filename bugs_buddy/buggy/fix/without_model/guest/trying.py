"""The jobs that find the lines that each check runs, and try patches against the checks."""

from __future__ import annotations

import contextlib
import itertools
import socket
import sys
import time
from dataclasses import replace
from typing import Any

from .....languages.python.guest import suite
from .....languages.python.guest.swapping import Replacement, Swapper, forget_codebase, loaded_modules
from .....sandbox.guest.tracer import OverBudget, backstop
from .checks import Checks
from .messages import Covered, Plan, Tried

_MOST_LINES_A_CHECK, _MOST_SECONDS_A_CHECK = 500_000, 2
_cpu_clock, _wall_clock = time.process_time, time.monotonic  # A test may patch these.
_FOR_WANT_OF_SOMETHING = (OSError, ImportError, KeyError)  # A folder to write in, a package, or a setting.
_NEARLY = 0.8  # The timer counts in ticks, so it can fire early.
_WALL_PER_CPU = 4  # Tests that wait, or a busy machine, may take this much longer.


class Allowance:
    def __init__(self, cpu_seconds: float) -> None:
        self._cpu, self._wall = _cpu_clock() + cpu_seconds, _wall_clock() + _WALL_PER_CPU * cpu_seconds

    @property
    def is_spent(self) -> bool:
        return _cpu_clock() > self._cpu or _wall_clock() > self._wall


def cover_checks(plan: Plan, output: str, seconds: float) -> dict[str, Covered]:
    """The scripts come first, and then the tests that `output` names, in case the time runs out."""
    checks, found, denials = Checks(plan), dict[str, Covered](), list[str]()
    sys.addaudithook(lambda event, given: denials.append(event) if _is_denied(event, given) else None)

    def work() -> None:
        allowance, modules = Allowance(seconds), loaded_modules()
        order = checks.scripts + sorted(checks.tests, key=lambda test: checks.tests[test].name not in output)
        for name, following in itertools.zip_longest(order, order[1:]):
            if allowance.is_spent:
                return
            if name in checks.scripts:
                forget_codebase()
            denials.clear()
            began = _cpu_clock()
            passed, meter = checks.check(name, following, _MOST_SECONDS_A_CHECK, _MOST_LINES_A_CHECK)
            raised = checks.raised
            is_ours = output and raised and issubclass(raised, _FOR_WANT_OF_SOMETHING) and raised.__name__ not in output
            found[name] = Covered(passed, _cpu_clock() - began, bool(denials or is_ours), list(meter.lines))
            if name in checks.scripts:
                forget_codebase()
                sys.modules.update(modules)

    checks.serve(work)
    suspect = {line for each in found.values() if not each.passed for line in each.lines}
    return {name: replace(each, lines=sorted(suspect.intersection(each.lines))) for name, each in found.items()}


def _is_denied(event: str, given: tuple[Any, ...]) -> bool:
    """An event loop makes a pair of local sockets, which is allowed."""
    return event in suite.DENIED_EVENTS and not (event == "socket.__new__" and given[1] == socket.AF_UNIX)


class _Trials:
    def __init__(self, checks: Checks, limits: dict[str, float], failing: list[str], hoped: list[str]) -> None:
        self._checks, self._limits, self._failing, self._hoped = checks, limits, failing, hoped
        self._swapper = Swapper()
        self._catchers: list[str] = []
        """The checks that have caught a patch, the latest first. They are likely to catch the next one too."""

    def judge(self, variant: Replacement, passing: list[str]) -> Tried:
        verdict = Tried("fails")
        with contextlib.suppress(Exception, OverBudget):  # It does not compile, or a constant cannot be worked out.
            first, *others = self._failing
            needed = dict.fromkeys([*others, *passing])
            needed = dict.fromkeys([*(each for each in self._catchers if each in needed), *needed])
            if self._first_to_fail(variant, [first]):
                return verdict
            verdict = Tried("cures some")
            if failed := self._first_to_fail(variant, list(needed)):
                self._catchers = [failed, *(each for each in self._catchers if each != failed)]
                return verdict
            return Tried("passes", [each for each in self._hoped if not self._first_to_fail(variant, [each])])
        return verdict

    def _first_to_fail(self, variant: Replacement, names: list[str]) -> str | None:
        if tests := [name for name in names if name in self._checks.tests]:
            with contextlib.ExitStack() as stack:
                with backstop(_MOST_SECONDS_A_CHECK):
                    if not stack.enter_context(self._swapper.with_defaults(variant)):
                        raise _Unswappable
                for name, following in itertools.zip_longest(tests, tests[1:]):
                    if not self._passes(name, following):
                        return str(name)
        for name in (name for name in names if name not in self._checks.tests):
            with self._swapper.applied([variant], afresh=True):
                if name not in self._checks.scripts or not self._passes(name, None):
                    return name
        return None

    def _passes(self, name: str, following: str | None) -> bool:
        """The limits are tight, so a pause to collect garbage would fail a right patch, unless it is tried again."""
        for _ in range(2):
            began = _cpu_clock()
            passed = self._checks.check(name, following, self._limits[name])[0]
            if passed or _cpu_clock() - began < _NEARLY * self._limits[name]:
                break
        return passed


class _Unswappable(BaseException):
    """The patch changes what happens on import, and the tests hold on to the modules."""


def try_patches(
    plan: Plan,
    patches: list[tuple[Replacement, int, float]],
    window: float,
    passing: list[list[str]],
    limits: dict[str, float],
    failing: list[str],
    hoped: list[str],
    seconds: float,
) -> list[Tried]:
    """Each patch comes with the place in `passing` of the checks that it must not break, and with its cost.

    It need not mend `hoped`. The work ends where costs are `window` above that of the first to pass.
    """
    checks, results = Checks(plan), list[Tried]()

    def work() -> None:
        allowance, trials = Allowance(seconds), _Trials(checks, limits, failing, hoped)
        ceiling = float("inf")
        for variant, group, cost in patches:
            if allowance.is_spent or cost > ceiling:
                return
            try:
                results.append(trials.judge(variant, passing[group]))
            except _Unswappable:
                results.append(Tried("unswappable"))
            if results[-1].verdict == "passes":
                ceiling = min(ceiling, cost + window)

    checks.serve(work)
    return results
