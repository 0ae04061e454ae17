"""Runs an investigation's jobs in the sandbox, and sets how hard it tries."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.python.suite import LIMITS as SUITE_LIMITS
from bugs_buddy.proof.certificate import SigningKey, own_runtime
from bugs_buddy.proof.plugs import Plugs, SandboxJob, SandboxResult
from bugs_buddy.proof.prove.guest.messages import Budget
from bugs_buddy.sandbox import Job, Limits, Run, Runner, SeedAndClock
from bugs_buddy.sandbox.runs import result_adapter

T = TypeVar("T")
MOST_RUNS_AT_ONCE = 4
LIMITS, _DEFAULT_SEED_AND_CLOCK = Limits(cpu_seconds=15, idle_seconds=10), SeedAndClock()
_MEMORY_FOR_TOOLS, _MEMORY_FOR_ENGINES = 64 << 20, 512 << 20  # So that the user's limit is for the user's code.


@dataclass(frozen=True)
class Effort:
    """An investigation's budgets. The defaults, an episode's, are all counts, so every machine gives one result."""

    search: Budget = field(default=Budget(inputs=1000, lines=600_000, patience=400))
    recheck: Budget = field(default=Budget(inputs=600, lines=300_000, patience=300, seed=1, gather=False))
    screening: Budget = field(default=Budget(inputs=600, lines=2_000_000, patience=0))
    """Its `inputs` are candidate patches."""
    most_patches_tested: int = 3
    use_engines: bool = False
    most_properties: int = 0
    most_refinements: int = 0
    oracles: dict[str, Any] = field(default_factory=dict)
    """Values for the fields of `Target` that turn oracles on and off."""
    ceiling: Limits | None = None
    """A user's limits on every run."""


@dataclass(frozen=True)
class InvestigationRunner:
    """Wraps the sandbox for one investigation, and applies the user's limits and sandbox plug."""

    sandbox: Runner
    key: SigningKey
    effort: Effort = field(default_factory=Effort)
    plugs: Plugs = field(default_factory=Plugs)
    runtime: str = field(default_factory=own_runtime)
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MOST_RUNS_AT_ONCE))

    @property
    def suite_limits(self) -> Limits:
        return self.effort.ceiling or SUITE_LIMITS

    async def run(
        self,
        workspace: Workspace,
        job: Job[T],
        limits: Limits = LIMITS,
        seed_and_clock: SeedAndClock = _DEFAULT_SEED_AND_CLOCK,
    ) -> Run[T]:
        if ceiling := self.effort.ceiling:
            limits = replace(
                limits,
                cpu_seconds=min(limits.cpu_seconds, ceiling.cpu_seconds),
                idle_seconds=min(limits.idle_seconds, ceiling.idle_seconds),
                memory_bytes=ceiling.memory_bytes + (_MEMORY_FOR_ENGINES if job.uses_engines else _MEMORY_FOR_TOOLS),
            )
        async with self._slots:
            if not self.plugs.sandbox:
                return await self.sandbox.run(workspace, job, limits, seed_and_clock)
            adapter = result_adapter(type(job))

            async def built_in(given: SandboxJob) -> SandboxResult:
                files = Workspace({path: File(data) for path, data in given.files.items()}, workspace.layout)
                run = await self.sandbox.run(files, type(job)(**given.arguments), limits, seed_and_clock)
                value = None if run.value is None else adapter.dump_python(run.value)
                return SandboxResult(run.ending, value, run.output)

            files = {path: file.data for path, file in workspace.files.items()}
            result = await self.plugs.execute(SandboxJob(job.name, dict(vars(job)), files), built_in)
            value = None if result.value is None else adapter.validate_python(result.value)
            return Run(result.ending, value, result.output, limits)
