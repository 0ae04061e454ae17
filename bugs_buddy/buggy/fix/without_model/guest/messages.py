"""The result of comparing patches."""

from __future__ import annotations

from dataclasses import dataclass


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
