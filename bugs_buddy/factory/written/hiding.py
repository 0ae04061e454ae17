"""Chooses the tests that a written bug is served with, so that none points at what its report tells of."""

from __future__ import annotations

import asyncio
from collections.abc import Collection
from random import Random

from bugs_buddy.core.errors import BadInputError, first_few
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.projects.test_subsets import stored_subsets
from bugs_buddy.languages.python.guest.suite_result import SuiteResult
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.packs.cutting_tests import cuts_for
from bugs_buddy.packs.format import ServedTests
from bugs_buddy.packs.task import Codebase
from bugs_buddy.sandbox import Limits, Runner

_LIMITS = Limits(cpu_seconds=6, idle_seconds=2)  # Several times what a whole suite is allowed to take.
_MOST_BROKEN, _ALWAYS_ALLOWED = 0.5, 3
_SUBSETS_TRIED = 4


async def suite_on(sandbox: Runner, buggy: Workspace) -> SuiteResult:
    """Runs all the tests, and refuses a bug that hangs, breaks imports, or breaks too much to be hidden."""
    run = await run_suite(sandbox, buggy, limits=_LIMITS)
    if run.value is None:
        raise BadInputError(f"With the change, the project's tests {run.complaint}. It must not hang or exit.")
    failing = run.value.having("failed", "error")
    if not run.value.outcomes or not all("::" in test for test in failing):
        last = next((line for line in reversed(run.output.splitlines()) if line.startswith("E ")), "")
        raise BadInputError(f"The change breaks imports, so the tests cannot even be loaded. {last[1:].strip()}")
    if len(failing) > max(_MOST_BROKEN * len(run.value.outcomes), _ALWAYS_ALLOWED):
        raise BadInputError(
            f"The change fails {len(failing)} of the {len(run.value.outcomes)} tests. Write a bug that survives "
            "ordinary use."
        )
    return run.value


async def served_tests(
    sandbox: Runner, codebase: Codebase, suite: SuiteResult, in_sight: Collection[str], seed: str
) -> ServedTests:
    """Takes the failing tests out of one of the codebase's usual subsets. Gaps only near the bug would point at it."""
    hidden = suite.having("failed", "error").difference(in_sight)
    subsets = await asyncio.to_thread(stored_subsets, codebase, list(suite.outcomes))
    numbers = [at for at, each in enumerate(subsets) if each.hidden.isdisjoint(in_sight)]
    Random(seed).shuffle(numbers)
    for subset in [*numbers[:_SUBSETS_TRIED], None]:
        rest = codebase.with_test_subset(codebase.healthy, subset)
        tests = ServedTests(subset, await asyncio.to_thread(cuts_for, rest, hidden))
        # One test may need another that is taken out.
        result = (await run_suite(sandbox, codebase.with_tests(codebase.healthy, tests))).value
        if result and not result.having("failed", "error"):
            return tests
    raise BadInputError(
        f"The tests that the change breaks cannot be hidden, since others need them: {first_few(sorted(hidden))}. "
        "Put the bug elsewhere."
    )
