"""Makes a written bug ready for a pack."""

from __future__ import annotations

from collections.abc import Mapping

from bugs_buddy.env.grading.grader import Grader
from bugs_buddy.env.grading.witness import run_witness
from bugs_buddy.env.writing.projects import Project
from bugs_buddy.factory.rejection import Rejected
from bugs_buddy.factory.steps.proving import certified
from bugs_buddy.packs.writing import NewTask
from bugs_buddy.packs.written import WrittenBug
from bugs_buddy.proof.certificate import SigningKey
from bugs_buddy.sandbox import Runner


async def signed_task(
    sandbox: Runner, project: Project, bug: WrittenBug, key: SigningKey, facts: Mapping[str, object]
) -> NewTask:
    """Runs its witness and grades its answer again, since a certificate says that its signer did.

    `facts` are further fields of the task's record.
    """
    task = bug.task(project.codebase, project.summary.split)
    task.record = task.record.model_copy(update=facts)
    run = await run_witness(sandbox, task.served, bug.witness)
    if not run.value or not run.value.error:
        raise Rejected("witness_fails")
    task = await certified(Grader(sandbox, task, picks_tests=False), run.value.error, key)
    return NewTask(task.summary, task.record, task.checks, project.codebase)
