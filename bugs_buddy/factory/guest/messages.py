"""The requests and results of the jobs that make checks."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ...checks.guest.messages import Function
from ...checks.guest.scripts import Check, Script, Span
from ...languages.python.guest.swapping import Replacement
from ...proof.prove.guest.messages import Target

Level = Literal["easy", "medium", "hard"]
_MOST_EASY_EFFORT, _LEAST_HARD_EFFORT, _LEAST_HARD_DISTANCE, _FURTHEST_COUNTED = 60, 320, 2, 4


@dataclass(frozen=True)
class Haystack:
    """How much there is to search through between a report and its fault."""

    lines: int
    """How many different lines of the library the symptom runs."""
    distance: int
    """How many calls lie between the fault and anything that the report names."""
    delay: int
    """How many of the lines run after the faulty code last did."""

    @property
    def effort(self) -> int:
        """Each call from a lead multiplies what must be read. What ran after the fault must also be traced back."""
        return (self.lines + self.delay) * min(self.distance, _FURTHEST_COUNTED) + self.delay

    @property
    def level(self) -> Level:
        if self.distance >= _LEAST_HARD_DISTANCE:
            return "hard" if self.effort >= _LEAST_HARD_EFFORT else "medium"
        return "easy" if self.effort <= _MOST_EASY_EFFORT else "medium"

    def can_shrink_to(self, level: Level) -> bool:
        """Says whether a script with this haystack is worth cutting down, for an example of that level."""
        if level == "easy":
            return self.distance <= 1
        return self.level in (level, "hard")


class FaultyCode(NamedTuple):
    """Where a fault is, or would be."""

    own: list[Span]
    """The functions and constants that it changes."""
    spans: list[Span]
    """The functions in which it acts."""


class Aim(NamedTuple):
    """Asks a search for only those bugs, in this code, that have an example of this level."""

    level: Level
    fault: FaultyCode


class Symptom(NamedTuple):
    """A task's witness."""

    code: str
    pytest_module: tuple[list[str], str] | None = None
    """If pytest is to run it, the arguments for that, and its path."""


class Allowance(NamedTuple):
    """The most checks of one kind to keep, and the most steps that they may have in all."""

    checks: int
    steps: int


@dataclass(frozen=True)
class CheckEffort:
    """How hard to look for hidden checks, and how many to keep."""

    work: int
    """The budget of each round, in lines run and bytes read, which are the same on every machine."""
    rounds: int
    """How many rounds to spend around the chosen bugs. One fewer come before they are chosen."""
    tries: int
    """How many new scripts a mutant or a bug is tried on at a time."""
    mutants: int
    recorded: int
    """How many of the recorded scripts that reach the code to start from."""
    direct_scripts: int
    exposing: Allowance
    """The allowance for each bug."""
    tested: Allowance
    """The allowance for what the project's tests do, since the agent is not given all of them."""
    nearby: Allowance
    elsewhere: Allowance


@dataclass(frozen=True)
class Mutant:
    """A small change to the healthy code, which the checks should notice."""

    variants: list[Replacement]
    lines: list[int]
    """It makes no difference unless one of these runs. Empty if that can't be said."""


@dataclass(frozen=True)
class CheckSearch:
    """Asks for the checks of one part of a healthy codebase."""

    scripts: list[Script]
    direct: list[Script]
    sources: list[str]
    modules: list[str]
    spans: list[Span]
    function: Function | None
    """The function to call directly."""
    target: Target | None
    """The same function, for calls that are made from its type hints."""
    mutants: list[Mutant]
    bugs: list[Mutant]
    """The bugs, with the most wanted first."""
    examples: int
    """How many of the bugs to choose, each with an example. With 0, all are taken as they are."""
    effort: CheckEffort
    seed: int
    own: int = 0
    """How many of the last `scripts` are known to show the bug."""
    shown: int = 0
    """How many of the first `scripts` are known to show one of the bugs."""
    remnants: int = 0
    """How many of the last `bugs` are what partial fixes leave of the first. They need checks, but no example."""
    skipped_runs: list[int] = field(default_factory=list)
    """The runs that took the process down on earlier tries."""
    aim: Aim | None = None


@dataclass(frozen=True)
class StepOutcome:
    raised: str | None = None
    """The class of exception."""
    shown: str | None = None
    """The value, if it has a short text."""


@dataclass(frozen=True)
class FailingTest:
    """What is known of an example that is one of the project's tests."""

    id: str
    statement: str
    """The line at which it fails. It is empty if that is in a fixture."""
    fixtures: list[str]
    subsets: list[int]
    """The test subsets that leave enough of the evidence hidden."""
    others: list[str]
    """The tests that are known to fail, itself included."""


@dataclass(frozen=True)
class Example:
    code: str
    """The example as a user would paste it."""
    witness: str
    expected: StepOutcome
    observed: StepOutcome
    crashes: bool
    files: list[str]
    """The files that it calls into or names something from, and those in its traceback."""
    test: FailingTest | None = None


@dataclass(frozen=True)
class ChosenCheck:
    check: Check
    is_direct: bool
    shows: list[int]
    """The bugs that it is known to expose."""
    cost: int


@dataclass(frozen=True)
class CheckSearchResult:
    """The result of a search for checks."""

    scripts: list[Script]
    """The request's scripts, and then the direct ones."""
    checks: list[ChosenCheck]
    examples: dict[int, Example]
    refused: dict[int, str]
    """Why each of the other bugs that were tried is of no use."""
    survivors: list[int]
    """The mutants that no check tells from the healthy code."""


class ScriptTraces(NamedTuple):
    """Which scripts reach one part."""

    scripts: list[int]
    """Their numbers, with the most varied first."""
    lines: list[int]
    """The lines of the part that they run."""
    work: int
    """What one of the first few costs to run and to read, on average."""


@dataclass(frozen=True)
class TestTraces:
    """Which tests reach what. Tests are given by number, since in a large project their names would not fit."""

    tests: list[str]
    distances: list[dict[int, int]]
    """For each part, how many calls lie between each test and it. The number after the last test's means all tests."""
    places: dict[str, list[tuple[str, int]]]
    """The lines that each set of tests runs. A set is written as a bit mask, in hexadecimal."""
    costs: list[int]
    """How many calls each test makes in the library."""


@dataclass(frozen=True)
class MutationTesting:
    """Asks which of some checks, each a pytest module, tell each mutant from the healthy code."""

    args: list[str]
    paths: list[str]
    mutants: list[tuple[Replacement, list[int], int]]
    """Each with the checks to try, and how many that expose it are enough."""
    most_survivors: int


@dataclass(frozen=True)
class MutantOutcome:
    exposed_by: list[int]
    hangs: bool = False


@dataclass(frozen=True)
class MutationTestingResult:
    usable: list[int]
    """The checks that pass on the healthy code, and do the same each time."""
    outcomes: list[MutantOutcome | None]
    """One for each mutant that it got to. None is for one that cannot be swapped in."""


Rule = Literal["shown", "each alone", "cancelling", "delayed", "indirect"]


@dataclass(frozen=True)
class ScreenedDraft:
    rule: Rule
    """How the bug must show, to be of its kind."""
    sites: list[Replacement]
    scripts: list[list[int]]
    """The scripts that reach each of its faults."""
    lines: list[int]
    """Its first site alone makes no difference unless one of these runs. Empty if that can't be said."""


@dataclass(frozen=True)
class Screening:
    """Asks which recorded scripts show each draft of a bug in one function."""

    scripts: dict[int, Script]
    spans: list[Span]
    modules: list[str]
    drafts: list[ScreenedDraft]
    skipped_runs: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class ScreeningResult:
    verdict: Literal["fit", "unseen", "blatant"]
    """It is `unseen` if no script shows it as its rule asks, and `blatant` if it breaks ordinary use."""
    showing: list[int] = field(default_factory=list)
