"""A bug can have two honest cures. Decides whether a line is where a correct fix had to act."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Collection

from bugs_buddy.grading.fault import Fault
from bugs_buddy.grading.fix import FixJudge
from bugs_buddy.source.changes import Change, Difference
from bugs_buddy.workspace import Workspace

_EXTRA_CHANGES = 2
_MOST_TRIALS = 48


async def is_needed_by_fix(judge: FixJudge, fault: Fault, fixed: Workspace, path: str, line: int) -> bool:
    """Whether the correct fix `fixed` changes that line, cannot do without the change, and needs few others."""
    difference = await asyncio.to_thread(Difference, fault.served, fixed)
    accused = {change for change in difference.changes if change.path == path and line in change.lines}
    trials: dict[frozenset[Change], bool] = {}

    async def suffices(changes: Collection[Change]) -> bool:
        kept = frozenset(changes)
        if kept not in trials and len(trials) < _MOST_TRIALS:
            trials[kept] = (await judge.judge(await asyncio.to_thread(difference.with_only, kept)))[0] == "correct"
        return trials.get(kept, False)

    if not accused:
        return False
    # If it is the reference's cure and more, the more is not needed, however repeated statements were lined up.
    beyond = await asyncio.to_thread(Difference, fault.reference, fixed)
    if len(beyond.changes) + len(fault.changes) <= len(difference.changes):
        return False
    needed, most = list(difference.changes), len(fault.changes) + _EXTRA_CHANGES
    if await suffices([change for change in needed if change not in accused]):
        return False
    if await suffices(accused):
        needed = [change for change in needed if change in accused]
    # Later statements depend on earlier ones, so they go first.
    for change in needed[::-1][:_MOST_TRIALS]:
        if await suffices(rest := [each for each in needed if each != change]):
            needed = rest
    if len(needed) > most or accused.isdisjoint(needed):
        return False
    # Changes that only undo each other can't be dropped one at a time.
    others = [change for change in needed if change not in accused]
    for size in range(1, len(others)):
        for subset in itertools.combinations(others, size):
            if await suffices(subset) or len(trials) >= _MOST_TRIALS:
                return False
    return True
