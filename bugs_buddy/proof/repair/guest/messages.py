"""The requests and results of the jobs that run checks. A check is a test, a script or a snippet of code."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from ....languages.python.guest.swapping import Replacement
from ...prove.guest.messages import Budget, Case, Target

Place = tuple[str, int]
"""A file's path and a line in it."""
Unit = Literal["lines", "seconds"]
"""How work is measured: in lines of the project's code run, or in CPU time."""


@dataclass(frozen=True)
class Checks:
    pytest_args: list[str]
    """It is empty where there are no tests."""
    programs: dict[str, list[str]] = field(default_factory=dict)
    """Each script's path and arguments, by the name of the check."""
    snippets: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Covered:
    passed: bool
    cost: float
    was_denied: bool
    """It tried to open a socket or start a process, or lacked something that the user's own run had."""
    lines: list[Place]
    """The lines that it runs, of those that some failing check runs."""
    is_endless: bool = False
    """It had to be stopped, so its cost says nothing of what it takes to pass."""


class Verdict(StrEnum):
    UNSWAPPABLE = "unswappable"
    """The patch was not tried, because it changes what happens on import and the tests hold on to the modules."""
    FAILS = "fails"
    FIXES_SOME = "fixes some"
    """The first failing check passes, but another check fails."""
    TOO_SLOW = "too slow"
    """It breaks no check, but a failing one ran out of seconds. It may loop, or have more to do once it is fixed."""
    PASSES = "passes"


@dataclass(frozen=True)
class Tried:
    verdict: Verdict
    also_fixes: list[str] = field(default_factory=list)
    broke: str = ""
    """With `FIXES_SOME` or `TOO_SLOW`, the check that does not pass."""


@dataclass(frozen=True)
class CoverRequest:
    checks: Checks
    output: str
    """What the failing run printed. The tests that it names run first."""
    unit: Unit
    budget: float


@dataclass(frozen=True)
class TryRequest:
    checks: Checks
    patches: list[tuple[Replacement, list[str], float]]
    """Each comes with the passing checks that it must not break, and with its cost."""
    failing: list[str]
    also_failing: list[str]
    unit: Unit
    budget: float
    limits: dict[str, float]
    """The most that one run of each check may take."""
    most_passing: int
    cost_window: float
    reuses_modules: bool = False
    """Whether scripts too can run on modules that are already loaded, which is much quicker."""


@dataclass(frozen=True)
class ScreenRequest:
    target: Target
    variants: list[Replacement]
    failing: list[Case]
    passing: list[Case]
    budget: Budget
    stateful: bool
    observe: bool
    """Whether to report each call, for an oracle plug to judge."""
