"""What the factory and the jobs that make checks say to each other."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..proving.messages import Variant

Script = list[str]
Span = tuple[str, int, int]
"""A file, with a first and a last line."""


class Check(NamedTuple):
    """The first `length` steps of a script, with some replaced."""

    script: int
    length: int
    changes: dict[int, str]

    def steps(self, scripts: list[Script]) -> Script:
        return [self.changes.get(at, step) for at, step in enumerate(scripts[self.script][: self.length])]


class Allowance(NamedTuple):
    checks: int
    steps: int


@dataclass(frozen=True)
class Effort:
    work: int
    """For each round, in lines run and bytes read, which are the same on every machine."""
    rounds: int
    """Around the bugs. One fewer come before the bugs are chosen."""
    tries: int
    """How many new scripts a mutant or a bug is tried on at a time."""
    mutants: int
    recorded: int
    """How many of the scripts that get there to start from."""
    direct_scripts: int
    exposing: Allowance
    """For each bug."""
    tested: Allowance
    """For what the project's tests do, since the agent's edition lacks some of them."""
    nearby: Allowance
    elsewhere: Allowance


@dataclass(frozen=True)
class Mutant:
    variants: list[Variant]
    lines: list[int]
    """It makes no difference unless one of these runs. Empty if that can't be said."""

    @classmethod
    def decode(cls, fields: dict[str, Any]) -> Mutant:
        return cls([Variant(**each) for each in fields["variants"]], fields["lines"])


@dataclass(frozen=True)
class Order:
    """Asks for the checks of one part of a healthy codebase."""

    scripts: list[Script]
    direct: list[Script]
    sources: list[str]
    modules: list[str]
    spans: list[Span]
    function: dict[str, Any] | None
    """The one to call directly, as `DirectCalls` takes it."""
    target: dict[str, Any] | None
    """The same, as `generate_calls` takes it."""
    mutants: list[Mutant]
    bugs: list[Mutant]
    """The most wanted first."""
    examples: int
    """How many of the bugs to choose, each with an example. With 0, all are taken as they are."""
    effort: Effort
    seed: int
    own: int = 0
    """How many of the last `scripts` are known to show the bug."""
    shunned: list[int] = field(default_factory=list)
    """The runs that took the process down on earlier tries."""

    @classmethod
    def decode(cls, fields: dict[str, Any]) -> Order:
        effort = {name: Allowance(*each) if isinstance(each, list) else each for name, each in fields["effort"].items()}
        mutants = {name: list(map(Mutant.decode, fields[name])) for name in ("mutants", "bugs")}
        return cls(**{**fields, **mutants, "effort": Effort(**effort)})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Outcome:
    raised: str | None = None
    """The class of exception."""
    shown: str | None = None
    """The value, if it has a short text."""


@dataclass(frozen=True)
class Example:
    code: str
    """As a user would paste it."""
    witness: str
    called: str
    """The last thing that it asks of the library."""
    expected: Outcome
    observed: Outcome
    crashes: bool
    files: list[str]
    """Those that it calls into or names something from, and those in its traceback."""


@dataclass(frozen=True)
class Chosen:
    check: Check
    is_direct: bool
    shows: list[int]
    """The bugs that it is known to expose."""
    cost: int


@dataclass(frozen=True)
class Found:
    scripts: list[Script]
    """The order's, then the direct ones."""
    checks: list[Chosen]
    examples: dict[int, Example]
    refused: dict[int, str]
    """Why each of the other bugs that were tried is of no use."""
    survivors: list[int]
    """The mutants that no check tells from the healthy code."""
