"""Runs the audit's scripts on any version of a task's code, with a budget for each."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel

from bugs_buddy.factory.hidden_checks import direct_calls
from bugs_buddy.factory.parts import part_of
from bugs_buddy.factory.recording import sources_of
from bugs_buddy.grading.fault import Fault
from bugs_buddy.proof.behaviour import Behaviour
from bugs_buddy.sandbox import Limits, Runner
from bugs_buddy.sandbox.guest.checking.messages import Script
from bugs_buddy.workspace import Workspace

_LIMITS = Limits(cpu_seconds=20, idle_seconds=20)


class Surveyed(BaseModel):
    behaviour: Behaviour | None = None
    """None if it went over its budget."""
    reaches: bool = False
    calls: list[tuple[int, Script]] = []
    """Of the faulty function, each after so many of the script's steps."""

    @property
    def steps(self) -> list[Any]:
        return self.behaviour.steps if self.behaviour else []

    def agrees_with(self, other: Surveyed) -> bool:
        return bool(self.behaviour and other.behaviour and self.behaviour.agrees_with(other.behaviour))


class Surveyor:
    def __init__(self, sandbox: Runner, fault: Fault) -> None:
        part, self._sandbox = part_of(fault), sandbox
        self._arguments = {
            "spans": part.spans,
            "modules": [fault.served.layout.module_name(path) for path in fault.paths],
            "sources": sources_of(fault.served),
            "function": direct_calls(fault.served, fault.reference, part)["function"],
        }

    async def on(self, workspace: Workspace, scripts: list[Script]) -> list[Surveyed]:
        arguments = {"scripts": scripts, **self._arguments}
        run = await self._sandbox.run(workspace, "watch", arguments, list[Surveyed], _LIMITS)
        if run.value is not None:
            return run.value
        if len(scripts) <= 1:
            return [Surveyed() for _ in scripts]
        half = len(scripts) // 2  # One script took the whole process down.
        return await self.on(workspace, scripts[:half]) + await self.on(workspace, scripts[half:])
