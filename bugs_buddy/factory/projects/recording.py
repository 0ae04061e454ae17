"""Records scripts from a project's tests or a witness, and finds which scripts and tests reach which code."""

from __future__ import annotations

import json
import random
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from bugs_buddy.checks.guest.jobs import Record
from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.guest.jobs import SplitScripts, TraceScripts, TraceTests
from bugs_buddy.factory.guest.messages import ScriptTraces
from bugs_buddy.factory.guest.reach import EVERY_TEST
from bugs_buddy.factory.naming import codebase_name, name_in
from bugs_buddy.factory.projects.parts import Part
from bugs_buddy.languages.python.suite import pytest_args, suite_limits
from bugs_buddy.packs.reading import Pack
from bugs_buddy.packs.task import Codebase
from bugs_buddy.sandbox import Limits, Runner

_LIMITS = Limits(cpu_seconds=120, idle_seconds=60, memory_bytes=2 << 30, output_bytes=16 << 20)
_MOST_SCRIPT_BYTES, _MOST_TESTS_CHOSEN = 1 << 20, 20
Coverage = dict[tuple[str, int], int]
"""For each line of the healthy code, a bit mask of the tests that run it."""


def sources_of(workspace: Workspace) -> list[str]:
    return [path for path in workspace.files if workspace.layout.is_source(path)]


def with_only_tests(healthy: Workspace, tests: Collection[str]) -> Workspace:
    """Returns the workspace, set to run only the first few of those tests."""
    return Workspace(healthy.files, replace(healthy.layout, test_paths=tuple(sorted(tests)[:_MOST_TESTS_CHOSEN])))


async def codebase_for(
    sandbox: Runner, pack: Pack | None, project: str, healthy: Workspace, origin: str = ""
) -> Codebase:
    """Returns the pack's codebase if it has these files already, and otherwise records a new one."""
    name = name_in(pack, codebase_name(project, healthy))
    if pack and name in pack.index.codebases:
        return pack.codebase(name, f"The pack {pack.folder}")
    return Codebase(name, healthy, await record(sandbox, healthy), [], origin)


async def record(sandbox: Runner, workspace: Workspace, witness: str | None = None) -> list[Script]:
    """Returns the calls that the tests, or the witness, make to the library. If they are too many, it samples them."""
    return _sampled(await _recorded(sandbox, workspace, witness))


async def record_in_pieces(sandbox: Runner, healthy: Workspace) -> list[Script]:
    """Records the tests, and splits the costly scripts. A search for planted bugs runs each many times."""
    scripts = await _recorded(sandbox, healthy, None)
    return _sampled((await sandbox.run(healthy, SplitScripts(scripts), _LIMITS)).value or scripts)


async def _recorded(sandbox: Runner, workspace: Workspace, witness: str | None) -> list[Script]:
    job = Record(sources=sources_of(workspace), args=_without_sockets(workspace), witness=witness)
    run = await sandbox.run(workspace, job, suite_limits(workspace.layout, _LIMITS))
    if run.value is None:
        raise BadInputError(f"While being recorded, the {'witness' if witness else 'tests'} {run.complaint}.")
    return run.value


def _sampled(recorded: list[Script]) -> list[Script]:
    scripts = [list(script) for script in dict.fromkeys(map(tuple, recorded)) if script]
    size = len(json.dumps(scripts))
    rng = random.Random(0)
    return [script for script in scripts if rng.random() * size <= _MOST_SCRIPT_BYTES]


def _without_sockets(workspace: Workspace) -> list[str]:
    """Returns pytest's arguments, less the tests that use sockets. Their scripts would show nothing on some hosts."""
    layout = workspace.layout
    return pytest_args(replace(layout, set_aside=(*layout.set_aside, *layout.socket_tests)))


async def test_behind(sandbox: Runner, workspace: Workspace, script: Script) -> str | None:
    """Returns the id of the test that a script was recorded from. Packs do not keep that, so it records again."""
    job = Record(sources_of(workspace), _without_sockets(workspace), witness=None, is_labelled=True)
    run = await sandbox.run(workspace, job, suite_limits(workspace.layout, _LIMITS))
    return next((labelled[-1] for labelled in run.value or () if labelled[:-1] == script), None)


async def scripts_reaching(
    sandbox: Runner, healthy: Workspace, scripts: list[Script], parts: Sequence[Part]
) -> list[ScriptTraces]:
    """Returns, for each part, the scripts that reach it."""
    imports = sorted({step for script in scripts for step in script if step.startswith(("from ", "import "))})
    job = TraceScripts(scripts=scripts, parts=[part.spans for part in parts], imports=imports)
    run = await sandbox.run(healthy, job, _LIMITS)
    if run.value is not None:
        return run.value
    if len(scripts) <= 1:
        return [ScriptTraces([], [], 0) for _ in parts]
    half = len(scripts) // 2  # Some script killed the process, so each half is tried alone.
    early, late = [await scripts_reaching(sandbox, healthy, each, parts) for each in (scripts[:half], scripts[half:])]
    return [
        ScriptTraces(
            first.scripts + [at + half for at in second.scripts],
            sorted({*first.lines, *second.lines}),
            max(first.work, second.work),
        )
        for first, second in zip(early, late, strict=True)
    ]


class Reach(NamedTuple):
    distances: list[dict[str, int]]
    """For each part, the tests that run it and how many calls lie between."""
    tests: list[str]
    coverage: Coverage
    costs: list[int]


async def tests_reaching(sandbox: Runner, healthy: Workspace, parts: Sequence[Part]) -> Reach:
    job = TraceTests(
        args=pytest_args(healthy.layout), parts=[part.spans for part in parts], sources=sources_of(healthy)
    )
    run = await sandbox.run(healthy, job, suite_limits(healthy.layout, _LIMITS))
    if run.value is None:
        raise BadInputError(f"While being traced, the tests {run.complaint}. Choose fewer with --tests.")
    numbered, tests, places = run.value.distances, run.value.tests, run.value.places
    names = [*tests, EVERY_TEST]
    distances = [{names[at]: distance for at, distance in each.items()} for each in numbered]
    coverage = {place: int(bits, 16) for bits, some in places.items() for place in some}
    return Reach(distances, tests, coverage, run.value.costs)
