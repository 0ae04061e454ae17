"""Takes the snapshot of a value."""

from __future__ import annotations

from typing import Any

from ....sandbox.guest import tracer
from . import containers, iterators, objects
from .leaves import LARGEST_INT, text_data
from .reader import MOST_SENT_WHOLE, Reader, Readers
from .summary import condensed

items_summarised = 0
"""A running total. A summary is short, so its length does not say what it cost to make."""

_READERS: Readers = {
    "sequence": containers.read_sequence,
    "set": containers.read_set,
    "mapping": containers.read_mapping,
    "collection": containers.read_collection,
    "iterator": iterators.read_iterator,
    "object": objects.read_object,
    "outside": objects.read_outside_object,
    "scalar": objects.read_scalar,
    "exception": objects.read_exception,
    "function": objects.read_function,
}


def snapshot(value: Any, *, thorough: bool = False) -> Any:
    """Returns the value as JSON data, or a summary of that if it is large.

    `thorough` also reads properties and iterates, which runs the object's code and may change it.
    """
    kind = type(value)
    if kind is str:
        return text_data(value)
    if value is None or kind is bool or kind is float or (kind is int and -LARGEST_INT < value < LARGEST_INT):
        return value
    paused = tracer.pause()
    try:
        return _read_to_send(Reader(_READERS, thorough, paused), value)
    finally:
        if paused:
            tracer.resume(paused)


def snapshot_in_full(value: Any) -> Any:
    """Never summarises a large value, so it is for data that stays in this process."""
    return Reader(_READERS, thorough=False).in_full(value)


def _read_to_send(reader: Reader, value: Any) -> Any:
    global items_summarised
    data = reader.in_full(value)
    if reader.size <= MOST_SENT_WHOLE:
        return data
    items_summarised += reader.size
    if data[0] == "object":  # Its small attributes stay whole, so that a report can say which is wrong.
        return [*data[:2], {name: condensed(part) for name, part in data[2].items()}]
    return condensed(data)
