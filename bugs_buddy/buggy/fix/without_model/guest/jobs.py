"""The job that tells passing patches apart."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from .....checks.guest.scripts import Script
from .....languages.python.guest.swapping import Replacement
from .....sandbox.guest.jobs import Job


@dataclass(frozen=True)
class Difference:
    """An input on which the patches disagree. Each list has an item for each patch."""

    code: str
    results: list[str]
    sides: list[int]
    """Patches that agree here have the same number."""


@dataclass(frozen=True)
class Comparison:
    inputs: int
    differences: list[Difference]
    """The shortest input for each way in which the patches disagree."""
    new_crashes: list[int]
    """On how many inputs each patch hangs, or raises by accident where the code as it is does not."""


@dataclass(frozen=True)
class ComparePatches(Job[Comparison]):
    """Runs each patch on variations of the scripts that reach one of these lines."""

    name = "compare_patches"
    preload = "never"
    scripts: list[Script]
    patches: list[Replacement]
    lines: list[tuple[str, int]]

    @classmethod
    def handler(cls) -> Callable[[Self], Comparison]:
        from .comparing import compare_patches

        return compare_patches
