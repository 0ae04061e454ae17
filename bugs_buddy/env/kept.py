"""Keeps what a pack's own code does, for all of a host's tasks and from one start to the next."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from bugs_buddy.core.garbage_collection import collection_paused
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.guest.suite_result import SuiteResult
from bugs_buddy.sandbox import Job, Limits, Run, Sandbox, SeedAndClock
from bugs_buddy.sandbox.cache import ResultCache, is_result_doubted
from bugs_buddy.sandbox.runs import result_adapter

T = TypeVar("T")
_DEFAULT_LIMITS, _DEFAULT_SEED_AND_CLOCK = Limits(), SeedAndClock()


class Kept:
    """Stands in front of a sandbox, and keeps results in memory and in its store. Give it no code of an agent's.

    Nothing that rests on a run that hit a limit is kept. Work here takes no turn in the host's queue, since its
    caller may hold one.
    """

    def __init__(self, sandbox: Sandbox, megabytes: float) -> None:
        """With no megabytes, it keeps nothing."""
        self._sandbox, self._memory = sandbox, ResultCache(megabytes)
        self._store = sandbox.store if megabytes else None

    async def run(
        self,
        workspace: Workspace,
        job: Job[T],
        limits: Limits = _DEFAULT_LIMITS,
        seed_and_clock: SeedAndClock = _DEFAULT_SEED_AND_CLOCK,
    ) -> Run[T]:
        """Does as `Sandbox.run` does, but once. Callers share the result, so none may change it."""

        def restore(stored: Any) -> Run[T]:
            return Run("finished", result_adapter(type(job)).validate_python(stored["value"]), stored["output"], limits)

        return await self._get(
            workspace,
            (job, limits, seed_and_clock),
            lambda: self._sandbox.run(workspace, job, limits, seed_and_clock),
            restore,
            lambda run: not (isinstance(run.value, SuiteResult) and run.value.status),
        )

    async def result(
        self,
        workspace: Workspace,
        key: object,
        work: Callable[[], Awaitable[T]],
        kind: object,
        is_lasting: Callable[[T], bool] = lambda _: True,
    ) -> T:
        """Returns what was found out about a workspace, or does the work.

        Args:
            workspace: The files that the result is about.
            key: Its repr holds all else that the result depends on.
            work: Finds the result, which is made of dataclasses and what JSON can hold.
            kind: The result's type.
            is_lasting: Whether a result goes to disk. A failure should not, if it may have come by chance.
        """
        return await self._get(workspace, key, work, _adapter(kind).validate_python, is_lasting)

    async def _get(
        self,
        workspace: Workspace,
        key: object,
        work: Callable[[], Awaitable[T]],
        restore: Callable[[Any], T],
        is_lasting: Callable[[T], bool],
    ) -> T:
        key = key, workspace.digest, workspace.layout

        async def from_disk_or_afresh() -> T:
            if not (store := self._store):
                return await work()
            whole_key = key, await self._conditions(workspace)
            if stored := await asyncio.to_thread(store.get, whole_key):
                return await asyncio.to_thread(_restored, stored, restore)
            result = await work()
            if not is_result_doubted() and is_lasting(result):
                await asyncio.to_thread(lambda: store.put(whole_key, json.dumps(result, default=vars).encode()))
            return result

        return await self._memory.get(key, from_disk_or_afresh)

    async def _conditions(self, workspace: Workspace) -> object:
        """Returns what may differ between two servers on one machine, and change what a run does."""
        sandbox = self._sandbox
        return await sandbox.level(), sandbox.hash_seed, workspace.layout.needs_session and await sandbox.sessions()


@collection_paused()
def _restored(stored: bytes, restore: Callable[[Any], T]) -> T:
    return restore(json.loads(stored))


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
