"""The last gate for a task that was built: the grader itself must agree with it."""

from __future__ import annotations

import functools
import re
from typing import TypeVar

from bugs_buddy.checks.behaviour import departures
from bugs_buddy.checks.guest.jobs import Replay, RunWitness
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.grader import Grader
from bugs_buddy.env.grading.witness import passed, run_witness
from bugs_buddy.factory.hidden_checks import Hardened
from bugs_buddy.factory.validation import Bench
from bugs_buddy.factory.verifying import answer_flaw, claim_for
from bugs_buddy.languages.python.guest.jobs import RunTests
from bugs_buddy.packs.format import Summary, TaskRecord
from bugs_buddy.packs.task import Codebase, Task
from bugs_buddy.proof.certificate import Certificate, SigningKey
from bugs_buddy.sandbox import Job, Limits, Run, Runner, SeedAndClock
from bugs_buddy.sandbox.cache import ResultCache

T = TypeVar("T")
UNSIGNED = Certificate(payloadType="", payload="", signatures=[])
_SHOWINGS = 3
_FEWEST_EXPOSING = 3  # With fewer, a fix could list them.
_WEAKEST = 0.7  # Some mutants are equivalent, so no checks catch them all.
_SHORTEST_QUOTE = 24  # In characters. Shorter ones turn up by chance.
_MEGABYTES = 20
_SHOWING = Limits(cpu_seconds=2, idle_seconds=1)  # For a few of the checks, all of which settled within 3 s.
_DEFAULT_LIMITS, _DEFAULT_SEED_AND_CLOCK = Limits(), SeedAndClock()


class Rejected(Exception):
    """Its argument is the reason, which is counted."""


class CachingRunner:
    """Stands in front of a sandbox. A codebase's tasks share a reference, so most runs on it are repeats."""

    def __init__(self, sandbox: Runner, healthy: Workspace) -> None:
        self._sandbox, self._healthy = sandbox, healthy
        self._runs = ResultCache(_MEGABYTES)
        self._replays = ResultCache(_MEGABYTES)  # They would crowd out the rest.

    async def run(
        self,
        workspace: Workspace,
        job: Job[T],
        limits: Limits = _DEFAULT_LIMITS,
        seed_and_clock: SeedAndClock = _DEFAULT_SEED_AND_CLOCK,
    ) -> Run[T]:
        if isinstance(job, Replay) and self._has_healthy_source(workspace):
            workspace = self._healthy  # Scripts never import tests.
        work = functools.partial(self._sandbox.run, workspace, job, limits, seed_and_clock)
        is_repeated = isinstance(job, RunWitness) or (
            isinstance(job, RunTests | Replay) and self._has_healthy_source(workspace)
        )
        if not is_repeated:
            return await work()
        key = (
            job,
            workspace.digest,
            seed_and_clock,
            None if isinstance(job, RunTests) else limits,
        )  # The grader's are looser.
        return await (self._replays if isinstance(job, Replay) else self._runs).get(key, work)

    def _has_healthy_source(self, workspace: Workspace) -> bool:
        return not any(map(workspace.layout.is_source, workspace.changed_since(self._healthy)))


async def require_strong_checks(bench: Bench, hardened: Hardened, bug: int, buggy: Workspace) -> None:
    """The search swapped the bug in and out of one process. Here the checks meet it as a grade would."""
    scripts, expected = hardened.showing(bug)
    if hardened.strength < _WEAKEST or len(scripts) < _FEWEST_EXPOSING:
        raise Rejected("weak_checks")
    run, departed = await departures(bench.sandbox, buggy, scripts, expected, _SHOWING)
    if run.value is None or len(departed) < _FEWEST_EXPOSING:
        raise Rejected("weak_checks" if run.value else "hangs")


def _is_fix_quoted(task: Task) -> bool:
    """Whether a document or a stray copy holds the healthy lines, with their neighbours."""
    healthy, served = task.codebase.healthy, task.served
    others = [file.text or "" for path, file in served.files.items() if not served.layout.is_library(path)]
    for edit in task.record.bug:
        first = (edit.line or 1) - 1
        lines = healthy.lines(edit.filename)[max(first - 1, 0) : first + len(edit.old.splitlines()) + 1]
        words = " ".join(lines).split()
        quote = re.compile(r"\s+".join(map(re.escape, words)))
        if len("".join(words)) >= _SHORTEST_QUOTE and any(map(quote.search, others)):
            return True
    return False


async def proved(
    bench: Bench, summary: Summary, record: TaskRecord, codebase: Codebase, hardened: Hardened, key: SigningKey
) -> Task:
    """With its certificate."""
    task = Task(summary, record, codebase, hardened.checks)
    grader = Grader(bench.sandbox, task)
    if not grader.fault.changes:
        raise Rejected("equivalent")
    if _is_fix_quoted(task):
        raise Rejected("quoted_elsewhere")
    builds, seeded_runs = await grader.builds(), bench.seeded_runs(_SHOWINGS)
    # Other fortunes get all the tests, which saves their sandbox compiling each edition.
    plain = codebase.healthy.with_files({path: builds.workspace.files[path] for path in grader.fault.paths})
    runs = [
        await run_witness(
            sandbox, plain if seed_and_clock.seed else builds.workspace, record.witness, builds.buggy, seed_and_clock
        )
        for sandbox, seed_and_clock in seeded_runs
    ]
    errors = {run.value and run.value.error for run in runs}
    healthy = await run_witness(seeded_runs[1][0], plain, record.witness, builds.reference, seeded_runs[1][1])
    observed = errors.pop()
    if errors or not observed or not passed(healthy):
        raise Rejected("varies" if errors else "witness_fails")
    if await answer_flaw(grader):
        raise Rejected("answer_fails")
    # An empty fix is judged absent unseen. One that changes nothing meets the witness, which has just failed.
    certificate = key.certify(claim_for(task.served, record.witness, observed))
    task.record = record.model_copy(update={"certificate": certificate})
    return task
