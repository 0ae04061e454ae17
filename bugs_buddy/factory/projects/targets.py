"""Finds the parts of a project that bugs can be planted in, and which tests and scripts reach each one."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.projects.parts import Part, parts_of
from bugs_buddy.factory.projects.recording import Coverage, record, scripts_reaching, tests_reaching
from bugs_buddy.factory.projects.test_subsets import subsets_of
from bugs_buddy.packs.task import Codebase
from bugs_buddy.sandbox import Runner

_FEWEST_SUBSETS, _MOST_SUBSETS, _TESTS_IN_ALL_SUBSETS = 8, 32, 6000


@dataclass(frozen=True)
class Suite:
    """A project's tests, the lines that they run, and the subsets of them that tasks are served with."""

    tests: list[str]
    hidden_tests: list[frozenset[str]]
    """For each subset, the tests that it leaves out."""
    coverage: Coverage

    @cached_property
    def visible_masks(self) -> list[int]:
        """For each subset, a bit mask of the tests that it keeps."""
        return [sum(1 << at for at, test in enumerate(self.tests) if test not in each) for each in self.hidden_tests]

    def running(self, path: str, lines: Iterable[int]) -> set[str]:
        """Returns the tests that run any of the lines."""
        bits = reduce(or_, (self.coverage.get((path, line), 0) for line in lines), 0)
        return {test for at, test in enumerate(self.tests) if bits >> at & 1}


@dataclass(frozen=True)
class MutationTarget:
    part: Part
    scripts: list[int]
    """The numbers of the codebase's scripts that reach the part."""
    distances: dict[str, int]
    """For each test that reaches the part, how many calls lie between them."""
    suite: Suite


async def codebase_with_targets(
    sandbox: Runner, name: str, healthy: Workspace, origin: str
) -> tuple[Codebase, list[MutationTarget]]:
    """Records and traces the tests. A part is a target if some recorded script reaches it."""
    parts = await asyncio.to_thread(parts_of, healthy)
    scripts, (distances, tests, coverage) = await asyncio.gather(
        record(sandbox, healthy), tests_reaching(sandbox, healthy, parts)
    )
    count = max(_FEWEST_SUBSETS, min(_TESTS_IN_ALL_SUBSETS // max(len(tests), 1), _MOST_SUBSETS))
    reaching, subsets = await asyncio.gather(
        scripts_reaching(sandbox, healthy, scripts, parts), asyncio.to_thread(subsets_of, healthy, tests, count, 0)
    )
    suite = Suite(tests, [each.hidden for each in subsets], coverage)
    targets = [
        MutationTarget(part, reached_by, calls, suite)
        for part, reached_by, calls in zip(parts, reaching, distances, strict=True)
        if reached_by
    ]
    if not targets:
        raise BadInputError(
            "The project has nothing to mutate: its tests call no function of its library with values that can be "
            "written down. Give a project whose tests call it directly."
        )
    return Codebase(name, healthy, scripts, [each.cuts for each in subsets], origin), targets
