"""Makes one task from a healthy project and a diff that breaks it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bugs_buddy.core.edits import edits_between
from bugs_buddy.core.errors import BadInputError, quoted
from bugs_buddy.core.models import Difficulty, Split
from bugs_buddy.core.project_folder import read_project
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault import Fault
from bugs_buddy.env.grading.grader import Grader
from bugs_buddy.factory import inputs
from bugs_buddy.factory.naming import codebase_name, name_in, project_of, split_for, task_id_of, tidy_name
from bugs_buddy.factory.projects.preparing import healthy_project
from bugs_buddy.factory.recording import record
from bugs_buddy.factory.steps.checks import checks_for
from bugs_buddy.factory.steps.effort import FOR_A_DIFF
from bugs_buddy.factory.validation import Bench, prove_bug
from bugs_buddy.factory.verifying import answer_flaw, claim_for
from bugs_buddy.languages.python.statements import compile_error
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.packs.format import NAME_PATTERN, HiddenChecks, Report, Summary, TaskRecord
from bugs_buddy.packs.reading import Pack
from bugs_buddy.packs.task import Codebase, Task, reference_for
from bugs_buddy.packs.writing import NewTask, add_to_pack, existing_pack, refuse_taken_ids
from bugs_buddy.proof.certificate import SigningKey


@dataclass(frozen=True)
class Draft:
    project: Path
    bug: Path
    report: Path
    witness: Path
    id: str | None = None
    difficulty: Difficulty | None = None
    split: Split | None = None
    tests: Sequence[str] = ()


@dataclass(frozen=True)
class Bug:
    """One that is proved."""

    fault: Fault
    report: Report
    witness: str
    observed: str
    checks: HiddenChecks


async def add_task(
    bench: Bench, draft: Draft, out: Path, key: SigningKey, progress: Callable[[str], object] = lambda _: None
) -> Task:
    """Nothing is written unless the task is proved."""
    diff = inputs.read_text(draft.bug, "bug")
    report = inputs.parse_report(inputs.read_text(draft.report, "report"))
    witness = inputs.parse_witness(inputs.read_text(draft.witness, "witness"))
    project = read_project(draft.project, (draft.bug, draft.report, draft.witness, out), draft.tests)
    fault_in(project, diff)
    name = tidy_name(draft.project.resolve().name)
    task_id = draft.id or task_id_of(name, project, inputs.apply_bug(project, diff))
    if not re.fullmatch(NAME_PATTERN, task_id):
        raise BadInputError(f"The id {quoted(task_id)} must be 1 to 100 letters, digits, dots, dashes or underscores.")
    pack = existing_pack(out)
    refuse_taken_ids(pack, [task_id])
    split_for(pack, name, draft.split)  # It refuses before the tests are run.

    progress("Running the project's tests")
    healthy = await healthy_project(bench, project)
    progress("Proving the bug")
    fault = fault_in(healthy, diff)
    observed = await prove_bug(bench, fault, witness)
    progress("Recording the tests")
    codebase = await codebase_for(bench, pack, name, healthy)
    split = split_for(pack, project_of(codebase.name), draft.split)
    progress("Making hidden checks")
    checks = await checks_showing(bench, codebase, fault, witness)
    difficulty = draft.difficulty or await difficulty_by_tests(bench, fault)
    summary = Summary(id=task_id, difficulty=difficulty, split=split, codebase=codebase.name, origin="added")
    progress("Grading the answer")
    task = await graded_task(bench, summary, codebase, Bug(fault, report, witness, observed, checks), key)
    add_to_pack(out, [NewTask(summary, task.record, checks, codebase)], key.public)
    return task


async def graded_task(bench: Bench, summary: Summary, codebase: Codebase, bug: Bug, key: SigningKey) -> Task:
    """With its certificate, once its own answer has scored 1."""
    task_record = TaskRecord(
        report=bug.report,
        bug=edits_between(codebase.healthy, bug.fault.served),
        witness=bug.witness,
        certificate=key.certify(claim_for(bug.fault.served, bug.witness, bug.observed)),
    )
    task = Task(summary, task_record, codebase, bug.checks)
    if flaw := await answer_flaw(Grader(bench.sandbox, task)):
        raise BadInputError(f"The task cannot be graded fairly: {flaw}")
    return task


def fault_in(healthy: Workspace, diff: str) -> Fault:
    served = inputs.apply_bug(healthy, diff)
    fault = Fault(served, reference_for(served, healthy))
    for path in fault.paths:
        if error := compile_error(healthy, path) or compile_error(served, path):
            raise BadInputError(f"The code must compile, with the bug and without it: {error}.")
    if not fault.changes:
        raise BadInputError("The bug changes no statement in the project's source. Tests and comments don't count.")
    return fault


async def codebase_for(bench: Bench, pack: Pack | None, name: str, healthy: Workspace, source: str = "") -> Codebase:
    name = name_in(pack, codebase_name(name, healthy))
    if pack and name in pack.index.codebases:
        return pack.codebase(name, f"The pack {pack.folder}")
    return Codebase(name, healthy, await record(bench.sandbox, healthy), [], source)


async def checks_showing(bench: Bench, codebase: Codebase, fault: Fault, witness: str) -> HiddenChecks:
    own = await record(bench.sandbox, fault.reference, witness)
    hardened = await checks_for(bench, codebase, fault, own, FOR_A_DIFF)
    if hardened is None:
        raise BadInputError("The library's results vary between runs, so no hidden checks could be made for it.")
    if not hardened.showing(0)[0]:
        raise BadInputError(
            "No hidden check could be made that shows this bug, so a fix could not be judged. Checks compare "
            "results, public attributes, printed output and classes of exception, but never an exception's "
            "message or private state, and a subclass of the right exception is no bug. Have the witness call the "
            "library with plain values and assert on a result."
        )
    return hardened.checks


async def difficulty_by_tests(bench: Bench, fault: Fault) -> Difficulty:
    run = await run_suite(bench.sandbox, fault.served)
    return "easy" if run.value and run.value.having("failed", "error") else "medium"
