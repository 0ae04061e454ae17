"""Finds the parts of a project that bugs can be planted in, and which tests and scripts reach each one."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import or_
from statistics import median_low

from bugs_buddy.checks.guest.scripts import Script, Span
from bugs_buddy.checks.guest.variation import interleaved
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.models import Difficulty
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.guest.jobs import ListEntries, SurveyHaystacks
from bugs_buddy.factory.guest.messages import FaultyCode
from bugs_buddy.factory.guest.reach import EVERY_TEST
from bugs_buddy.factory.projects.instrumenting import noting_entries
from bugs_buddy.factory.projects.parts import Part, parts_of
from bugs_buddy.factory.projects.recording import (
    Coverage,
    Reach,
    record_in_pieces,
    scripts_reaching,
    sources_of,
    tests_reaching,
)
from bugs_buddy.factory.projects.test_subsets import stored_subsets, subsets_of
from bugs_buddy.languages.python.suite import pytest_args, suite_limits
from bugs_buddy.packs.task import Codebase
from bugs_buddy.sandbox import Limits, Runner

_FEWEST_SUBSETS, _MOST_SUBSETS, _TESTS_IN_ALL_SUBSETS = 16, 32, 6000
_USUAL_WORK = 4000
_IN_A_CHILD = 2  # How many calls a function in a child process counts as from the test.
_FAR = 2  # In calls from the nearest test.
_LIMITS = Limits(cpu_seconds=120, idle_seconds=60, output_bytes=16 << 20)


@dataclass(frozen=True)
class Suite:
    """A project's tests, the lines that they run, and the subsets of them that tasks are served with."""

    tests: list[str]
    hidden_tests: list[frozenset[str]]
    """For each subset, the tests that it leaves out."""
    coverage: Coverage
    costs: list[int]
    """How many calls each test makes in the library."""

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
    effort: int = 1
    """The effort that a bug here would take to find, if that has been measured."""
    share_scripted: float = 1
    """The share of the part's statements that its scripts run."""
    work: int = 0
    """What it costs to run one of its scripts, in lines run and bytes read."""

    @property
    def slowness(self) -> float:
        """How many times longer than usual it takes to try a bug here. It is never under 1."""
        return max(self.work / _USUAL_WORK, 1)

    @property
    def is_tested(self) -> bool:
        """Whether some test runs the part, other than by importing it."""
        return any(test != EVERY_TEST for test in self.distances)


def joined(targets: Sequence[MutationTarget]) -> MutationTarget:
    """Returns one target for a bug that is in several functions. It has none to call directly."""
    parts, distances = [each.part for each in targets], dict[str, int]()
    spans = [span for each in parts for span in each.own]
    for test, distance in (pair for each in targets for pair in each.distances.items()):
        distances[test] = min(distance, distances.get(test, distance))
    scripts = list(dict.fromkeys(interleaved([each.scripts for each in targets])))
    part = Part(spans, spans, None, sum(each.statements for each in parts))
    return MutationTarget(part, scripts, distances, targets[0].suite)


async def codebase_with_targets(
    sandbox: Runner, name: str, healthy: Workspace, origin: str, stored: Codebase | None = None
) -> tuple[Codebase, list[MutationTarget]]:
    """Records and traces the tests. The targets that a recorded script reaches come before those that only tests do.

    If a pack has the codebase already, as `stored`, its scripts and test subsets are kept: its tasks refer to them.
    """
    parts = await asyncio.to_thread(parts_of, healthy)
    # Constants of one name have the same users. A thousand classes may each have one, so they are traced as one.
    traced = list({tuple(part.spans): part for part in parts}.values())

    async def recorded() -> list[Script]:
        return stored.scripts if stored else await record_in_pieces(sandbox, healthy)

    scripts, (distances, tests, coverage, costs) = await asyncio.gather(recorded(), _reach(sandbox, healthy, traced))
    count = max(_FEWEST_SUBSETS, min(_TESTS_IN_ALL_SUBSETS // max(len(tests), 1), _MOST_SUBSETS))
    cutting = partial(stored_subsets, stored, tests) if stored else partial(subsets_of, healthy, tests, count, 0)
    reaching, subsets = await asyncio.gather(
        scripts_reaching(sandbox, healthy, scripts, traced), asyncio.to_thread(cutting)
    )
    suite = Suite(tests, [each.hidden for each in subsets], coverage, costs)
    numbers, targets = {tuple(part.spans): at for at, part in enumerate(traced)}, []
    for part in parts:
        at = numbers[tuple(part.spans)]
        share = len(part.lines.intersection(reaching[at].lines)) / len(part.lines) if part.lines else 1
        targets.append(
            MutationTarget(
                part, reaching[at].scripts, distances[at], suite, share_scripted=share, work=reaching[at].work
            )
        )
    targets = [each for each in targets if each.scripts] + [
        each for each in targets if each.is_tested and not each.scripts
    ]
    if not targets:
        raise BadInputError(
            "The project has nothing to mutate: its tests run no function of its library. Give a project whose tests "
            "use it."
        )
    return Codebase(name, healthy, scripts, [each.cuts for each in subsets], origin), targets


async def targets_at_level(
    sandbox: Runner, codebase: Codebase, targets: list[MutationTarget], level: Difficulty
) -> list[MutationTarget]:
    """Keeps the targets where a bug could be of that difficulty. The scripts that could show it so come first."""
    parts = [(FaultyCode(each.part.own, each.part.spans), each.scripts) for each in targets]
    job = SurveyHaystacks(codebase.scripts, parts, sources_of(codebase.healthy), level)
    run = await sandbox.run(codebase.healthy, job, _LIMITS)
    if run.value is None:  # A script ended the process. The search for examples can still aim.
        return targets
    kept = []
    for target, found in zip(targets, run.value, strict=True):
        if found:
            scripts = list(dict.fromkeys([*(number for number, _ in found), *target.scripts]))
            kept.append(replace(target, scripts=scripts, effort=median_low(effort for _, effort in found)))
        elif not target.scripts and (level != "hard" or min(target.distances.values()) >= _FAR):
            kept.append(target)
    return kept


async def target_for(sandbox: Runner, healthy: Workspace, part: Part) -> MutationTarget:
    """Finds which tests reach one part, for a bug that is served with all of them."""
    (distances,), tests, coverage, costs = await _reach(sandbox, healthy, [part])
    return MutationTarget(part, [], distances, Suite(tests, [frozenset()], coverage, costs))


async def _reach(sandbox: Runner, healthy: Workspace, parts: list[Part]) -> Reach:
    """Traces the tests, and adds the functions that run in their child processes, as if every line of those ran."""
    reach = await tests_reaching(sandbox, healthy, parts)
    if not healthy.layout.needs_session:
        return reach
    spans = sorted({span for part in parts for span in part.spans})
    noting = await asyncio.to_thread(noting_entries, healthy, spans, with_inputs=False)
    run = await sandbox.run(noting, ListEntries(pytest_args(healthy.layout)), suite_limits(healthy.layout, _LIMITS))
    entered_by: dict[Span, list[int]] = {}
    for at, test in enumerate(reach.tests):
        for number in (run.value or {}).get(test, ()):
            entered_by.setdefault(spans[number], []).append(at)
    for part, distances in zip(parts, reach.distances, strict=True):
        untraced = [(span, at) for span in part.spans for at in entered_by.get(span, ())]
        for (path, first, last), at in [each for each in untraced if reach.tests[each[1]] not in distances]:
            distances[reach.tests[at]] = _IN_A_CHILD
            for line in range(first, last + 1):
                reach.coverage[path, line] = reach.coverage.get((path, line), 0) | 1 << at
    return reach
