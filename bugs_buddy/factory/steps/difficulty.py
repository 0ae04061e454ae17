"""Chooses the edition of the tests that a bug is served with, and measures how hard that makes it."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate
from operator import or_
from random import Random

from bugs_buddy.core.models import Difficulty
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.guest.reach import EVERY_TEST
from bugs_buddy.factory.steps.coverage import Coverage, Trail
from bugs_buddy.factory.steps.proving import Rejected
from bugs_buddy.languages.python.guest.jobs import RunTests
from bugs_buddy.languages.python.suite import pytest_args, run_suite
from bugs_buddy.packs.task import Codebase
from bugs_buddy.sandbox import Limits, Runner

_CLOSE = 1  # The test calls the faulty function, or something that does.
_MOST_FAILURES = 16  # With more, some are sure to be in every edition.
_FAILURES_THAT_SUFFICE = 4  # With these found, the tests that are further away are not tried.
_SHARE_HIDDEN = 0.15  # Of the bugs that are neither far nor lasting.
_LIMITS = Limits(cpu_seconds=6, idle_seconds=2)  # Several times what a whole suite is allowed to take.


@dataclass(frozen=True)
class Suite:
    tests: list[str]
    hidden: list[frozenset[str]]
    """By edition."""
    coverage: Coverage

    @cached_property
    def visible(self) -> list[int]:
        """By edition, a bit for each of its tests."""
        return [sum(1 << at for at, test in enumerate(self.tests) if test not in each) for each in self.hidden]

    def running(self, path: str, lines: Iterable[int]) -> set[str]:
        bits = reduce(or_, (self.coverage.get((path, line), 0) for line in lines), 0)
        return {test for at, test in enumerate(self.tests) if bits >> at & 1}


@dataclass(frozen=True)
class Placement:
    is_far: bool
    """The report's example never touches the faulty file itself."""
    is_lasting: bool
    """No single change of Repair's undoes it."""
    trail: Trail | None
    """Of the example, if coverage must not point to the bug."""


def difficulty_of(failing: Collection[str], distances: dict[str, int], is_far: bool) -> Difficulty:
    if failing:
        return "easy" if any(distances.get(test, _CLOSE + 1) <= _CLOSE for test in failing) else "medium"
    return "hard" if is_far else "medium"


async def failing_tests(sandbox: Runner, workspace: Workspace) -> set[str]:
    run = await run_suite(sandbox, workspace, limits=_LIMITS)
    if run.value is None:
        raise Rejected("hangs")
    return run.value.having("failed", "error")


async def place(
    sandbox: Runner,
    suite: Suite,
    codebase: Codebase,
    buggy: Workspace,
    distances: dict[str, int],
    wish: Placement,
    rng: Random,
) -> tuple[int, Difficulty]:
    editions = rng.sample(range(len(suite.hidden)), len(suite.hidden))
    # A bug that Repair undoes, or that coverage points to, is better as an easy task than as a poor hard one.
    should_hide = wish.is_lasting or (not wish.is_far and rng.random() < _SHARE_HIDDEN)
    most = _MOST_FAILURES if should_hide else _FAILURES_THAT_SUFFICE
    failing = await _some_failing(sandbox, suite, buggy, distances, most)

    def flaws(edition: int) -> tuple[bool, bool]:
        hides = failing <= suite.hidden[edition]
        return bool(hides and wish.trail and wish.trail.stands_out(suite.visible[edition])), hides != should_hide

    editions.sort(key=flaws)
    for edition in editions:
        if await failing_tests(sandbox, codebase.with_edition(codebase.healthy, edition)):
            continue  # Its tests needed one that is gone.
        visible = failing - suite.hidden[edition]
        # A cache can hide that a test reaches the bug from afar, which matters only to a task that would be hard.
        if not visible and (wish.is_far or len(failing) >= _FAILURES_THAT_SUFFICE):
            visible = await failing_tests(sandbox, codebase.with_edition(buggy, edition))
        return edition, difficulty_of(visible, distances, wish.is_far)
    raise Rejected("tests_depend_on_each_other")


async def _some_failing(
    sandbox: Runner, suite: Suite, buggy: Workspace, distances: dict[str, int], most: int
) -> set[str]:
    """Of the tests that reach the bug, the nearest first."""
    reaching = suite.tests if EVERY_TEST in distances else list(distances)
    near = {test for test in reaching if distances.get(test, _CLOSE + 1) <= _CLOSE}
    failing: set[str] = set()
    for tests in filter(None, (near, set(reaching) - near) if len(reaching) > _MOST_FAILURES else [set(reaching)]):
        if len(failing) < _FAILURES_THAT_SUFFICE:
            failing |= await _failing_among(sandbox, suite, buggy, tests, most)
    return failing


async def _failing_among(sandbox: Runner, suite: Suite, buggy: Workspace, tests: set[str], most: int) -> set[str]:
    files = {test.partition("::")[0] for test in tests}
    needed = {group for test in tests for group in _groups_of(test)}
    others = (test for test in suite.tests if test not in tests and test.partition("::")[0] in files)
    # Named by its widest group, a test is not even collected.
    unwanted = dict.fromkeys(next((each for each in _groups_of(test) if each not in needed), test) for test in others)
    layout = replace(buggy.layout, set_aside=(*buggy.layout.set_aside, *unwanted))
    args = [*pytest_args(layout, sorted(files)), "--tb=no", f"--maxfail={most}"]
    run = await sandbox.run(buggy, RunTests(args), _LIMITS)
    if run.value is None:
        raise Rejected("hangs")
    failing = run.value.having("failed", "error")
    if not failing <= set(suite.tests):
        raise Rejected("breaks_imports")
    return failing


def _groups_of(test: str) -> Iterable[str]:
    """Its file, its classes and its function."""
    return accumulate(test.partition("[")[0].split("::"), "{}::{}".format)
