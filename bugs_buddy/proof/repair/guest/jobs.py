"""The jobs of the search for a patch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self

from ....sandbox.guest.jobs import Job
from ...prove.guest.messages import Screened
from .messages import Covered, CoverRequest, ScreenRequest, Tried, TryRequest


class CoverChecks(Job[dict[str, Covered]], CoverRequest):
    """Finds the lines that each check runs, until the budget is spent."""

    name = "cover_checks"

    @classmethod
    def handler(cls) -> Callable[[Self], dict[str, Covered]]:
        from .trying import cover_checks

        return cover_checks


class TryPatches(Job[list[Tried]], TryRequest):
    """Tries each patch against the checks, until the budget is spent or enough have passed."""

    name = "try_patches"

    @classmethod
    def handler(cls) -> Callable[[Self], list[Tried]]:
        from .trying import try_patches

        return try_patches


class ScreenPatches(Job[list[Screened]], ScreenRequest):
    """Tries each patch on one function's known inputs, until the budget is spent. TypeScript has this job too."""

    name = "screen"
    preload = "always"

    @classmethod
    def handler(cls) -> Callable[[Self], list[Screened]]:
        from .screening import screen

        return screen
