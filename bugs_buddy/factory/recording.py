"""Records scripts from a project's tests or a witness, and surveys what scripts do."""

from __future__ import annotations

import ast
import asyncio
import json
import random
import re
from typing import Any

from bugs_buddy.errors import BadInputError
from bugs_buddy.grading.fault import Fault
from bugs_buddy.packs.format import Script
from bugs_buddy.proof.behaviour import Behaviour
from bugs_buddy.proof.specification import Specification
from bugs_buddy.proof.specify import target_of
from bugs_buddy.sandbox import Limits, Sandbox
from bugs_buddy.sandbox.suite import pytest_args
from bugs_buddy.source.callgraph import Symbol
from bugs_buddy.source.changes import Difference
from bugs_buddy.source.statements import FUNCTIONS, first_line, parse_python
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
    sizes: frozenset[str] = frozenset()
    """The magnitudes of the faulty function's variables."""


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


def _optional_parameters(workspace: Workspace, function: Symbol) -> list[str]:
    first = symbols_of(workspace.files[function.path]).definitions[function.name].first
    for node in ast.walk(ast.parse(workspace.text(function.path))):
        if isinstance(node, FUNCTIONS) and first_line(node) == first:
            return [
                each.arg
                for each in node.args.args[len(node.args.args) - len(node.args.defaults) :] + node.args.kwonlyargs
            ]
    return []


class Surveyor:
    """Runs scripts on one side of a fault, with a budget for each."""

    def __init__(self, sandbox: Sandbox, fault: Fault) -> None:
        self._sandbox, self._fault = sandbox, fault
        layout, entry = fault.served.layout, fault.entry
        self.scopes = {(each.path, each.scope) for each in Difference(fault.reference, fault.served).changes}
        function: dict[str, Any] | None = None
        if entry and (definition := symbols_of(fault.reference.files[entry.path]).definitions.get(entry.name)):
            kinds = {"property": "property", "cached_property": "property", "classmethod": "classmethod"}
            kind = next((kinds[each] for each in definition.decorators if each in kinds), "function")
            function = {
                "path": entry.path,
                "module": layout.module_name(entry.path),
                "name": entry.name,
                "kind": kind,
                "optional": _optional_parameters(fault.served, entry),
            }
        self._survey: dict[str, Any] = {
            "modules": [layout.module_name(path) for path in fault.paths],
            "sources": _sources(fault.served),
            "function": function,
            # A constant acts wherever it is used.
            "spans": [(path, *((s.first, s.last) if s.is_function else (1, 10**9))) for path, s in self.scopes],
        }

    def constant_reads(self) -> list[Script]:
        """A public number, or table of numbers, must itself be mended. Other values have many right spellings."""
        scripts = []
        for change in Difference(self._fault.reference, self._fault.served).changes:
            tree = parse_python(change.old.text) if change.old and not change.scope.is_function else None
            match tree and tree.body[0]:
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                ):
                    dotted = f"{change.scope.name}.{name}".lstrip(".")
                    numbers = value.values if isinstance(value, ast.Dict) else [value]
                    if "._" not in f".{dotted}" and all(
                        re.fullmatch(r"[\d\s.e()*/+-]+", ast.unparse(each)) for each in numbers
                    ):
                        read = (
                            f"{{k: float(v) for k, v in {dotted}.items()}}"
                            if isinstance(value, ast.Dict)
                            else f"float({dotted})"
                        )
                        module = self._fault.served.layout.module_name(change.path)
                        scripts.append([f"from {module} import {dotted.partition('.')[0]}", f"_0 = {read}"])
        return scripts

    async def generated_calls(self, count: int) -> list[Script]:
        entry, served = self._fault.entry, self._fault.served  # Its hints are the ones that the agent sees.
        if not entry or not self._survey["function"]:
            return []
        arguments = {"target": target_of(served, entry, Specification()), "count": count}
        return (await self._sandbox.run(served, "generate_calls", arguments, list[Script])).value or []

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
