"""Plans the build of one project, as steps that workers can run in any order: one for each function, or each commit."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.models import Difficulty, Split
from bugs_buddy.core.project_folder import read_project
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.bug_sources.commits import Commit, small_fixes
from bugs_buddy.factory.bug_sources.history import history_candidate
from bugs_buddy.factory.bug_sources.old_code import RECENT_COMMITS, OldCode, old_code_of
from bugs_buddy.factory.bug_sources.planted import Planter, kinds_named
from bugs_buddy.factory.building.workers import Workers, shared, signing_key
from bugs_buddy.factory.naming import codebase_name, name_in, project_of
from bugs_buddy.factory.pipeline import Pipeline
from bugs_buddy.factory.projects.fetching import FetchedProject, fetched
from bugs_buddy.factory.projects.kept_tests import KeptTests
from bugs_buddy.factory.projects.preparing import usable_project
from bugs_buddy.factory.projects.targets import MutationTarget, codebase_with_targets, targets_at_level
from bugs_buddy.factory.rejection import Rejected, catching_rejection, rejected_as
from bugs_buddy.factory.sandboxes import Sandboxes
from bugs_buddy.factory.splits import split_for
from bugs_buddy.languages.python.mutations.deep_bugs.draft import OLDER_VERSION
from bugs_buddy.packs.format import HiddenChecks, Summary, TaskRecord
from bugs_buddy.packs.reading import Pack
from bugs_buddy.packs.task import Codebase
from bugs_buddy.packs.writing import existing_pack

_FEWEST_PER_FUNCTION, _WANTED_FROM_A_SMALL_PROJECT = 10, 90
_LARGE_FUNCTION = 12  # In statements.
_ENOUGH_SCRIPTS, _LEAST_SHARE = 6, 0.5
NEEDED_FOR: dict[Difficulty, str] = {
    "easy": "An easy bug is in code that its example calls, or close to that.",
    "medium": "A medium bug is a call or more from its example, or acts well before the symptom.",
    "hard": "A hard bug is two calls or more from all that its example names, among 100 or so lines that run, or more.",
}


@dataclass(frozen=True)
class BuildRequest:
    """The options of `tasks build`, for one project."""

    source: str
    sha256: str | None = None
    split: Split | None = None
    seed: int = 0
    limit: int | None = None
    per_function: int | None = None
    effort: int = 1
    tests: Sequence[str] = ()
    from_history: bool = False
    with_packages: Sequence[str] = ()
    difficulty: Difficulty | None = None
    kinds: Sequence[str] = ()

    def __post_init__(self) -> None:
        kinds_named(self.kinds)  # This refuses an unknown one before any work is done.
        if self.kinds and self.from_history:
            raise BadInputError("--from-history plants no bugs, so it takes no --kind. Leave one of them out.")

    def noted_as(self, build: str) -> str:
        """Returns the name under which the pack notes a build's progress. Each difficulty or kind makes another."""
        kinds = sorted(kinds_named(self.kinds)) if self.kinds else []
        return ", ".join(filter(None, [build, self.difficulty, *kinds]))


@dataclass
class BuildResult:
    """What one step made. The tasks share their codebase, so it crosses between processes at most once."""

    tasks: list[tuple[Summary, TaskRecord, HiddenChecks]] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)
    codebase: Codebase | None = None

    def count(self, rejection: Rejected) -> None:
        self.rejected[rejection.reason] += 1


@dataclass(frozen=True)
class Plan:
    key: str
    """The name under which the pack notes how far the build got."""
    steps: Sequence[Callable[[], Awaitable[BuildResult]]]
    limit: int | None
    key_when_finished: str | None = None
    """A source that is pinned by its hash is noted under this too, so that a later run need not fetch it."""
    key_at_limit: str | None = None
    """The same, for a build that stopped at its limit."""
    tests: KeptTests | None = None
    """What became of the project's tests, if they were run."""
    shared_file: Path | None = None
    """What its steps read. Deleting it tells those that are still running that their results will not be taken."""
    difficulty: Difficulty | None = None
    kinds: Sequence[str] = ()

    @property
    def advice(self) -> str:
        """What to say if it makes no task."""
        if self.kinds:
            return f"No bug of the kind {' or '.join(self.kinds)} could be kept. Try another --kind, or none."
        if self.difficulty:
            return f"None of its bugs was {self.difficulty}. {NEEDED_FOR[self.difficulty]} Try another --difficulty."
        return "It needs functions with some logic in them, and tests that call them."


@dataclass(frozen=True)
class _Planting:
    """What every step of a build by mutation needs. Each worker loads it once."""

    codebase: Codebase
    targets: list[MutationTarget]
    split: Split
    per_function: int
    request: BuildRequest
    all_targets: list[MutationTarget]
    """A deep bug's other sites may be in those that the difficulty has ruled out."""
    old_code: OldCode


async def plan_mutations(sandboxes: Sandboxes, workers: Workers, request: BuildRequest, out: Path) -> Plan:
    pack = existing_pack(out)  # This refuses a wrong folder before the download.
    finished = request.sha256 and f"{request.sha256} seed {request.seed}, {request.per_function or 'usual'} a function"
    finished = finished and request.noted_as(finished)
    at_limit = finished and f"{finished}, up to {request.limit}"
    if pack and (key := next((each for each in (finished, at_limit) if each in pack.index.builds), None)):
        return Plan(key, [], request.limit)
    kinds = kinds_named(request.kinds)
    source = fetched(request.source, sha256=request.sha256, depth=RECENT_COMMITS if OLDER_VERSION in kinds else 1)
    with contextlib.ExitStack() as stack:
        project = await asyncio.to_thread(stack.enter_context, source)
        split_for(pack, project.name, request.split)  # This refuses a wrong split before the tests are run.
        prepared = await usable_project(sandboxes, project, request.tests, [out], request.with_packages)
        old_code: OldCode = {}
        if OLDER_VERSION in kinds:
            old_code = await asyncio.to_thread(old_code_of, project.folder, prepared.workspace)
    if kinds == {OLDER_VERSION} and not old_code:
        raise BadInputError(
            "The project's history holds no older version of any function. Give a git repository whose commits "
            "change the library, or another --kind."
        )
    codebase, targets, split = await codebase_in(sandboxes, pack, project, prepared.workspace, request.split)
    all_targets = list(targets)
    if request.difficulty:
        targets = await _aimed(sandboxes, codebase, targets, request.difficulty)
    rng = Random(request.seed)
    targets.sort(key=lambda target: rng.expovariate(1) / _promise(target, request.difficulty))
    scripted = sum(bool(target.scripts) for target in targets) or len(targets)
    per_function = request.per_function or max(_FEWEST_PER_FUNCTION, _WANTED_FROM_A_SMALL_PROJECT // scripted)
    file = workers.share(_Planting(codebase, targets, split, per_function, request, all_targets, old_code))

    async def step(index: int) -> BuildResult:
        return replace(await workers.run(_mutate_target, file, index), codebase=codebase)

    steps = [functools.partial(step, index) for index in range(len(targets))]
    key = f"{codebase.name} seed {request.seed}, {per_function} a function"
    return Plan(
        request.noted_as(key),
        steps,
        request.limit,
        finished,
        at_limit,
        prepared.tests,
        file,
        request.difficulty,
        request.kinds,
    )


async def codebase_in(
    sandboxes: Sandboxes, pack: Pack | None, project: FetchedProject, healthy: Workspace, split: Split | None
) -> tuple[Codebase, list[MutationTarget], Split]:
    """Returns a prepared project as the pack has it or will have it, with the parts that its tests reach."""
    name = name_in(pack, codebase_name(project.name, healthy, "built"))
    split = split_for(pack, project_of(name), split, healthy)
    stored = pack.codebase(name, f"The pack {pack.folder}") if pack and name in pack.index.codebases else None
    origin = stored.source if stored else project.origin
    return *await codebase_with_targets(sandboxes.main, name, healthy, origin, stored), split


async def _aimed(
    sandboxes: Sandboxes, codebase: Codebase, targets: list[MutationTarget], difficulty: Difficulty
) -> list[MutationTarget]:
    if aimed := await targets_at_level(sandboxes.main, codebase, targets, difficulty):
        return aimed
    raise BadInputError(
        f"No {difficulty} task can be made from the project: none of the {len(targets)} functions and constants that "
        f"its tests reach lies where one needs it. {NEEDED_FOR[difficulty]} Try another project or --difficulty."
    )


def _promise(target: MutationTarget, difficulty: Difficulty | None) -> float:
    """Weighs a target's chance to come early.

    A larger function holds more bugs, for less work each. Where few scripts reach it, or they miss many of its lines,
    that work is likely to end in weak checks. Slow scripts make the work dearer, and allow fewer tries.
    """
    size = min(target.part.statements, _LARGE_FUNCTION)
    evidence = (min(len(target.scripts), _ENOUGH_SCRIPTS) + 1) ** 2 * max(target.share_scripted, _LEAST_SHARE) ** 4
    return evidence * (size * target.effort**2 if difficulty == "hard" else size**2 / target.slowness**3)


async def _mutate_target(sandboxes: Sandboxes, file: Path, index: int) -> BuildResult:
    try:
        planting: _Planting = shared(file)
    except FileNotFoundError:  # The plan has ended.
        return BuildResult()
    target, request, result = planting.targets[index], planting.request, BuildResult()
    path, first, _ = target.part.own[0]
    with catching_rejection(f"{path}:{first}", result.count):
        rng = Random(f"{request.seed} {path} {first}")
        if candidates := await _planter_for(file).candidates(sandboxes.main, target, planting.per_function, rng):
            tasks, result.rejected = await _pipeline_for(sandboxes, file).make_planted_tasks(
                candidates, planting.per_function, request.effort, rng.getrandbits(32)
            )
            result.tasks = [(task.summary, task.record, task.checks) for task in tasks]
    return result


@functools.lru_cache(1)
def _planter_for(file: Path) -> Planter:
    planting: _Planting = shared(file)
    kinds = kinds_named(planting.request.kinds)
    is_hard = planting.request.difficulty == "hard"
    return Planter(
        planting.codebase, planting.all_targets, planting.split, kinds, planting.old_code, must_resist_repair=is_hard
    )


@functools.lru_cache(1)
def _pipeline_for(sandboxes: Sandboxes, file: Path) -> Pipeline:
    """A worker keeps it from step to step, so that they share its cache of runs."""
    planting: _Planting = shared(file)
    codebase = planting.codebase
    return Pipeline(
        sandboxes.caching(codebase.healthy),
        codebase,
        planting.split,
        signing_key(),
        is_wanted=file.exists,
        difficulty=planting.request.difficulty,
        notes=file.with_suffix(".notes"),
    )


async def plan_history(_: Sandboxes, workers: Workers, request: BuildRequest, out: Path) -> Plan:
    pack = existing_pack(out)
    project = await asyncio.to_thread(workers.resources.enter_context, fetched(request.source, history=True))
    split = split_for(pack, project.name, request.split, await asyncio.to_thread(read_project, project.folder))
    commits = await asyncio.to_thread(small_fixes, project.folder)
    steps = [functools.partial(workers.run, _undo_commit, project, commit, request, split) for commit in commits]
    key = f"{project.name} history from {commits[0].id[:12]}, seed {request.seed}"
    return Plan(request.noted_as(key), steps, request.limit, difficulty=request.difficulty)


async def _undo_commit(
    sandboxes: Sandboxes, project: FetchedProject, commit: Commit, request: BuildRequest, split: Split
) -> BuildResult:
    result = BuildResult()
    with catching_rejection(f"commit {commit.id}", result.count), rejected_as("does_not_run"):
        codebase, candidate = await history_candidate(
            sandboxes, project, commit, request.tests, request.seed, request.with_packages
        )
        pipeline = Pipeline(
            sandboxes.caching(codebase.healthy), codebase, split, signing_key(), difficulty=request.difficulty
        )
        task = await pipeline.make_task(candidate)
        result.tasks, result.codebase = [(task.summary, task.record, task.checks)], codebase
    return result
