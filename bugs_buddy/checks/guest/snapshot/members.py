"""Says what a class is called, and which attributes its instances have."""

from __future__ import annotations

import functools
import inspect
import sys
from typing import Any

from ....sandbox.guest import codebase


@functools.cache
def class_name(cls: type) -> str:
    """Returns the first public name in its ancestry, so that a private class may be renamed."""
    return next(each.__name__ for each in cls.__mro__ if not each.__name__.startswith("_"))


@functools.cache
def ancestry(cls: type) -> tuple[str, ...]:
    """Returns the full names of the class and its bases, less the private ones."""
    public = (each for each in cls.__mro__[:-1] if not each.__name__.startswith("_"))
    return tuple(full_name(each) or f".{each.__name__}" for each in public)


def full_name(definition: Any) -> str | None:
    """Names a class or function that can be imported, as in `json.JSONDecodeError`.

    One of the codebase's has no package, as in `.Overdrawn`, since a fix may move it to another module.
    """
    module, path = getattr(definition, "__module__", None), getattr(definition, "__qualname__", None)
    if not isinstance(module, str) or not isinstance(path, str):
        return None
    found: Any = sys.modules.get(module)
    for name in path.split("."):
        found = getattr(found, name, None)
    if found is not definition:
        return None
    return f".{path}" if codebase.file_of(module) else f"{module.partition('.')[0]}.{path}"


def stored(value: Any) -> dict[str, Any]:
    """Returns all that is in the object's `__dict__` and slots, without running its code. Don't change the result."""
    try:
        found: dict[str, Any] = object.__getattribute__(value, "__dict__")
    except AttributeError:
        found = {}
    kind: type = type(value)
    if slots := _slots(kind):
        found = dict(found)
        for name, slot in slots:
            try:
                found[name] = slot.__get__(value)
            except AttributeError:
                continue
    return found


def public_attributes(value: Any) -> list[tuple[str, Any]]:
    """Returns the stored public attributes, in order of name."""
    found = stored(value)
    return [(name, found[name]) for name in _public(tuple(found))]


@functools.lru_cache(1000)
def _public(names: tuple[Any, ...]) -> list[str]:
    return sorted(name for name in names if isinstance(name, str) and not name.startswith("_"))


@functools.cache
def properties(kind: type) -> list[str]:
    members = _members(kind)
    names = {name for name, member in members if isinstance(member, property | functools.cached_property)}
    return sorted(name for name in names if not name.startswith("_"))


@functools.cache
def _slots(kind: type) -> list[tuple[str, Any]]:
    members = _members(kind)
    return [(name, member) for name, member in members if inspect.ismemberdescriptor(member) and name[:2] != "__"]


def _members(kind: type) -> list[tuple[str, Any]]:
    return [(name, member) for cls in kind.__mro__ for name, member in vars(cls).items()]
