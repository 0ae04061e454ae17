"""The jobs of the search for a patch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from ....languages.python.guest.swapping import Replacement
from ....sandbox.guest.jobs import Job
from ...prove.guest.messages import Budget, Case, Screened, Target
from .messages import Checks, Covered, Tried, Unit


@dataclass(frozen=True)
class CoverChecks(Job[dict[str, Covered]]):
    """Finds the lines that each check runs, until the budget is spent."""

    name = "cover_checks"
    checks: Checks
    output: str
    """What the failing run printed. The tests that it names run first."""
    unit: Unit
    budget: float

    @classmethod
    def handler(cls) -> Callable[[Self], dict[str, Covered]]:
        from .trying import cover_checks

        return cover_checks


@dataclass(frozen=True)
class TryPatches(Job[list[Tried]]):
    """Tries each patch against the checks, until the budget is spent or enough have passed."""

    name = "try_patches"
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

    @classmethod
    def handler(cls) -> Callable[[Self], list[Tried]]:
        from .trying import try_patches

        return try_patches


@dataclass(frozen=True)
class ScreenPatches(Job[list[Screened]]):
    """Tries each patch on one function's known inputs, until the budget is spent. TypeScript has this job too."""

    name = "screen"
    preload = "always"
    target: Target
    variants: list[Replacement]
    failing: list[Case]
    passing: list[Case]
    budget: Budget
    stateful: bool
    observe: bool
    """Whether to report each call, for an oracle plug to judge."""

    @classmethod
    def handler(cls) -> Callable[[Self], list[Screened]]:
        from .screening import screen

        return screen
