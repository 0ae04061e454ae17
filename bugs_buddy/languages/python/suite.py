"""Runs a codebase's tests."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from bugs_buddy.core.layout import Layout
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.guest.jobs import RunTests
from bugs_buddy.languages.python.guest.suite_result import SuiteResult
from bugs_buddy.sandbox.guest.protocol import Limits, SeedAndClock
from bugs_buddy.sandbox.pool import Run, Runner

LIMITS = Limits(cpu_seconds=20, idle_seconds=20)
# A project must fit well inside, or a slower server would fail a right fix.
_LIMITS_FOR_A_NEW_PROJECT = Limits(cpu_seconds=12, idle_seconds=12)
_LIMITS_FOR_A_SURVEY = Limits(cpu_seconds=120, idle_seconds=120, output_bytes=16 << 20)
_MOST_CALLS_A_SURVEY = 30_000_000  # Five times what a suite may keep, and well inside those limits.
_MEMORY_WITH_PACKAGES = 2 << 30  # It limits addresses, of which compiled packages and threads reserve many.
_DEFAULT_SEED_AND_CLOCK = SeedAndClock()
_DURATION = re.compile(r" in 0\.00s$", re.MULTILINE)


def pytest_args(layout: Layout, select: Sequence[str] = ()) -> list[str]:
    """Returns the arguments that run a project's tests, less those that are set aside."""
    set_aside = [f"--deselect={test}" for test in layout.set_aside]
    # Always naming a configuration file stops pytest from searching the folders above the project.
    return ["-c", layout.pytest_config or os.devnull, *layout.pytest_args, *set_aside, *(select or layout.test_paths)]


def suite_limits(layout: Layout, limits: Limits = LIMITS) -> Limits:
    """Returns the limits for a run of this project's tests, given those for a small project's."""
    return replace(
        limits,
        cpu_seconds=limits.cpu_seconds * layout.suite_scale,
        idle_seconds=limits.idle_seconds * layout.suite_scale,
        memory_bytes=max(limits.memory_bytes, _MEMORY_WITH_PACKAGES if layout.requirements else 0),
    )


async def run_suite(
    sandbox: Runner,
    workspace: Workspace,
    select: Sequence[str] = (),
    *,
    seed_and_clock: SeedAndClock = _DEFAULT_SEED_AND_CLOCK,
    diagnose: bool = False,
    limits: Limits = LIMITS,
    budget: tuple[int, int] | None = None,
) -> Run[SuiteResult]:
    """Runs the selected tests, or all. `budget` is the most tests to run, and the most files to take them from."""
    args = pytest_args(workspace.layout, select)
    limits = suite_limits(workspace.layout, _LIMITS_FOR_A_NEW_PROJECT if diagnose else limits)
    run = await sandbox.run(workspace, RunTests(args, diagnose, budget=budget), limits, seed_and_clock)
    return replace(run, output=_DURATION.sub("", run.output).strip())


async def survey_suite(sandbox: Runner, workspace: Workspace, *options: str) -> Run[SuiteResult]:
    """Runs a new project's tests to learn their cost. It passes over files that fail, and stops slow tests."""
    args = ["--continue-on-collection-errors", *options, *pytest_args(workspace.layout)]
    return await sandbox.run(
        workspace, RunTests(args, diagnose=True, survey=_MOST_CALLS_A_SURVEY), _LIMITS_FOR_A_SURVEY
    )
