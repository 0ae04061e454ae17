"""Runs a codebase's tests."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel

from bugs_buddy.layout import Layout
from bugs_buddy.sandbox.guest.protocol import Chance, Limits
from bugs_buddy.sandbox.pool import Run, Runner
from bugs_buddy.workspace import Workspace

LIMITS = Limits(cpu_seconds=20, idle_seconds=20)
# A project must fit well inside, or a slower server would fail a right fix.
_LIMITS_FOR_A_NEW_PROJECT = Limits(cpu_seconds=12, idle_seconds=12)
_LIMITS_FOR_A_SURVEY = Limits(cpu_seconds=120, idle_seconds=120, output_bytes=16 << 20)
_MOST_CALLS_A_SURVEY = 30_000_000  # Five times what a suite may keep, and well inside those limits.
_DEFAULT_CHANCE = Chance()
_DURATION = re.compile(r" in 0s$", re.MULTILINE)
# pytest numbers a parameter that has no name by its place, and cases drawn from a set change places between runs.
_PLACE_IN_ID = re.compile(r"(?<=[A-Za-z_])\d+(?=[-\]])")


class SuiteResult(BaseModel):
    status: int
    """pytest's exit code."""
    outcomes: dict[str, str]
    denied: list[str]
    import_roots: list[str]
    costs: dict[str, int]
    """From a survey: how many calls each test made."""
    unfit: list[str]
    """From a survey: tests that are slow, wait or race, and files with too many tests."""
    left_out: list[str] = []
    """The files whose tests did not all fit the budget."""

    def having(self, *outcomes: str) -> set[str]:
        return {test for test, outcome in self.outcomes.items() if outcome in outcomes}

    def not_passing(self, tests: set[str]) -> list[str]:
        """Of another run's tests, those that do not pass in this one, whatever their places."""
        passed, absent = self.having("passed"), tests - self.outcomes.keys()
        lost = Counter(map(_unnumbered, absent)) - Counter(map(_unnumbered, passed - tests))
        return sorted(test for test in tests - passed if test not in absent or _unnumbered(test) in lost)


def _unnumbered(test: str) -> str:
    return _PLACE_IN_ID.sub("", test)


def pytest_args(layout: Layout, select: Sequence[str] = ()) -> list[str]:
    """They leave out the tests that are set aside, whichever job they are for."""
    set_aside = [f"--deselect={test}" for test in layout.set_aside]
    # Always naming a configuration file stops pytest from searching the folders above the project.
    return ["-c", layout.pytest_config or os.devnull, *layout.pytest_args, *set_aside, *(select or layout.test_paths)]


async def run_suite(
    sandbox: Runner,
    workspace: Workspace,
    select: Sequence[str] = (),
    *,
    chance: Chance = _DEFAULT_CHANCE,
    diagnose: bool = False,
    limits: Limits = LIMITS,
    budget: tuple[int, int] | None = None,
) -> Run[SuiteResult]:
    """`budget` is the most tests to run, and the most files to take them from."""
    args = pytest_args(workspace.layout, select)
    arguments = {"args": args, "diagnose": diagnose, "survey": 0, "budget": budget}
    limits = _LIMITS_FOR_A_NEW_PROJECT if diagnose else limits
    run = await sandbox.run(workspace, "tests", arguments, SuiteResult, limits, chance)
    return replace(run, output=_DURATION.sub("", run.output).strip())


async def survey_suite(sandbox: Runner, workspace: Workspace, *options: str) -> Run[SuiteResult]:
    """A new project's first run. It goes on past files that can't be collected, and stops tests that are slow."""
    args = ["--continue-on-collection-errors", *options, *pytest_args(workspace.layout)]
    arguments = {"args": args, "diagnose": True, "survey": _MOST_CALLS_A_SURVEY}
    return await sandbox.run(workspace, "tests", arguments, SuiteResult, _LIMITS_FOR_A_SURVEY)
