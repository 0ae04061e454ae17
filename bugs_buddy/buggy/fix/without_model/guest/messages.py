"""The request and the result of the job that tells passing patches apart."""

from __future__ import annotations

from dataclasses import dataclass

from .....checks.guest.scripts import Script
from .....languages.python.guest.swapping import Replacement


@dataclass(frozen=True)
class Behaviour:
    """What one version of the code did on each input of a comparison."""

    digests: list[str]
    crashes: list[bool]
    """Whether it raised an exception that did not come from one of its own `raise` statements."""


@dataclass(frozen=True)
class CompareRequest:
    scripts: list[Script]
    patches: list[Replacement]
    lines: list[tuple[str, int]]
    seconds: float
