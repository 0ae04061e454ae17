"""Judges a fix: first on what the agent could see, then on hidden checks."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass

from bugs_buddy.errors import PackError
from bugs_buddy.grading.fault import Fault
from bugs_buddy.grading.renames import following_renames
from bugs_buddy.grading.witness import passed, run_witness
from bugs_buddy.models import FixVerdict
from bugs_buddy.packs.task import Task
from bugs_buddy.proof.behaviour import Behaviour, departures, disagreements, expected_behaviour, without_addresses
from bugs_buddy.sandbox import Runner
from bugs_buddy.sandbox.cache import ResultCache
from bugs_buddy.sandbox.suite import run_suite
from bugs_buddy.source.statements import compile_error
from bugs_buddy.workspace import Workspace

_CORRECT: tuple[FixVerdict, str] = "correct", "The fix passes the visible tests and the hidden checks."


@dataclass
class Baseline:
    """What a task's reference does."""

    passing_tests: set[str]
    behaviour: list[Behaviour]
    steady: list[Behaviour] | None = None
    """Without what follows addresses. That is dear to find, so not until a fix departs on some check."""


class FixJudge:
    def __init__(
        self, sandbox: Runner, task: Task, fault: Fault, cache: ResultCache, baseline: Baseline | None
    ) -> None:
        self._sandbox, self._task, self._fault, self._cache = sandbox, task, fault, cache
        self._baseline = baseline
        self._lock = asyncio.Lock()

    def counted(self, edited: Workspace) -> Workspace:
        """The edited files, with tests and their configuration put back."""
        served = self._task.served
        tests = filter(served.layout.is_test, edited.changed_since(served))
        return edited.with_files({path: served.files[path] for path in tests})

    async def judge(self, fixed: Workspace) -> tuple[FixVerdict, str]:
        if not fixed.changed_since(self._task.served):
            return "absent", "No fix was given."
        return await self._cache.get(("fix", self._task.digest, fixed.digest), lambda: self._try(fixed))

    async def _try(self, fixed: Workspace) -> tuple[FixVerdict, str]:
        for path in filter(fixed.layout.is_source, fixed.changed_since(self._task.served)):
            if error := await asyncio.to_thread(compile_error, fixed, path):
                return "failing", f"The fix does not compile: {error}."
        symptom = await run_witness(self._sandbox, fixed, self._task.record.witness)
        # The reference was judged when the task was made, which is as good as a cached result.
        if self._cache.is_on and fixed.digest == self._task.reference.digest and passed(symptom):
            return _CORRECT
        baseline = await self._reference_baseline()
        if symptom.value is None:
            return "failing", f"On the reported example, the fix {symptom.complaint}."
        if not passed(symptom):
            return "failing", "The reported symptom is still there."
        scripts, direct = (self._task.check_scripts(direct=kind) for kind in (False, True))
        scripts += await asyncio.to_thread(following_renames, direct, self._fault, fixed)
        suite, (checks, departed) = await asyncio.gather(
            run_suite(self._sandbox, fixed),
            departures(self._sandbox, fixed, scripts, baseline.behaviour[: len(scripts)]),
        )
        if suite.value is None:
            return "failing", f"With the fix, the tests {suite.complaint}."
        if broken := suite.value.not_passing(baseline.passing_tests):
            return "failing", f"With the fix, {len(broken)} of the visible tests do not pass, such as {broken[0]}."
        if checks.value is None:
            return (
                "overfit" if checks.ending == "exited" else "failing",
                f"On hidden checks, the fix {checks.complaint}.",
            )
        if departed:
            steady = await self._steady_behaviour(baseline)
            departed = await asyncio.to_thread(disagreements, steady[: len(scripts)], checks.value)
        if departed:
            return "overfit", "The fix passes the visible tests and the reported example, but not the hidden checks."
        return _CORRECT

    async def _steady_behaviour(self, baseline: Baseline) -> list[Behaviour]:
        """Only the reference is run again: more tries for a fix would pay it to guess."""
        async with self._lock:
            if baseline.steady is None:
                reference, scripts = self._task.reference, self._task.all_check_scripts()
                baseline.steady = await without_addresses(self._sandbox, reference, scripts, baseline.behaviour)
            return baseline.steady

    async def _reference_baseline(self) -> Baseline:
        async with self._lock:
            if self._baseline is None:
                sandbox, reference = self._sandbox, self._task.reference
                symptom, suite, behaviour = await asyncio.gather(
                    run_witness(sandbox, reference, self._task.record.witness),
                    run_suite(sandbox, reference),
                    expected_behaviour(sandbox, reference, self._task.all_check_scripts()),
                )
                if not passed(symptom) or suite.value is None or behaviour is None:
                    raise PackError(
                        f"The correct code of the task {self._task.summary.id!r} does not run on this server, so no "
                        "fix can be judged. Run `bugs-buddy tasks verify` here."
                    )
                self._baseline = Baseline(suite.value.having("passed"), behaviour)
            return self._baseline
