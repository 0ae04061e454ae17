"""Tunes the garbage collector in our own commands."""

import gc

_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def collect_rarely() -> None:
    """Collects less often. Modules and syntax trees are seldom garbage, and scanning them took a third of the time."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
