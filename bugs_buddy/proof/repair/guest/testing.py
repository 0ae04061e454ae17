"""The jobs that find the lines that each test runs, and try small changes against the tests that fail."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from ....languages.python.guest import suite
from ....languages.python.guest.swapping import Replacement, Swapper
from ....sandbox.guest.tracer import Meter, OverBudget, backstop

_MOST_LINES_A_TEST, _MOST_LINES, _LINES_BY_PYTEST = 200_000, 4_000_000, 1500
_SLACK, _ENOUGH = 10, 3
_TIME_LIMITS = 0.5, 0  # In seconds of CPU, and in all.


class Tests:
    """Takes the place of pytest's own loop."""

    def __init__(self, work: Callable[[dict[str, pytest.Item]], None]) -> None:
        self._work, self.spent = work, 0

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for item in session.items:
            vars(item).update(dict.fromkeys(("repr_failure", "_repr_failure_py"), lambda *_, **__: ""))
        self._work({item.nodeid: item for item in session.items})
        return True

    def run(
        self, item: pytest.Item, following: pytest.Item | None, most: int, limits: tuple[float, float] = _TIME_LIMITS
    ) -> tuple[bool, Meter]:
        passed, meter = False, Meter(most)
        with contextlib.suppress(OverBudget), backstop(*limits), meter:
            passed = not any(each.failed for each in runtestprotocol(item, False, following))
        self.spent += meter.count + _LINES_BY_PYTEST
        return passed, meter


def cover_tests(args: list[str], failing: list[str]) -> dict[str, tuple[int, list[tuple[str, int]]]]:
    """For each test, its cost and those of its lines that a failing test runs too."""
    found: dict[str, Any] = {}
    suspect: set[tuple[str, int]] = set()

    def work(items: dict[str, pytest.Item]) -> None:
        ordered = sorted(items.values(), key=lambda item: item.nodeid not in failing)
        for item, following in itertools.zip_longest(ordered, ordered[1:]):
            passed, meter = tests.run(item, following, _MOST_LINES_A_TEST)
            if item.nodeid in failing:
                suspect.update(meter.lines)
            if passed or item.nodeid in failing:
                found[item.nodeid] = meter.count, sorted(meter.lines & suspect)
            if tests.spent > _MOST_LINES:
                return

    tests = Tests(work)
    suite.run_pytest(args, [tests])
    return found


def mend_tests(
    args: list[str], variants: list[Replacement], failing: dict[str, int], passing: dict[str, int]
) -> list[int]:
    """For each variant: 0 if the first failing test still fails, 2 if every test passes, and else 1."""
    verdicts: list[int] = []

    def work(items: dict[str, pytest.Item]) -> None:
        swapper, costs = Swapper(), failing | passing
        order = [test for test in costs if test in items]

        def first_to_fail() -> str | None:
            for test, following in itertools.zip_longest(order, order[1:]):
                if not tests.run(items[test], items.get(following), _SLACK * (costs[test] + 200))[0]:
                    items[test].session._setupstate.teardown_exact(None)
                    return str(test)
            return None

        for variant in variants:
            if verdicts.count(2) >= _ENOUGH or tests.spent > _MOST_LINES:
                return
            failed: str | None = order[0]
            with contextlib.suppress(Exception), swapper.in_place(variant) as swapped:
                failed = first_to_fail() if swapped else failed
            verdicts.append(2 if failed is None else int(failed != order[0]))
            if failed and failed in passing:  # It is likely to catch the next one too.
                order.insert(len(failing), order.pop(order.index(failed)))

    tests = Tests(work)
    suite.run_pytest(args, [tests])
    return verdicts
