"""Undoes what a test changes in memory, so that one bad patch cannot spoil the tests for the next."""

from __future__ import annotations

import abc
import array
import builtins
import contextlib
import copy
import copyreg
import itertools
import operator
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Collection, Iterable
from types import FunctionType, SimpleNamespace
from typing import Any

import pytest

from ....languages.python.guest.swapping import loaded_modules
from ....sandbox.guest import codebase

_SEQUENCES, _MAPPINGS = (list, deque, set), (dict, defaultdict, OrderedDict, Counter)
_PLAIN_CLASSES = (type, abc.ABCMeta)  # A framework's metaclass keeps state of its own, which would then disagree.
_MOST_VALUES = 100_000


class Checkpoint:
    """Saves all that the tests' parameters and the project's modules hold. It is put back in place, so `is` holds."""

    def __init__(self, tests: Collection[pytest.Item]) -> None:
        self._tests = tests
        self._take()

    def _take(self) -> None:
        calls = [test.callspec for test in self._tests if hasattr(test, "callspec")]
        parameters = [value for call in calls for value in call.params.values()]
        self._modules, self._module_count = loaded_modules(), len(sys.modules)
        self._copies: list[tuple[Any, Any]] = []
        self._arrays: list[tuple[Any, Any]] = []
        self._slots: list[tuple[object, str, object]] = []
        self._views: list[Collection[object]] = []
        values, seen = [*parameters, *map(vars, self._modules.values())], {id(vars(builtins)), id(sys.modules)}
        for value in itertools.islice(values, _MOST_VALUES):  # The list grows as it is read.
            if id(value) not in seen:
                seen.add(id(value))
                values += self._save(value)
        self._sizes, self._items = list(map(len, self._views)), list(itertools.chain(*self._views))

    def _save(self, value: Any) -> Iterable[object]:
        """Returns the values that it holds."""
        kind = type(value)
        if kind in _SEQUENCES:
            self._copies.append((value, list(value)))
            self._views.append(value)
            return value  # type: ignore[no-any-return]
        if kind in _MAPPINGS or (kind in _PLAIN_CLASSES and codebase.file_of(value.__module__)):
            members = value if kind in _MAPPINGS else vars(value)
            self._copies.append((value, dict(members)))
            self._views += [members.keys(), members.values()]
            return [*members, *members.values()]
        if kind in (bytearray, array.array) or (kind.__name__ == "ndarray" and value.ndim and value.flags.writeable):
            self._arrays.append((value, copy.copy(value)))
        elif kind is FunctionType and codebase.file_of(value.__module__):
            return [value.__defaults__, value.__kwdefaults__, vars(value)]
        elif kind is SimpleNamespace or (type(kind) in _PLAIN_CLASSES and codebase.file_of(kind.__module__)):
            names = copyreg._slotnames(kind)  # type: ignore[attr-defined]
            slots = [(value, name, getattr(value, name)) for name in names if hasattr(value, name)]
            self._slots += slots
            items = tuple.__iter__(value) if issubclass(kind, tuple) else ()
            return [vars(value) if kind.__dictoffset__ else None, *(each for _, _, each in slots), *items]
        return value if kind in (tuple, frozenset) else ()

    def restore(self, test: pytest.Item) -> None:
        """Undoes what has changed, now that this test has run."""
        if any(finalizers[1:] for finalizers, _ in test.session._setupstate.stack.values()):
            return  # A fixture stays set up for the next test, and so must what it did.
        if len(sys.modules) != self._module_count and loaded_modules().keys() != self._modules.keys():
            self._take()  # The test imported a module, which will not do again what it did on import.
        self._module_count = len(sys.modules)
        for owner, name, value in self._slots:
            object.__setattr__(owner, name, value)
        for value, saved in self._arrays:
            with contextlib.suppress(ValueError):  # A NumPy array was given another shape.
                value[:] = saved
        # Most runs change nothing, and this test of that runs no Python.
        items = itertools.chain(*self._views)
        if list(map(len, self._views)) != self._sizes or not all(map(operator.is_, items, self._items)):
            for value, saved in reversed(self._copies):  # A key must be whole again before it is hashed.
                _refill(value, saved)


def _refill(value: Any, saved: Any) -> None:
    if isinstance(value, type):
        for name in vars(value).keys() - saved.keys():
            delattr(value, name)
        for name in (name for name in saved if vars(value).get(name, value) is not saved[name]):
            setattr(value, name, saved[name])
    else:
        value.clear()
        (value.extend if type(value) in (list, deque) else value.update)(saved)
