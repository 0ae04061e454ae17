"""The jobs of the Prove stage. The TypeScript runtime does some of them too, and knows them by name."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from ....languages.python.guest.swapping import Replacement
from ....sandbox.guest.jobs import Job
from .messages import Budget, Case, Findings, Observations, Proposal, Suggestion, Target


@dataclass(frozen=True)
class ObserveTests(Job[Observations]):
    """Watches the tests call one function."""

    name = "observe_tests"
    args: list[str]
    sources: list[str]
    path: str
    function: str
    seconds: float = 0
    """The CPU time for tests that do not name the function. 0 is no limit."""

    @classmethod
    def handler(cls) -> Callable[[Self], Observations]:
        from .observing_tests import observe_tests

        return lambda job: observe_tests(job.args, job.sources, job.path, job.function, job.seconds)


@dataclass(frozen=True)
class SearchInputs(Job[Findings]):
    """Looks for an input on which a function breaks its specification, and for more like it."""

    name = "search"
    preload = "always"
    target: Target
    budget: Budget
    start: list[Case]
    """Cases to try first: what failing tests expect, or what an engine found."""

    @classmethod
    def handler(cls) -> Callable[[Self], Findings]:
        from .search import search

        return lambda job: search(job.target, job.budget, job.start)


@dataclass(frozen=True)
class RetryCase(Job[Findings]):
    """Runs one known case in a fresh process."""

    name = "search_again"
    preload = "always"
    target: Target
    case: Case
    dry: bool = False
    """Whether to describe the case without calling anything, as is needed for one that ends the process."""

    @classmethod
    def handler(cls) -> Callable[[Self], Findings]:
        from .retrying import try_again

        return lambda job: try_again(job.target, job.case, job.dry)


@dataclass(frozen=True)
class CheckCases(Job[list[bool]]):
    """Says which cases pass, until the budget ends."""

    name = "passes"
    preload = "always"
    target: Target
    cases: list[Case]
    budget: Budget

    @classmethod
    def handler(cls) -> Callable[[Self], list[bool]]:
        from .retrying import passes

        return lambda job: passes(job.target, job.cases, job.budget)


@dataclass(frozen=True)
class SuggestProperties(Job[list[Suggestion]]):
    """Guesses postconditions, and keeps those that hold and that rule out wrong variants of the function."""

    name = "properties"
    target: Target
    variants: list[Replacement]
    passing: list[Case]
    budget: Budget
    most_properties: int
    most_rounds: int

    @classmethod
    def handler(cls) -> Callable[[Self], list[Suggestion]]:
        from .properties import suggest

        return lambda job: suggest(
            job.target, job.variants, job.passing, job.budget, job.most_properties, job.most_rounds
        )


@dataclass(frozen=True)
class AskHypothesis(Job[Proposal]):
    """Has Hypothesis draw from the whole of each type, and shrink what fails."""

    name = "hypothesis"
    preload = "never"
    uses_engines = True
    target: Target
    budget: Budget

    @classmethod
    def handler(cls) -> Callable[[Self], Proposal]:
        from .hypothesis_engine import search_widely

        return lambda job: search_widely(job.target, job.budget)


@dataclass(frozen=True)
class AskCrossHair(Job[Proposal]):
    """Has CrossHair solve for inputs that no search would hit."""

    name = "crosshair"
    preload = "never"
    uses_engines = True
    target: Target
    budget: Budget

    @classmethod
    def handler(cls) -> Callable[[Self], Proposal]:
        from .crosshair_engine import solve

        return lambda job: solve(job.target, job.budget)
