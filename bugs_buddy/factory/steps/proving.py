"""The pipeline's last steps: proves that the witness tells the bug from the healthy code, and signs the task."""

from __future__ import annotations

import asyncio
import re

from bugs_buddy.core.edits import Edit, apply_edits
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.grading.grader import BlamedLine, Grader, answer_to, score
from bugs_buddy.env.grading.witness import passed, run_witness, witness_problem
from bugs_buddy.env.grading.witness_builds import builds_of
from bugs_buddy.factory.projects.preparing import require_stable_tests
from bugs_buddy.factory.rejection import Rejected
from bugs_buddy.factory.sandboxes import Sandboxes
from bugs_buddy.packs.task import Task
from bugs_buddy.proof.certificate import Claim, SigningKey

_THOROUGH_WITNESS_RUNS, _QUICK_WITNESS_RUNS, _BUGGY_SUITE_RUNS = 10, 3, 3
_SHORTEST_QUOTE = 24  # In characters. Shorter ones turn up by chance.


async def prove_thoroughly(sandboxes: Sandboxes, fault: FaultDiff, witness: str) -> str:
    """Proves a bug that came from outside, and returns how the witness fails on it. Each error says what to change."""
    builds = await asyncio.to_thread(builds_of, fault)
    outcomes = []
    for sandbox, seed_and_clock in sandboxes.seeded_runs(_THOROUGH_WITNESS_RUNS):
        each = (
            run_witness(sandbox, builds.workspace, witness, build, seed_and_clock)
            for build in (builds.buggy, builds.reference)
        )
        outcomes.append(await asyncio.gather(*each))
        if any(run.value is None for run in outcomes[-1]):
            break
    buggy, healthy = outcomes[0]
    if len({(passed(one), passed(other)) for one, other in outcomes}) > 1:
        raise BadInputError("The witness's results vary between runs. Take randomness, time and hash order out of it.")
    if any(run.value and run.value.used_sockets for run in outcomes[0]):
        raise BadInputError(
            "The witness uses sockets, which some hosts deny, so the task could not be graded there. Call the code "
            "directly, or through a test client."
        )
    if healthy.value and healthy.value.error:
        raise BadInputError(
            f"The witness does not tell buggy from healthy: it fails on the healthy code, with {healthy.value.error}"
        )
    if flaw := await witness_problem(sandboxes.main, builds, witness):
        raise BadInputError(f"The witness does not tell buggy from healthy. {flaw}")
    await require_stable_tests(sandboxes, fault.served, _BUGGY_SUITE_RUNS, "the tests on the buggy code")
    assert buggy.value and buggy.value.error
    return buggy.value.error


async def prove_quickly(sandboxes: Sandboxes, grader: Grader) -> str:
    """Proves a generated bug, and returns how the witness fails on it. The served files must not give the fix away."""
    task, witness = grader.task, grader.task.record.witness
    if not grader.fault.changes:
        raise Rejected("equivalent")
    if _is_fix_quoted(task):
        raise Rejected("quoted_elsewhere")
    builds, (first, *others) = await grader.builds(), sandboxes.seeded_runs(_QUICK_WITNESS_RUNS)
    # The other runs get all the tests, so that their sandbox need not compile each subset of them.
    whole = task.codebase.healthy.with_files({path: builds.workspace.files[path] for path in grader.fault.paths})
    # The grader makes this run for any witness, and will find it in the cache.
    runs = [await run_witness(first[0], builds.workspace, witness, builds.merged_as_buggy, first[1])]
    runs += [await run_witness(sandbox, whole, witness, builds.buggy, seeding) for sandbox, seeding in others]
    failure, *other_failures = {run.value.error if run.value else None for run in runs}
    if other_failures:
        raise Rejected("varies")
    if any(run.value and run.value.used_sockets for run in runs):
        raise Rejected("needs_sockets")
    sandbox, seeding = others[0]
    if not failure or not passed(await run_witness(sandbox, whole, witness, builds.reference, seeding)):
        raise Rejected("witness_fails")
    return failure


def _is_fix_quoted(task: Task) -> bool:
    """Says whether a document or a stray copy holds the healthy lines, with their neighbours."""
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


async def answer_flaw(grader: Grader) -> str | None:
    """Says why the task's own answer does not score 1, if it does not. Grading also runs the witness on both sides."""
    answer = answer_to(grader.task, grader.fault)
    fixed = apply_edits(grader.task.served, [Edit(**edit) for edit in answer.get("edits", ())])
    grade = await grader.grade(BlamedLine(answer["filename"], answer["line"]), answer.get("witness"), fixed)
    return None if score(grade) == 1 else f"its own answer scores {score(grade):.2f}. {' '.join(grade.reasons)}"


async def certified(grader: Grader, failure: str, key: SigningKey) -> Task:
    """Returns the grader's task with its certificate, once its own answer has scored 1."""
    # No wrong answer needs grading: a fix that changes nothing meets the witness, which has just failed.
    if flaw := await answer_flaw(grader):
        raise Rejected("answer_fails", f"The task cannot be graded fairly: {flaw}")
    task = grader.task
    claim = Claim(
        source_sha256=task.served.digest,
        specification={"witness": "passes on the healthy code"},
        inputs={"witness": task.record.witness},
        oracle="witness",
        observed=failure,
    )
    task.record = task.record.model_copy(update={"certificate": key.certify(claim)})
    return task
