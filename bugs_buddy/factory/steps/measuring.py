"""Measures a task's difficulty, as the effort that it takes to get from its report to its fault."""

from __future__ import annotations

import asyncio
from typing import Literal

from bugs_buddy.checks.pytest_modules import is_pytest_module, placed
from bugs_buddy.core.models import Difficulty
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.factory.guest.jobs import FindCures, MeasureHaystack
from bugs_buddy.factory.guest.messages import FaultyCode, Haystack, Symptom
from bugs_buddy.factory.projects.parts import Part, part_of
from bugs_buddy.factory.projects.recording import sources_of
from bugs_buddy.factory.steps.coverage import ExampleCoverage
from bugs_buddy.languages.python.guest.jobs import RunTests
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.python.suite import pytest_args, suite_limits
from bugs_buddy.packs.format import Report
from bugs_buddy.proof.repair.candidates import Scope, propose, replacements_of
from bugs_buddy.proof.report import Suspect
from bugs_buddy.sandbox import Limits, Runner

Shortcut = Literal["failing_test", "blind_repair", "least_tested"]
"""A task that has one is medium, however large its haystack."""
_MOST_REPAIRS, _MOST_REPAIRS_TESTED = 400, 5
_MOST_SHARE_OF_LEAST_TESTED = 1 / 3  # With more, a blind pick among those lines earns over 0.15.
_LIMITS = Limits(cpu_seconds=30, idle_seconds=30, memory_bytes=2 << 30)


async def haystack_of(
    sandbox: Runner, fault: FaultDiff, witness: str, report: Report, part: Part | None = None
) -> Haystack | None:
    """Measures a bug of any origin. Returns None if the witness runs none of the library in its own process.

    `part` is the faulty part of the served code, if that is known. To find it takes seconds in a huge file.
    """
    workspace, symptom = _with_witness(fault.served, witness)
    text = "\n".join([report.title, report.description, report.stack_trace or ""])
    part = part or await asyncio.to_thread(_served_part, fault)
    job = MeasureHaystack(symptom, text, FaultyCode(part.own, part.spans), sources_of(fault.served))
    haystack = (await sandbox.run(workspace, job, suite_limits(workspace.layout, _LIMITS))).value
    return haystack if haystack and haystack.lines else None


def level_of(haystack: Haystack | None) -> Difficulty:
    return haystack.level if haystack else "medium"


async def shortcut_to(sandbox: Runner, fault: FaultDiff, witness: str, part: Part | None = None) -> Shortcut | None:
    """Names a way round the haystack, if there is one. The fault's files must have the tests that are served."""
    if not await _tests_pass(sandbox, fault.served):
        return "failing_test"
    if await _is_repaired_blindly(sandbox, fault, witness):
        return "blind_repair"
    part = part or await asyncio.to_thread(_served_part, fault)
    coverage = await ExampleCoverage.as_served(sandbox, fault.served, part, witness)
    return "least_tested" if coverage.faulty_share() > _MOST_SHARE_OF_LEAST_TESTED else None


def _served_part(fault: FaultDiff) -> Part:
    """The two versions change places, so that the part's lines are those of the served code."""
    return part_of(FaultDiff(fault.reference, fault.served))


def _with_witness(buggy: Workspace, witness: str) -> tuple[Workspace, Symptom]:
    if not is_pytest_module(witness):
        return buggy, Symptom(witness)
    workspace, (path,), args = placed(buggy, [witness])
    return workspace, Symptom(witness, (args, path))


async def _tests_pass(sandbox: Runner, workspace: Workspace) -> bool:
    job = RunTests([*pytest_args(workspace.layout), "--tb=no", "--maxfail=1"])
    run = await sandbox.run(workspace, job, suite_limits(workspace.layout))
    return run.value is not None and not run.value.having("failed", "error")


async def _is_repaired_blindly(sandbox: Runner, fault: FaultDiff, witness: str) -> bool:
    """Says whether one mutation of a faulty line cures the symptom and passes the tests. A search would find that."""
    workspace, symptom = _with_witness(fault.served, witness)
    repairs = await asyncio.to_thread(_repairs_of, fault)
    job = FindCures(symptom, replacements_of(repairs))
    cures = (await sandbox.run(workspace, job, suite_limits(workspace.layout, _LIMITS))).value or []
    for at in cures[:_MOST_REPAIRS_TESTED]:
        if await _tests_pass(sandbox, repairs[at].applied_to(fault.served)):
            return True
    return False


def _repairs_of(fault: FaultDiff) -> list[Mutation]:
    places = sorted({(change.path, line) for change in fault.changes for line in change.lines})
    suspects = [Suspect(file=path, line=line, code="", score=1) for path, line in places]
    return [each.mutation for each in propose(fault.served, suspects, Scope(), guards=True)[:_MOST_REPAIRS]]
