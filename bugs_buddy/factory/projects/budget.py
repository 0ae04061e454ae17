"""Chooses which of a project's slowest tests to leave out, since every grade runs the rest."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from bugs_buddy.languages.python.guest.suite_result import CALLS_A_SECOND

USUAL_CALLS, MOST_CALLS = CALLS_A_SECOND * 3 // 2, CALLS_A_SECOND * 12
CALLS_BY_PYTEST = 4000  # pytest's own work for a test takes as long as that many calls.
_SHARE_WANTED, _SHARE_WORTH_THE_TIME = 0.95, 0.75


class Budgeted(NamedTuple):
    over: set[str]
    scale: int
    """How many times the usual time the rest take."""


def within_budget(costs: Mapping[str, int], shared: int, lost: int) -> Budgeted:
    """Keeps the quickest tests for the usual time, and for longer if that keeps nearly all of them.

    Args:
        costs: The calls that each test makes. Later cases of a parametrized test count as slower.
        shared: The calls made by fixtures that many tests share.
        lost: How many good tests are already left out.
    """
    rounded = {test: (cost // CALLS_BY_PYTEST + 1) * CALLS_BY_PYTEST for test, cost in costs.items()}
    cases, ranks = Counter[str](), {}
    for test, cost in rounded.items():
        cases[family := test.partition("[")[0]] += 1
        ranks[test] = cost * cases[family]
    tests = sorted(costs, key=ranks.__getitem__)
    totals = list(itertools.accumulate(rounded[test] for test in tests))
    usual, most = (sum(total <= budget for total in totals) for budget in (USUAL_CALLS, MOST_CALLS))
    count = len(tests) + lost
    kept = max(usual, min(most, math.ceil(count * _SHARE_WANTED))) if most >= count * _SHARE_WORTH_THE_TIME else usual
    spent = shared + (totals[kept - 1] if kept else 0)
    return Budgeted(set(tests[kept:]), max(round(spent / USUAL_CALLS), 1))
