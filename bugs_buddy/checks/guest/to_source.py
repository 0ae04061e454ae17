"""Writes a live value as source that would make it again."""

from __future__ import annotations

import argparse
import array
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import inspect
import ipaddress
import pathlib
import re
import sys
import uuid
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

from ...sandbox.guest import codebase
from ...sandbox.guest.folders import ALIAS
from . import values

LONGEST_SOURCE = 4000
_DEEPEST = 10
_MOST_WRITTEN_OUT = 8
_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})
_BUILT_FROM_TEXT = frozenset({decimal.Decimal, fractions.Fraction, uuid.UUID})
_ADDRESSES = (ipaddress.IPv4Address, ipaddress.IPv6Address, ipaddress.IPv4Network, ipaddress.IPv6Network)
_DATES = frozenset({datetime.date, datetime.datetime, datetime.time, datetime.timedelta, datetime.timezone})
_FRAMEWORKS = frozenset({argparse.ArgumentParser})
CONTAINERS = frozenset({list, tuple, set, frozenset, dict})
TEST_FRAMEWORK = ("_pytest", "pytest", "pluggy", "unittest.case", "unittest.async_case", f"{ALIAS}.")


class NoSourceError(Exception):
    """The value cannot be written as source."""


def is_builtin_data(value: Any, depth: int = 0) -> bool:
    """Says whether the value is made of built-in data alone."""
    kind = type(value)
    if kind is str:
        return codebase.scratch not in value
    if kind not in CONTAINERS or depth > _DEEPEST:
        return kind in _ATOMS
    return all(is_builtin_data(item, depth + 1) for item in (value.items() if kind is dict else value))


class Library:
    """The modules under test, as opposed to their tests."""

    def __init__(self, sources: Collection[str]) -> None:
        self._sources = frozenset(sources)
        self._exports: dict[int, list[tuple[str, str]]] = {}
        self._indexed_modules = 0

    def has_module(self, name: object) -> bool:
        return codebase.file_of(name) in self._sources

    def has_file(self, path: str) -> bool:
        return path in self._sources

    def owns(self, value: Any) -> bool:
        kind = type(value)
        if issubclass(kind, ModuleType):
            return self.has_module(value.__name__)
        if kind is MethodType or kind is BuiltinMethodType:
            return self.owns(value.__self__)
        if kind is FunctionType or kind is functools._lru_cache_wrapper:
            return self.has_module(value.__module__)
        if kind in (list, dict, set):
            return self.export_of(value) is not None
        if any(self.has_module(cls.__module__) for cls in (value if issubclass(kind, type) else kind).__mro__):
            return True
        return self._has_made(value)

    def _has_made(self, value: Any) -> bool:
        """Says whether the value is one that the library made with a framework, such as its app or a command."""
        kind = type(value)
        if issubclass(kind, (type, enum.Enum)) or not (codebase.is_dependency(kind.__module__) or kind in _FRAMEWORKS):
            return False
        return bool(self.export_of(value)) and not any(
            each is value for each in vars(sys.modules[kind.__module__]).values()
        )

    def export_of(self, value: Any) -> tuple[str, str] | None:
        """Returns the most public module and name that hold the value."""
        if self._indexed_modules != len(sys.modules):
            self._indexed_modules = len(sys.modules)
            places = [
                (module, name) for module in list(sys.modules) if self.has_module(module) for name in _names(module)
            ]
            places.sort(key=lambda place: (place[1].startswith("_"), "._" in place[0], place[0].count("."), place))
            self._exports = {}
            for module, name in places:
                self._exports.setdefault(id(vars(sys.modules[module])[name]), []).append((module, name))
        held = [
            (module, name)
            for module, name in self._exports.get(id(value), ())
            if vars(sys.modules.get(module, sys)).get(name) is value
        ]
        # Its own module, or a package above that: a fix may drop the import from any other.
        home = f"{getattr(value, '__module__', '')}." if held else ""
        return min(held, key=lambda place: not home.startswith(f"{place[0]}."), default=None)


def _names(module: str) -> list[str]:
    return [name for name in vars(sys.modules[module]) if name.isidentifier() and not name.startswith("__")]


class SourceWriter(ABC):
    """Writes values as source. A subclass says where that source will run, and so what names it can use."""

    def __init__(self, library: Library) -> None:
        self.library = library

    @abstractmethod
    def known(self, value: Any) -> str | None:
        """Returns the name that the value already has in the script, if any."""

    @abstractmethod
    def imported(self, module: str, name: str | None) -> str:
        """Has the script import this, and returns what it is called there."""

    def source_of(self, value: Any, depth: int = 0) -> str:
        if depth > _DEEPEST:
            raise NoSourceError
        text = self._atom(value) or self.known(value) or self._compound(value, depth + 1)
        if len(text) > LONGEST_SOURCE:
            raise NoSourceError
        return text

    def arguments(self, args: Iterable[str], keywords: dict[str, str]) -> str:
        named = [f"{key}={text}" if key.isidentifier() else f"**{{{key!r}: {text}}}" for key, text in keywords.items()]
        return ", ".join([*args, *named])

    def _atom(self, value: Any) -> str | None:
        kind = type(value)
        if kind is int and value.bit_length() > LONGEST_SOURCE:
            raise NoSourceError
        if kind is str and codebase.root in value:
            return repr(codebase.stable(value))
        return values.source(value) if kind in _ATOMS and is_builtin_data(value) else None

    def _compound(self, value: Any, depth: int) -> str:
        kind = type(value)
        if kind not in (tuple, frozenset) and self._is_exported(value) and (place := self.library.export_of(value)):
            return self.imported(*place)
        if kind in CONTAINERS:
            return self._container(value, depth)
        if kind in _BUILT_FROM_TEXT:
            return f"{self.source_of(kind)}({str(value)!r})"
        if kind in _DATES and type(getattr(value, "tzinfo", None)) in (type(None), datetime.timezone):
            return repr(value).replace("datetime.", self.imported("datetime", None) + ".")
        if kind in (range, bytearray, type(...), type(NotImplemented)):
            return repr(value)
        if kind is slice:
            return f"slice{self.source_of((value.start, value.stop, value.step), depth)}"
        if kind is re.Pattern:
            return f"{self.imported('re', None)}.compile({value.pattern!r}, {value.flags})"
        if kind in (collections.OrderedDict, collections.Counter):
            return f"{self.source_of(kind)}({self._container(dict(value), depth)})"
        if issubclass(kind, pathlib.Path) or (kind.__module__.startswith("_pytest.") and hasattr(kind, "__fspath__")):
            return f"{self.imported('pathlib', 'Path')}({self.source_of(str(value))})"
        if issubclass(kind, enum.Enum) and str(value.name).isidentifier():
            return f"{self.source_of(kind, depth)}.{value.name}"
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return f"{self.source_of(kind, depth)}({', '.join(self.source_of(item, depth) for item in value)})"
        if dataclasses.is_dataclass(kind):
            fields = {each.name: getattr(value, each.name, None) for each in dataclasses.fields(kind) if each.init}
            written = {name: self.source_of(item, depth) for name, item in fields.items()}
            return f"{self.source_of(kind, depth)}({self.arguments([], written)})"
        return self.rebuilt(value, depth) or self._by_name(value, depth)

    def rebuilt(self, value: Any, depth: int) -> str | None:
        """Writes an array or another outside class's value by its contents, which can then be varied."""
        kind: Any = type(value)
        if codebase.defines(kind):
            return None
        if kind.__module__ == "numpy" and hasattr(kind, "tolist"):
            return self._numpy(value, depth)
        if issubclass(kind, _ADDRESSES):
            arguments: tuple[Any, ...] = (str(value),)
        elif kind is array.array:
            arguments = value.typecode, value.tolist()
        elif kind is collections.deque:
            arguments = list(value), value.maxlen
        else:
            return None
        return f"{self.source_of(kind, depth)}({', '.join(self.source_of(each, depth) for each in arguments)})"

    def _numpy(self, value: Any, depth: int) -> str:
        is_array = type(value).__name__ == "ndarray"
        if value.size > LONGEST_SOURCE or value.dtype.kind not in "biufcU" or (value.shape and not is_array):
            raise NoSourceError
        numpy, items = self.imported(self._importable("numpy"), None), self.source_of(value.tolist(), depth)
        element = f"{numpy}.{value.dtype.type.__name__}"
        if not is_array:
            return f"{element}({items})"
        if not value.size:  # A list with no items cannot give the other dimensions.
            return f"{numpy}.zeros({value.shape}, {element})"
        return f"{numpy}.array({items}, {element})"

    def _is_exported(self, value: Any) -> bool:
        return type(value) in (list, dict, set, object) or self.library.owns(value)

    def _container(self, value: Any, depth: int) -> str:
        if len(value) > LONGEST_SOURCE:
            raise NoSourceError
        if type(value) is dict:
            pairs = (f"{self.source_of(key, depth)}: {self.source_of(item, depth)}" for key, item in value.items())
            return "{" + ", ".join(pairs) + "}"
        items = [values.Code(self.source_of(item, depth)) for item in value]
        if type(value) is list and len(value) > _MOST_WRITTEN_OUT:
            if len(set(items)) == 1 and type(value[0]) in _ATOMS:
                return f"[{items[0].text}] * {len(value)}"
            if all(type(item) is int and item == value[0] + at for at, item in enumerate(value)):
                return f"list(range({value[0]}, {value[-1] + 1}))"
        if type(value) in (list, tuple):
            return values.source(type(value)(items))
        return f"{type(value).__name__}({values.source(sorted(items, key=values.source))})"

    def _by_name(self, value: Any, depth: int) -> str:
        """Writes a module, class, function or method that can be imported."""
        if inspect.ismodule(value):
            return self.imported(self._importable(value.__name__), None)
        if not (inspect.isroutine(value) or inspect.isclass(value)):
            raise NoSourceError
        owner = getattr(value, "__self__", getattr(value, "__objclass__", None))
        if owner is not None and not inspect.ismodule(owner) and not inspect.isclass(value):
            return f"({self.source_of(owner, depth)}).{value.__name__}"
        module = self._importable(getattr(value, "__module__", None))
        path = getattr(value, "__qualname__", "").split(".")
        found: Any = sys.modules[module]
        for name in path:
            found = getattr(found, name, None)
        if found is not value:
            raise NoSourceError
        if module == "builtins" or value is open:
            return ".".join(path)
        return ".".join([self.imported(_usual_home(module, path[0]), path[0]), *path[1:]])

    def _importable(self, module: object) -> str:
        if not isinstance(module, str) or module not in sys.modules or module.startswith(TEST_FRAMEWORK):
            raise NoSourceError
        is_standard = module.partition(".")[0] in sys.stdlib_module_names
        if is_standard or self.library.has_module(module) or codebase.is_dependency(module):
            return module
        raise NoSourceError


def _usual_home(module: str, name: str) -> str:
    """Returns where a user imports the name from: `django.test` and not `django.test.client`, or `sqlite3`."""
    value, parts = vars(sys.modules[module]).get(name), module.split(".")
    packages = [".".join(parts[:length]) for length in range(1, len(parts)) if codebase.is_dependency(module)]
    if module.startswith("_") and module in sys.stdlib_module_names:
        packages.append(module[1:])
    return next(
        (each for each in packages if each in sys.modules and vars(sys.modules[each]).get(name, ...) is value), module
    )


def bind(names: dict[str, Any], name: str, value: Any) -> str:
    """Adds the value to `names` without hiding anything else, and returns what it is called there."""
    while names.setdefault(name, value) is not value:
        name += "_"
    return name
