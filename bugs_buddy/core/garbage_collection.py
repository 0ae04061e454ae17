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
    if not gc.isenabled():  # Another thread's pause may be about to end, and must not be begun again.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
