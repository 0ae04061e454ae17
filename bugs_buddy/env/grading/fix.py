"""Grades a fix: first on what the agent could see, then on held-back tests and hidden checks."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from typing import NamedTuple

from bugs_buddy.checks.behaviour import replay
from bugs_buddy.checks.guest.comparison import matches, with_either_refusal
from bugs_buddy.checks.guest.messages import Behaviour, WitnessResult
from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.checks.pytest_modules import is_pytest_check
from bugs_buddy.core.errors import SandboxError, counted, shortened
from bugs_buddy.core.models import FixVerdict
from bugs_buddy.core.patching import MAX_PATCH_CHARS
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.counted_changes import is_too_long_to_read
from bugs_buddy.env.grading.differential import DifferentialSearch, ProcessEndedError
from bugs_buddy.env.grading.example import run_example
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.grading.function_diff import changed_code, changed_sources
from bugs_buddy.env.grading.guards import restored_guards
from bugs_buddy.env.grading.guest.messages import Seed
from bugs_buddy.env.grading.reference import Checks, Reference, unrunnable
from bugs_buddy.env.grading.renames import AliasedFix, with_aliases
from bugs_buddy.env.grading.rewording import reworded
from bugs_buddy.env.grading.same_code import as_graded
from bugs_buddy.env.grading.selection import tests_to_pass
from bugs_buddy.env.grading.size_limit import size_limit_problem
from bugs_buddy.env.grading.witness import passed, run_witness
from bugs_buddy.languages.python.guest.suite_result import SuiteResult, without_cases
from bugs_buddy.languages.python.statements import compile_error
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.packs.task import Task
from bugs_buddy.sandbox import Runner
from bugs_buddy.sandbox.cache import ResultCache

TOO_DEEP = "The fix is nested too deeply to be read."
_PASSES_THE_REST = "The fix passes the visible tests and the reported example, but"


class FixResult(NamedTuple):
    verdict: FixVerdict
    reason: str


_CORRECT = FixResult("correct", "The fix passes the project's tests and the hidden checks.")


class _Rejected(Exception):
    def __init__(self, verdict: FixVerdict, reason: str) -> None:
        self.result = FixResult(verdict, reason)


class _Mismatch(NamedTuple):
    """A script on which a fix does something other than the reference."""

    script: Script
    expected: Behaviour
    actual: Behaviour

    @property
    def outcome(self) -> list[object]:
        """What the fix did in the first step that differs. It is empty if only the state or the output differs."""
        for ours, theirs in zip(self.expected.steps, self.actual.steps, strict=False):
            if not matches(ours, theirs):
                return theirs if isinstance(theirs, list) else []
        return []

    def rejection(self) -> _Rejected:
        """Words the rejection. It may name an exception's class, but reveals nothing of the hidden script."""
        match self.outcome:
            case ["crashed", str(name), *_] if name.isascii() and name.isidentifier():
                return _Rejected("overfit", f"{_PASSES_THE_REST} raises {shortened(name)} on a hidden check.")
        return _Rejected("overfit", f"{_PASSES_THE_REST} differs from the correct code on a hidden check.")


def compile_problem(served: Workspace, fixed: Workspace) -> str | None:
    """Says why a fix cannot be run at all, or returns None if it can."""
    if is_too_long_to_read(served, fixed, fixed.changed_since(served)):
        return f"The fix adds over {MAX_PATCH_CHARS:,} bytes of Python, so it was not run."
    for path in changed_sources(served, fixed):
        if path in fixed.files and fixed.files[path].text is None:
            return f"The fix does not compile: {path} is not text."
        if path in fixed.files and (error := compile_error(fixed, path)):
            return f"The fix does not compile: {error}."
    return None


def broken_tests(suite: SuiteResult, expected: set[str], reference: Workspace, fixed: Workspace) -> list[str]:
    """Returns the expected tests that do not pass, apart from doctests that the fix dropped or moved."""
    changed = changed_sources(reference, fixed)
    dropped = {test for test in expected - suite.outcomes.keys() if test.partition("::")[0] in changed}
    return suite.not_passing(expected - dropped)


class FixGrader:
    """Grades the fixes for one task. Each `_require_` method raises `_Rejected` if the fix fails that stage."""

    def __init__(
        self,
        sandbox: Runner,
        task: Task,
        fault: FaultDiff,
        cache: ResultCache,
        reference: Reference,
        picks_tests: bool = True,
    ) -> None:
        self._sandbox, self._cache, self._picks_tests = sandbox, cache, picks_tests
        self.task, self.fault, self.reference = task, fault, reference
        self.search = DifferentialSearch(sandbox, reference.runner, task, fault)

    def size_problem(self, fixed: Workspace) -> str | None:
        return size_limit_problem(self.fault, fixed)

    async def grade(self, fixed: Workspace) -> FixResult:
        """Returns the verdict on `fixed`, which must already have been through `counted_fix`."""
        if not fixed.changed_since(self.task.served):
            return FixResult("absent", "No fix was given.")
        fixed = await asyncio.to_thread(as_graded, self.task.served, self.task.reference, fixed)
        return await self._cache.get(("fix", self.task.digest, fixed.digest), lambda: self._grade(fixed))

    async def _grade(self, fixed: Workspace) -> FixResult:
        try:
            example = await self._require_example(fixed)
            # The reference was judged when the task was made, which is as good as a cached result.
            if self._cache.is_on and fixed.digest == self.task.reference.digest:
                return _CORRECT
            aliased = await self._require_size_limit(fixed, example)
            if not (self._picks_tests and await self._passes_the_tests_that_it_can_affect(fixed)):
                await self._require_tests(fixed, aliased)
            await self._require_behaviour(fixed, aliased)
        except _Rejected as rejection:
            return rejection.result
        return _CORRECT

    async def _require_example(self, fixed: Workspace) -> WitnessResult:
        task = self.task
        if problem := await asyncio.to_thread(compile_problem, task.served, fixed):
            raise _Rejected("failing", problem)
        example = await run_example(self._sandbox, task, fixed)
        if isinstance(example, str):
            await self._example_on_reference()
            raise _Rejected("failing", example)
        return example

    async def _example_on_reference(self) -> WitnessResult:
        run = await run_witness(self.reference.runner, self.task.reference, self.task.record.witness)
        if run.value is None or not passed(run):
            raise unrunnable(self.task)
        return run.value

    async def _require_size_limit(self, fixed: Workspace, example: WitnessResult) -> AliasedFix:
        try:
            problem = await asyncio.to_thread(self.size_problem, fixed)
            if example.ran_text and not (await self._example_on_reference()).ran_text:
                problem = "The fix runs text as code, with `exec` or its like. Change the faulty code itself."
            if not problem:
                return await asyncio.to_thread(with_aliases, self.fault, fixed)
        except RecursionError:
            problem = TOO_DEEP
        await self._require_visible_tests(fixed)
        raise _Rejected("overfit", problem)

    async def _require_visible_tests(self, fixed: Workspace) -> None:
        suite, expected = await asyncio.gather(run_suite(self._sandbox, fixed), self.reference.visible_tests())
        if suite.value is None:
            raise _Rejected("failing", f"With the fix, the tests {suite.complaint}.")
        if broken := broken_tests(suite.value, expected, self.task.reference, fixed):
            raise _Rejected(
                "failing", f"With the fix, {len(broken)} of the visible tests do not pass, such as {broken[0]}."
            )

    async def _passes_the_tests_that_it_can_affect(self, fixed: Workspace) -> bool:
        """A failure here proves nothing, since a test may need one that was left out."""
        if not (expected := await tests_to_pass(self.reference.runner, self.task, self.fault, fixed)):
            return False
        only = set(map(without_cases, expected))
        suite = (await run_suite(self._sandbox, fixed.with_files(self.task.all_tests), only=only)).value
        return suite is not None and not suite.not_passing(expected)

    async def _require_tests(self, fixed: Workspace, aliased: AliasedFix) -> None:
        task = self.task
        tests = await asyncio.to_thread(lambda: task.all_tests)
        # The visible tests are a subset of the project's, so one run of them all usually answers for both.
        is_covered = task.record.serves_a_subset and not aliased.workspace.changed_since(fixed)
        if not is_covered or not tests:
            await self._require_visible_tests(fixed)
        if not tests:
            return
        suite, expected = await asyncio.gather(
            run_suite(self._sandbox, aliased.workspace.with_files(tests)), self.reference.all_tests()
        )
        if suite.value and not broken_tests(suite.value, expected, self.task.reference, fixed):
            return
        if is_covered:
            await self._require_visible_tests(fixed)
        if suite.value is None:
            raise _Rejected("overfit", f"{_PASSES_THE_REST} the held-back tests {suite.complaint}.")
        with_other_wording = await asyncio.to_thread(reworded, task.reference, fixed, aliased.optional_names)
        if fair := (await run_suite(self._sandbox, with_other_wording.with_files(tests))).value:
            expected = expected.difference(fair.not_passing(expected))
        if broken := broken_tests(suite.value, expected, self.task.reference, fixed):
            raise _Rejected("overfit", f"{_PASSES_THE_REST} fails {counted(len(broken), 'held-back test')}.")

    async def _require_behaviour(self, fixed: Workspace, aliased: AliasedFix) -> None:
        stored = await self._mismatches(await self.reference.stored_checks(), aliased)
        if stored is None:
            raise SandboxError("The correct code did not finish. The server may be overloaded: try the step again.")
        await self._reject_observed([each for each in stored if is_pytest_check(each.script)], fixed, aliased)
        stored = [each for each in stored if not is_pytest_check(each.script)]
        await self._reject_realistic(stored)
        changed = await asyncio.to_thread(changed_code, self.task.reference, fixed)
        if not changed.spans and not stored:
            return

        exploration = await self.search.explore(changed)
        generated = await self._mismatches(exploration.checks, aliased) or []
        await self._reject_realistic(generated)
        # Only calls to helpers are left. The search decides on those that raise, or whose contract may have changed.
        if not await asyncio.to_thread(self.search.may_change_contract, fixed):
            for each in stored + generated:
                if tuple(each.script) not in exploration.unreachable and each.outcome[:1] != ["raised"]:
                    raise each.rejection()

        seeds = [*exploration.corpus, *(Seed(each.script, is_public=False) for each in stored + generated)]
        try:
            differences = await self.search.differences(aliased, seeds)
        except ProcessEndedError:
            raise _Rejected("overfit", "On hidden checks, the fix ended the process early.") from None
        if found := await self._mismatches(differences, aliased):
            raise found[0].rejection()

    async def _reject_observed(self, mismatches: list[_Mismatch], fixed: Workspace, aliased: AliasedFix) -> None:
        """Rejects a fix that differs on a check made from a test, unless only where the wording of a message shows."""
        if not mismatches:
            return
        # Only the faulty files count, or a fix could excuse itself by rewording others.
        reference = self.task.reference
        where_faulty = reference.with_files({path: fixed.files.get(path) for path in self.fault.paths})
        with_other_wording = await asyncio.to_thread(reworded, reference, where_faulty, aliased.optional_names)
        fair = (await replay(self._sandbox, with_other_wording, [each.script for each in mismatches])).value
        for each, other in zip(mismatches, fair or [each.expected for each in mismatches], strict=True):
            if not each.expected.without_random_parts(other).agrees_with(each.actual):
                raise each.rejection()

    async def _reject_realistic(self, mismatches: list[_Mismatch]) -> None:
        """Rejects a fix that differs on a script that a user could have written."""
        for each in mismatches:
            if await asyncio.to_thread(self.search.is_realistic, each.script):
                raise each.rejection()

    async def _mismatches(self, checks: Checks | None, aliased: AliasedFix) -> list[_Mismatch] | None:
        """Runs the checks on the fix, and returns those that differ. None means that the reference cannot run them."""
        if not checks:
            return None
        run = await replay(self._sandbox, aliased.workspace, checks.scripts)
        if run.value is None or len(run.value) != len(checks.scripts):
            verdict: FixVerdict = "overfit" if run.ending in ("exited", "finished") else "failing"
            raise _Rejected(verdict, f"On hidden checks, the fix {run.complaint}.")
        actual = run.value
        if guards := await asyncio.to_thread(restored_guards, self.fault, aliased.workspace):
            actual = [
                replace(theirs, steps=with_either_refusal(ours.steps, theirs.steps, guards))
                for ours, theirs in zip(checks.expected, actual, strict=True)
            ]
        if (positions := await checks.mismatches(actual)) is None:
            return None
        found = (_Mismatch(checks.scripts[at], checks.expected[at], actual[at]) for at in positions)
        return [each for each in found if aliased.can_run(each.script)]
