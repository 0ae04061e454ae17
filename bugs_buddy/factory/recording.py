"""Records scripts from a project's tests or a witness, and surveys what scripts do."""

from __future__ import annotations

import asyncio
import json
import random
from typing import Any

from bugs_buddy.errors import BadInputError
from bugs_buddy.grading.checks import Behaviour
from bugs_buddy.grading.fault import Fault
from bugs_buddy.packs.format import Script
from bugs_buddy.proof.prove import Specification, parse_function
from bugs_buddy.sandbox import Limits, Sandbox
from bugs_buddy.sandbox.suite import pytest_args
from bugs_buddy.source.changes import Difference
from bugs_buddy.source.symbols import symbols_of
from bugs_buddy.workspace import Workspace

_LIMITS = Limits(cpu_seconds=120, idle_seconds=60, memory_bytes=2 << 30, output_bytes=16 << 20)
_SURVEY_LIMITS = Limits(cpu_seconds=20, idle_seconds=20)
_MOST_SCRIPT_BYTES = 1 << 20
_BATCH = 150


class Surveyed(Behaviour):
    too_costly: bool = False
    route: int | None = None
    """Stands for the way that the script took through the faulty scope. None if it never got there."""
    calls: list[tuple[int, Script]] = []  # noqa: RUF012 (pydantic copies defaults)
    cost: int = 0
    """In lines run, which is the same on every machine."""
    seconds: float = 0


def _sources(workspace: Workspace) -> list[str]:
    return [path for path in workspace.files if workspace.layout.is_source(path)]


async def record(sandbox: Sandbox, workspace: Workspace, witness: str | None = None) -> list[Script]:
    arguments = {"sources": _sources(workspace), "args": pytest_args(workspace.layout), "witness": witness}
    run = await sandbox.run(workspace, "record", arguments, list[Script], _LIMITS)
    if run.value is None:
        raise BadInputError(f"While being recorded, the {'witness' if witness else 'tests'} {run.complaint}.")
    scripts = [list(script) for script in dict.fromkeys(map(tuple, run.value)) if script]
    size = len(json.dumps(scripts))
    rng = random.Random(0)
    return [script for script in scripts if rng.random() * size <= _MOST_SCRIPT_BYTES]


class Surveyor:
    """Runs scripts on one side of a fault, with a budget for each."""

    def __init__(self, sandbox: Sandbox, fault: Fault) -> None:
        self._sandbox, self._fault = sandbox, fault
        layout, entry = fault.served.layout, fault.entry
        self.scopes = {(each.path, each.scope) for each in Difference(fault.reference, fault.served).changes}
        function = None
        if entry and (definition := symbols_of(fault.reference.files[entry.path]).definitions.get(entry.name)):
            kinds = {"property": "property", "cached_property": "property", "classmethod": "classmethod"}
            kind = next((kinds[each] for each in definition.decorators if each in kinds), "function")
            function = {"path": entry.path, "module": layout.module_name(entry.path), "name": entry.name, "kind": kind}
        self._survey: dict[str, Any] = {
            "modules": [layout.module_name(path) for path in fault.paths],
            "sources": _sources(fault.served),
            "function": function,
            # A constant acts wherever it is used.
            "spans": [(path, *((s.first, s.last) if s.is_function else (1, 10**9))) for path, s in self.scopes],
        }

    async def generated_calls(self, count: int) -> list[Script]:
        entry, reference = self._fault.entry, self._fault.reference
        if not entry or not self._survey["function"]:
            return []
        arguments = {"spec": parse_function(reference, entry, Specification()), "count": count}
        return (await self._sandbox.run(reference, "generate_calls", arguments, list[Script])).value or []

    async def on_reference(self, scripts: list[Script]) -> list[Surveyed]:
        return await self.on(self._fault.reference, scripts)

    async def on(self, workspace: Workspace, scripts: list[Script]) -> list[Surveyed]:
        batches = (self._batch(workspace, scripts[at : at + _BATCH]) for at in range(0, len(scripts), _BATCH))
        return [result for batch in await asyncio.gather(*batches) for result in batch]

    async def _batch(self, workspace: Workspace, scripts: list[Script]) -> list[Surveyed]:
        arguments = {"scripts": scripts, "seed": 0, "survey": self._survey}
        run = await self._sandbox.run(workspace, "replay", arguments, list[Surveyed], _SURVEY_LIMITS)
        if run.value is not None:
            return run.value
        if len(scripts) == 1:
            return [Surveyed(steps=[], printed=[], state={}, too_costly=True)]
        half = len(scripts) // 2  # One script took the whole process down.
        return await self._batch(workspace, scripts[:half]) + await self._batch(workspace, scripts[half:])
