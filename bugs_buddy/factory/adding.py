"""Makes one task from a healthy project and a diff that breaks it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bugs_buddy.edits import edits_between
from bugs_buddy.errors import BadInputError, quoted
from bugs_buddy.factory import inputs
from bugs_buddy.factory.hidden_checks import hidden_checks
from bugs_buddy.factory.projects import healthy_project
from bugs_buddy.factory.recording import record
from bugs_buddy.factory.validation import Bench, prove_bug
from bugs_buddy.factory.verifying import answer_flaw, claim_for
from bugs_buddy.grading.fault import Fault
from bugs_buddy.grading.grader import Grader
from bugs_buddy.models import Difficulty, Split
from bugs_buddy.packs.format import NAME_PATTERN, Summary, TaskRecord
from bugs_buddy.packs.reading import Pack
from bugs_buddy.packs.task import Codebase, Task, reference_for
from bugs_buddy.packs.writing import add_to_pack, existing_pack, refuse_taken_id
from bugs_buddy.proof.certificate import SigningKey
from bugs_buddy.sandbox.suite import run_suite
from bugs_buddy.source.project import read_project
from bugs_buddy.source.statements import compile_error
from bugs_buddy.tools.base import MAX_SNIPPET_CHARS
from bugs_buddy.workspace import Workspace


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


async def add_task(
    bench: Bench, draft: Draft, out: Path, key: SigningKey, progress: Callable[[str], object] = lambda _: None
) -> Task:
    """Nothing is written unless the task is proved."""
    diff = inputs.read_text(draft.bug, "bug")
    report = inputs.parse_report(inputs.read_text(draft.report, "report"))
    witness = inputs.parse_witness(inputs.read_text(draft.witness, "witness"))
    if len(witness) > MAX_SNIPPET_CHARS:
        raise BadInputError(f"The witness is over the limit of {MAX_SNIPPET_CHARS:,} characters. Shorten it.")
    project = read_project(draft.project, (draft.bug, draft.report, draft.witness, out), draft.tests)
    _fault_in(project, diff)
    name = re.sub(r"[^A-Za-z0-9_.]+", "-", draft.project.resolve().name).strip("-._")[:60] or "project"
    task_id = draft.id or f"{name}-{_short_hash(project.digest, inputs.apply_diff(project, diff).digest)}"
    if not re.fullmatch(NAME_PATTERN, task_id):
        raise BadInputError(f"The id {quoted(task_id)} must be 1 to 100 letters, digits, dots, dashes or underscores.")
    pack = existing_pack(out)
    refuse_taken_id(pack, task_id)

    progress("Running the project's tests")
    healthy = await healthy_project(bench, project)
    progress("Proving the bug")
    fault = _fault_in(healthy, diff)
    observed = await prove_bug(bench, fault, witness)
    progress("Recording the tests")
    codebase = await _codebase(bench, pack, name, healthy)
    progress("Making hidden checks")
    task_record = TaskRecord(
        report=report,
        bug=edits_between(healthy, fault.served),
        witness=witness,
        certificate=key.certify(claim_for(fault.served, witness, observed)),
        checks=await hidden_checks(bench, fault, codebase.scripts, witness),
    )
    siblings = [entry.split for entry in pack.index.tasks if entry.codebase == codebase.name] if pack else []
    summary = Summary(
        id=task_id,
        difficulty=draft.difficulty or await _difficulty(bench, fault),
        split=draft.split or next(iter(siblings), "train"),
        codebase=codebase.name,
        origin="added",
    )
    task = Task(summary, task_record, codebase)
    progress("Grading the answer")
    if flaw := await answer_flaw(Grader(bench.sandbox, task)):
        raise BadInputError(f"The task cannot be graded fairly: {flaw}")
    add_to_pack(out, task, key.public)
    return task


def _fault_in(healthy: Workspace, diff: str) -> Fault:
    served = inputs.apply_diff(healthy, diff)
    fault = Fault(served, reference_for(served, healthy))
    for path in fault.paths:
        if error := compile_error(healthy, path) or compile_error(served, path):
            raise BadInputError(f"The code must compile, with the bug and without it: {error}.")
    if not fault.changes:
        raise BadInputError("The bug changes no statement in the project's source. Tests and comments don't count.")
    return fault


async def _codebase(bench: Bench, pack: Pack | None, name: str, healthy: Workspace) -> Codebase:
    suffix = f"-{_short_hash(healthy.digest, repr(healthy.layout))}"
    if pack and (stored := next((each for each in pack.index.codebases if each.endswith(suffix)), None)):
        return pack.codebase(stored, f"The pack {pack.folder}")
    return Codebase(name + suffix, healthy, await record(bench.sandbox, healthy))


async def _difficulty(bench: Bench, fault: Fault) -> Difficulty:
    run = await run_suite(bench.sandbox, fault.served)
    return "easy" if run.value and run.value.having("failed", "error") else "medium"


def _short_hash(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:8]
