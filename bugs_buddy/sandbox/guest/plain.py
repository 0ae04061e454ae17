"""Any value as typed plain data, so that it can be compared outside the process that made it.

Atoms stay as they are. Anything else is a list that begins with its kind. An object's public attributes are a dict.
No `__eq__` of the code's takes part, nor any private state.
"""

from __future__ import annotations

import collections
import datetime
import decimal
import enum
import fractions
import functools
import hashlib
import inspect
import io
import itertools
import json
import pathlib
import re
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from . import codebase

_MOST_ITEMS = 400
_MOST_NODES = 3000
_MOST_DRAINED = 60
_DEEPEST = 8
_LONGEST_TEXT = 4000
_ATOMS = (int, float, str, bytes)
_COLLECTIONS = (Mapping, Sequence, Set)
_BUILT_IN = frozenset({list, tuple, dict, set, frozenset})
_END = object()
_is_a = functools.cache(issubclass)  # An abstract class answers through Python, which is slow.
SHOWN_AS_TEXT = (
    *(datetime.date, datetime.time, datetime.timedelta, datetime.tzinfo),
    *(fractions.Fraction, uuid.UUID, pathlib.PurePath, range, slice, re.Pattern),
)


def plain(value: Any, *, thorough: bool = False) -> Any:
    """`thorough` also reads properties and iterates, which runs the object's code and may change it."""
    if value is None or type(value) is bool or type(value) is float:
        return value
    # Python 3.11 is slow in every frame while a tracer is set. In later versions it is setting one that is slow.
    if sys.version_info >= (3, 12) or type(value) in _ATOMS or not (tracer := sys.gettrace()):
        return _Reader(thorough).read(value, 0)
    sys.settrace(None)
    try:
        return _Reader(thorough, tracer).read(value, 0)
    finally:
        sys.settrace(tracer)


@functools.cache
def class_name(cls: type) -> str:
    """The first public name in its ancestry, so that a private class may be renamed."""
    return next(each.__name__ for each in cls.__mro__ if not each.__name__.startswith("_"))


class _Reader:
    def __init__(self, thorough: bool, tracer: Any = None) -> None:
        self._thorough, self._tracer = thorough, tracer
        self._nodes_left = _MOST_NODES
        self._open: set[int] = set()

    def read(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if value is None or kind is bool or kind is float:
            return value
        if kind is int:
            return value if value.bit_length() < 256 else ["int", _text(hex(value))]
        if kind is str:
            return _text(value)
        if kind is bytes or kind is bytearray:
            return [kind.__name__, _text(value.decode("latin-1"))]
        self._nodes_left -= 1
        if depth > _DEEPEST or self._nodes_left < 0 or id(value) in self._open:
            return ["..."]
        self._open.add(id(value))
        try:
            return self._compound(value, kind, depth + 1)
        finally:
            self._open.discard(id(value))

    def _compound(self, value: Any, kind: Any, depth: int) -> Any:
        if kind is list or kind is tuple:
            return self._sequence(kind.__name__, value, depth)
        if _is_ordinary_object(kind):
            return self._object(value, kind, depth)
        if issubclass(kind, enum.Enum):
            return ["enum", kind.__name__, value.name]
        if issubclass(kind, BaseException):
            return ["exception", class_name(kind)]
        if issubclass(kind, type):
            return ["class", class_name(value)]
        if _is_a(kind, Iterator) and not _is_a(kind, io.IOBase):
            return ["iterator", self._attempt(lambda: self._drain(value, depth)) if self._thorough else None]
        if kind.__module__ == "unittest.mock":
            return ["mock", getattr(value, "call_count", None)]
        if issubclass(kind, decimal.Decimal):
            return ["Decimal", float(value) if value.is_finite() else str(value)]
        if kind is complex:
            return ["complex", value.real, value.imag]
        if _is_a(kind, SHOWN_AS_TEXT):
            return [kind.__name__, _text(str(value))]
        if _is_a(kind, (io.StringIO, io.BytesIO)):
            return [kind.__name__, self._attempt(lambda: self.read(value.getvalue(), depth))]
        if _is_a(kind, _COLLECTIONS) or _is_a(kind, collections.abc.ValuesView):
            return self._attempt(lambda: self._contents(value, depth))
        if kind.__name__ in ("SimpleNamespace", "Namespace"):
            return self._object(value, kind, depth)
        return ["callable" if callable(value) else class_name(kind)]

    def _contents(self, value: Any, depth: int) -> Any:
        if isinstance(value, Mapping):
            entries = self._run(value, lambda: list(value.items()))
            pairs = [[self.read(key, depth), self.read(item, depth)] for key, item in entries[:_MOST_ITEMS]]
            ordered = isinstance(value, collections.OrderedDict)
            if not ordered and len(pairs) > 1:
                pairs.sort(key=lambda pair: json.dumps(pair[0]))
            return ["dict", self._length(value), pairs]
        if isinstance(value, Set):
            items = self._items(value, _MOST_ITEMS, depth) if self._length(value) <= _MOST_ITEMS else []
            return ["set", self._length(value), sorted(items, key=json.dumps)]
        kind: type = type(value)
        name = "tuple" if isinstance(value, tuple) else "list" if isinstance(value, list) else class_name(kind)
        return self._sequence(name, value, depth)

    def _sequence(self, name: str, value: Any, depth: int) -> Any:
        return [name, self._length(value), self._items(value, _MOST_ITEMS, depth)]

    def _object(self, value: Any, kind: type, depth: int) -> Any:
        fields = {name: self.read(item, depth) for name, item in _stored(value, kind)}
        is_atom = issubclass(kind, _ATOMS)
        if is_atom:
            fields["(value)"] = _text(next(atom for atom in _ATOMS if issubclass(kind, atom)).__repr__(value))
        is_collection = not is_atom and _is_a(kind, _COLLECTIONS)
        if is_collection and (self._thorough or issubclass(kind, (dict, list, tuple, set))):
            fields["(items)"] = self._attempt(lambda: self._contents(value, depth))
        if self._thorough:
            for name in _properties(kind):
                fields[name] = self._attempt(self._property, value, name, depth + 2)
            if hasattr(kind, "__iter__") and not is_collection:
                fields["(items)"] = self._attempt(lambda: self._drain(value, depth))
            if hasattr(kind, "__len__"):
                fields["(length)"] = self._attempt(self._length, value)
        return ["object", class_name(kind), fields]

    def _drain(self, iterable: Iterable[Any], depth: int) -> list[Any]:
        return ["items", self._items(iterable, _MOST_DRAINED, depth)]

    def _property(self, value: Any, name: str, depth: int) -> Any:
        return self.read(self._run(value, getattr, value, name), depth)

    def _length(self, value: Any) -> Any:
        return self._run(value, len, value)

    def _items(self, iterable: Iterable[Any], most: int, depth: int) -> list[Any]:
        if self._tracer and type(iterable) not in _BUILT_IN:
            following = functools.partial(self._run, iterable, next, self._run(iterable, iter, iterable), _END)
            iterable = itertools.takewhile(lambda item: item is not _END, (following() for _ in range(most)))
        return [self.read(item, depth) for item in itertools.islice(iterable, most)]

    def _run(self, subject: Any, function: Callable[..., Any], *arguments: Any) -> Any:
        """For whatever may run the subject's own code, which the tracer must see."""
        if not self._tracer or type(subject) in _BUILT_IN:
            return function(*arguments)
        sys.settrace(self._tracer)
        try:
            return function(*arguments)
        finally:
            sys.settrace(None)

    @staticmethod
    def _attempt(read: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return read(*arguments)
        except MemoryError:
            raise
        except Exception as error:
            return outcome_of(error)


def outcome_of(error: BaseException) -> list[str]:
    """An exception by its class, never its message."""
    kind: type = type(error)
    return ["raised" if codebase.raised_on_purpose(error) else "crashed", class_name(kind)]


@functools.cache
def _is_ordinary_object(kind: type) -> bool:
    is_iterator = _is_a(kind, Iterator) and not _is_a(kind, io.IOBase)
    is_special = issubclass(kind, (enum.Enum, BaseException, type)) or kind.__module__ == "unittest.mock"
    return not (is_iterator or is_special) and codebase.defines(kind)


def _text(text: str) -> str:
    text = codebase.stable(text) if len(text) > 12 else text
    if len(text) <= _LONGEST_TEXT:
        return text
    return text[:100] + hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def _stored(value: Any, kind: type) -> list[tuple[str, Any]]:
    try:
        stored = list(object.__getattribute__(value, "__dict__").items())
    except AttributeError:
        stored = []
    for name, slot in _slots(kind):
        try:
            stored.append((name, slot.__get__(value)))
        except AttributeError:
            continue
    return [(name, item) for name, item in stored if isinstance(name, str) and not name.startswith("_")]


@functools.cache
def _slots(kind: type) -> list[tuple[str, Any]]:
    return [(name, member) for name, member in _members(kind) if inspect.ismemberdescriptor(member)]


@functools.cache
def _properties(kind: type) -> list[str]:
    return sorted({name for name, member in _members(kind) if isinstance(member, property | functools.cached_property)})


def _members(kind: type) -> list[tuple[str, Any]]:
    return [(name, member) for cls in kind.__mro__ for name, member in vars(cls).items() if not name.startswith("_")]
