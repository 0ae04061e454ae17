"""The jobs that search around what a fix touches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from ....checks.guest.scripts import Script
from ....sandbox.guest.jobs import Job
from .messages import DifferentialRequest, Explored


@dataclass(frozen=True)
class ExploreReference(Job[Explored]):
    """Finds scripts that exercise the reference. It runs none of a fix's code, so its result can be trusted."""

    name = "explore_reference"
    request: DifferentialRequest

    @classmethod
    def handler(cls) -> Callable[[Self], Explored]:
        from .search import explore_reference

        return lambda job: explore_reference(job.request)


@dataclass(frozen=True)
class FindDifferences(Job[list[Script]]):
    """Runs a fix beside the reference. The fix could forge the result, so the grader runs each script again."""

    name = "find_differences"
    request: DifferentialRequest

    @classmethod
    def handler(cls) -> Callable[[Self], list[Script]]:
        from .search import find_differences

        return lambda job: find_differences(job.request)
