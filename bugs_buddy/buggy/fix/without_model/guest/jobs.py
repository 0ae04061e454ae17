"""The job that tells passing patches apart."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self

from .....sandbox.guest.jobs import Job
from .messages import Behaviour, CompareRequest


class ComparePatches(Job[list[Behaviour]], CompareRequest):
    """Says what the code does as it is, and then with each patch, on inputs that run one of these lines."""

    name = "compare_patches"
    preload = "never"

    @classmethod
    def handler(cls) -> Callable[[Self], list[Behaviour]]:
        from .comparing import compare_patches

        return compare_patches
