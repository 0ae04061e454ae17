"""Tunes the garbage collector for work that makes many objects and little garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def collect_rarely() -> None:
    """Collects less often. Modules and syntax trees are seldom garbage, and scanning them took a third of the time."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)


@contextmanager
def collection_paused() -> Iterator[None]:
    """Collects nothing for a moment, in a process whose settings are not ours to change for good."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
