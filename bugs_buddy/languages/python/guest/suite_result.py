"""What came of running a codebase's tests."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

CALLS_A_SECOND = 4_000_000
"""A survey counts calls. About this many take a second."""
SHARED = ""
"""The name under which a survey counts the fixtures that many tests share."""
# pytest numbers a parameter that has no name by its place, and cases drawn from a set change places between runs.
_PLACE_IN_ID = re.compile(r"(?<=[A-Za-z_])\d+(?=[-\]])")


@dataclass(frozen=True)
class SuiteResult:
    status: int
    """pytest's exit code."""
    outcomes: dict[str, str]
    denied: list[str] = field(default_factory=list)
    import_roots: list[str] = field(default_factory=list)
    costs: dict[str, int] = field(default_factory=dict)
    """From a survey: how many calls each test made."""
    unfit: list[str] = field(default_factory=list)
    """From a survey: tests that are too slow, or were not tried."""
    left_out: list[str] = field(default_factory=list)
    """The files whose tests did not all fit the budget."""
    sockets: list[str] = field(default_factory=list)
    """From a diagnosis, as are the rest: the tests that used sockets."""
    missing: dict[str, str] = field(default_factory=dict)
    """What each test or file lacked, such as `module yaml` or `fixture mocker`."""
    absent_files: dict[str, str] = field(default_factory=dict)
    """The file that each test did not find."""
    environment: dict[str, str] = field(default_factory=dict)
    """The variables that the tests' set-up gave."""
    broken_plugins: dict[str, str] = field(default_factory=dict)

    def having(self, *outcomes: str) -> set[str]:
        return {test for test, outcome in self.outcomes.items() if outcome in outcomes}

    def not_passing(self, tests: set[str]) -> list[str]:
        """Lists those of another run's tests that do not pass in this one, however their cases are numbered."""
        passed, absent = self.having("passed"), tests - self.outcomes.keys()
        lost = Counter(map(_unnumbered, absent)) - Counter(map(_unnumbered, passed - tests))
        return sorted(test for test in tests - passed if test not in absent or _unnumbered(test) in lost)


@dataclass(frozen=True)
class Callers:
    """Which tests call each function, in one run of a suite."""

    outcomes: dict[str, str]
    tests: list[str]
    """In order, and without their cases."""
    masks: dict[str, str]
    """For each `path::function` that only tests call, a bit for each of those tests, in hexadecimal."""
    unclear: list[str]
    """The tests that have threads, or a profiler of their own, and so may call more."""


def without_cases(test: str) -> str:
    """Returns the id that all the cases of a parametrized test share."""
    path, separator, name = test.partition("::")
    return path + separator + name.partition("[")[0]


def _unnumbered(test: str) -> str:
    return _PLACE_IN_ID.sub("", test)
