"""Makes the tasks of one part of a codebase, by planting bugs in it."""

from __future__ import annotations

import asyncio
import logging
from collections import Counter
from dataclasses import dataclass, field
from random import Random

from bugs_buddy.core.edits import edits_between
from bugs_buddy.core.models import Split
from bugs_buddy.factory.guest.reach import EVERY_TEST
from bugs_buddy.factory.hidden_checks import CheckSpec, Hardened, UncomparableError, harden, mutant_of
from bugs_buddy.factory.naming import project_of, task_id_of
from bugs_buddy.factory.parts import Part, module_of
from bugs_buddy.factory.steps.coverage import Trail
from bugs_buddy.factory.steps.difficulty import Placement, Suite, place
from bugs_buddy.factory.steps.effort import for_planting
from bugs_buddy.factory.steps.proving import UNSIGNED, Rejected, proved, require_strong_checks
from bugs_buddy.factory.steps.reports import report_of
from bugs_buddy.factory.validation import Bench
from bugs_buddy.languages.python.mutations import Module, Mutation
from bugs_buddy.languages.python.mutations.bug_operators import TEST_ONLY_KINDS, can_be_undone, places_for, slips_at
from bugs_buddy.packs.format import HiddenChecks, Summary, TaskRecord
from bugs_buddy.packs.task import Codebase
from bugs_buddy.proof.certificate import SigningKey

log = logging.getLogger(__name__)
_MOST_SLIPS = 24
_SHARE_COVERED_UP = 0.7  # Were it all, the least tested line would be known to be innocent.
_FAVOUR_FOR_LASTING = 2  # Over a bug that Repair can simply undo.


@dataclass(frozen=True)
class MutationTarget:
    """A part, with what is known about it."""

    part: Part
    scripts: list[int]
    tests: dict[str, int]


@dataclass(frozen=True)
class ProjectContext:
    """All that is worked out once for a project."""

    codebase: Codebase
    suite: Suite
    plots: list[MutationTarget]
    split: Split
    seed: int
    per_function: int
    effort: int


@dataclass
class BuildResult:
    tasks: list[tuple[Summary, TaskRecord, HiddenChecks]] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)
    codebase: Codebase | None = None
    """Left out where the caller has it already."""


def _slips(module: Module, lines: range, split: Split, rng: Random) -> list[Mutation]:
    """In the order of preference, with chance having a say."""
    slips = [each for each in slips_at(module, lines) if split == "test" or each.kind not in TEST_ONLY_KINDS]
    kinds = Counter(each.kind for each in slips)
    slips.sort(key=lambda each: rng.expovariate(1) * each.oddity**2 * kinds[each.kind] ** 0.7)
    ranks = {each: at + 1 for at, each in enumerate(slips[: 2 * _MOST_SLIPS])}
    return sorted(ranks, key=lambda each: ranks[each] * _FAVOUR_FOR_LASTING ** can_be_undone(module, each))[
        :_MOST_SLIPS
    ]


async def plant(bench: Bench, ground: ProjectContext, index: int, key: SigningKey) -> BuildResult:
    plot, crop = ground.plots[index], BuildResult()
    ((path, first, last),) = plot.part.own
    module, lines = module_of(ground.codebase.healthy, path), range(first, last + 1)
    rng = Random(f"{ground.seed} {path} {first}")
    slips = await asyncio.to_thread(_slips, module, lines, ground.split, rng)
    if not slips:
        return crop
    bugs = [mutant_of(module, each) for each in slips]
    effort, seed = for_planting(plot.part.statements, ground.effort), rng.getrandbits(32)
    job = CheckSpec(ground.codebase, plot.part, plot.scripts, bugs, effort, ground.per_function, seed=seed)
    try:
        hardened = await harden(bench, job, seeded_runs=1)
    except UncomparableError as error:
        log.warning("No bug is planted at %s:%d. %s", path, first, error)
        crop.rejected[error.reason] += min(len(slips), ground.per_function)
        return crop
    if not hardened:
        crop.rejected["varies"] += min(len(slips), ground.per_function)
        return crop
    crop.rejected.update(hardened.found.refused.values())
    for bug in hardened.found.examples:
        try:
            crop.tasks.append(await _task(bench, ground, plot, hardened, bug, slips[bug], key))
        except Rejected as reason:
            crop.rejected[str(reason)] += 1
    return crop


def _tests_reaching(suite: Suite, plot: MutationTarget, module: Module, slip: Mutation) -> dict[str, int]:
    """A test that never gets to the changed statement can't fail."""
    if EVERY_TEST in plot.tests or not (lines := mutant_of(module, slip).lines):
        return plot.tests
    running = suite.running(slip.path, lines)
    return {test: distance for test, distance in plot.tests.items() if test in running}


async def _task(
    bench: Bench,
    ground: ProjectContext,
    plot: MutationTarget,
    hardened: Hardened,
    bug: int,
    slip: Mutation,
    key: SigningKey,
) -> tuple[Summary, TaskRecord, HiddenChecks]:
    codebase, example = ground.codebase, hardened.found.examples[bug]
    module, buggy = module_of(codebase.healthy, slip.path), slip.applied_to(codebase.healthy)
    task_id = task_id_of(project_of(codebase.name), codebase.healthy, buggy)
    rng = Random(task_id)
    await require_strong_checks(bench, hardened, bug, buggy)
    is_far, trail = slip.path not in example.files, None
    if is_far and rng.random() < _SHARE_COVERED_UP:
        trail = await Trail.of(bench.sandbox, codebase.healthy, ground.suite.coverage, plot.part, slip, example.code)
    wish = Placement(is_far, not can_be_undone(module, slip), trail)
    tests = _tests_reaching(ground.suite, plot, module, slip)
    edition, difficulty = await place(bench.sandbox, ground.suite, codebase, buggy, tests, wish, rng)
    summary = Summary(id=task_id, difficulty=difficulty, split=ground.split, codebase=codebase.name, origin="mutation")
    record = TaskRecord(
        report=await report_of(bench.sandbox, buggy, example, rng),
        bug=edits_between(codebase.healthy, buggy),
        kind=slip.kind,
        other_lines=places_for(module, slip),
        edition=edition,
        witness=example.witness,
        certificate=UNSIGNED,
    )
    return summary, (await proved(bench, summary, record, codebase, hardened, key)).record, hardened.checks
