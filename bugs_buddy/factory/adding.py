"""Runs `tasks add`, which makes one task from a healthy project and a diff that breaks it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bugs_buddy.core.errors import BadInputError, quoted
from bugs_buddy.core.models import Difficulty, Split
from bugs_buddy.core.project_folder import read_project
from bugs_buddy.factory.bug_sources.diff import fault_in, parse_report, parse_witness, read_text
from bugs_buddy.factory.candidate import Candidate
from bugs_buddy.factory.naming import project_of, task_id_of, tidy_name
from bugs_buddy.factory.pipeline import Pipeline
from bugs_buddy.factory.projects.kept_tests import KeptTests
from bugs_buddy.factory.projects.preparing import healthy_project
from bugs_buddy.factory.projects.recording import codebase_for
from bugs_buddy.factory.sandboxes import Sandboxes
from bugs_buddy.factory.splits import split_for
from bugs_buddy.packs.format import NAME_PATTERN
from bugs_buddy.packs.task import Task
from bugs_buddy.packs.writing import NewTask, add_to_pack, existing_pack, refuse_taken_ids
from bugs_buddy.proof.certificate import SigningKey


@dataclass(frozen=True)
class Draft:
    """The files and options that `tasks add` is given."""

    project: Path
    bug: Path
    report: Path
    witness: Path
    id: str | None = None
    difficulty: Difficulty | None = None
    split: Split | None = None
    tests: Sequence[str] = ()
    with_packages: Sequence[str] = ()


async def add_task(
    sandboxes: Sandboxes,
    draft: Draft,
    out: Path,
    key: SigningKey,
    on_step: Callable[[str], object] = lambda _: None,
    on_prepared: Callable[[KeptTests], object] = lambda _: None,
) -> Task:
    """Adds the task to the pack in `out`. Nothing is written unless it is proved."""
    diff = read_text(draft.bug, "bug")
    report = parse_report(read_text(draft.report, "report"))
    witness = parse_witness(read_text(draft.witness, "witness"))
    project = read_project(draft.project, (draft.bug, draft.report, draft.witness, out), draft.tests)
    buggy, name = fault_in(project, diff).served, tidy_name(draft.project.resolve().name)
    task_id = draft.id or task_id_of(name, project, buggy)
    if not re.fullmatch(NAME_PATTERN, task_id):
        raise BadInputError(f"The id {quoted(task_id)} must be 1 to 100 letters, digits, dots, dashes or underscores.")
    pack = existing_pack(out)
    refuse_taken_ids(pack, [task_id])
    split_for(pack, name, draft.split)  # This refuses a wrong split before the tests are run.

    on_step("Running the project's tests")
    prepared = await healthy_project(sandboxes, project, draft.with_packages)
    on_prepared(prepared.tests)
    healthy = prepared.workspace
    on_step("Recording the tests")
    codebase = await codebase_for(sandboxes.main, pack, name, healthy)
    split = split_for(pack, project_of(codebase.name), draft.split, codebase.healthy)
    pipeline = Pipeline(sandboxes, codebase, split, key, on_step)
    fault = fault_in(healthy, diff)
    candidate = Candidate(task_id, "added", fault, report=report, witness=witness, difficulty=draft.difficulty)
    task = await pipeline.make_task(candidate)
    add_to_pack(out, [NewTask(task.summary, task.record, task.checks, codebase)], key.public)
    return task
