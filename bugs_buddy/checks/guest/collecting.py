"""Keeps Python's full garbage collections out of the time that a script is given.

A search holds millions of small lists, and one collection of them can take longer than a script's time limit.
"""

from __future__ import annotations

import gc
import sys

_NEVER = 1 << 30
_GROWTH, _RUNS_BETWEEN_LOOKS = 1.5, 10


class Collector:
    """Takes over the full collections in this process. Young objects are still collected at any time."""

    def __init__(self) -> None:
        gc.set_threshold(*gc.get_threshold()[:2], _NEVER)
        self._blocks, self._runs = sys.getallocatedblocks(), 0

    def between_runs(self) -> None:
        """Collects if the heap has grown much since the last time."""
        self._runs += 1
        if self._runs % _RUNS_BETWEEN_LOOKS == 0 and sys.getallocatedblocks() > _GROWTH * self._blocks:
            gc.collect()
            self._blocks = sys.getallocatedblocks()
