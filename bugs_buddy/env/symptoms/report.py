"""Puts a task's report together in the form of a symptom."""

from __future__ import annotations

import asyncio
import re

from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.symptoms import prose
from bugs_buddy.env.symptoms.outcome import outcome_of
from bugs_buddy.env.symptoms.tracing import Trace, trace_of
from bugs_buddy.env.symptoms.witness_log import log_of
from bugs_buddy.packs.format import Report
from bugs_buddy.packs.task import Task
from bugs_buddy.sandbox import Runner

_BY_AUTHORS = ("added", "imported", "written")


async def symptom_report(sandbox: Runner, task: Task) -> Report:
    """Returns the report of a task with one fault as a log of what a user did, and one wrong outcome.

    It runs the witness once, and always gives the same report. An unproved task keeps its own, as does one whose author
    already wrote it with no code.
    """
    report = task.record.report
    if task.summary.is_location_only:
        return report
    title, paragraphs = "", list[str]()
    if task.summary.origin in _BY_AUTHORS:
        names = await asyncio.to_thread(_faulty_names, task)
        if prose.is_symptom(report, names):
            return report
        title = report.title if prose.stands_alone(report.title, names) else ""
        paragraphs = prose.plain_paragraphs(report.description, names)
    return await asyncio.to_thread(_written, await trace_of(sandbox, task), task, title, paragraphs)


def _written(trace: Trace, task: Task, title: str, paragraphs: list[str]) -> Report:
    log = log_of(trace, task.served)
    outcome = outcome_of(trace, log)
    if log.lines:
        opening = "Here is the log of one case:" if paragraphs else "This is everything that we did, in order:"
        paragraphs = [*paragraphs, opening, f"```text\n{log.text}\n```"]
    return Report(title=title or outcome.title, description="\n\n".join([*paragraphs, outcome.text]))


def _faulty_names(task: Task) -> set[str]:
    """Returns the names of the modules, classes and functions that hold the fault."""
    changes = FaultDiff(task.served, task.reference).changes
    places = (f"{each.path.rpartition('/')[2].removesuffix('.py')}.{each.scope.name}" for each in changes)
    return {name for place in places for name in re.findall(r"\w+", place)}
