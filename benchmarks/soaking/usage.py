"""What an idle server holds, and whether that is growing."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import psutil

Usage = dict[str, float]
STORE_MB = 4
# How much each may grow: a share of its level, and an amount. Workers come and go with the load, and the store on disk
# fills too slowly to reach its bound.
ALLOWED = {
    "server MB": (0.05, 0),
    "worker MB": (0.1, 0),
    "descriptors": (0, 8),
    "threads": (0, 8),
    "processes": (0, 3),
    "disk MB": (0.1, STORE_MB),
}


def usage_of(server: psutil.Process, folders: Sequence[Path]) -> Usage:
    workers = []
    for each in server.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            workers.append(each.memory_info().rss)
    return {
        "server MB": server.memory_info().rss / 1e6,
        "worker MB": median(workers or [0]) / 1e6,
        "descriptors": server.num_fds(),
        "threads": server.num_threads(),
        "processes": 1 + len(workers),
        "disk MB": sum(map(_bytes_in, folders)) / 1e6,
    }


def _bytes_in(top: Path) -> int:
    total = 0
    for folder, inner, files in os.walk(top):
        for name in (*inner, *files):
            with contextlib.suppress(FileNotFoundError):
                total += 512 * os.lstat(os.path.join(folder, name)).st_blocks
    return total


def growth(samples: Sequence[float]) -> float:
    """Returns the rise from the first sample to the last along their Theil-Sen line, which no outlier can tilt."""
    slopes = [(b - a) / (j - i) for (i, a), (j, b) in itertools.combinations(enumerate(samples), 2)]
    return median(slopes) * (len(samples) - 1)


def is_flat(name: str, samples: Sequence[float]) -> bool:
    share, amount = ALLOWED[name]
    return growth(samples) <= share * median(samples) + amount
