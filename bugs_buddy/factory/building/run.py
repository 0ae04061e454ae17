"""Builds tasks from projects into a pack: on every core, in a fixed order, and on from where it last stopped."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import logging
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

from bugs_buddy.core.concurrency import abandon
from bugs_buddy.core.errors import BadInputError, BugsBuddyError
from bugs_buddy.core.models import Split
from bugs_buddy.factory.bug_sources.planted import BuildResult, MutationTarget, ProjectContext, plant
from bugs_buddy.factory.building.workers import Workers, shared
from bugs_buddy.factory.naming import codebase_name, name_in, project_of, split_for
from bugs_buddy.factory.parts import parts_of
from bugs_buddy.factory.projects.fetching import fetched
from bugs_buddy.factory.projects.preparing import usable_project
from bugs_buddy.factory.projects.test_subsets import editions_of
from bugs_buddy.factory.recording import record, scripts_reaching, tests_reaching
from bugs_buddy.factory.steps.difficulty import Suite
from bugs_buddy.factory.steps.proving import CachingRunner
from bugs_buddy.factory.validation import Bench
from bugs_buddy.packs.format import Progress
from bugs_buddy.packs.task import Codebase
from bugs_buddy.packs.writing import NewTask, add_to_pack, existing_pack
from bugs_buddy.proof.certificate import SigningKey

log = logging.getLogger("bugs_buddy")
_FEWEST_EDITIONS, _MOST_EDITIONS, _TESTS_IN_ALL_EDITIONS = 8, 32, 6000
_AHEAD_A_WORKER = 12  # Results are taken in order, so the others need work while one is slow.
_SECONDS_BETWEEN_WRITES, _SHARE_SPENT_WRITING = 2, 0.01  # Each write reads and replaces the whole index.
_FEWEST_A_FUNCTION, _WANTED_FROM_A_SMALL_PROJECT = 10, 90
_LARGE_FUNCTION = 12  # In statements.


@dataclass(frozen=True)
class Request:
    source: str
    sha256: str | None = None
    split: Split | None = None
    seed: int = 0
    limit: int | None = None
    per_function: int | None = None
    effort: int = 1
    tests: Sequence[str] = ()
    from_history: bool = False


@dataclass
class Tally:
    tasks: int = 0
    """How many this run added."""
    held: int = 0
    """How many the same build had added before."""
    rejected: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Plan:
    """A project, ready to be worked through."""

    key: str
    """Under which the pack notes how far it got."""
    steps: Sequence[Callable[[], Awaitable[BuildResult]]]
    limit: int | None
    key_when_finished: str | None = None
    """For a pinned source, which can then be passed over without being fetched and studied."""
    key_at_limit: str | None = None


Report = Callable[[int, int, Tally], object]
"""Told how many steps are done, of how many: 0 of 0 if an earlier run left nothing to do."""


async def plan_mutations(bench: Bench, workers: Workers, request: Request, out: Path) -> Plan:
    pack = existing_pack(out)  # Or a wrong place would be refused only after the download.
    finished = request.sha256 and f"{request.sha256} seed {request.seed}, {request.per_function or 'usual'} a function"
    at_limit = finished and f"{finished}, up to {request.limit}"
    if pack and (key := next((each for each in (finished, at_limit) if each in pack.index.builds), None)):
        return Plan(key, [], request.limit)
    with contextlib.ExitStack() as stack:
        source = await asyncio.to_thread(stack.enter_context, fetched(request.source, sha256=request.sha256))
        split_for(pack, source.name, request.split)  # It refuses before the tests are run.
        healthy = await usable_project(bench, source, request.tests, [out])
    name = name_in(pack, codebase_name(source.name, healthy, "built"))
    split = split_for(pack, project_of(name), request.split)
    parts = await asyncio.to_thread(parts_of, healthy)
    scripts, (distances, tests, coverage) = await asyncio.gather(
        record(bench.sandbox, healthy), tests_reaching(bench.sandbox, healthy, parts)
    )
    count = max(_FEWEST_EDITIONS, min(_TESTS_IN_ALL_EDITIONS // max(len(tests), 1), _MOST_EDITIONS))
    reaching, editions = await asyncio.gather(
        scripts_reaching(bench.sandbox, healthy, scripts, parts),
        asyncio.to_thread(editions_of, healthy, tests, count, 0),
    )
    plots = [MutationTarget(*each) for each in zip(parts, reaching, distances, strict=True) if each[1]]
    if not plots:
        raise BadInputError(
            "The project has nothing to mutate: its tests call no function of its library with values that can be "
            "written down. Give a project whose tests call it directly."
        )
    rng = Random(request.seed)  # The larger tend to come first: they hold more bugs, for less work each.
    plots.sort(key=lambda plot: rng.expovariate(1) / min(plot.part.statements, _LARGE_FUNCTION) ** 2)
    stored = pack.codebase(name, f"The pack {out}") if pack and name in pack.index.codebases else None
    codebase = Codebase(
        name, healthy, scripts, [each.cuts for each in editions], stored.source if stored else source.origin
    )
    per_function = request.per_function or max(_FEWEST_A_FUNCTION, _WANTED_FROM_A_SMALL_PROJECT // len(plots))
    suite = Suite(tests, [each.hidden for each in editions], coverage)
    ground = workers.share(ProjectContext(codebase, suite, plots, split, request.seed, per_function, request.effort))

    async def step(index: int) -> BuildResult:
        return replace(await workers.run(_plant, ground, index), codebase=codebase)

    steps = [functools.partial(step, index) for index in range(len(plots))]
    return Plan(f"{name} seed {request.seed}, {per_function} a function", steps, request.limit, finished, at_limit)


async def _plant(bench: Bench, ground: Path, index: int) -> BuildResult:
    try:
        return await plant(_remembering(bench, ground), shared(ground), index, SigningKey.of_user())
    except (BugsBuddyError, OSError):
        raise
    except Exception:  # One odd function must not cost a build that takes hours.
        log.exception("A fault in Bugs Buddy lost the tasks of %s:%d.", *shared(ground).plots[index].part.own[0][:2])
        return BuildResult(rejected=Counter(internal_error=1))


@functools.lru_cache(1)
def _remembering(bench: Bench, ground: Path) -> Bench:
    return Bench(CachingRunner(bench.sandbox, shared(ground).codebase.healthy), bench.rehashed)


async def carry_out(plan: Plan, cores: int, out: Path, public_key: str, tally: Tally, report: Report) -> None:
    pack = existing_pack(out)
    done, held = pack.index.builds.get(plan.key, (0, 0)) if pack else (0, 0)
    known = {each.id for each in pack.index.tasks} if pack else set()
    tally.held, unwritten, write_at = held, list[NewTask](), time.monotonic() + _SECONDS_BETWEEN_WRITES
    running = deque[asyncio.Future[BuildResult]]()

    def room() -> int:
        return len(plan.steps) * 1000 if plan.limit is None else plan.limit - tally.held - tally.tasks

    def has_work() -> bool:
        return done < len(plan.steps) and room() > 0

    def write() -> None:
        if unwritten or tally.tasks or held:
            ended = plan.key_when_finished if done == len(plan.steps) else plan.key_at_limit if room() <= 0 else None
            keys = filter(None, [plan.key, ended])
            add_to_pack(out, unwritten, public_key, dict.fromkeys(keys, Progress(done, held + tally.tasks)))
            unwritten.clear()

    if held and not has_work():
        report(0, 0, tally)
    try:
        while has_work():
            ahead = min(cores * _AHEAD_A_WORKER, max(cores, room() // 2))
            running += [asyncio.ensure_future(each()) for each in plan.steps[done + len(running) : done + ahead]]
            crop = await running.popleft()
            fresh = [each for each in crop.tasks if each[0].id not in known]
            taken = [NewTask(*each, crop.codebase) for each in fresh[: room()] if crop.codebase]
            tally.rejected += crop.rejected + Counter(duplicate=len(crop.tasks) - len(fresh))
            tally.tasks += len(taken)
            unwritten += taken
            known |= {each.summary.id for each in taken}
            done += len(taken) == len(fresh)  # Or a higher limit would miss the rest.
            if (began := time.monotonic()) > write_at:
                write()
                write_at = began + max(_SECONDS_BETWEEN_WRITES, (time.monotonic() - began) / _SHARE_SPENT_WRITING)
            report(done, len(plan.steps), tally)
    finally:
        abandon(running)
        write()
    if not tally.tasks + tally.held + tally.rejected["duplicate"]:
        reasons = ", ".join(f"{reason}: {count}" for reason, count in tally.rejected.most_common())
        raise BadInputError(
            f"No task could be made from the project ({reasons or 'it has nothing to mutate'}). It needs functions "
            "with some logic in them, and tests that call them."
        )
