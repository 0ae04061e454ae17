"""Lets a conftest or a setting load that was written for another pytest, or for plugins that the sandbox lacks."""

from __future__ import annotations

import inspect
from types import ModuleType
from typing import Any

import _pytest.compat
import _pytest.config
import _pytest.monkeypatch
import pytest

from .signatures import signature_of

_consider_conftest = pytest.PytestPluginManager.consider_conftest
_parse_warning_filter = _pytest.config.parse_warning_filter


def forgive() -> None:
    vars(_pytest.config)["parse_warning_filter"] = _warning_filter
    vars(_pytest.monkeypatch).setdefault("notset", _pytest.compat.NOTSET)  # Its name until pytest 9.
    pytest.PytestPluginManager.consider_conftest = _forgiving  # type: ignore[method-assign,assignment]


def _forgiving(manager: pytest.PytestPluginManager, conftest: ModuleType, *args: Any, **options: Any) -> None:
    names = vars(conftest)
    if "pytest_addhooks" not in names:
        for name, member in list(names.items()):
            if name.startswith("pytest_") and inspect.isfunction(member) and not _fits(manager, name, member):
                del names[name]
    _consider_conftest(manager, conftest, *args, **options)


def _warning_filter(text: str, *, escape: bool) -> tuple[Any, ...]:
    """A filter for a class of warning that does not exist here matches nothing."""
    try:
        return _parse_warning_filter(text, escape=escape)
    except (ImportError, pytest.UsageError):
        return "default", "(?!)", Warning, "", 0


def _fits(manager: pytest.PytestPluginManager, name: str, hook: Any) -> bool:
    marked = getattr(hook, "pytest_impl", None)
    name = (marked.get("specname") if isinstance(marked, dict) else None) or name
    spec = getattr(getattr(manager.hook, name, None), "spec", None)
    needed = {each.name for each in signature_of(hook).parameters.values() if _is_required(each)}
    return spec is not None and needed <= set(spec.argnames)


def _is_required(parameter: inspect.Parameter) -> bool:
    return parameter.kind is parameter.POSITIONAL_OR_KEYWORD and parameter.default is parameter.empty
