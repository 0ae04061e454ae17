"""Tries patches by running the user's own command once for each. It is slow, but works where the sandbox cannot."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from bugs_buddy.buggy.fix.without_model.command import Command
from bugs_buddy.buggy.fix.without_model.confirming import Confirmer
from bugs_buddy.buggy.fix.without_model.patches import Patch, Search, patch_of
from bugs_buddy.buggy.fix.without_model.sandboxed import BUDGET
from bugs_buddy.proof.repair.candidates import Candidate

_MOST_SECONDS, _MOST_RUNS_FOR_RIVALS, _RUNS_PER_STATUS = 120, 15, 10


async def try_by_command(
    command: Command, confirmer: Confirmer, found: Search, most_runs: int, say: Callable[[str], None]
) -> None:
    """Tries the candidates in `found.untried`, and adds those that pass to `found.passing`."""
    deadline, runs = time.monotonic() + _MOST_SECONDS, 0
    patches = await asyncio.to_thread(_worth_a_run, command, found.untried[: 2 * most_runs])
    for patch in patches:
        best = min((each.cost for each in found.sound), default=float("inf"))
        if runs >= most_runs or patch.cost > best + BUDGET.cost_window:
            return
        if runs % _RUNS_PER_STATUS == 0:
            say(f"Trying small changes with your test command: {runs} of at most {min(most_runs, len(patches))} so far")
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                passes = await confirmer.passes_command(patch)
        except TimeoutError:
            return
        runs, found.tried = runs + 1, found.tried + 1
        if passes and not await confirmer.regression_by(patch):
            found.passing.append(patch)
            most_runs = min(most_runs, runs + _MOST_RUNS_FOR_RIVALS)


def _worth_a_run(command: Command, candidates: list[Candidate]) -> list[Patch]:
    """Leaves out duplicates, and patches that would be withheld anyway."""
    patches = [patch for each in candidates if (patch := patch_of(command, each)) and not patch.flags]
    return list({each.workspace.digest: each for each in sorted(patches, key=lambda each: each.cost)}.values())
