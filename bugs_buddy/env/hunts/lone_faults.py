"""Judges one of a hunt's faults by its own checks, on copies of the fix in which the other faults are mended."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from bugs_buddy.core.edits import merged
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.example import passes_example
from bugs_buddy.env.grading.fix import FixGrader, FixResult
from bugs_buddy.languages.python.units import Unit, differing, graft
from bugs_buddy.packs.hunt import LoneFault

_UNTOUCHED = FixResult("absent", "Nothing in the fix mends it.")
_STILL_FAILS = FixResult("failing", "Its example still fails.")


@dataclass(frozen=True)
class Judgement:
    """What a fix does for one fault."""

    grader: LoneFaultGrader
    own_part: Workspace
    """The reference, with the fault's own units as the fix has them."""
    without_others: Workspace
    """The whole fix, with the other faults' units as the reference has them."""
    result: FixResult = _UNTOUCHED
    is_self_contained: bool = False
    """Whether `own_part` is enough to mend it."""

    @property
    def is_mended(self) -> bool:
        return self.result.verdict == "correct"


class LoneFaultGrader(FixGrader):
    """Grades the part of a fix that is meant for one fault."""

    task: LoneFault

    def size_problem(self, fixed: Workspace) -> None:
        """Finds none, since the whole fix has already been measured."""

    async def judge(self, fixed: Workspace, others: Sequence[LoneFault], uncured: Sequence[LoneFault]) -> Judgement:
        """Tries more and more of the fix, until that is correct.

        The fault's own units come first, so that a mistake elsewhere is counted once, as a regression. Then come the
        changes to sound code, such as a caller, and last those to the other faults' units.

        Args:
            fixed: The whole fix.
            others: The hunt's other faults.
            uncured: The faults whose examples fail on the whole fix.
        """
        task, remaining = self.task, [each for each in uncured if each is not self.task]
        own_part = await asyncio.to_thread(graft, task.reference, fixed, task.units)
        without_others = await asyncio.to_thread(graft, fixed, task.reference, units_of(others))
        versions = [own_part, without_others, await asyncio.to_thread(with_faults_mended, fixed, remaining)]
        judgement, tried = Judgement(self, own_part, without_others), [task.served]
        if not await asyncio.to_thread(is_among, own_part, tried):
            judgement = replace(judgement, result=_STILL_FAILS)
        if task in uncured:
            has_more = await asyncio.to_thread(any, (self._is_worth_trying(each, fixed, tried) for each in versions))
            if not has_more or not await self._is_hidden_by(remaining):
                return judgement
        for version in versions:
            if judgement.is_mended or not await asyncio.to_thread(self._is_worth_trying, version, fixed, tried):
                continue
            tried.append(version)
            if await self.is_cured_by(version):
                is_reference = await asyncio.to_thread(is_among, version, [task.reference])
                result = await self.grade(task.reference if is_reference else version)
                judgement = replace(judgement, result=result, is_self_contained=version is own_part)
        return judgement

    def _is_worth_trying(self, version: Workspace, fixed: Workspace, tried: Sequence[Workspace]) -> bool:
        """Mending the other faults can bring in this one's right code, if the fix deleted it. That earns nothing."""
        units = self.task.units
        is_the_agents = not differing(graft(version, fixed, units), version)
        return is_the_agents and not is_among(version, tried)

    async def is_cured_by(self, version: Workspace) -> bool:
        """Whether the fault's example passes on this version."""
        if not version.changed_since(self.task.served):
            return False
        key = "cured", self.task.digest, version.digest
        return await self._cache.get(key, lambda: passes_example(self._sandbox, self.task, version))

    async def _is_hidden_by(self, remaining: Sequence[LoneFault]) -> bool:
        """Whether these faults keep this one's example from passing, even when it is mended perfectly."""
        task = self.task
        with_them = await asyncio.to_thread(graft, task.reference, task.hunt.served, units_of(remaining))
        return not await self.is_cured_by(with_them)


def with_faults_mended(fixed: Workspace, faults: Sequence[LoneFault]) -> Workspace:
    """Mends these faults in a fix line by line, which keeps its other changes to their units.

    Where the fix changed the very same lines, the fault's units are replaced.
    """
    if not faults:
        return fixed
    hunt = faults[0].hunt

    def merging(some: Sequence[LoneFault]) -> Workspace | None:
        try:
            return merged(hunt.served, graft(hunt.served, hunt.reference, units_of(some)), fixed)
        except BadInputError:
            return None

    if together := merging(faults):
        return together
    mergeable = [each for each in faults if merging([each])]
    if not (together := merging(mergeable)):
        together, mergeable = fixed, []
    return graft(together, hunt.reference, units_of(each for each in faults if each not in mergeable))


def units_of(faults: Iterable[LoneFault]) -> list[Unit]:
    return [unit for each in faults for unit in each.units]


def is_among(version: Workspace, others: Sequence[Workspace]) -> bool:
    """Whether one of the others has the same code, however it is laid out."""
    return any(not differing(version, other) for other in others)
