"""Reproduces the user's failure in the sandbox, where thousands of patches can be tried in seconds."""

from __future__ import annotations

import asyncio
import math
import posixpath
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from bugs_buddy.buggy.fix.without_model.command import Command
from bugs_buddy.buggy.fix.without_model.patches import Search, candidates_for, patch_of
from bugs_buddy.buggy.scripts import witness_from
from bugs_buddy.core.errors import BadInputError, counted
from bugs_buddy.core.layout import Layout
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.python.suite import pytest_args
from bugs_buddy.proof.example import Example
from bugs_buddy.proof.example.imports import imports_for, pattern_for, undefined_names
from bugs_buddy.proof.prove.specify import test_files
from bugs_buddy.proof.repair.candidates import Candidate
from bugs_buddy.proof.repair.guest.messages import Checks, Tried, Verdict
from bugs_buddy.proof.repair.validation import CheckBudget, Reproduction, cover, reranked, validate
from bugs_buddy.proof.report import Suspect
from bugs_buddy.proof.runner import InvestigationRunner
from bugs_buddy.proof.trace.guest.messages import Subject
from bugs_buddy.proof.trace.investigation import WitnessInvestigation
from bugs_buddy.proof.trace.witness import MOST_LINES, Witness, read_witness
from bugs_buddy.sandbox import Limits, SeedAndClock

EXAMPLE, _PROGRAM = "the description's example", "the script"
_MOST_TEST_FILES, _MOST_ALSO_FAILING, _MOST_RERANKED = 200, 20, 30
_LEAST_CHANCE, _SCALE = 1e-4, 4
_MOST_TRIED, _MOST_PASSING, _MOST_RUNS, _MOST_SECONDS = 2800, 40, 6, 180
_FIRST_BATCH = 800  # Most fixes are among these, and one run can stop as soon as it has found one and its rivals.
_LATER_BATCHES, _LEAST_FOR_TWO_RUNS = 2600, 500
_LONGER_GRACES = (0.3, 3)  # In seconds, for the changes that ran out of time.
BUDGET = CheckBudget(
    unit="seconds",
    covering=8,
    trying=5,
    grace=0.03,
    slowdown=3,
    most_passing=2 * _MOST_PASSING,
    cost_window=0.6,
    limits=Limits(cpu_seconds=60, idle_seconds=30, output_bytes=16 << 20),
    seed_and_clock=SeedAndClock(epoch_ns=None),
)


async def reproduce(runner: InvestigationRunner, command: Command, description: str) -> Reproduction | None:
    """Returns None unless a check that the user saw fail also fails in the sandbox, without being denied anything."""
    layout, example = command.workspace.layout, await asyncio.to_thread(_example_in, description, command.workspace)
    files = list(dict.fromkeys([*command.test_files, *test_files(command.workspace)]))[:_MOST_TEST_FILES]
    files = [path for path in files if [path] != command.program[:1]]
    if not (files or command.program or example):
        return None
    checks = Checks(
        _pytest_args(layout, files),
        {_PROGRAM: command.program} if command.program else {},
        {EXAMPLE: example.witness} if example else {},
        command.environment,
    )
    covered = await cover(runner, command.workspace, checks, BUDGET, command.output)
    failed = [name for name, each in covered.items() if not each.passed and not each.was_denied]
    usable = [name for name in failed if covered[name].lines]
    if command.program:
        failing = [name for name in usable if name == _PROGRAM]
    elif command.text:
        tests = [name for name in usable if name != EXAMPLE]
        failing = command.reported(tests)
        if endless := [name for name in tests if covered[name].is_endless and command.may_run(name)]:
            # A run that is stopped does not get to name its failures.
            failing = failing or (endless if command.selects_tests else list(filter(command.may_run, tests)))
    else:
        failing = [EXAMPLE] if EXAMPLE in usable else usable
    failing.sort(key=lambda name: (covered[name].is_endless, covered[name].cost))
    if not failing:
        return None
    # Tests that run none of the failing checks' lines are left out, so that their files need not be collected.
    lines = {place for name in failing for place in covered[name].lines}
    related = [name for name, each in covered.items() if name == EXAMPLE or lines.intersection(each.lines)]
    covered = {name: each for name, each in covered.items() if name in related or each.is_endless}
    others = [name for name in failed if name in related and name not in failing][:_MOST_ALSO_FAILING]
    files = list(dict.fromkeys(name.partition("::")[0] for name in related if "::" in name))
    checks = replace(checks, pytest_args=_pytest_args(layout, files))
    return Reproduction(runner, command.workspace, checks, BUDGET, covered, failing, others)


def _example_in(description: str, workspace: Workspace) -> Example | None:
    """Supplies its imports. An example that gives only the wrong result is left out, since any change would cure it."""
    example = Example.of(description)
    if not example or example.is_vague:
        return None
    pattern = re.compile(pattern_for(undefined_names(example.witness)))
    paths = [path for path, file in workspace.files.items() if path.endswith(".py") and file.text]
    lines = ((path, line) for path in paths for line in workspace.lines(path) if pattern.search(line))
    return example.after(imports_for(example.witness, lines, paths)) if undefined_names(example.witness) else example


def _pytest_args(layout: Layout, files: list[str]) -> list[str]:
    return pytest_args(replace(layout, pytest_args=_without_selection(layout.pytest_args)), files) if files else []


def _without_selection(options: tuple[str, ...]) -> tuple[str, ...]:
    """Drops `-m` and `-k` from the project's own pytest options, since the command may have selected other tests."""
    pairs = zip(options, ("", *options), strict=False)
    kept = (word for word, previous in pairs if not {word, previous} & {"-m", "-k"})
    return (*kept, "--assert=plain")  # Nobody reads the failures, and rewriting is a third of a short run.


async def suspects_by_trace(command: Command, reproduction: Reproduction) -> list[Suspect]:
    """Traces the quickest failing check, and ranks the statements that led to its failure."""
    try:
        witness = await asyncio.to_thread(_witness_of, command, reproduction)
    except BadInputError:  # A script that begins with `from __future__` cannot be given arguments.
        return []
    layout = witness.workspace.layout
    others = Workspace(witness.workspace.files, replace(layout, set_aside=(*layout.set_aside, *reproduction.endless)))
    ranked = await WitnessInvestigation(reproduction.runner, others, witness.text).locate(witness)
    paths = set(filter(command.may_change, {each.file for each in ranked}))
    # The chances fall steeply. On a scale of their logarithms, an unlikely line still has its common slips tried early.
    return [
        each.model_copy(update={"score": 1 / (1 + math.log(ranked[0].score / max(each.score, _LEAST_CHANCE)) / _SCALE)})
        for each in ranked
        if each.file in paths
    ]


def _witness_of(command: Command, reproduction: Reproduction) -> Witness:
    name, workspace, layout = reproduction.failing[0], command.workspace, command.workspace.layout
    if name == EXAMPLE:
        witness = read_witness(workspace, reproduction.checks.snippets[name])
    elif name == _PROGRAM:
        path, *arguments = command.program
        witness = read_witness(importing_beside(workspace, [path]), witness_from(workspace.text(path), path, arguments))
    else:
        path = name.partition("::")[0]
        subject = Subject(Checks(_pytest_args(layout, [path])), name, MOST_LINES)
        witness = Witness(name, workspace, subject, path, is_test_id=True)
    checks = replace(witness.subject.checks, environment=command.environment)
    return replace(witness, subject=replace(witness.subject, checks=checks))


def importing_beside(workspace: Workspace, paths: list[str]) -> Workspace:
    """Lets code import the modules beside these files, as Python does for a script and pytest for a test."""
    roots = [*(posixpath.dirname(path) or "." for path in paths), *workspace.layout.import_roots]
    return Workspace(workspace.files, replace(workspace.layout, import_roots=tuple(dict.fromkeys(roots))))


async def search(
    command: Command, reproduction: Reproduction, suspects: list[Suspect], say: Callable[[str], None]
) -> Search:
    """Tries the candidates. If none is sound, those that ran out of time get more, since they may only be slow."""
    pending = await asyncio.to_thread(candidates_for, command, suspects)
    found, judged = Search(suspects, len(pending)), dict[Mutation, tuple[Candidate, Tried]]()
    deadline = time.monotonic() + _MOST_SECONDS

    async def in_batches(pending: list[Candidate], grace: float, most_runs: int) -> None:
        """Goes on until those that are left cost much more than a sound one that passes."""
        patient = replace(reproduction, budget=replace(BUDGET, grace=grace))
        while pending and most_runs > 0 and len(found.passing) < _MOST_PASSING and time.monotonic() < deadline:
            batch = pending[: _LATER_BATCHES if judged else _FIRST_BATCH]
            say(f"Trying {counted(len(batch), 'small change')} in the sandbox")
            runs = 2 if judged and len(batch) >= _LEAST_FOR_TWO_RUNS else 1
            results, unreached = await validate(batch, patient.try_patches, runs)
            for candidate, tried in results:
                judged[candidate.mutation] = candidate, tried
                if tried.verdict is Verdict.PASSES and len(found.passing) < BUDGET.most_passing:
                    patch = await asyncio.to_thread(patch_of, command, candidate, tried.also_fixes)
                    found.passing += [patch] if patch else []
            costs = [each.candidate_cost for each in found.sound if not fails_example(reproduction, each.also_fixes)]
            most_cost, most_runs = min(costs, default=math.inf) + BUDGET.cost_window, most_runs - runs
            pending = _by_cost([each for each in pending[len(batch) :] + unreached if each.cost <= most_cost])

    await in_batches(pending[:_MOST_TRIED], BUDGET.grace, _MOST_RUNS)
    for grace in _LONGER_GRACES:
        slow = [pair for pair in judged.values() if pair[1].verdict is Verdict.TOO_SLOW and not found.sound]
        slow.sort(key=lambda pair: (pair[1].broke == reproduction.failing[0], pair[0].cost))
        await in_batches([candidate for candidate, _ in slow], grace, 2)
    # A test that the user saw fail does end, however long it takes, so their command can judge what is left.
    is_slow = command.reported([name for name in reproduction.failing if name in reproduction.endless])
    unjudged = (Verdict.UNSWAPPABLE, Verdict.TOO_SLOW) if is_slow else (Verdict.UNSWAPPABLE,)
    found.untried = _by_cost([each for each, tried in judged.values() if tried.verdict in unjudged])
    found.tried = len(judged) - len(found.untried)
    helpful = [each for each in judged.values() if each[1].verdict in (Verdict.FIXES_SOME, Verdict.PASSES)]
    found.suspects = reranked(suspects[:_MOST_RERANKED], helpful)
    return found


def _by_cost(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda each: each.cost)


def fails_example(reproduction: Reproduction, also_fixes: Sequence[str]) -> bool:
    return EXAMPLE in reproduction.also_failing and EXAMPLE not in also_fixes
