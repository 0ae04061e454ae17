"""Runs a codebase's tests."""

from __future__ import annotations

import os
import posixpath
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace

from bugs_buddy.core.layout import Layout
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.guest.jobs import FindCallers, RunTests
from bugs_buddy.languages.python.guest.suite_result import Callers, SuiteResult
from bugs_buddy.sandbox.guest.protocol import Limits, SeedAndClock
from bugs_buddy.sandbox.runs import Run, Runner

LIMITS = Limits(cpu_seconds=20, idle_seconds=20)
_LIMITS_FOR_A_SURVEY = Limits(cpu_seconds=300, idle_seconds=120, output_bytes=16 << 20)
_LIMITS_WITH_A_PROFILER = replace(LIMITS, cpu_seconds=3 * LIMITS.cpu_seconds)
_MOST_CALLS_A_SURVEY = 100_000_000  # Twice what a suite may keep, and well inside those limits.
_MEMORY_WITH_PACKAGES = 2 << 30  # It limits addresses, of which compiled packages and threads reserve many.
_DISK_FOR_A_SUITE = 256 << 20  # pytest keeps every test's `tmp_path` to the end.
_DEFAULT_SEED_AND_CLOCK = SeedAndClock()
_DURATION = re.compile(r" in 0\.00s$", re.MULTILINE)


def pytest_args(layout: Layout, select: Sequence[str] = ()) -> list[str]:
    """Returns the arguments that run a project's tests, less those that are set aside."""
    return [*pytest_options(layout), *(select or layout.test_paths)]


def pytest_options(layout: Layout, folder: str = "") -> list[str]:
    """Returns those arguments without the paths of the tests. `folder` is the project's, if pytest starts elsewhere."""
    set_aside = [f"--deselect={test}" for test in layout.set_aside]
    set_aside += [f"--uses-sockets={test}" for test in layout.socket_tests]
    # Always naming a configuration file stops pytest from searching the folders above the project.
    config = posixpath.join(folder, layout.pytest_config) if layout.pytest_config else os.devnull
    return ["-c", config, *layout.pytest_args, *set_aside]


def command_options(layout: Layout, folder: str) -> list[str]:
    """Returns those options for the `pytest` command, which runs the layout's tests unless it is given others."""
    options = pytest_options(layout, folder)
    if layout.test_paths:
        options.append(f"--override-ini=testpaths={shlex.join(layout.test_paths)}")
    return options


def suite_limits(layout: Layout, limits: Limits = LIMITS) -> Limits:
    """Returns the limits for a run of this project's tests, given those for a small project's."""
    return replace(
        limits,
        cpu_seconds=limits.cpu_seconds * layout.suite_scale,
        idle_seconds=limits.idle_seconds * layout.suite_scale,
        memory_bytes=max(limits.memory_bytes, _MEMORY_WITH_PACKAGES if layout.requirements else 0),
        disk_bytes=max(limits.disk_bytes, _DISK_FOR_A_SUITE),
    )


async def run_suite(
    sandbox: Runner,
    workspace: Workspace,
    select: Sequence[str] = (),
    *,
    seed_and_clock: SeedAndClock = _DEFAULT_SEED_AND_CLOCK,
    stalls: bool = False,
    limits: Limits = LIMITS,
    budget: tuple[int, int] | None = None,
    only: Collection[str] = (),
) -> Run[SuiteResult]:
    """Runs the selected tests, or all, or `only` those of them that have these ids.

    `budget` is the most tests to run, and the most files to take them from.
    """
    args = [*_only(only), *pytest_args(workspace.layout, select)]
    job = RunTests(args, budget=budget, stalls=stalls)
    return await _run(sandbox, workspace, job, limits, seed_and_clock)


async def survey_suite(sandbox: Runner, workspace: Workspace, *options: str, stalls: bool = False) -> Run[SuiteResult]:
    """Runs a new project's tests to learn their cost. It passes over files that fail, and stops slow tests."""
    return await _diagnosed(
        sandbox, workspace, [*options, *pytest_args(workspace.layout)], _MOST_CALLS_A_SURVEY, stalls=stalls
    )


async def diagnose_suite(sandbox: Runner, workspace: Workspace) -> Run[SuiteResult]:
    """Runs all of a new project's tests, however slow, and finds what stands in their way."""
    return await _diagnosed(sandbox, workspace, pytest_args(workspace.layout), 0)


async def retry_tests(sandbox: Runner, workspace: Workspace, tests: Collection[str]) -> Run[SuiteResult]:
    """Surveys only these tests, files or folders, with the real clock."""
    files = sorted({test.partition("::")[0] for test in tests})
    args = pytest_args(workspace.layout, [f"./{path}" for path in files])
    real_clock = SeedAndClock(epoch_ns=None)
    return await _diagnosed(sandbox, workspace, [*_only(tests), *args], _MOST_CALLS_A_SURVEY, real_clock)


async def find_callers(sandbox: Runner, workspace: Workspace, is_reversed: bool) -> Run[Callers]:
    """Runs all the tests under a profiler, in their order or its reverse, to learn which functions each calls."""
    job = FindCallers(pytest_args(workspace.layout), is_reversed)
    return await sandbox.run(workspace, job, suite_limits(workspace.layout, _LIMITS_WITH_A_PROFILER))


def _only(tests: Collection[str]) -> list[str]:
    return [f"--only={test}" for test in sorted(tests)]


async def _diagnosed(
    sandbox: Runner,
    workspace: Workspace,
    args: list[str],
    most_calls: int,
    seed_and_clock: SeedAndClock = _DEFAULT_SEED_AND_CLOCK,
    *,
    stalls: bool = False,
) -> Run[SuiteResult]:
    job = RunTests(["--continue-on-collection-errors", *args], diagnose=True, survey=most_calls, stalls=stalls)
    return await _run(sandbox, workspace, job, _LIMITS_FOR_A_SURVEY, seed_and_clock)


async def _run(
    sandbox: Runner, workspace: Workspace, job: RunTests, limits: Limits, seed_and_clock: SeedAndClock
) -> Run[SuiteResult]:
    """Runs the job with the limits that its project gets, and takes the duration out of its output."""
    run = await sandbox.run(workspace, job, suite_limits(workspace.layout, limits), seed_and_clock)
    return replace(run, output=_DURATION.sub("", run.output).strip())
