"""The job that tells passing patches apart."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from .....checks.guest.scripts import Script
from .....languages.python.guest.swapping import Replacement
from .....sandbox.guest.jobs import Job


@dataclass(frozen=True)
class Behaviour:
    """What one version of the code did on each input of a comparison."""

    digests: list[str]
    crashes: list[bool]
    """Whether it raised an exception that did not come from one of its own `raise` statements."""


@dataclass(frozen=True)
class ComparePatches(Job[list[Behaviour]]):
    """Says what the code does as it is, and then with each patch, on inputs that run one of these lines."""

    name = "compare_patches"
    preload = "never"
    scripts: list[Script]
    patches: list[Replacement]
    lines: list[tuple[str, int]]
    seconds: float

    @classmethod
    def handler(cls) -> Callable[[Self], list[Behaviour]]:
        from .comparing import compare_patches

        return compare_patches
