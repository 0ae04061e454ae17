"""Reads lists, tuples, sets, dicts and other collections, in an order that does not depend on hashing."""

from __future__ import annotations

import collections
import functools
import itertools
import math
from collections.abc import Mapping, Set
from typing import Any

from . import external
from .categories import BUILT_IN, classify
from .data import MOST_ITEMS, TOO_LARGE
from .leaves import LARGEST_INT, LONGEST_UNSCRUBBED, text_data
from .members import class_name, public_attributes
from .reader import MOST_NODES, MOST_SENT_WHOLE, Reader

_LARGEST = MOST_ITEMS + MOST_SENT_WHOLE
_FIRST_ITEMS = 400  # These are read of a sequence that is too long to read whole.
_UNCHANGED = frozenset({float, bool, type(None)})
_is_a = functools.cache(issubclass)  # An abstract class answers through Python, which is slow.


def read_sequence(reader: Reader, value: Any) -> list[Any]:
    return [type(value).__name__, len(value), _items(reader, value, len(value))]


def read_set(reader: Reader, value: Any) -> list[Any]:
    length = reader.run(value, len, value)
    if reader.size + length > MOST_ITEMS:
        return ["set", length, [["uncomparable", TOO_LARGE]]]
    members = list(reader.each(value, length))
    if _sorts_as_it_is(members):
        return ["set", length, _items(reader, sorted(members), length)]
    return ["set", length, sorted(_items(reader, sorted(members, key=_label), length), key=_sort_key)]


def read_mapping(reader: Reader, value: Any) -> list[Any]:
    length = reader.run(value, len, value)
    if reader.size + 2 * length > MOST_ITEMS:
        return ["dict", length, [[["uncomparable", TOO_LARGE], None]]]
    reader.size += 2 * length
    entries = list(value.items()) if type(value) is dict else reader.run(value, lambda: list(value.items()))
    read = reader.read
    if length < 2:
        return ["dict", length, [[read(key), read(item)] for key, item in entries]]
    if isinstance(value, collections.OrderedDict):
        order = ["list", length, [read(key) for key, _ in entries]]
        return ["ordered", _in_order_of_keys(reader, length, entries), order]
    return _in_order_of_keys(reader, length, entries)


def _in_order_of_keys(reader: Reader, length: int, entries: list[tuple[Any, Any]]) -> list[Any]:
    read = reader.read
    if _sorts_as_it_is(keys := [key for key, _ in entries]):
        order = sorted(range(len(keys)), key=keys.__getitem__)
        return ["dict", length, [[read(keys[at]), read(entries[at][1])] for at in order]]
    entries.sort(key=lambda entry: _label(entry[0]))
    named = sorted(((read(key), item) for key, item in entries), key=lambda entry: _sort_key(entry[0]))
    pairs = [[key, read(item)] for key, item in named]
    if any(one[0] == other[0] for one, other in itertools.pairwise(pairs)):
        pairs.sort(key=_sort_key)
    return ["dict", length, pairs]


def read_collection(reader: Reader, value: Any) -> Any:
    contents = reader.attempt(0, read_contents, reader, value)
    if extras := external.collection_extras(value):
        kind: type = type(value)
        return ["object", class_name(kind), {"(items)": contents, **reader.parts(extras)}]
    return contents


def read_contents(reader: Reader, value: Any) -> list[Any]:
    kind: type = type(value)
    if _is_a(kind, Mapping):
        return read_mapping(reader, value)
    if _is_a(kind, Set):
        return read_set(reader, value)
    name = "tuple" if isinstance(value, tuple) else "list" if isinstance(value, list) else class_name(kind)
    length = reader.run(value, len, value)
    return [name, length, _items(reader, value, length)]


def _items(reader: Reader, value: Any, length: int) -> list[Any]:
    if reader.size + length > _LARGEST or (length > MOST_NODES and _starts_with_a_node(value)):
        first = list(reader.each(value, _FIRST_ITEMS if reader.size < MOST_ITEMS else 0))
        reader.size += len(first)
        return [*[reader.read(item) for item in first], ["uncomparable", TOO_LARGE]]
    reader.size += length
    if type(value) not in BUILT_IN:
        return [reader.read(item) for item in reader.each(value, length)]
    if length > 8 and _needs_no_reading(value):
        return list(value)
    return [reader.read(item) for item in (tuple(value) if reader.thorough else value)]


def _starts_with_a_node(items: Any) -> bool:
    return type(items) in (list, tuple) and type(items[0]) not in (*_UNCHANGED, int, str)


def _needs_no_reading(items: Any) -> bool:
    kinds = set(map(type, items))
    return kinds <= _UNCHANGED or (kinds == {int} and min(items) > -LARGEST_INT and max(items) < LARGEST_INT)


def _sort_key(data: Any) -> tuple[Any, ...]:
    """Orders snapshots so that values which match fall in the same places."""
    kind = type(data)
    if kind is list:
        return 3, [_sort_key(each) for each in data]
    if kind is str:
        return 2, data
    if kind is int:
        return 1, data
    if kind is float and not math.isnan(data):
        return 1, float(f"{round(data, 8):.8g}") if data % 1 else data
    if kind is dict:
        return 4, [(name, _sort_key(each)) for name, each in sorted(data.items())]
    return 0, str(data)


def _sorts_as_it_is(keys: list[Any]) -> bool:
    """Whether Python's own order is the one that `_sort_key` would give."""
    kinds = set(map(type, keys))
    if kinds == {str}:
        return max(map(len, keys)) <= LONGEST_UNSCRUBBED or all(text_data(key) is key for key in keys)
    return kinds <= {int}


def _label(value: Any) -> str:
    """Orders objects before they are read, as it matters which of those on a cycle is met first."""
    kind: type = type(value)
    if classify(kind)[1] != "object":
        return ""
    return repr([item for _, item in public_attributes(value) if type(item) in (str, int, float)])
