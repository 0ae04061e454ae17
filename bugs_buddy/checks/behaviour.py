"""Runs scripts on changed code, and says whether it does what the reference does. This catches overfitted fixes.

The code under test gets the scripts, and never what they should give.
"""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from bugs_buddy.checks.guest.jobs import ObserveTests, Replay
from bugs_buddy.checks.guest.messages import Behaviour, Observation
from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.checks.pytest_modules import is_pytest_check, placed_checks
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.suite import suite_limits
from bugs_buddy.sandbox import Job, Limits, Run, Runner

T = TypeVar("T")
_MOST_SEARCHES = 4
REPLAY_LIMITS = Limits(cpu_seconds=15, idle_seconds=5)
_PYTEST_LIMITS = Limits(cpu_seconds=30, idle_seconds=20)
_HEAPS = 10  # A set of two keeps one order in all of them once in a thousand times.


async def replay(
    sandbox: Runner,
    workspace: Workspace,
    scripts: list[Script],
    seed: int = 0,
    limits: Limits = REPLAY_LIMITS,
    heap_seed: int = 0,
) -> Run[list[Behaviour]]:
    """Runs the scripts. Those that are pytest modules get a process of their own."""
    for_pytest = [script for script in scripts if is_pytest_check(script)]
    if not for_pytest:
        return await sandbox.run(workspace, Replay(scripts, seed, heap_seed), limits)
    plain: list[Behaviour] = []
    if others := [script for script in scripts if not is_pytest_check(script)]:
        first = await replay(sandbox, workspace, others, seed, limits, heap_seed)
        if first.value is None or len(first.value) != len(others):
            return replace(first, value=None)
        plain = first.value
    run = await observe(sandbox, workspace, for_pytest, seed)
    merged = None
    if run.value is not None and len(run.value) == len(for_pytest):
        kinds = {False: iter(plain), True: (each.behaviour for each in run.value)}
        merged = [next(kinds[is_pytest_check(script)]) for script in scripts]
    return Run(run.ending, merged, run.output, run.limits, run.hit_time_limit)


async def observe(
    sandbox: Runner,
    workspace: Workspace,
    scripts: list[Script],
    seed: int = 0,
    limits: Limits = _PYTEST_LIMITS,
    *,
    is_trial: bool = False,
) -> Run[list[Observation]]:
    """Runs checks that are pytest modules."""
    workspace, paths, args = await asyncio.to_thread(placed_checks, workspace, scripts)
    return await sandbox.run(
        workspace, ObserveTests(args, paths, seed, is_trial), suite_limits(workspace.layout, limits)
    )


async def expected_behaviour(sandbox: Runner, reference: Workspace, scripts: list[Script]) -> list[Behaviour] | None:
    """Runs the reference with two seeds, and keeps what both agree on. Returns None if it does not finish.

    So a pack holds no expected values, and works on any version of Python.
    """
    first, second = await asyncio.gather(*(replay(sandbox, reference, scripts, seed) for seed in (0, 1)))
    if first.value is None or second.value is None or not len(first.value) == len(second.value) == len(scripts):
        return None
    return await asyncio.to_thread(_common, first.value, second.value)


async def replay_and_compare(
    sandbox: Runner,
    changed: Workspace,
    scripts: list[Script],
    expected: list[Behaviour],
    limits: Limits = REPLAY_LIMITS,
) -> tuple[Run[list[Behaviour]], list[int]]:
    """Runs the scripts, and returns the run with the positions of those that did not do what was expected."""
    run = await replay(sandbox, changed, scripts, limits=limits)
    return run, await asyncio.to_thread(disagreements, expected, run.value or [])


async def without_chance(
    sandbox: Runner, reference: Workspace, scripts: list[Script], expected: list[Behaviour]
) -> list[Behaviour] | None:
    """Removes from `expected` what depends on the seed or on memory addresses, such as the order of a set of classes.

    Returns None if the reference does not always get through the scripts.
    """
    # Checks that are pytest modules were tried in several heaps when they were made.
    heaps = range(1, 1 if all(map(is_pytest_check, scripts)) else _HEAPS + 1)
    runs = await asyncio.gather(
        replay(sandbox, reference, scripts, seed=1),
        *(replay(sandbox, reference, scripts, heap_seed=heap_seed) for heap_seed in heaps),
    )
    for run in runs:
        if run.value is None or len(run.value) != len(scripts):
            return None
        expected = await asyncio.to_thread(_common, expected, run.value)
    return expected


def _common(first: list[Behaviour], second: list[Behaviour]) -> list[Behaviour]:
    return [one.without_random_parts(other) for one, other in zip(first, second, strict=True)]


def disagreements(expected: list[Behaviour], actual: list[Behaviour]) -> list[int]:
    """Returns the positions of the scripts that did something else, or did not run."""
    return [at for at, each in enumerate(expected) if at >= len(actual) or not each.agrees_with(actual[at])]


async def run_search(
    sandbox: Runner,
    workspace: Workspace,
    job_without: Callable[[list[int]], Job[T]],
    limits: Limits,
    *,
    retries_slow: bool = True,
) -> Run[T]:
    """Runs a job that tries many scripts. If one of them takes the process down, it begins again without that one.

    `job_without` makes the job, given the numbers of the runs to leave out. Unless `retries_slow`, a job that
    goes over the time limit is not begun again.
    """
    skipped_runs: list[int] = []
    for _ in range(_MOST_SEARCHES):
        run = await sandbox.run(workspace, job_without(skipped_runs), limits)
        last = re.search(r"^(\d{1,9}) \Z", run.output, re.MULTILINE)  # It prints each run's number.
        if run.value is not None or not last or (run.ending == "time" and not retries_slow):
            break
        skipped_runs = [*skipped_runs, int(last[1])]
    return run
