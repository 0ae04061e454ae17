"""Works on several things at once, and reports on them in order."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def abandon(futures: Iterable[asyncio.Future[Any]]) -> None:
    """Cancels the futures, without logging the errors of any that had failed."""
    for each in futures:
        if not each.cancel() and not each.cancelled():
            each.exception()


async def in_turns(
    work: Callable[[T], Awaitable[R]], items: Sequence[T], on_done: Callable[[T, R], object], at_once: int | None = None
) -> list[R]:
    """Runs `work` on several items at once, by default one more than the cores, and calls `on_done` in order."""
    turns = asyncio.Semaphore(at_once or cores() + 1)

    async def one(item: T) -> R:
        async with turns:
            return await work(item)

    running, results = [asyncio.create_task(one(item)) for item in items], []
    try:
        for item, each in zip(items, running, strict=True):
            results.append(await each)
            on_done(item, results[-1])
    finally:
        for each in running:
            each.cancel()
        await asyncio.gather(*running, return_exceptions=True)
    return results
