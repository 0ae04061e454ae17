"""The jobs of the Repair stage."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from ....languages.python.guest.swapping import Replacement
from ....sandbox.guest.jobs import Job
from ...prove.guest.messages import Budget, Case, Screened, Target

Coverage = dict[str, tuple[int, list[tuple[str, int]]]]


@dataclass(frozen=True)
class ScreenPatches(Job[list[Screened]]):
    """Tries each patch on the inputs that are already known, until the budget ends."""

    name = "screen"
    preload = "always"
    target: Target
    variants: list[Replacement]
    failing: list[Case]
    passing: list[Case]
    budget: Budget
    stateful: bool
    observe: bool
    """Report each call, for an oracle plug to judge."""

    @classmethod
    def handler(cls) -> Callable[[Self], list[Screened]]:
        from .screening import screen

        return lambda job: screen(
            job.target, job.variants, job.failing, job.passing, job.budget, job.stateful, job.observe
        )


@dataclass(frozen=True)
class CoverTests(Job[Coverage]):
    """Gives each test's cost, and those of its lines that a failing test runs too."""

    name = "cover_tests"
    args: list[str]
    failing: list[str]

    @classmethod
    def handler(cls) -> Callable[[Self], Coverage]:
        from .testing import cover_tests

        return lambda job: cover_tests(job.args, job.failing)


@dataclass(frozen=True)
class MendTests(Job[list[int]]):
    """Tries each patch against the tests."""

    name = "mend_tests"
    args: list[str]
    variants: list[Replacement]
    failing: dict[str, int]
    passing: dict[str, int]

    @classmethod
    def handler(cls) -> Callable[[Self], list[int]]:
        from .testing import mend_tests

        return lambda job: mend_tests(job.args, job.variants, job.failing, job.passing)
