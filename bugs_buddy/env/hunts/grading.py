"""Grades a hunt: how many of its faults a fix mends, and in how many places it breaks what worked."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from bugs_buddy.checks.guest.scripts import is_import, is_public
from bugs_buddy.core.errors import counted
from bugs_buddy.core.models import FaultCount, FixVerdict, Grade, LocationVerdict
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.counted_changes import counted_fix, ignored_changes
from bugs_buddy.env.grading.example import as_script
from bugs_buddy.env.grading.fault_diff import fault_of
from bugs_buddy.env.grading.fix import TOO_DEEP, FixResult, compile_problem
from bugs_buddy.env.grading.function_diff import changed_sources
from bugs_buddy.env.grading.grader import BlamedLine, Grader
from bugs_buddy.env.grading.size_limit import size_limit_problem
from bugs_buddy.env.grading.witness import passed, run_witness
from bugs_buddy.env.hunts.lone_faults import Judgement, LoneFaultGrader, units_of
from bugs_buddy.env.hunts.regressions import RegressionSearch
from bugs_buddy.languages.python.units import differing, graft
from bugs_buddy.packs.hunt import LoneFault


class _Outcome(NamedTuple):
    verdict: FixVerdict
    reasons: list[str]
    mended: int = 0
    regressions: int = 0


class HuntGrader(Grader):
    """Grades submissions for one hunt. Only the fix counts."""

    @cached_property
    def lone_faults(self) -> list[LoneFault]:
        """Each member's fault as a task of its own. The first use parses files."""
        return [LoneFault(self.task, member) for member in self.task.members]

    def comes_apart(self) -> bool:
        """Whether each fault is still in its own units, and nothing else differs. A variant might have moved one."""
        hunt, units = self.task, units_of(self.lone_faults)
        is_whole = not differing(graft(hunt.served, hunt.reference, units), hunt.reference)
        return is_whole and all(differing(each.served, each.reference) for each in self.lone_faults)

    @cached_property
    def _graders(self) -> list[LoneFaultGrader]:
        return [
            LoneFaultGrader(self._sandbox, each, fault_of(each), self._cache, self.reference.sharing_tests(each))
            for each in self.lone_faults
        ]

    async def grade(self, place: BlamedLine | None, witness: str | None, edited: Workspace) -> Grade:
        location: LocationVerdict = await asyncio.to_thread(self.fault.judge, *place) if place else "none"
        fixed, total = await asyncio.to_thread(counted_fix, self.task.served, edited), len(self.task.members)
        try:
            verdict, reasons, mended, regressions = await self._grade_fix(fixed)
        except RecursionError:
            verdict, reasons, mended, regressions = _Outcome("overfit", [TOO_DEEP])
        if place or witness:
            reasons.append("In a hunt, a location or a witness earns nothing.")
        return Grade(
            location="line" if verdict == "correct" else location,
            witness="absent",
            fix=verdict,
            reasons=[*reasons, *ignored_changes(edited, fixed)],
            faults=FaultCount(total=total, mended=mended),
            regressions=regressions,
        )

    async def _grade_fix(self, fixed: Workspace) -> _Outcome:
        served = self.task.served
        if not fixed.changed_since(served):
            return _Outcome("absent", ["No fix was given."])
        if problem := await asyncio.to_thread(compile_problem, served, fixed) or await self._import_problem(fixed):
            return _Outcome("failing", [problem])
        if problem := await asyncio.to_thread(size_limit_problem, self.fault, fixed, len(self.task.members)):
            return _Outcome("overfit", [problem])
        judged = await self._judge(fixed)
        results, mended = [each.result for each in judged], sum(each.is_mended for each in judged)
        regressions = await RegressionSearch(self._sandbox, self._cache).count(fixed, judged) if mended else 0
        return _Outcome(_overall(results, regressions), _reasons(results, regressions), mended, regressions)

    async def _import_problem(self, fixed: Workspace) -> str | None:
        """Says so if the examples' imports, or the changed modules, no longer load. Then nothing has been mended."""
        served, members = self.task.served, self.task.members
        scripts = [as_script(self.task.with_served_names(each.record.witness)) for each in members]
        changed = [path for path in changed_sources(served, fixed) if path in served.files and path in fixed.files]
        steps = {step for script in scripts for step in script if is_import(step) and is_public(step)}
        steps |= {f"import {served.layout.module_name(path)}" for path in filter(served.layout.is_library, changed)}

        async def loads(version: Workspace, code: str) -> bool:
            return passed(await run_witness(self._sandbox, version, code))

        async def find() -> str | None:
            if await loads(fixed, "\n".join(sorted(steps))):
                return None
            for step in sorted(steps):
                if not await loads(fixed, step) and await loads(served, step):
                    return "With the fix, the library can no longer be imported."
            return None

        return await self._cache.get(("imports", self.task.digest, fixed.digest), find)

    async def _judge(self, fixed: Workspace) -> list[Judgement]:
        graders = await asyncio.to_thread(lambda: self._graders)
        cured = await asyncio.gather(*(each.is_cured_by(fixed) for each in graders))
        faults = [each.task for each in graders]
        uncured = [each for each, is_cured in zip(faults, cured, strict=True) if not is_cured]
        return await asyncio.gather(
            *(each.judge(fixed, [other for other in faults if other is not each.task], uncured) for each in graders)
        )


def _overall(results: Sequence[FixResult], regressions: int) -> FixVerdict:
    verdicts = {each.verdict for each in results}
    if regressions or not verdicts <= {"correct", "overfit"}:
        return "failing"
    return "overfit" if "overfit" in verdicts else "correct"


def _reasons(results: Sequence[FixResult], regressions: int) -> list[str]:
    """Says what became of each fault. They are numbered as in the report, and those that it left out come last."""
    reasons = [
        f"Bug {number} is mended." if each.verdict == "correct" else f"Bug {number} is not mended. {each.reason}"
        for number, each in enumerate(results, 1)
    ]
    if regressions:
        reasons.append(f"The fix breaks what worked in {counted(regressions, 'place')}. Each counts as one more bug.")
    return reasons
