"""Keeps the results of work that runs code, so that the same work is done once."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeVar

from bugs_buddy.core.memory import SharedCache

T = TypeVar("T")
_BYTES_AN_ENTRY, _BYTES_A_CHARACTER = 300, 4  # Python's objects take about this much, for the length of their repr.
_doubts: ContextVar[list[bool] | None] = ContextVar("doubts", default=None)


def doubt_result() -> None:
    """Keeps the work in hand out of the cache, since it might go otherwise another time."""
    if (doubts := _doubts.get()) is not None:
        doubts.append(True)


def is_result_doubted() -> bool:
    return bool(_doubts.get())


class ResultCache:
    """Keeps results by key, and shares work in flight. With no size it does neither. Use it from one event loop."""

    def __init__(
        self, megabytes: float = 0, turn: Callable[[], AbstractAsyncContextManager[None]] = nullcontext
    ) -> None:
        """Each piece of work is done inside `turn`, which can limit how many run at once. A cache hit takes no turn."""
        self.turn = turn
        self.is_on = bool(megabytes)
        self._kept = SharedCache[bytes, tuple[Any, int]](lambda entry: entry[1], megabytes * 1e6)
        self._in_flight: dict[bytes, asyncio.Task[tuple[Any, bool]]] = {}
        self.hits = self.misses = 0

    @property
    def size(self) -> int:
        return self._kept.size

    async def get(self, key: object, work: Callable[[], Awaitable[T]], held: Callable[[T], int] = lambda _: 0) -> T:
        """Returns the kept result, or does the work.

        The key's repr must hold all that the result depends on. Callers share the result, so none may change it.
        `held` gives the bytes that a result holds beyond what its repr shows.
        """
        if not self.is_on:
            self.misses += 1
            async with self.turn():
                return await work()
        digest = hashlib.sha256(repr(key).encode()).digest()
        result: T
        if kept := self._kept.get(digest):
            self.hits += 1
            result, _ = kept
            return result
        if digest in self._in_flight:
            self.hits += 1
        else:
            self.misses += 1
            self._in_flight[digest] = asyncio.create_task(self._do(digest, work, held))
            # Everyone who waited for it may have left.
            self._in_flight[digest].add_done_callback(lambda task: task.cancelled() or task.exception())
        result, is_doubted = await asyncio.shield(self._in_flight[digest])
        if is_doubted:
            doubt_result()
        return result

    async def _do(self, digest: bytes, work: Callable[[], Awaitable[T]], held: Callable[[T], int]) -> tuple[T, bool]:
        _doubts.set(doubts := list[bool]())
        try:
            async with self.turn():
                result = await work()
        finally:
            del self._in_flight[digest]
        if not doubts:
            self._kept[digest] = result, _BYTES_AN_ENTRY + _BYTES_A_CHARACTER * len(repr(result)) + held(result)
        return result, bool(doubts)
