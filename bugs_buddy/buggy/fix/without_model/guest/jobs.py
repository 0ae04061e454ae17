"""The job that tells passing patches apart."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from .....checks.guest.scripts import Script
from .....languages.python.guest.swapping import Replacement
from .....sandbox.guest.jobs import Job
from .messages import Comparison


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

        return lambda job: compare_patches(job.scripts, job.patches, job.lines)
