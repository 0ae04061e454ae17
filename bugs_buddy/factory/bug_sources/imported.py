"""Makes proved tasks from diffs that break a project."""

from __future__ import annotations

import asyncio
import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from bugs_buddy.core.errors import BadInputError, shortened
from bugs_buddy.core.models import Split
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault import Fault
from bugs_buddy.factory import inputs
from bugs_buddy.factory.adding import Bug, checks_showing, difficulty_by_tests, fault_in, graded_task
from bugs_buddy.factory.bug_sources.comments import commented_like
from bugs_buddy.factory.hidden_checks import Hardened, UncomparableError
from bugs_buddy.factory.importing.repositories import Repository
from bugs_buddy.factory.importing.rows import Row, Skipped
from bugs_buddy.factory.projects.fetching import Source, project_name
from bugs_buddy.factory.recording import record
from bugs_buddy.factory.steps.checks import checks_for, with_only_tests
from bugs_buddy.factory.steps.difficulty import failing_tests
from bugs_buddy.factory.steps.effort import FOR_A_COMMIT
from bugs_buddy.factory.steps.proving import Rejected, require_strong_checks
from bugs_buddy.factory.steps.reports import report_of
from bugs_buddy.factory.validation import Bench, prove_bug
from bugs_buddy.packs.format import Report, Summary
from bugs_buddy.packs.task import Codebase, reference_for
from bugs_buddy.packs.writing import NewTask
from bugs_buddy.proof.certificate import SigningKey

_REASONS = {
    "equivalent": "No input that was tried tells the buggy code from the healthy.",
    "not_seen_from_outside": "No public call that was tried shows the bug.",
    "no_short_example": "No script that shows the bug is short enough for a report.",
    "weak_checks": "The hidden checks that could be made are too weak to judge a fix.",
    "hangs": "The buggy code does not finish.",
    "varies": "The library's results vary between runs.",
    "breaks_imports": "The bug stops the tests from being collected.",
}


def healthy_commit(repository: Repository, row: Row) -> str:
    """In SWE-smith, `base_commit` has the bug in it already, and its parent is the healthy code. This blocks."""
    commit = repository.commit(row.commit)
    if parent := repository.parent(commit):
        with contextlib.suppress(BadInputError):
            before, after = Workspace(repository.files(parent)), repository.files(commit)
            buggy = inputs.apply_bug(before, row.patch)
            changed = buggy.changed_since(before)
            # Applying a diff trims the lines that it adds.
            if changed and all(
                path in after and _trimmed(buggy.text(path)) == _trimmed(after[path].text) for path in changed
            ):
                return parent
    return commit


def _trimmed(text: str | None) -> list[str]:
    return [line.rstrip() for line in (text or "").rstrip().split("\n")]


@contextlib.contextmanager
def checked_out(repository: Repository, commit: str, otherwise: str) -> Iterator[Source]:
    """`otherwise` is the project's name if its metadata gives none."""
    with tempfile.TemporaryDirectory(prefix="bugs-buddy-source-") as home:
        Workspace(repository.files(commit)).write_to(Path(home))
        name = project_name(Path(home), otherwise)
        yield Source(Path(home), name, f"git:{name}@{commit}")


def fault_of(healthy: Workspace, row: Row) -> Fault:
    with _counted_as("patch_does_not_apply"):
        inputs.apply_bug(healthy, row.patch)
    with _counted_as("not_a_bug"):
        fault = fault_in(healthy, row.patch)
    served = fault.served
    for path in fault.paths:
        served = served.with_text(path, commented_like(healthy.text(path), served.text(path)))
    return Fault(served, reference_for(served, healthy))


@contextlib.contextmanager
def _counted_as(reason: str) -> Iterator[None]:
    try:
        yield
    except UncomparableError as error:
        raise Skipped("uncomparable", str(error)) from None
    except BadInputError as error:
        raise Skipped(reason, str(error)) from None
    except Rejected as error:
        cure = " A `witness` in the row may prove it." * (str(error) != "varies")
        raise Skipped(str(error), _REASONS.get(str(error), "No example of the bug was found.") + cure) from None


async def proved_task(bench: Bench, codebase: Codebase, row: Row, split: Split, key: SigningKey) -> NewTask:
    fault = await asyncio.to_thread(fault_of, codebase.healthy, row)
    with _counted_as("malformed"):
        witness = inputs.parse_witness(row.witness) if row.witness else None
    report = inputs.parse_report(row.report) if row.report else None
    with _counted_as("not_proved"):
        if witness:
            observed = await prove_bug(bench, fault, witness)
            checks = await checks_showing(bench, codebase, fault, witness)
            report = report or await _report_from(bench, codebase, fault, witness, observed, row)
        else:
            hardened = await _with_example(bench, codebase, fault)
            example, checks = hardened.found.examples[0], hardened.checks
            witness, observed = example.witness, await prove_bug(bench, fault, example.witness)
            report = report or await report_of(bench.sandbox, fault.served, example, Random(row.fingerprint))
        difficulty = row.difficulty or await difficulty_by_tests(bench, fault)
        summary = Summary(id=row.id, difficulty=difficulty, split=split, codebase=codebase.name, origin="imported")
        task = await graded_task(bench, summary, codebase, Bug(fault, report, witness, observed, checks), key)
    return NewTask(summary, task.record, checks, codebase)


async def _with_example(bench: Bench, codebase: Codebase, fault: Fault) -> Hardened:
    failing = await failing_tests(bench.sandbox, fault.served)
    if not all("::" in test for test in failing):
        raise Rejected("breaks_imports")
    own = await record(bench.sandbox, with_only_tests(codebase.healthy, failing)) if failing else []
    hardened = await checks_for(bench, codebase, fault, own, FOR_A_COMMIT, with_example=True)
    if not hardened or not hardened.found.examples:
        reason = hardened.found.refused.get(0, "equivalent") if hardened else "varies"
        raise Rejected("not_seen_from_outside" if failing and reason == "equivalent" else reason)
    await require_strong_checks(bench, hardened, 0, fault.served)
    return hardened


async def _report_from(bench: Bench, codebase: Codebase, fault: Fault, witness: str, observed: str, row: Row) -> Report:
    """Around an example cut down from the witness, or failing that, the witness itself."""
    own, effort = await record(bench.sandbox, fault.reference, witness), replace(FOR_A_COMMIT, rounds=1, mutants=0)
    hardened = await checks_for(bench, codebase, fault, own, effort, with_example=True)
    if hardened and hardened.found.examples:
        return await report_of(bench.sandbox, fault.served, hardened.found.examples[0], Random(row.fingerprint))
    description = f"```python\n{witness}```\n\nIt should go through, but it stops with `{shortened(observed, 300)}`."
    return Report(title="This script fails", description=description)
