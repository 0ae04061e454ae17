"""Works on several things at once, and reports on them in order."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


async def in_turns(
    work: Callable[[T], Awaitable[R]], items: Sequence[T], on_done: Callable[[T, R], object], at_once: int | None = None
) -> list[R]:
    """By default, enough at once to keep every core busy."""
    turns = asyncio.Semaphore(at_once or (os.cpu_count() or 1) + 1)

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
