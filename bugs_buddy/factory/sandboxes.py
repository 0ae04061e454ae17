"""The pair of sandboxes that tasks are made in, and a cache of their runs."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from bugs_buddy.checks.guest.jobs import ObserveTests, Replay, RunWitness
from bugs_buddy.core.config import SandboxLevel
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.guest.jobs import RunTests
from bugs_buddy.sandbox import Job, Limits, Run, Runner, Sandbox, SeedAndClock, Sessions
from bugs_buddy.sandbox.cache import ResultCache

T = TypeVar("T")
_CLOCK_STEP_NS = 1_234_567_891  # Odd in every unit, and small enough to stay on the same day.
_CACHE_MEGABYTES = 20
_DEFAULT_LIMITS, _DEFAULT_SEED_AND_CLOCK = Limits(), SeedAndClock()


@dataclass(frozen=True)
class Sandboxes:
    """A sandbox's hash seed is fixed when it starts, so it takes two to show that nothing depends on hash order."""

    main: Runner
    rehashed: Sandbox

    def seeded_runs(self, count: int) -> list[tuple[Runner, SeedAndClock]]:
        """Returns ways to run that differ in randomness, clock and hash order. The first is the way an episode runs."""
        epoch = SeedAndClock().epoch_ns or 0
        sandboxes = self.main, self.rehashed
        return [(sandboxes[each % 2], SeedAndClock(each, epoch + each * _CLOCK_STEP_NS)) for each in range(count)]

    async def sessions(self) -> Sessions:
        return await self.rehashed.sessions()

    def caching(self, healthy: Workspace) -> Sandboxes:
        """Returns the same sandboxes, with a cache for the runs that one codebase's tasks repeat."""
        return Sandboxes(CachingRunner(self.main, healthy), self.rehashed)


@contextlib.contextmanager
def open_sandboxes(weakest: SandboxLevel) -> Iterator[Sandboxes]:
    with contextlib.closing(Sandbox(weakest)) as sandbox, contextlib.closing(Sandbox(weakest, hash_seed=1)) as rehashed:
        yield Sandboxes(sandbox, rehashed)


class CachingRunner:
    """Wraps a sandbox. All of a codebase's tasks have the same healthy code, so most runs on that are repeats."""

    def __init__(self, sandbox: Runner, healthy: Workspace) -> None:
        self._sandbox, self._healthy = sandbox, healthy
        self._runs = ResultCache(_CACHE_MEGABYTES)
        self._replays = ResultCache(_CACHE_MEGABYTES)  # Replays are large, and would crowd out the rest.

    async def run(
        self,
        workspace: Workspace,
        job: Job[T],
        limits: Limits = _DEFAULT_LIMITS,
        seed_and_clock: SeedAndClock = _DEFAULT_SEED_AND_CLOCK,
    ) -> Run[T]:
        if isinstance(job, Replay) and self._has_healthy_source(workspace):
            workspace = self._healthy  # Scripts never import tests.
        work = functools.partial(self._sandbox.run, workspace, job, limits, seed_and_clock)
        if isinstance(job, ObserveTests) and not job.is_trial and self._has_healthy_source(workspace):
            modules = [workspace.files[path].digest for path in job.paths]  # The other tests make no difference.
            return await self._replays.get((job, modules, seed_and_clock, limits), work)
        is_repeated = isinstance(job, RunWitness) or (
            isinstance(job, RunTests | Replay) and self._has_healthy_source(workspace)
        )
        if not is_repeated:
            return await work()
        # The grader runs the same tests under looser limits, and can use this result.
        key = job, workspace.digest, seed_and_clock, None if isinstance(job, RunTests) else limits
        return await (self._replays if isinstance(job, Replay) else self._runs).get(key, work)

    def _has_healthy_source(self, workspace: Workspace) -> bool:
        return not any(map(workspace.layout.is_source, workspace.changed_since(self._healthy)))
