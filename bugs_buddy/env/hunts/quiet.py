"""Tells the faults that survive ordinary use from those that break so much that they would drown out the others."""

from __future__ import annotations

import asyncio

from bugs_buddy.checks.behaviour import disagreements, expected_behaviour
from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.core.memory import SharedCache
from bugs_buddy.env.hunts.trials import replay_with_fault
from bugs_buddy.env.kept import Kept
from bugs_buddy.packs.task import Codebase, Task
from bugs_buddy.sandbox import Runner

_SAMPLE, _MOST_BROKEN = 20, 0.15


class QuietFaults:
    """Tries faults on a sample of the scripts that were recorded from their codebase's tests."""

    def __init__(self, sandbox: Runner, kept: Kept) -> None:
        self._sandbox, self._kept = sandbox, kept
        self._known = SharedCache[str, bool](lambda _: 0)  # It has those that hang too, which are the slowest to try.

    async def includes(self, fault: Task) -> bool:
        """Whether most of the sample does the same with this fault as without it."""
        if (is_quiet := self._known.get(fault.digest)) is None:
            is_quiet = await self._kept.result(fault.served, ("quiet", fault.digest), lambda: self._try(fault), bool)
            self._known[fault.digest] = is_quiet
        return is_quiet

    async def _try(self, fault: Task) -> bool:
        scripts = _sample(fault.codebase)
        if not scripts or not (expected := await expected_behaviour(self._kept, fault.codebase.healthy, scripts)):
            return True
        run = await replay_with_fault(self._sandbox, fault, scripts)
        broken = await asyncio.to_thread(disagreements, expected, run.value or [])
        return len(broken) <= max(_MOST_BROKEN * len(expected), 1)


def _sample(codebase: Codebase) -> list[Script]:
    return codebase.scripts[:: len(codebase.scripts) // _SAMPLE + 1]
