"""Locates and repairs by the failing tests that run a function. They prove nothing about it, so this is only a lead."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol, call_graph
from bugs_buddy.languages.python.guest.suite_result import SuiteResult
from bugs_buddy.languages.python.suite import pytest_args, run_suite
from bugs_buddy.proof.classify.shape import shape_of
from bugs_buddy.proof.repair.guest.jobs import CoverTests, MendTests
from bugs_buddy.proof.repair.search import Candidate, proposed, replacements_of
from bugs_buddy.proof.repair.suspects import ochiai
from bugs_buddy.proof.report import Suspect
from bugs_buddy.proof.runner import InvestigationRunner

_MOST_FAILING, _MOST_CANDIDATES = 12, 1500
_WEIGHT_OF_A_CURE, _WEIGHT_OF_ROOM = 0.15, 0.01


@dataclass(frozen=True)
class Lead:
    failing: int
    suspects: list[Suspect]
    patched: Workspace | None
    """With it those tests pass, and no other begins to fail."""


async def follow_failing_tests(runner: InvestigationRunner, workspace: Workspace, function: Symbol) -> Lead | None:
    before, args = (await run_suite(runner, workspace)).value, pytest_args(workspace.layout)
    failed = sorted(before.having("failed", "error"))[:_MOST_FAILING] if before else []
    if not before or not failed:
        return None
    seen = (await runner.run(workspace, CoverTests(args=args, failing=failed))).value or {}
    own = call_graph(workspace).definition(function)
    inside = {(function.path, line) for line in range(own.first, own.last + 1)}
    failing = sorted((test for test in failed if test in seen and inside & set(seen[test][1])), key=seen.__getitem__)
    if not failing:
        return None
    passing = [test for test in seen if test not in failed and seen[test][1]]
    scores = ochiai(*([seen[test][1] for test in tests] for tests in (failing, passing)))
    suspects = [
        Suspect(file=path, line=line, code=workspace.lines(path)[line - 1].strip(), score=round(score, 3))
        for (path, line), score in sorted(scores.items(), key=lambda pair: (-pair[1], pair[0]))
        if path in workspace.files and workspace.layout.is_source(path)
    ]
    candidates = (await asyncio.to_thread(proposed, workspace, suspects))[:_MOST_CANDIDATES]
    job = MendTests(
        args=args,
        variants=replacements_of(each.mutation for each in candidates),
        failing={test: seen[test][0] for test in failing},
        passing={test: seen[test][0] for test in passing},
    )
    verdicts = (await runner.run(workspace, job)).value or []
    judged = list(zip(candidates, verdicts, strict=False))
    plausible = [each for each, verdict in judged if verdict == 2]
    patched = await _confirmed(runner, workspace, plausible, before, failing)
    return Lead(len(failing), reranked(suspects, judged), patched)


def reranked(suspects: list[Suspect], judged: list[tuple[Candidate, int]]) -> list[Suspect]:
    """Of lines that run together: first where some change cures a test, then where there is most to get wrong."""

    def weight(suspect: Suspect) -> float:
        here = [got for each, got in judged if (each.mutation.path, each.mutation.line) == (suspect.file, suspect.line)]
        return suspect.score + _WEIGHT_OF_A_CURE * max(here, default=0) + _WEIGHT_OF_ROOM * len(here) / (len(here) + 9)

    return sorted(suspects, key=weight, reverse=True)


async def _confirmed(
    runner: InvestigationRunner,
    workspace: Workspace,
    plausible: list[Candidate],
    before: SuiteResult,
    failing: list[str],
) -> Workspace | None:
    def cost(each: Candidate) -> float:
        path = each.mutation.path
        return each.cost + shape_of(workspace.text(path), each.mutation.applied_to(workspace).text(path), ()).cost

    for candidate in await asyncio.to_thread(sorted, plausible, key=cost):
        after = (await run_suite(runner, patched := candidate.mutation.applied_to(workspace))).value
        if after and not after.not_passing({*before.having("passed"), *failing}):
            return patched
    return None
