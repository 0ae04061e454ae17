"""Chooses the tests that a bug is served with."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import NamedTuple

from bugs_buddy.core.layout import Layout
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.candidate import Candidate, PlantedBug
from bugs_buddy.factory.guest.messages import Example
from bugs_buddy.factory.guest.reach import EVERY_TEST
from bugs_buddy.factory.projects.parts import module_of
from bugs_buddy.factory.projects.targets import Suite
from bugs_buddy.factory.projects.trials import tests_in
from bugs_buddy.factory.rejection import Rejected
from bugs_buddy.factory.steps.check_search import mutant_of
from bugs_buddy.factory.steps.coverage import ExampleCoverage
from bugs_buddy.languages.python.guest.jobs import RunTests
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.python.mutations.deep_bugs.draft import DEEP_KINDS
from bugs_buddy.languages.python.mutations.planting import can_be_undone
from bugs_buddy.languages.python.suite import pytest_args, run_suite, suite_limits
from bugs_buddy.packs.task import Codebase
from bugs_buddy.sandbox import Limits, Runner

_CLOSE = 1  # The test calls the faulty function, or something that does.
_MOST_FAILURES = 16  # With more, some are sure to be in every subset.
_FAILURES_THAT_SUFFICE = 4  # With these found, the tests that are further away are not tried.
_MOST_CALLS_TRIED = 1_500_000
_SLOW_SUITE, _FEW_SUBSETS = 4, 4
_SHARE_HIDDEN = 0.15  # Of the planted bugs that are near their example and easy to undo.
_SHARE_WITH_EARLIER_TESTS = 0.65  # Of the real fixes that could not be hard.
_SHARE_THAT_STANDS_OUT = 0.1  # Of the least tested lines. Where many others tie with it, coverage says little.
_LIMITS = Limits(cpu_seconds=6, idle_seconds=2)  # Several times what a whole suite is allowed to take.


class Choice(NamedTuple):
    subset: int | None
    """The number of the test subset to serve, or None for all the tests."""
    has_failure: bool = False
    """One of its tests is known to fail on the bug."""


@dataclass(frozen=True)
class Chooser:
    sandbox: Runner
    codebase: Codebase
    notes: Path | None
    """A folder in which a build's workers note the subsets that pass, so that each is run once."""
    is_thorough: bool
    """It tries a bug on every test that reaches it, however slow. More bugs then have all their failures hidden."""

    async def choose(self, candidate: Candidate, example: Example | None, is_far: bool, rng: Random) -> Choice:
        """`is_far` says that the haystack is hard."""
        if candidate.planted and example:
            return await self._for_planted_bug(candidate.planted, example, is_far, rng)
        return Choice(await self._for_real_fix(example, is_far, rng) if candidate.fix_tests else None)

    async def _for_real_fix(self, example: Example | None, is_far: bool, rng: Random) -> int | None:
        """Often serves the tests from before the fix, provided that the fixed code passes them."""
        codebase, healthy = self.codebase, self.codebase.healthy
        if rng.random() >= _SHARE_WITH_EARLIER_TESTS and not is_far:
            return None
        if example and example.test and not all(tests_in(healthy, path) for path in codebase.test_subsets[0]):
            return None  # The example and the checks may need a fixture or a file that came with the fix.
        return 0 if await self._passes(0) else None

    async def _for_planted_bug(self, bug: PlantedBug, example: Example, is_far: bool, rng: Random) -> Choice:
        """Decides whether the failing tests should be left out, and picks a subset that does as decided."""
        sandbox, healthy = self.sandbox, self.codebase.healthy
        mutation, suite, distances = bug.mutations[0], bug.target.suite, bug.target.distances
        module, buggy, coverage = module_of(healthy, mutation.path), bug.applied_to(healthy), None
        is_deep = bug.kind in DEEP_KINDS
        if is_far:
            part = bug.target.part
            if example.test:
                coverage = ExampleCoverage.of_test(suite.coverage, part, suite.tests.index(example.test.id))
            else:
                coverage = await ExampleCoverage.of(sandbox, healthy, suite.coverage, part, mutation, example.code)
        if EVERY_TEST not in distances and not is_deep and (lines := mutant_of(module, mutation).lines):
            running = suite.running(mutation.path, lines)  # No other test can fail.
            distances = {test: distance for test, distance in distances.items() if test in running}
        subsets = rng.sample(range(len(suite.hidden_tests)), len(suite.hidden_tests))
        if healthy.layout.suite_scale >= _SLOW_SUITE:  # Each subset that is used must be compiled and run first.
            subsets.sort(key=lambda each: each >= _FEW_SUBSETS)
        if example.test:
            subsets = [each for each in subsets if each in example.test.subsets]
        # A bug that one change undoes, or that coverage points to, is better with a failing test than as a poor
        # hard task.
        should_hide = is_deep or resists_repair(healthy, bug.mutations) or (not is_far and rng.random() < _SHARE_HIDDEN)
        most = _MOST_FAILURES if should_hide else _FAILURES_THAT_SUFFICE
        if example.test:
            failing = set(example.test.others)
        else:
            reaching = [test for test in suite.tests if EVERY_TEST in distances or test in distances]
            tried = reaching if self.is_thorough else _affordable(suite, reaching, distances)
            failing = await _some_failing(sandbox, suite, buggy, set(tried), distances, most)

        def flaws(subset: int) -> tuple[bool, bool]:
            hides = failing <= suite.hidden_tests[subset]
            share = coverage.faulty_share(suite.visible_masks[subset]) if hides and coverage else 0
            return share >= _SHARE_THAT_STANDS_OUT, hides != should_hide

        subsets.sort(key=flaws)
        for subset in subsets:
            if await self._passes(subset):
                return Choice(subset, has_failure=not failing <= suite.hidden_tests[subset])
        raise Rejected("tests_depend_on_each_other")

    async def _passes(self, subset: int) -> bool:
        """Runs a subset on the healthy code, since one of its tests may need a test that it leaves out."""
        note = self.notes / f"subset-{subset}-passes" if self.notes else None
        if note and note.exists():
            return True
        if await failing_tests(self.sandbox, self.codebase.with_test_subset(self.codebase.healthy, subset)):
            return False
        if note:
            with contextlib.suppress(OSError):  # The note only saves time.
                note.parent.mkdir(exist_ok=True)
                note.touch()
        return True


def resists_repair(healthy: Workspace, mutations: Sequence[Mutation]) -> bool:
    """Says, without running anything, whether automatic repair is unlikely to undo a bug that is made of these."""
    first, *others = mutations
    return bool(others) or not can_be_undone(module_of(healthy, first.path), first)


async def failing_tests(sandbox: Runner, workspace: Workspace, *, must_import: bool = False) -> set[str]:
    """Runs all the tests. With `must_import`, it rejects the workspace if a whole file of them fails to load."""
    run = await run_suite(sandbox, workspace, limits=_LIMITS)
    if run.value is None:
        raise Rejected("hangs")
    failing = run.value.having("failed", "error")
    if must_import and not all("::" in test for test in failing):
        raise Rejected("breaks_imports")
    return failing


def _affordable(suite: Suite, tests: list[str], distances: dict[str, int]) -> list[str]:
    """Takes the nearest and quickest tests, up to what a usual project's whole suite costs."""
    costs = dict(zip(suite.tests, suite.costs, strict=True))
    ordered = sorted(tests, key=lambda test: (distances.get(test, _CLOSE + 1) > _CLOSE, costs[test]))
    spent_before = accumulate((costs[test] for test in ordered), initial=0)
    return [test for test, spent in zip(ordered, spent_before, strict=False) if spent < _MOST_CALLS_TRIED]


async def _some_failing(
    sandbox: Runner, suite: Suite, buggy: Workspace, reaching: set[str], distances: dict[str, int], most: int
) -> set[str]:
    """Finds some failures among the tests that reach the bug, and tries the nearest tests first."""
    near = {test for test in reaching if distances.get(test, _CLOSE + 1) <= _CLOSE}
    batches = (
        [(near, most), (reaching - near, most)]
        if len(reaching) > _MOST_FAILURES
        else [(reaching, max(most, _FAILURES_THAT_SUFFICE))]
    )
    failing: set[str] = set()
    for tests, most_failures in batches:
        if tests and len(failing) < min(most, _FAILURES_THAT_SUFFICE):
            failing |= await _failing_among(sandbox, suite, buggy, tests, most_failures)
    return failing


async def _failing_among(sandbox: Runner, suite: Suite, buggy: Workspace, tests: set[str], most: int) -> set[str]:
    files = {test.partition("::")[0] for test in tests}
    needed = {group for test in tests for group in _groups_of(test)}
    others = (test for test in suite.tests if test not in tests and test.partition("::")[0] in files)
    # A test that is set aside by its widest group is not even collected.
    unwanted = dict.fromkeys(next((each for each in _groups_of(test) if each not in needed), test) for test in others)
    layout = replace(buggy.layout, set_aside=(*buggy.layout.set_aside, *unwanted))
    args = [*pytest_args(layout, sorted(files)), "--tb=no", f"--maxfail={most}"]
    run = await sandbox.run(buggy, RunTests(args), _limits_for(tests, suite, layout))
    if run.value is None:
        raise Rejected("hangs")
    failing = run.value.having("failed", "error")
    if not failing <= set(suite.tests):
        raise Rejected("breaks_imports")
    return failing


def _limits_for(tests: set[str], suite: Suite, layout: Layout) -> Limits:
    """Gives a few tests of a slow suite only their share of its time, since a bug that hangs uses all of it."""
    calls = sum(cost for test, cost in zip(suite.tests, suite.costs, strict=True) if test in tests)
    share = max(calls / max(sum(suite.costs), 1), len(tests) / len(suite.tests))
    limits = suite_limits(layout, _LIMITS)
    if layout.needs_session:  # The calls of its child processes are not counted.
        return limits
    return replace(limits, cpu_seconds=min(limits.cpu_seconds, _LIMITS.cpu_seconds + int(limits.cpu_seconds * share)))


def _groups_of(test: str) -> Iterable[str]:
    """Yields the ids of the test's file, its classes and its function."""
    return accumulate(test.partition("[")[0].split("::"), "{}::{}".format)
