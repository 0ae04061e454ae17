"""Puts a task's report together in the form of a symptom."""

from __future__ import annotations

import asyncio
import re

from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.grading.witness import passed, run_witness
from bugs_buddy.env.symptoms import prose
from bugs_buddy.env.symptoms.outcome import outcome_of
from bugs_buddy.env.symptoms.tracing import Trace, trace_of
from bugs_buddy.env.symptoms.witness_log import log_of
from bugs_buddy.packs.format import WRITTEN, Report
from bugs_buddy.packs.task import Task
from bugs_buddy.proof.example import Example
from bugs_buddy.proof.example.assertions import with_simple_checks
from bugs_buddy.sandbox import Runner

_BY_AUTHORS = ("added", "imported", WRITTEN)


async def symptom_report(sandbox: Runner, task: Task) -> Report:
    """Returns the report of a task with one fault as a log of what a user did, and one wrong outcome.

    It runs the witness once, and always gives the same report. An unproved task keeps its own, as does one whose author
    already wrote it with no code. A written bug's witness is secret, so the example in its report stands in for that.
    If it has none that shows the bug, it keeps its report too.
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
    script = await _failing_example(sandbox, task) if task.summary.origin == WRITTEN else task.record.witness
    if script is None:
        return report
    return await asyncio.to_thread(_in_words, await trace_of(sandbox, task, script), task, title, paragraphs)


async def _failing_example(sandbox: Runner, task: Task) -> str | None:
    """Returns the report's example as a script that fails only with the bug."""
    if not (example := await asyncio.to_thread(Example.of, task.record.report.description)):
        return None
    script = with_simple_checks(example.after_imports_of(task.record.witness).witness)
    versions = task.served, task.reference
    buggy, healthy = await asyncio.gather(*(run_witness(sandbox, each, script) for each in versions))
    return script if buggy.value and buggy.value.error and passed(healthy) else None


def _in_words(trace: Trace, task: Task, title: str, paragraphs: list[str]) -> Report:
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
