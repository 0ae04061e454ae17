"""Runs `tasks verify`, which checks a stored task's certificate and grades its own answer."""

from __future__ import annotations

import asyncio
import hashlib

from bugs_buddy.core.errors import PackError
from bugs_buddy.env.grading.grader import Grader
from bugs_buddy.env.host import Host
from bugs_buddy.factory.steps.proving import answer_flaw
from bugs_buddy.packs.task import Task
from bugs_buddy.proof.certificate import verified_claim


def _places_flaw(task: Task) -> str | None:
    """An unproved task has nothing to run, so only its files and its answer's place are checked."""
    files, places = task.served.files, task.record.places
    if changed := [path for path, file in files.items() if hashlib.sha256(file.data).hexdigest() != file.digest]:
        return f"its file {changed[0]} has been changed."
    if not places or not places[0].lines or any(place.path not in files for place in places):
        return "its answer is not in its files."
    return None


async def task_flaw(host: Host, task_id: str) -> str | None:
    """Says what is wrong with a stored task, or returns None if it is sound."""
    try:
        task = (await host.grader(task_id)).task
        if task.summary.is_location_only:
            return await asyncio.to_thread(_places_flaw, task) or await answer_flaw(Grader(host.sandbox, task))
        claim = verified_claim(task.record.certificate, host.library.pack_of(task_id).index.public_keys)
        if claim is None:
            return "its certificate is not signed by any of the pack's keys."
        if claim.source_sha256 != task.served.digest or claim.inputs != {"witness": task.record.witness}:
            return "its certificate is for other code, or another witness."
        return await answer_flaw(Grader(host.sandbox, task))  # A new grader has no cached results.
    except PackError as error:
        return str(error)
