"""Turns the pipeline's synchronous callbacks into MCP's progress notifications."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from mcp.server.mcpserver import Context

Notify = Callable[[int, int | None, str], None]
"""How much is done, of how much, and what is happening."""


@asynccontextmanager
async def notifying(context: Context) -> AsyncIterator[Notify]:
    """Yields a function that sends a notification. All of them are sent before the block ends."""
    loop, waiting = asyncio.get_running_loop(), asyncio.Queue[tuple[int, int | None, str] | None]()

    def notify(done: int, total: int | None, what: str) -> None:
        loop.call_soon_threadsafe(waiting.put_nowait, (done, total, what))

    async def send() -> None:
        last = -1
        while note := await waiting.get():
            done, total, what = note
            if done > last:  # The protocol wants it to rise each time.
                await context.report_progress(last := done, total, what)

    sending = asyncio.create_task(send())
    try:
        yield notify
        loop.call_soon(waiting.put_nowait, None)
        await sending
    finally:
        sending.cancel()
