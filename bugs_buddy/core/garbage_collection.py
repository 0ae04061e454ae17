"""How often a process of our own looks for garbage."""

import gc

_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def collect_rarely() -> None:
    """Modules and syntax trees are most of what is allocated, and collecting among them takes a third of the time."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
