"""Whether coverage alone gives a bug away: it does if the report's example runs no line that is tested less."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.guest.jobs import TraceExample
from bugs_buddy.factory.parts import Part
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.sandbox import Runner

Coverage = dict[tuple[str, int], int]
"""For each line of the healthy code, a bit for each test that runs it."""


@dataclass(frozen=True)
class Trail:
    """The coverage of each line that an example runs."""

    faulty: list[int]
    innocent: list[int]

    @classmethod
    async def of(
        cls, sandbox: Runner, healthy: Workspace, coverage: Coverage, part: Part, slip: Mutation, code: str
    ) -> Self:
        buggy, trail = slip.applied_to(healthy), cls([], [])
        added = len(buggy.lines(slip.path)) - len(healthy.lines(slip.path))
        run = await sandbox.run(buggy, TraceExample(code))
        for path, line in run.value or ():
            line = max(line - added, slip.line) if path == slip.path and line > slip.line else line
            is_faulty = any(path == own and first <= line <= last for own, first, last in part.own)
            (trail.faulty if is_faulty else trail.innocent).append(coverage.get((path, line), 0))
        return trail

    def stands_out(self, visible: int) -> bool:
        """`visible` has a bit for each test of an edition."""
        if not self.faulty or not self.innocent:
            return bool(self.faulty)
        ours, others = (min((tests & visible).bit_count() for tests in each) for each in (self.faulty, self.innocent))
        return ours <= others
