"""An event loop on the pinned clock."""

from __future__ import annotations

import asyncio
import selectors
import threading

from .determinism import clock


class SkippingLoop(asyncio.SelectorEventLoop):
    """Runs on the pinned clock, so that `asyncio.sleep` takes no time."""

    def __init__(self) -> None:
        super().__init__(_SkippingSelector())
        self._began = clock.now_ns

    def time(self) -> float:
        return (clock.now_ns - self._began) / 1e9


class _SkippingSelector(selectors.SelectSelector):
    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        waits_for_thread = timeout is None or threading.active_count() > 1
        events = super().select(timeout if waits_for_thread else 0)
        if timeout and not events:
            clock.skip(timeout + 1e-9)
        return events
