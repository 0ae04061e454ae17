"""Keeps the work of importing out of a script's budget."""

from __future__ import annotations

from importlib.machinery import SourceFileLoader
from types import ModuleType

from ...sandbox.guest.tracer import untraced

_exec_module = SourceFileLoader.exec_module


def import_untraced() -> None:
    """Has modules load with tracing off. The first script to need a large one would otherwise seem to hang."""
    SourceFileLoader.exec_module = _load  # type: ignore[method-assign,assignment]


def _load(loader: SourceFileLoader, module: ModuleType) -> None:
    with untraced():
        _exec_module(loader, module)
