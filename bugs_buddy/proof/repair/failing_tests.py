"""Searches for a patch by the failing tests that run a function. The fault may be in any code that they reach."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, replace

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol
from bugs_buddy.languages.python.suite import pytest_args, run_suite
from bugs_buddy.proof.classify.shape import shape_of
from bugs_buddy.proof.repair.candidates import Candidate, Scope, propose
from bugs_buddy.proof.repair.guest.messages import Checks, Verdict
from bugs_buddy.proof.repair.suspects import places_in, rank_lines
from bugs_buddy.proof.repair.validation import CheckBudget, Reproduction, cover, reranked, validate
from bugs_buddy.proof.report import Suspect
from bugs_buddy.proof.runner import LIMITS, InvestigationRunner

_MOST_FAILING, _MOST_CANDIDATES = 12, 1500
_BUDGET = CheckBudget(
    unit="lines",
    covering=4_000_000,
    trying=4_000_000,
    grace=2000,
    slowdown=10,
    most_passing=3,
    limits=replace(LIMITS, output_bytes=16 << 20),
)


@dataclass(frozen=True)
class Findings:
    failing: int
    """How many failing tests run the function."""
    suspects: list[Suspect]
    patched: Workspace | None
    """The project with a patch that makes those tests pass, and breaks no other."""


async def follow_failing_tests(runner: InvestigationRunner, workspace: Workspace, function: Symbol) -> Findings | None:
    """Returns None if no failing test runs the function. The result is the same on any machine."""
    before = (await run_suite(runner, workspace)).value
    if not before or not (failed := sorted(before.having("failed", "error"))[:_MOST_FAILING]):
        return None
    checks, inside = Checks(pytest_args(workspace.layout)), places_in(workspace, function)
    covered = await cover(runner, workspace, checks, _BUDGET, "\n".join(failed))
    failing = [test for test in failed if test in covered and not covered[test].passed]
    failing = [test for test in failing if inside.intersection(covered[test].lines)]
    if not failing:
        return None
    failing.sort(key=lambda test: covered[test].cost)
    found = Reproduction(runner, workspace, checks, _BUDGET, covered, failing)
    suspects = rank_lines(workspace, found.lines_of(failing), found.lines_of(found.passing), workspace.layout.is_source)
    candidates = await asyncio.to_thread(propose, workspace, suspects, Scope())
    results, _ = await validate(candidates[:_MOST_CANDIDATES], found.try_patches)
    plausible = [candidate for candidate, tried in results if tried.verdict is Verdict.PASSES]
    patched = await _first_to_pass(runner, workspace, plausible, {*before.having("passed"), *failing})
    return Findings(len(failing), reranked(suspects, results), patched)


async def _first_to_pass(
    runner: InvestigationRunner, workspace: Workspace, candidates: list[Candidate], tests: set[str]
) -> Workspace | None:
    """Runs the whole suite afresh with each candidate, the likeliest first, until one passes all of these tests."""

    def cost(each: Candidate) -> float:
        path = each.mutation.path
        return each.cost + shape_of(workspace.text(path), each.mutation.applied_to(workspace).text(path), ()).cost

    for candidate in await asyncio.to_thread(sorted, candidates, key=cost):
        after = (await run_suite(runner, patched := candidate.mutation.applied_to(workspace))).value
        if after and not after.not_passing(tests):
            return patched
    return None
