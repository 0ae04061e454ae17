"""Puts location, witness and fix together into a grade and a score."""

from __future__ import annotations

import asyncio
import textwrap
from functools import cached_property
from typing import Any, NamedTuple

from bugs_buddy.core.edits import MAX_EDITS, edits_between, unified_diff
from bugs_buddy.core.models import Grade, LocationVerdict, WitnessVerdict
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.counted_changes import counted_fix, ignored_changes
from bugs_buddy.env.grading.fault_diff import FaultDiff, fault_of
from bugs_buddy.env.grading.fix import FixGrader
from bugs_buddy.env.grading.reference import Reference
from bugs_buddy.env.grading.witness import witness_problem
from bugs_buddy.env.grading.witness_builds import Builds, builds_of
from bugs_buddy.packs.format import WRITTEN
from bugs_buddy.packs.task import Task
from bugs_buddy.sandbox import Runner
from bugs_buddy.sandbox.cache import ResultCache

GRADER_VERSION = 2  # Raise it with any change that could give a submission another score.
_LOCATION_POINTS = {"none": 0, "file": 10, "function": 30, "line": 60}
_WITNESS_POINTS, _FIX_POINTS = 15, 25
_ONLY_LOCATION = "This task is unproved, so only the location is graded. No witness or fix was run."
_LOCATION_REASONS = {
    "none": "The bug is not in that file.",
    "file": "That is the right file, but not the faulty function.",
    "function": "That is the faulty function, but not the line.",
    "line": "That is the faulty line.",
}


class BlamedLine(NamedTuple):
    """The line that a submission blames, numbered as in the files that were first served."""

    path: str
    line: int


def _witness_counts(grade: Grade) -> bool:
    return grade.witness == "proved" and grade.location in ("function", "line")


def points(grade: Grade) -> dict[str, float]:
    """Returns what each part of a grade earns, out of 100 in all."""
    if grade.faults:
        share = grade.faults.mended / (grade.faults.total + grade.regressions)
        return {"location": 0, "witness": 0, "fix": 100 * share}
    if grade.location_only:
        scaled = 100 * _LOCATION_POINTS[grade.location] / _LOCATION_POINTS["line"]
        return {"location": scaled, "witness": 0, "fix": 0}
    return {
        "location": _LOCATION_POINTS[grade.location],
        "witness": _WITNESS_POINTS if _witness_counts(grade) else 0,
        "fix": _FIX_POINTS if grade.fix == "correct" else 0,
    }


def score(grade: Grade) -> float:
    """Returns a grade's score, from 0 to 1."""
    return sum(points(grade).values()) / 100


class Grader:
    """Grades submissions for one task. Its episodes share it."""

    def __init__(
        self,
        sandbox: Runner,
        task: Task,
        cache: ResultCache | None = None,
        reference: Reference | None = None,
        *,
        picks_tests: bool = True,
    ) -> None:
        """Sets up the grader, without running anything.

        Args:
            sandbox: Where witnesses, tests and checks are run.
            task: The task whose submissions it grades.
            cache: Keeps verdicts, so that the same fix or witness is judged once.
            reference: Knows what the reference does. Without it, that is run here when the first fix is judged.
            picks_tests: Whether to run only the tests that a fix can affect. It takes two slow runs to learn which.
        """
        self.task, self._picks_tests = task, picks_tests
        self.fault = fault_of(task)
        self._sandbox, self._cache = sandbox, cache or ResultCache()
        self.reference = reference or Reference(sandbox, task)
        self._builds: Builds | None = None

    @cached_property
    def _fixes(self) -> FixGrader:
        return FixGrader(self._sandbox, self.task, self.fault, self._cache, self.reference, self._picks_tests)

    async def grade(self, place: BlamedLine | None, witness: str | None, edited: Workspace) -> Grade:
        """Grades one submission.

        Args:
            place: The line that is blamed, if any.
            witness: A script that should fail on the buggy code and pass on the reference.
            edited: The codebase as the agent left it. What differs from the served files is the fix.

        Returns:
            A verdict on each of the three, with reasons that can be shown to the agent. `score` turns it into a number.

        Raises:
            SandboxError: The server failed. Nothing in a submission can cause this.
        """
        location: LocationVerdict = await asyncio.to_thread(self.fault.judge, *place) if place else "none"
        location_reason = _LOCATION_REASONS[location] if place else "No line was named."
        if self.task.summary.is_location_only:
            reasons = [location_reason, _ONLY_LOCATION]
            return Grade(location=location, witness="absent", fix="absent", reasons=reasons, location_only=True)
        fixed = await asyncio.to_thread(counted_fix, self.task.served, edited)
        (fix, fix_reason), (witness_verdict, witness_reason) = await asyncio.gather(
            self._fixes.grade(fixed), self._grade_witness(witness)
        )
        if fix == "correct" and witness_verdict == "invalid" and self._may_stand_in(fixed):
            witness_verdict, witness_reason = await self._grade_witness(witness, fixed)
        if fix == "correct" and location != "line":
            location, location_reason = "line", "A correct fix shows the root cause, so it earns the location."
        reasons = [location_reason, witness_reason, fix_reason, *ignored_changes(edited, fixed)]
        grade = Grade(location=location, witness=witness_verdict, fix=fix, reasons=reasons)
        if witness_verdict == "proved" and not _witness_counts(grade):
            grade.reasons.append("A witness counts only with the faulty function named, or with a correct fix.")
        return grade

    def _may_stand_in(self, fixed: Workspace) -> bool:
        """Whether a witness may pass on a correct fix in place of the reference.

        A writer may have added a feature that the reference lacks, and a solver cannot tell which that is.
        """
        served = self.task.served
        changes_only_modules = served.files.keys() == fixed.files.keys() and all(
            map(served.layout.is_source, fixed.changed_since(served))
        )
        return self.task.summary.origin == WRITTEN and changes_only_modules

    async def builds(self) -> Builds:
        self._builds = self._builds or await asyncio.to_thread(builds_of, self.fault)
        return self._builds

    async def _grade_witness(self, witness: str | None, fixed: Workspace | None = None) -> tuple[WitnessVerdict, str]:
        """With `fixed`, which must be a correct fix, that takes the reference's place."""
        if not witness or witness.isspace():
            return "absent", "No witness was given."

        async def find_problem() -> str | None:
            builds = await (
                asyncio.to_thread(builds_of, FaultDiff(self.task.served, fixed)) if fixed else self.builds()
            )
            return await witness_problem(self._sandbox, builds, textwrap.dedent(witness))

        if problem := await self._cache.get(
            ("witness", self.task.digest, witness, fixed and fixed.digest), find_problem
        ):
            return "invalid", problem
        return "proved", "The witness fails on the buggy code and passes on the correct code."


def answer_to(task: Task, fault: FaultDiff | None = None) -> dict[str, Any]:
    """Returns the arguments of a submission that scores 1."""
    change = (fault or fault_of(task)).changes[0]
    place = {
        "filename": change.path,
        "line": min(change.lines),
        "explanation": f"The fault is in {change.scope.name or 'a top-level statement'}.",
    }
    if task.summary.is_location_only:
        return place
    edits = [edit.model_dump() for edit in edits_between(task.served, task.reference)]
    if len(edits) > MAX_EDITS:
        paths = task.reference.changed_since(task.served)
        patch = "".join(unified_diff(path, task.served.files[path], task.reference.files[path]) for path in paths)
        return {**place, "witness": task.record.witness, "edits": [], "patch": patch}
    return {**place, "witness": task.record.witness, "edits": edits}
