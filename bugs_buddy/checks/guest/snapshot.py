"""Any value as typed plain data, so that it can be compared outside the process that made it.

Atoms stay as they are. Anything else is a list that begins with its kind, and a collection goes on with its length and
its items. An object's public attributes are a dict. No `__eq__` of the code's takes part, nor any of its private state.
What cannot be read is `["uncomparable", what it is]`.
"""

from __future__ import annotations

import collections
import functools
import io
import itertools
import marshal
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set, Sized, ValuesView
from typing import Any

from ...sandbox.guest import codebase
from ...sandbox.guest.tracer import Meter, OverBudget
from . import snapshot_external
from .comparison import sort_key
from .members import ancestry, class_name, properties, public_attributes, stored
from .snapshot_external import MOST_ITEMS
from .snapshot_leaves import LARGEST_INT, LONGEST_UNSCRUBBED, inherited_reader, int_data, leaf_reader, text_data
from .snapshot_summary import columns_of
from .uncomparable import TOO_LARGE, uncomparable_in

items_summarised = 0
"""A running total. A summary is short, so its length does not say what it cost to make."""

_MOST_NODES, _NODES_AN_OUTSIDE_OBJECT = 60_000, 4
_MOST_SENT_WHOLE, _MOST_BYTES_A_PART = 2000, 4000
_LARGEST, _MOST_CHARACTERS = MOST_ITEMS + _MOST_SENT_WHOLE, 10_000_000
_FIRST_ITEMS = 400  # Of a sequence that is too long to read.
_DEEPEST = 24  # What lies deeper is read afterwards, so that nothing here or in `json` recurses far.
_MOST_VISITS = 3  # To an object on a cycle. A graph has too many paths to follow them all.
# Properties and iteration can make new objects for ever, so each takes the reader further from the stored data.
_FURTHEST, _A_PROPERTY, _MOST_NODES_DERIVED = 8, 3, 3000
_FIRST_DRAINED, _MOST_DRAINED, _MOST_LONG_ITERATORS, _MOST_DRAINED_SIZE = 60, 2000, 4, 100_000
_FEW_LINES, _MOST_LINES = 20_000, 100_000
_UNCHANGED = frozenset({float, bool, type(None)})
_COLLECTIONS = (Mapping, Sequence, Set)
_BUILT_IN = frozenset({list, tuple, dict, set, frozenset})
_FUNCTIONS = (
    *(types.FunctionType, types.MethodType, types.BuiltinFunctionType, types.MethodDescriptorType),
    *(types.WrapperDescriptorType, types.MethodWrapperType, functools.partial, functools._lru_cache_wrapper),
)
_END = object()
_is_a = functools.cache(issubclass)  # An abstract class answers through Python, which is slow.


def plain(value: Any, *, thorough: bool = False) -> Any:
    """`thorough` also reads properties and iterates, which runs the object's code and may change it."""
    kind = type(value)
    if kind is str:
        return text_data(value)
    if value is None or kind is bool or kind is float or (kind is int and -LARGEST_INT < value < LARGEST_INT):
        return value
    # Python 3.11 is slow in every frame while a tracer is set. In later versions it is setting one that is slow.
    if sys.version_info >= (3, 12) or not (tracer := sys.gettrace()):
        return _Reader(thorough).to_send(value)
    sys.settrace(None)
    try:
        return _Reader(thorough, tracer).to_send(value)
    finally:
        sys.settrace(tracer)


def plain_in_full(value: Any) -> Any:
    """Never summarises a large value, so it is for data that stays in this process."""
    return _Reader(thorough=False).in_full(value)


def outcome_of(error: BaseException) -> list[str]:
    """Gives an exception by the name of its class and then its ancestry, and never by its message."""
    kind: type = type(error)
    return ["raised" if codebase.raised_on_purpose(error) else "crashed", class_name(kind), *ancestry(kind)]


class _Reader:
    """Reads one value. Its counts start as the class's, since most values are small and a reader is made for each."""

    _nodes = _size = _characters = _distance = _long_iterators = 0

    def __init__(self, thorough: bool, tracer: Any = None) -> None:
        self._thorough, self._tracer = thorough, tracer
        # These are by id, and hold each value so that its id is not reused.
        self._open: dict[int, Any] = {}
        self._on_cycles: dict[int, _Visits] = {}
        self._held: dict[int, Any] = {}
        self._deeper: list[tuple[Any, int]] = []

    def in_full(self, value: Any) -> Any:
        data = self.read(value)
        if not self._deeper:
            return data
        parts, distance = [data], self._distance
        for deeper, further in self._deeper:  # It grows meanwhile.
            self._distance = further
            parts.append(self.read(deeper))
        self._deeper, self._distance = [], distance
        return ["deep", len(parts), parts]

    def to_send(self, value: Any) -> Any:
        global items_summarised
        data = self.in_full(value)
        if self._size <= _MOST_SENT_WHOLE:
            return data
        items_summarised += self._size
        if data[0] == "object":  # Its small attributes stay whole, so that a report can say which is wrong.
            return [*data[:2], {name: _condensed(part) for name, part in data[2].items()}]
        return _condensed(data)

    def read(self, value: Any) -> Any:
        kind: type = type(value)
        if kind is str:
            return value if len(value) <= LONGEST_UNSCRUBBED else self._text(value)
        if kind is int:
            return value if -LARGEST_INT < value < LARGEST_INT else int_data(value)
        if value is None or kind is float or kind is bool:
            return value
        leaf, reading = _readers_of(kind)
        self._nodes += 1
        if self._nodes > _MOST_NODES:
            return ["uncomparable", TOO_LARGE]
        if leaf:
            return leaf(value)
        key, opened = id(value), self._open
        if key in opened:
            return self._cycle(key)
        if self._on_cycles and (visits := self._on_cycles.get(key)) and not visits.allows_another():
            return ["again", visits.number]
        if len(opened) >= _DEEPEST:
            return self._postponed(value)
        opened[key] = value
        try:
            return reading(self, value)
        finally:
            del opened[key]

    def _text(self, text: str) -> Any:
        if self._characters > _MOST_CHARACTERS:
            return ["uncomparable", TOO_LARGE]
        self._characters += len(text)
        return text_data(text)

    def _cycle(self, key: int) -> list[Any]:
        path = list(self._open.items())
        start = list(self._open).index(key)
        for each, value in path[start + 1 :]:
            # A fix may copy a list that an object holds, so that is counted only where there is no object.
            if type(value) not in _BUILT_IN or type(path[start][1]) in _BUILT_IN:
                self._on_cycles.setdefault(each, _Visits(value, len(self._on_cycles)))
        return ["cycle", len(path) - start]

    def _postponed(self, value: Any) -> list[Any]:
        for key, each in self._open.items():
            self._on_cycles.setdefault(key, _Visits(each, len(self._on_cycles)))
        self._deeper.append((value, self._distance))
        return ["deeper"]

    def _sequence(self, value: Any) -> list[Any]:
        return [type(value).__name__, len(value), self._items(value, len(value))]

    def _items(self, value: Any, length: int) -> list[Any]:
        if self._size + length > _LARGEST or (length > _MOST_NODES and _starts_with_a_node(value)):
            first = list(self._each(value, _FIRST_ITEMS if self._size < MOST_ITEMS else 0))
            self._size += len(first)
            return [*[self.read(item) for item in first], ["uncomparable", TOO_LARGE]]
        self._size += length
        if type(value) not in _BUILT_IN:
            return [self.read(item) for item in self._each(value, length)]
        if length > 8 and _needs_no_reading(value):
            return list(value)
        return [self.read(item) for item in (tuple(value) if self._thorough else value)]

    def _each(self, iterable: Iterable[Any], most: int) -> Iterator[Any]:
        if self._tracer and type(iterable) not in _BUILT_IN:
            following = functools.partial(self._run, iterable, next, self._run(iterable, iter, iterable), _END)
            return itertools.takewhile(lambda item: item is not _END, (following() for _ in range(most)))
        return itertools.islice(iterable, most)

    def _set(self, value: Any) -> list[Any]:
        length = self._run(value, len, value)
        if self._size + length > MOST_ITEMS:
            return ["set", length, [["uncomparable", TOO_LARGE]]]
        members = list(self._each(value, length))
        if _sorts_as_it_is(members):
            return ["set", length, self._items(sorted(members), length)]
        return ["set", length, sorted(self._items(sorted(members, key=_label), length), key=sort_key)]

    def _mapping(self, value: Any) -> list[Any]:
        length = self._run(value, len, value)
        if self._size + 2 * length > MOST_ITEMS:
            return ["dict", length, [[["uncomparable", TOO_LARGE], None]]]
        self._size += 2 * length
        entries = list(value.items()) if type(value) is dict else self._run(value, lambda: list(value.items()))
        read = self.read
        if length < 2 or isinstance(value, collections.OrderedDict):
            return ["dict", length, [[read(key), read(item)] for key, item in entries]]
        if _sorts_as_it_is(keys := [key for key, _ in entries]):
            order = sorted(range(len(keys)), key=keys.__getitem__)
            return ["dict", length, [[read(keys[at]), read(entries[at][1])] for at in order]]
        entries.sort(key=lambda entry: _label(entry[0]))
        named = sorted(((read(key), item) for key, item in entries), key=lambda entry: sort_key(entry[0]))
        pairs = [[key, read(item)] for key, item in named]
        if any(one[0] == other[0] for one, other in itertools.pairwise(pairs)):
            pairs.sort(key=sort_key)
        return ["dict", length, pairs]

    def _collection(self, value: Any) -> Any:
        contents = self._attempt(0, self._contents, value)
        if extras := snapshot_external.collection_extras(value):
            kind: type = type(value)
            return ["object", class_name(kind), {"(items)": contents, **self._parts(extras)}]
        return contents

    def _contents(self, value: Any) -> list[Any]:
        kind: type = type(value)
        if _is_a(kind, Mapping):
            return self._mapping(value)
        if _is_a(kind, Set):
            return self._set(value)
        name = "tuple" if isinstance(value, tuple) else "list" if isinstance(value, list) else class_name(kind)
        length = self._run(value, len, value)
        return [name, length, self._items(value, length)]

    def _object(self, value: Any) -> list[Any]:
        """Reads an instance of one of the codebase's classes."""
        kind: type = type(value)
        read = self.read
        fields = {name: read(item) for name, item in public_attributes(value)}
        has_inherited_data, is_collection = _inheritance(kind)
        if has_inherited_data:
            fields |= self._inherited(value, fields)
        is_thorough = self._thorough
        if is_thorough and (self._distance or self._nodes >= _MOST_NODES_DERIVED):
            furthest = _FURTHEST if self._nodes < _MOST_NODES_DERIVED else _A_PROPERTY - 1
            is_thorough = self._distance <= furthest or id(value) in self._held
            if is_thorough and self._distance + _A_PROPERTY > furthest:
                self._held |= _holdings(value)
        if is_collection and (is_thorough or issubclass(kind, (dict, list, tuple, set, frozenset))):
            fields["(items)"] = self._attempt(1, self._contents, value)
        if is_thorough:
            for name in properties(kind):
                fields[name] = self._attempt(_A_PROPERTY, self._property, value, name)
            if hasattr(kind, "__iter__") and not is_collection and "(elements)" not in fields:
                fields["(items)"] = self._attempt(1, self._drain, value)
            if hasattr(kind, "__len__"):
                fields["(length)"] = self._attempt(0, self._run, value, len, value)
        self._size += len(fields)
        return ["object", class_name(kind), fields]

    def _inherited(self, value: Any, fields: dict[str, Any]) -> dict[str, Any]:
        """Reads what an object holds by way of a base class from outside the codebase."""
        kind: type = type(value)
        if read := inherited_reader(kind):
            return {"(value)": self._attempt(0, self._run, value, read, value)}
        parts = self._run(value, snapshot_external.parts_of, value)
        return self._parts({name: part for name, part in parts.items() if name not in fields})

    def _attempt(self, distance: int, read: Callable[..., Any], *arguments: Any) -> Any:
        """Reads something that lies `distance` further from the stored data, or gives the exception instead."""
        self._distance += distance
        try:
            return read(*arguments)
        except MemoryError:
            raise
        except Exception as error:
            return outcome_of(error)
        finally:
            self._distance -= distance

    def _property(self, value: Any, name: str) -> Any:
        return self.read(self._run(value, getattr, value, name))

    def _outside_object(self, value: Any) -> list[Any]:
        kind: type = type(value)
        self._nodes += _NODES_AN_OUTSIDE_OBJECT
        return ["object", class_name(kind), self._parts(self._run(value, snapshot_external.parts_of, value))]

    def _parts(self, parts: snapshot_external.Parts) -> dict[str, Any]:
        self._size += len(parts)
        return {name: self.read(part) for name, part in parts.items()}

    def _scalar(self, value: Any) -> Any:
        """Reads one element of an array, such as NumPy's `int64`."""
        item = value.tolist()
        if value.dtype.kind in "mM":  # Its number means nothing without its unit.
            return [type(value).__name__, str(value)]
        if type(item) is type(value):  # It is wider than any of Python's.
            item = complex(value) if value.dtype.kind == "c" else float(value)
        return ["scalar", self.read(item)]

    def _iterator(self, value: Any) -> list[Any]:
        is_drained = self._thorough and self._distance <= _FURTHEST
        return ["iterator", self._attempt(1, self._drain, value) if is_drained else None]

    def _drain(self, iterable: Iterable[Any]) -> list[Any]:
        iterator = self._run(iterable, iter, iterable)
        items = []
        try:  # Not a comprehension, which would lose the items before an exception.
            for item in self._each(iterator, _FIRST_DRAINED):
                items.append(self.read(item))
        except Exception as error:
            if not items or isinstance(error, MemoryError):
                raise
            return ["items", ["list", len(items) + 1, [*items, outcome_of(error)]]]
        self._size += len(items)
        if len(items) < _FIRST_DRAINED or self._long_iterators >= _MOST_LONG_ITERATORS:
            return ["items", ["list", len(items), items]]
        self._long_iterators += 1
        return ["items", ["list", len(items), items], self._rest(iterator)]

    def _rest(self, iterator: Iterator[Any]) -> list[Any]:
        """Reads on under a budget of lines, since the next item may never come.

        It says whether these items bind a fix. They do only if they were cheap, so that a slower fix gets as far.
        """
        reader, items, tracer = _Reader(thorough=True), [], sys.gettrace()
        reader._long_iterators, reader._distance = _MOST_LONG_ITERATORS, self._distance
        # A search has no time for those that would not bind.
        meter, size = Meter(_FEW_LINES if tracer or self._tracer else _MOST_LINES), 0
        try:
            with meter:
                for item in itertools.islice(iterator, _MOST_DRAINED - _FIRST_DRAINED):
                    items.append(reader.in_full(item))
                    size += (
                        item.bit_length() // 64 if type(item) is int else len(item) // 64 if type(item) is bytes else 0
                    )
                    if size + reader._size + reader._characters // 64 > _MOST_DRAINED_SIZE:
                        break
        except (Exception, OverBudget) as error:
            if isinstance(error, OverBudget) and not meter.is_spent:
                raise
            if isinstance(error, OverBudget) or not codebase.raised_on_purpose(error):
                return ["rest", False, None]
            items.append(outcome_of(error))
        finally:
            sys.settrace(tracer)
        return ["rest", meter.count <= _FEW_LINES, _condensed(["list", len(items), items])]

    def _exception(self, value: BaseException) -> list[Any]:
        return ["exception", ["raised", *outcome_of(value)[1:]], self._parts(snapshot_external.exception_parts(value))]

    def _function(self, value: Any) -> list[Any]:
        return ["callable", self._parts(snapshot_external.callable_parts(value))]

    def _run(self, subject: Any, function: Callable[..., Any], *arguments: Any) -> Any:
        """Calls whatever may run the subject's own code, which the tracer must see."""
        if not self._tracer or type(subject) in _BUILT_IN:
            return function(*arguments)
        sys.settrace(self._tracer)
        try:
            return function(*arguments)
        finally:
            sys.settrace(None)


class _Visits:
    """Counts the readings of a value that lies on a cycle."""

    def __init__(self, value: Any, number: int) -> None:
        self.value, self.number, self.left = value, number, _MOST_VISITS - 1

    def allows_another(self) -> bool:
        self.left -= 1
        return self.left >= 0


@functools.cache
def _readers_of(kind: type) -> tuple[Callable[[Any], Any] | None, Callable[[_Reader, Any], Any]]:
    """Returns how to read a class as a leaf if it is one, and otherwise the reader's method for it."""
    return leaf_reader(kind), _method_for(kind)


def _method_for(kind: Any) -> Callable[[_Reader, Any], Any]:
    if kind in _BUILT_IN:
        return {dict: _Reader._mapping, set: _Reader._set, frozenset: _Reader._set}.get(kind, _Reader._sequence)
    if issubclass(kind, BaseException):
        return _Reader._exception
    if issubclass(kind, Iterator) and not issubclass(kind, io.IOBase):
        return _Reader._iterator
    if codebase.defines(kind):
        return _Reader._object
    if issubclass(kind, _FUNCTIONS):
        return _Reader._function
    if hasattr(kind, "__array_interface__") and hasattr(kind, "tolist") and not issubclass(kind, Sized):
        return _Reader._scalar
    if issubclass(kind, (*_COLLECTIONS, ValuesView)) and not snapshot_external.special_reader(kind):
        return _Reader._collection
    return _Reader._outside_object


@functools.cache
def _inheritance(kind: Any) -> tuple[bool, bool]:
    """Says whether one of the codebase's classes inherits data from outside, and whether it is a collection."""
    if inherited_reader(kind) or issubclass(kind, collections.UserString):
        return True, False
    is_collection = issubclass(kind, _COLLECTIONS)
    return bool(snapshot_external.outside_bases(kind)) and not is_collection, is_collection


def _starts_with_a_node(items: Any) -> bool:
    return type(items) in (list, tuple) and type(items[0]) not in (*_UNCHANGED, int, str)


def _needs_no_reading(items: Any) -> bool:
    kinds = set(map(type, items))
    return kinds <= _UNCHANGED or (kinds == {int} and min(items) > -LARGEST_INT and max(items) < LARGEST_INT)


def _sorts_as_it_is(keys: list[Any]) -> bool:
    """Whether Python's own order is the one that `sort_key` would give."""
    kinds = set(map(type, keys))
    if kinds == {str}:
        return max(map(len, keys)) <= LONGEST_UNSCRUBBED or all(text_data(key) is key for key in keys)
    return kinds <= {int}


def _label(value: Any) -> str:
    """Orders objects before they are read, as it matters which of those on a cycle is met first."""
    kind: type = type(value)
    if _readers_of(kind)[1] is not _Reader._object:
        return ""
    return repr([item for _, item in public_attributes(value) if type(item) in (str, int, float)])


def _holdings(value: Any) -> dict[int, Any]:
    """Returns the objects that it keeps. A property that gives one of them has made nothing new."""
    held = list(stored(value).values())
    for each in tuple(held):
        if type(each) in _BUILT_IN:
            held += each.values() if type(each) is dict else each
    return {id(each): each for each in held}


def _condensed(data: Any) -> Any:
    if type(data) is not list or len(marshal.dumps(data, 2)) <= _MOST_BYTES_A_PART:
        return data
    return ["summary", columns_of(data), uncomparable_in(data)]
