"""The jobs behind `buggy fix` with no model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from .....checks.guest.scripts import Script
from .....languages.python.guest.swapping import Replacement
from .....sandbox.guest.jobs import Job
from .messages import Conduct, Covered, Plan, Tried


@dataclass(frozen=True)
class CoverChecks(Job[dict[str, Covered]]):
    """Finds the lines that each check runs."""

    name = "cover_checks"
    preload = "never"
    plan: Plan
    output: str
    seconds: float

    @classmethod
    def handler(cls) -> Callable[[Self], dict[str, Covered]]:
        from .trying import cover_checks

        return lambda job: cover_checks(job.plan, job.output, job.seconds)


@dataclass(frozen=True)
class TryPatches(Job[list[Tried]]):
    """Tries each patch against the checks."""

    name = "try_patches"
    preload = "never"
    plan: Plan
    patches: list[tuple[Replacement, int, float]]
    window: float
    passing: list[list[str]]
    limits: dict[str, float]
    failing: list[str]
    hoped: list[str]
    seconds: float

    @classmethod
    def handler(cls) -> Callable[[Self], list[Tried]]:
        from .trying import try_patches

        return lambda job: try_patches(
            job.plan, job.patches, job.window, job.passing, job.limits, job.failing, job.hoped, job.seconds
        )


@dataclass(frozen=True)
class ComparePatches(Job[list[Conduct]]):
    """Says what the code does as it is, and then with each patch, on inputs that run one of these lines."""

    name = "compare_patches"
    preload = "never"
    scripts: list[Script]
    patches: list[Replacement]
    lines: list[tuple[str, int]]
    seconds: float

    @classmethod
    def handler(cls) -> Callable[[Self], list[Conduct]]:
        from .comparing import compare_patches

        return lambda job: compare_patches(job.scripts, job.patches, job.lines, job.seconds)
