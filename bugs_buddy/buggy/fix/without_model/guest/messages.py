"""What these jobs and agent/without_model/ say to each other. A check is a test or a script."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Plan:
    pytest_args: list[str] = field(default_factory=list)
    """Empty where there are no tests."""
    programs: dict[str, list[str]] = field(default_factory=dict)
    """By name, each script in the project with its arguments."""
    snippets: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Covered:
    passed: bool
    seconds: float
    """Of CPU."""
    was_denied: bool
    """It reached for a socket or a process, or lacked something that the user's own run had."""
    lines: list[tuple[str, int]]
    """Those that a failing check runs too."""


@dataclass(frozen=True)
class Tried:
    verdict: Literal["unswappable", "fails", "cures some", "passes"]
    also_mends: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Conduct:
    """What one version of the code did on the inputs of a comparison."""

    digests: list[str]
    crashes: list[bool]
    """Whether it raised what no `raise` of its own did."""
