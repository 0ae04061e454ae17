"""Judges a fix: first on what the agent could see, then on held-back tests and hidden checks."""

from __future__ import annotations

import asyncio
from typing import NamedTuple

from bugs_buddy.errors import counted
from bugs_buddy.grading.bound import excess_of
from bugs_buddy.grading.differential import DifferentialSearch
from bugs_buddy.grading.example import example_flaw
from bugs_buddy.grading.fault import Fault
from bugs_buddy.grading.held_back import reworded
from bugs_buddy.grading.outlines import changed_sources, touched_in
from bugs_buddy.grading.reference import Baseline, Checks, Reference, unrunnable
from bugs_buddy.grading.renames import Renamed, following_renames
from bugs_buddy.grading.witness import passed, run_witness
from bugs_buddy.models import FixVerdict
from bugs_buddy.packs.task import Task
from bugs_buddy.proof.behaviour import Behaviour
from bugs_buddy.sandbox import Limits, Runner
from bugs_buddy.sandbox.cache import ResultCache
from bugs_buddy.sandbox.guest.checking.messages import Script
from bugs_buddy.sandbox.guest.comparison import matches
from bugs_buddy.sandbox.guest.differential.messages import Seed
from bugs_buddy.sandbox.suite import run_suite
from bugs_buddy.source.statements import compile_error
from bugs_buddy.workspace import Workspace

_CHECKING = Limits(cpu_seconds=15, idle_seconds=5)
_PASSES_THE_REST = "The fix passes the visible tests and the reported example, but"


class Judgement(NamedTuple):
    verdict: FixVerdict
    reason: str


_CORRECT = Judgement("correct", "The fix passes the project's tests and the hidden checks.")


class _Rejected(Exception):
    def __init__(self, verdict: FixVerdict, reason: str) -> None:
        self.judgement = Judgement(verdict, reason)


class FixJudge:
    """Judges the fixes for one task."""

    def __init__(
        self, sandbox: Runner, task: Task, fault: Fault, cache: ResultCache, baseline: Baseline | None
    ) -> None:
        self._sandbox, self._task, self._fault, self._cache = sandbox, task, fault, cache
        self._reference = Reference(sandbox, task, baseline)
        self._search = DifferentialSearch(sandbox, task, fault)

    async def judge(self, fixed: Workspace) -> Judgement:
        """`fixed` holds only the changes that count."""
        if not fixed.changed_since(self._task.served):
            return Judgement("absent", "No fix was given.")
        return await self._cache.get(("fix", self._task.digest, fixed.digest), lambda: self._try(fixed))

    async def _try(self, fixed: Workspace) -> Judgement:
        try:
            await self._require_cure(fixed)
            # The reference was judged when the task was made, which is as good as a cached result.
            if self._cache.is_on and fixed.digest == self._task.reference.digest:
                return _CORRECT
            renamed = await self._require_bound(fixed)
            await self._require_tests(fixed, renamed)
            await self._require_behaviour(fixed, renamed)
        except _Rejected as rejection:
            return rejection.judgement
        return _CORRECT

    async def _require_cure(self, fixed: Workspace) -> None:
        task = self._task
        for path in changed_sources(task.served, fixed):
            if path in fixed.files and (error := await asyncio.to_thread(compile_error, fixed, path)):
                raise _Rejected("failing", f"The fix does not compile: {error}.")
        if flaw := await example_flaw(self._sandbox, task, fixed):
            if not passed(await run_witness(self._sandbox, task.reference, task.record.witness)):
                raise unrunnable(task)
            raise _Rejected("failing", flaw)

    async def _require_bound(self, fixed: Workspace) -> Renamed:
        try:
            excess = await asyncio.to_thread(excess_of, self._fault, fixed)
            if not excess:
                return await asyncio.to_thread(following_renames, self._fault, fixed)
        except RecursionError:
            excess = "The fix is nested too deeply to be read."
        await self._require_visible_tests(fixed)
        raise _Rejected("overfit", excess)

    async def _require_visible_tests(self, fixed: Workspace) -> None:
        suite, expected = await asyncio.gather(run_suite(self._sandbox, fixed), self._reference.visible_tests())
        if suite.value is None:
            raise _Rejected("failing", f"With the fix, the tests {suite.complaint}.")
        if broken := suite.value.not_passing(expected):
            raise _Rejected(
                "failing", f"With the fix, {len(broken)} of the visible tests do not pass, such as {broken[0]}."
            )

    async def _require_tests(self, fixed: Workspace, renamed: Renamed) -> None:
        task = self._task
        tests = await asyncio.to_thread(lambda: task.all_tests)
        # An edition is the project's tests with some cut out, so one run of them all usually answers for both.
        is_covered = task.record.edition is not None and not renamed.workspace.changed_since(fixed)
        if not is_covered or not tests:
            await self._require_visible_tests(fixed)
        if not tests:
            return
        suite, expected = await asyncio.gather(
            run_suite(self._sandbox, renamed.workspace.with_files(tests)), self._reference.all_tests()
        )
        if suite.value and not suite.value.not_passing(expected):
            return
        if is_covered:
            await self._require_visible_tests(fixed)
        if suite.value is None:
            raise _Rejected("overfit", f"{_PASSES_THE_REST} the held-back tests {suite.complaint}.")
        other_words = await asyncio.to_thread(reworded, task.reference, fixed, renamed.gone)
        if fair := (await run_suite(self._sandbox, other_words.with_files(tests))).value:
            expected = expected.difference(fair.not_passing(expected))
        if broken := suite.value.not_passing(expected):
            raise _Rejected("overfit", f"{_PASSES_THE_REST} fails {counted(len(broken), 'held-back test')}.")

    async def _require_behaviour(self, fixed: Workspace, renamed: Renamed) -> None:
        doubtful = await self._require_checks(await self._reference.stored_checks(), renamed)
        touched = await asyncio.to_thread(touched_in, self._task.reference, fixed)
        if not touched.spans and not doubtful:
            return
        exploration = await self._search.explore(touched)
        if exploration.checks:
            doubtful += await self._require_checks(exploration.checks, renamed)
        for script, expected, actual in doubtful:
            if tuple(script) not in exploration.unreachable and not _is_refusal(expected, actual):
                raise _departure(expected, actual)
        seeds = [*exploration.corpus, *(Seed(script, is_public=False) for script, _, _ in doubtful)]
        if differences := await self._search.differences(renamed, seeds):
            for _, expected, actual in await self._departures(differences, renamed):
                raise _departure(expected, actual)

    async def _require_checks(self, checks: Checks, renamed: Renamed) -> list[tuple[Script, Behaviour, Behaviour]]:
        """Rejects a fix that differs on a public call. Gives the calls to helpers on which it differs."""
        departures = await self._departures(checks, renamed)
        is_real = await asyncio.to_thread(lambda: [self._search.is_real(script) for script, _, _ in departures])
        for (_, expected, actual), counts in zip(departures, is_real, strict=True):
            if counts:
                raise _departure(expected, actual)
        return departures

    async def _departures(self, checks: Checks, renamed: Renamed) -> list[tuple[Script, Behaviour, Behaviour]]:
        run, departed = await checks.departures(renamed.workspace, _CHECKING)
        if run.value is None or len(run.value) != len(checks.scripts):
            verdict: FixVerdict = "overfit" if run.ending in ("exited", "finished") else "failing"
            raise _Rejected(verdict, f"On hidden checks, the fix {run.complaint}.")
        return [
            (checks.scripts[at], checks.expected[at], run.value[at])
            for at in departed
            if renamed.can_run(checks.scripts[at])
        ]


def _first_difference(expected: Behaviour, actual: Behaviour) -> list[object]:
    """The fix's outcome in the first step where it differs, if it is a step that differs."""
    for ours, theirs in zip(expected.steps, actual.steps, strict=False):
        if not matches(ours, theirs):
            return theirs if isinstance(theirs, list) else []
    return []


def _is_refusal(expected: Behaviour, actual: Behaviour) -> bool:
    """Whether the fix turns the call down on purpose. In a helper, that matters only if a public call gets there."""
    return _first_difference(expected, actual)[:1] == ["raised"]


def _departure(expected: Behaviour, actual: Behaviour) -> _Rejected:
    """It names a crash by its class, and tells nothing of the check."""
    match _first_difference(expected, actual):
        case ["crashed", str(name), *_] if name.isascii() and name.isidentifier():
            return _Rejected("overfit", f"{_PASSES_THE_REST} raises {name[:80]} on a hidden check.")
    return _Rejected("overfit", f"{_PASSES_THE_REST} differs from the correct code on a hidden check.")
