"""Runs the audit's scripts on any version of a task's code, with a budget for each."""

from __future__ import annotations

from dataclasses import replace

from bugs_buddy.checks.guest.jobs import Watch
from bugs_buddy.checks.guest.messages import Watched
from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault import Fault
from bugs_buddy.factory.hidden_checks import direct_calls
from bugs_buddy.factory.parts import part_of
from bugs_buddy.factory.recording import sources_of
from bugs_buddy.sandbox import Limits, Runner

_LIMITS = Limits(cpu_seconds=20, idle_seconds=20)


class Surveyor:
    def __init__(self, sandbox: Runner, fault: Fault) -> None:
        part, self._sandbox = part_of(fault), sandbox
        modules = [fault.served.layout.module_name(path) for path in fault.paths]
        function, _ = direct_calls(fault.served, fault.reference, part)
        self._job = Watch([], part.spans, modules, sources_of(fault.served), function)

    async def on(self, workspace: Workspace, scripts: list[Script]) -> list[Watched]:
        run = await self._sandbox.run(workspace, replace(self._job, scripts=scripts), _LIMITS)
        if run.value is not None:
            return run.value
        if len(scripts) <= 1:
            return [Watched() for _ in scripts]
        half = len(scripts) // 2  # One script took the whole process down.
        return await self.on(workspace, scripts[:half]) + await self.on(workspace, scripts[half:])
