"""Validates candidate patches by running checks in the sandbox. A check is a test, a script or a snippet of code."""

from __future__ import annotations

import asyncio
import math
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.proof.repair.candidates import Candidate, replacements_of
from bugs_buddy.proof.repair.guest.jobs import CoverChecks, TryPatches
from bugs_buddy.proof.repair.guest.messages import Checks, Covered, Place, Tried, Unit, Verdict
from bugs_buddy.proof.report import Suspect
from bugs_buddy.proof.runner import InvestigationRunner
from bugs_buddy.sandbox import Limits, SeedAndClock

Result = TypeVar("Result")
# What a line's score gains from its best patch, and at most from having many.
_BONUS_FOR_A_VERDICT = {Verdict.FIXES_SOME: 0.15, Verdict.PASSES: 0.3}
_BONUS_FOR_MANY_PATCHES = 0.01


async def validate(
    candidates: list[Candidate], try_batch: Callable[[list[Candidate]], Awaitable[list[Result]]], runs: int = 1
) -> tuple[list[tuple[Candidate, Result]], list[Candidate]]:
    """Shares the candidates among concurrent runs of `try_batch`, each of which stops when its budget is spent.

    Returns those that were tried, in order and with their results, and those that were not reached. A run with no
    results was brought down by one of its candidates, so they are in neither list.
    """
    shares = [candidates[first::runs] for first in range(min(runs, len(candidates)))]
    results: dict[int, Result] = {}
    unreached: list[Candidate] = []
    for first, found in enumerate(await asyncio.gather(*map(try_batch, shares))):
        results.update(zip(range(first, len(candidates), runs), found, strict=False))
        if found:
            unreached += shares[first][len(found) :]
    return [(candidates[at], results[at]) for at in sorted(results)], unreached


@dataclass(frozen=True)
class CheckBudget:
    """How much work the jobs may do. A budget in lines gives the same results on any machine."""

    unit: Unit
    covering: float
    trying: float
    """For each run of `try_patches`."""
    grace: float
    slowdown: float
    """With a patch, a check may take `grace` plus this many times its cost before it counts as looping."""
    most_passing: int
    """A run stops once this many patches have passed."""
    limits: Limits
    cost_window: float = math.inf
    """Once a patch has passed, a run only tries those that cost up to this much more."""
    seed_and_clock: SeedAndClock = field(default_factory=SeedAndClock)


async def cover(
    runner: InvestigationRunner, workspace: Workspace, checks: Checks, budget: CheckBudget, output: str
) -> dict[str, Covered]:
    """Runs each check once, and finds the lines that it reaches. Tests that `output` names run first."""
    job = CoverChecks(checks, output, budget.unit, budget.covering)
    return (await runner.run(workspace, job, budget.limits, budget.seed_and_clock)).value or {}


@dataclass(frozen=True)
class Reproduction:
    """Checks that fail in the sandbox, with the coverage of those and of the others."""

    runner: InvestigationRunner
    workspace: Workspace
    checks: Checks
    budget: CheckBudget
    covered: dict[str, Covered]
    failing: list[str]
    """The checks that a patch must fix. The first is tried first, so it should be the quickest."""
    also_failing: list[str] = field(default_factory=list)
    """Checks that a patch need not fix, though the same bug may be why they fail."""
    reuses_modules: bool = False
    """Whether scripts fail alike when they run again without a new import."""

    @cached_property
    def passing(self) -> list[str]:
        """The quickest come first."""
        names = (name for name, each in self.covered.items() if each.passed)
        return sorted(names, key=lambda name: self.covered[name].cost)

    @property
    def endless(self) -> list[str]:
        return [name for name, each in self.covered.items() if each.is_endless]

    @cached_property
    def passing_by_line(self) -> dict[Place, list[str]]:
        found = defaultdict(list)
        for name in self.passing:
            for place in self.covered[name].lines:
                found[place].append(name)
        return dict(found)

    def lines_of(self, names: Iterable[str]) -> list[list[Place]]:
        return [self.covered[name].lines for name in names]

    async def try_patches(self, candidates: list[Candidate]) -> list[Tried]:
        """Tries each on the failing checks, and on the passing ones that it could break, until the budget is spent."""
        covered, budget = self.covered, self.budget
        nearby = [name for name in self.passing if covered[name].lines]
        mutations = [each.mutation for each in candidates]
        at_risk = [
            self.passing_by_line.get((each.path, each.line), []) if each.in_body else nearby for each in mutations
        ]
        # A check that failed early may have much more to do once it is fixed.
        usual = covered[nearby[len(nearby) * 3 // 4]].cost if nearby else 0
        costs = {name: usual if each.is_endless else max(each.cost, usual) for name, each in covered.items()}
        job = TryPatches(
            checks=self.checks,
            patches=list(zip(replacements_of(mutations), at_risk, (each.cost for each in candidates), strict=True)),
            failing=self.failing,
            also_failing=self.also_failing,
            unit=budget.unit,
            budget=budget.trying,
            limits={name: budget.grace + budget.slowdown * cost for name, cost in costs.items()},
            most_passing=budget.most_passing,
            cost_window=budget.cost_window,
            reuses_modules=self.reuses_modules,
        )
        return (await self.runner.run(self.workspace, job, budget.limits, budget.seed_and_clock)).value or []


def reranked(suspects: list[Suspect], results: Iterable[tuple[Candidate, Tried]]) -> list[Suspect]:
    """Moves up the lines where a patch fixed a check. Of lines that still tie, one with more patches comes first."""
    bonuses, counts = defaultdict[Place, float](float), Counter[Place]()
    for candidate, tried in results:
        place = candidate.mutation.path, candidate.mutation.line
        bonuses[place] = max(bonuses[place], _BONUS_FOR_A_VERDICT.get(tried.verdict, 0))
        counts[place] += 1

    def score(suspect: Suspect) -> float:
        place = suspect.file, suspect.line
        return suspect.score + bonuses[place] + _BONUS_FOR_MANY_PATCHES * counts[place] / (counts[place] + 9)

    return sorted(suspects, key=score, reverse=True)
