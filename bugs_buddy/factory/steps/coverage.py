"""Tells whether coverage gives a bug away. It does if the bug is in the least tested code that the example runs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.guest.jobs import TraceExample
from bugs_buddy.factory.projects.parts import Part
from bugs_buddy.factory.projects.recording import Coverage
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.sandbox import Runner


@dataclass(frozen=True)
class ExampleCoverage:
    """For each line that a report's example runs, inside the faulty part or outside it, the tests that run it too."""

    faulty: list[int]
    innocent: list[int]

    @classmethod
    async def of(
        cls, sandbox: Runner, healthy: Workspace, coverage: Coverage, part: Part, mutation: Mutation, code: str
    ) -> Self:
        buggy, example = mutation.applied_to(healthy), cls([], [])
        added = len(buggy.lines(mutation.path)) - len(healthy.lines(mutation.path))
        run = await sandbox.run(buggy, TraceExample(code))
        for path, line in run.value or ():
            line = max(line - added, mutation.line) if path == mutation.path and line > mutation.line else line
            is_faulty = any(path == own and first <= line <= last for own, first, last in part.own)
            (example.faulty if is_faulty else example.innocent).append(coverage.get((path, line), 0))
        return example

    def stands_out(self, visible: int) -> bool:
        """Says whether the faulty part is the least tested, by the tests in the bit mask `visible`."""
        if not self.faulty or not self.innocent:
            return bool(self.faulty)
        ours, others = (min((tests & visible).bit_count() for tests in each) for each in (self.faulty, self.innocent))
        return ours <= others
