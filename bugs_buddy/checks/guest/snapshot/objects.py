"""Reads objects by their attributes: the codebase's own, those of outside classes, exceptions and functions."""

from __future__ import annotations

import collections
import functools
from typing import Any

from . import external
from .categories import BUILT_IN, COLLECTIONS
from .containers import read_contents
from .iterators import drain
from .leaves import inherited_reader
from .members import class_name, properties, public_attributes, stored
from .reader import FURTHEST, Reader, outcome_of

_A_PROPERTY = 3  # How much further from the stored data a property lies.
_MOST_NODES_DERIVED, _NODES_AN_OUTSIDE_OBJECT = 3000, 4


def read_object(reader: Reader, value: Any) -> list[Any]:
    """Reads an instance of one of the codebase's classes."""
    kind: type = type(value)
    read = reader.read
    fields = {name: read(item) for name, item in public_attributes(value)}
    has_inherited_data, is_collection = _inheritance(kind)
    if has_inherited_data:
        fields |= _inherited(reader, value, fields)
    is_thorough = reader.thorough
    if is_thorough and (reader.distance or reader.nodes >= _MOST_NODES_DERIVED):
        furthest = FURTHEST if reader.nodes < _MOST_NODES_DERIVED else _A_PROPERTY - 1
        is_thorough = reader.distance <= furthest or id(value) in reader.held
        if is_thorough and reader.distance + _A_PROPERTY > furthest:
            reader.held |= _holdings(value)
    if is_collection and (is_thorough or issubclass(kind, (dict, list, tuple, set, frozenset))):
        fields["(items)"] = reader.attempt(1, read_contents, reader, value)
    if is_thorough:
        for name in _compared_properties(kind):
            fields[name] = reader.attempt(_A_PROPERTY, _property, reader, value, name)
        if hasattr(kind, "__iter__") and not is_collection and "(elements)" not in fields:
            fields["(items)"] = reader.attempt(1, drain, reader, value)
        if hasattr(kind, "__len__"):
            fields["(length)"] = reader.attempt(0, reader.run, value, len, value)
    reader.size += len(fields)
    return ["object", class_name(kind), fields]


def _inherited(reader: Reader, value: Any, fields: dict[str, Any]) -> dict[str, Any]:
    """Reads what an object holds by way of a base class from outside the codebase."""
    kind: type = type(value)
    if read := inherited_reader(kind):
        return {"(value)": reader.attempt(0, reader.run, value, read, value)}
    parts = reader.run(value, external.parts_of, value)
    return reader.parts({name: part for name, part in parts.items() if name not in fields})


def _property(reader: Reader, value: Any, name: str) -> Any:
    return reader.read(reader.run(value, getattr, value, name))


@functools.cache
def _compared_properties(kind: type) -> list[str]:
    """Leaves out those of an outside base that has a reader of its own, and those that say how a model was made."""
    bases = external.outside_bases(kind)
    own = {name for base in kind.__mro__ if base not in bases for name in vars(base)}
    if bases and external.special_reader(kind):
        return [name for name in properties(kind) if name in own]
    return [name for name in properties(kind) if name in own or not name.endswith("_fields_set")]


@functools.cache
def _inheritance(kind: Any) -> tuple[bool, bool]:
    """Says whether one of the codebase's classes inherits data from outside, and whether it is a collection."""
    if inherited_reader(kind) or issubclass(kind, collections.UserString):
        return True, False
    is_collection = issubclass(kind, COLLECTIONS)
    return bool(external.outside_bases(kind)) and not is_collection, is_collection


def _holdings(value: Any) -> dict[int, Any]:
    """Returns the objects that it keeps. A property that gives one of them has made nothing new."""
    held = list(stored(value).values())
    for each in tuple(held):
        if type(each) in BUILT_IN:
            held += each.values() if type(each) is dict else each
    return {id(each): each for each in held}


def read_outside_object(reader: Reader, value: Any) -> list[Any]:
    kind: type = type(value)
    reader.nodes += _NODES_AN_OUTSIDE_OBJECT
    return ["object", class_name(kind), reader.parts(reader.run(value, external.parts_of, value))]


def read_scalar(reader: Reader, value: Any) -> Any:
    """Reads one element of an array, such as NumPy's `int64`."""
    item = value.tolist()
    if value.dtype.kind in "mM":  # Its number means nothing without its unit.
        return [type(value).__name__, str(value)]
    if type(item) is type(value):  # It is wider than any of Python's.
        item = complex(value) if value.dtype.kind == "c" else float(value)
    return ["scalar", reader.read(item)]


def read_exception(reader: Reader, value: BaseException) -> list[Any]:
    return ["exception", ["raised", *outcome_of(value)[1:]], reader.parts(external.exception_parts(value))]


def read_function(reader: Reader, value: Any) -> list[Any]:
    return ["callable", reader.parts(external.callable_parts(value))]
