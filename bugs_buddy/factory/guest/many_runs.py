"""Sets a process up to run thousands of scripts, each on a budget."""

from __future__ import annotations

import gc
from importlib.machinery import SourceFileLoader
from types import ModuleType

from ...sandbox.guest.tracer import untraced

_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # Each run makes thousands, and few of them are garbage in cycles.
_exec_module = SourceFileLoader.exec_module


def prepare_for_many_runs() -> None:
    """Collects garbage less often, and has modules load with tracing off.

    The first script to need a large module would otherwise seem to hang.
    """
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    SourceFileLoader.exec_module = _load  # type: ignore[method-assign,assignment]


def _load(loader: SourceFileLoader, module: ModuleType) -> None:
    with untraced():
        _exec_module(loader, module)
