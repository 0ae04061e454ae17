"""Chooses the faults of a hunt. The same pack, task, seed and count always give the same ones."""

from __future__ import annotations

import asyncio
import hashlib
import itertools
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from bugs_buddy.core.errors import BadInputError, counted
from bugs_buddy.env.grading.witness import passed, run_witness
from bugs_buddy.env.hunts.fairness import Fairness
from bugs_buddy.env.hunts.quiet import QuietFaults
from bugs_buddy.env.kept import Kept
from bugs_buddy.packs.hunt import with_all_faults
from bugs_buddy.packs.reading import Library
from bugs_buddy.packs.task import Task
from bugs_buddy.sandbox import Sandbox

MAX_FAULTS = 50
_MEGABYTES = 16
_Test = Callable[[Task], Awaitable[object]]


class Picked(NamedTuple):
    task_ids: list[str]
    """The task's own first, then those that must be reported, then the rest."""
    unfair: int
    """How many of the others must be reported."""
    hidden_tests: list[str]


class Picker:
    """Picks faults for all of a host's hunts."""

    def __init__(self, sandbox: Sandbox, library: Library, load: Callable[[str], Awaitable[Task]]) -> None:
        kept = Kept(sandbox, _MEGABYTES)  # What is learnt of a fault stays in memory even with the cache off.
        self._sandbox, self._library, self._load = sandbox, library, load
        self.fairness, self._quiet = Fairness(sandbox, kept), QuietFaults(sandbox, kept)

    async def pick(self, own: Task, count: int, seed: int) -> Picked:
        """Picks up to `count` faults.

        The best are quiet, and can be known without the tests. The other fair ones are taken when those run out, and
        last those that would have to be reported.
        """
        wanted, others = min(count, MAX_FAULTS), self._others(own, seed)
        fair = await self._filled([own], wanted, others, self._is_best)
        fair = await self._filled(fair, wanted, others, lambda each: self.fairness.evidence(each, own))
        unfair = (await self._filled(fair, wanted, others, None))[len(fair) :]
        members = [own, *unfair, *fair[1:]]
        hidden_tests = await self.fairness.needless_failures(members) if len(members) == wanted else []
        return Picked([each.summary.id for each in members], len(unfair), hidden_tests)

    async def require_enough(self, own: Task, picked: Picked, count: int, reported: int) -> None:
        """Raises `BadInputError` unless there are `count` faults, of which it is fair to report only `reported`."""
        held, name = len(picked.task_ids), repr(own.summary.id)
        if held < count:
            why = "no hunt has more" if held == MAX_FAULTS else "it has no more that do not overlap or cancel"
            raise BadInputError(
                f"The codebase of {name} can hold {counted(held, 'fault')} with this task and seed: {why}. "
                f"Set `faults` to {held} or fewer, or build more tasks from that codebase."
            )
        if reported <= picked.unfair and (picked.unfair or not await self.fairness.evidence(own, own)):
            raise BadInputError(
                f"This hunt on {name} has a fault that no document, visible test or crash gives away, so it is unfair "
                f"to hide. Set `reported` to {picked.unfair + 1} or more, or choose fewer faults or another task."
            )

    async def _is_best(self, fault: Task) -> bool:
        return bool(await self.fairness.evidence_in_code(fault)) and await self._quiet.includes(fault)

    async def _filled(self, chosen: list[Task], wanted: int, task_ids: list[str], test: _Test | None) -> list[Task]:
        """Adds the first of these tasks that fit, and that pass the test if one is given."""
        added: list[Task] = []
        while True:
            while task_ids and (needed := wanted - len(chosen) - len(added)):
                batch, task_ids = [await self._load(each) for each in task_ids[:needed]], task_ids[needed:]
                batch = await asyncio.to_thread(_apart_from, chosen + added, batch)
                if test:
                    batch = list(itertools.compress(batch, await asyncio.gather(*map(test, batch))))
                for each in batch:
                    if await asyncio.to_thread(_can_join, each, chosen + added):
                        added.append(each)
            if not added or not (misfits := await self._cancelling(chosen, added)):
                return chosen + added
            added = [each for each in added if each not in misfits]

    async def _cancelling(self, chosen: list[Task], added: list[Task]) -> list[Task]:
        """Returns some of the added faults that cancel another or are cancelled, if any do."""
        cancelled = await self._passing(chosen + added, chosen + added)
        if not cancelled or any(each in added for each in cancelled):
            return cancelled
        for count in range(1, len(added)):
            if await self._passing(chosen + added[:count], cancelled):
                return [added[count - 1]]
        return added[-1:]

    async def _passing(self, together: Sequence[Task], tried: Sequence[Task]) -> list[Task]:
        """Returns the tasks whose witnesses no longer fail when all these faults are in the code."""
        served = await asyncio.to_thread(with_all_faults, together)
        assert served
        runs = await asyncio.gather(*(run_witness(self._sandbox, served, each.record.witness) for each in tried))
        return list(itertools.compress(tried, map(passed, runs)))

    def _others(self, own: Task, seed: int) -> list[str]:
        """Returns the codebase's other proved tasks, in an order that adding a task to the pack does not disturb."""
        summary = own.summary
        others = [
            each.id
            for each in self._library.pack_of(summary.id).index.tasks
            if (each.codebase, each.split) == (summary.codebase, summary.split) and not each.is_location_only
        ]
        others.remove(summary.id)
        return sorted(others, key=lambda other: hashlib.sha256(f"{seed} {summary.id} {other}".encode()).digest())


def _apart_from(chosen: Sequence[Task], candidates: Sequence[Task]) -> list[Task]:
    return [each for each in candidates if each.units and not any(_overlap(each, other) for other in chosen)]


def _can_join(candidate: Task, chosen: Sequence[Task]) -> bool:
    return bool(_apart_from(chosen, [candidate]) and with_all_faults([*chosen, candidate]))


def _overlap(one: Task, other: Task) -> bool:
    return any(ours.overlaps(theirs) for ours in one.units for theirs in other.units)
