"""Tries patches by running the user's own command once for each. It is slow, but works where the sandbox cannot."""

from __future__ import annotations

import asyncio
import math
import time

from bugs_buddy.buggy.fix.case import Case
from bugs_buddy.buggy.fix.without_model.command import Command
from bugs_buddy.buggy.fix.without_model.confirming import Confirmer
from bugs_buddy.buggy.fix.without_model.patches import Patch, Search, patch_of
from bugs_buddy.buggy.fix.without_model.sandboxed import BUDGET
from bugs_buddy.proof.repair.candidates import Candidate

_MOST_SECONDS, _MOST_RUNS_FOR_RIVALS, _RUNS_PER_STATUS = 120, 15, 10
_GRACE, _SLOWDOWN, _PATIENCE = 2, 4, (1, 5, 25)


async def try_by_command(case: Case, command: Command, confirmer: Confirmer, found: Search, most_runs: int) -> None:
    """Tries the candidates in `found.untried`, and adds those that pass to `found.passing`."""
    deadline, longest = time.monotonic() + _MOST_SECONDS, 0.0
    patches = (await asyncio.to_thread(_worth_a_run, command, found.untried[: 2 * most_runs]))[:most_runs]
    if patches and case.verify and case.reproduced and case.reproduced.ending != "hung":
        began = time.monotonic()
        await case.verify(case.workspace)
        longest = time.monotonic() - began
    # A change may loop, so a run gets a few times the longest so far. If none passes, those cut off get more.
    for patience in _PATIENCE:
        slow: list[Patch] = []
        for runs, patch in enumerate(patches):
            best, began = min((each.cost for each in found.sound), default=math.inf), time.monotonic()
            if runs >= most_runs or patch.cost > best + BUDGET.cost_window or began > deadline:
                return
            if runs % _RUNS_PER_STATUS == 0:
                case.say("status", f"Trying small changes with your test command: {runs} of {len(patches)} so far")
            found.tried += patience == 1
            try:
                async with asyncio.timeout(min(patience * (_GRACE + _SLOWDOWN * longest), deadline - began)):
                    passes = await confirmer.passes_command(patch)
            except TimeoutError:
                slow.append(patch)
                continue
            longest = max(longest, time.monotonic() - began)
            if passes and not await confirmer.regression_by(patch):
                found.passing.append(patch)
                most_runs = min(most_runs, runs + 1 + _MOST_RUNS_FOR_RIVALS)
        patches = [] if found.sound else slow


def _worth_a_run(command: Command, candidates: list[Candidate]) -> list[Patch]:
    """Leaves out duplicates, and patches that would be withheld anyway."""
    patches = [patch for each in candidates if (patch := patch_of(command, each)) and not patch.flags]
    return list({each.id: each for each in sorted(patches, key=lambda each: each.cost)}.values())
