"""Describes the format of a snapshot, and finds the parts of one that must not count as checked.

None, bools, numbers and texts stay as they are. Anything else is a list that begins with its kind, and a collection
goes on with its length and its items. An object's public attributes are a dict. What cannot be read is
`["uncomparable", what it is]`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

FAILURES = ("raised", "crashed")
MOST_ITEMS = 1 << 20
TOO_LARGE = "a value too large to read"
Parts = dict[str, Any]
"""What a value holds, by name. Those that are not attributes have names in brackets."""


@dataclass(frozen=True)
class Uncomparable:
    """Stands for a part that cannot be read."""

    what: str


@dataclass(frozen=True)
class Deferred:
    """Stands for a part that only a thorough snapshot reads, since reading it may change the value."""

    read: Callable[[], Any]


def is_collection(data: Any) -> bool:
    """Says whether the data is a kind, a length and a list of items."""
    return type(data) is list and len(data) == 3 and type(data[1]) is int and type(data[2]) is list


def is_ordered(data: Any) -> bool:
    """Says whether the data is of an `OrderedDict`: a kind, the dict that it equals, and a list of its keys."""
    return type(data) is list and len(data) == 3 and data[0] == "ordered" and type(data[1]) is list


def is_crash(data: Any) -> bool:
    return type(data) is list and data[:1] == ["crashed"]


def uncomparable_in(data: Any) -> str | None:
    """Says what keeps a snapshot from being compared, if anything does: a class by its name, before a size.

    An object that only holds a connection or a thread in an attribute is still compared, by the rest of it.
    """
    return min(_obstacles(data), key=lambda each: (each == TOO_LARGE, each), default=None)


def _obstacles(data: Any) -> set[str]:
    if type(data) is not list or not data:
        return set()
    if data[0] in ("uncomparable", "summary"):
        return {data[-1]} if type(data[-1]) is str else set()
    if type(data[-1]) is dict:  # A part with its name in brackets is the object's own content.
        found = ((name, what) for name, part in data[-1].items() for what in _obstacles(part))
        return {what for name, what in found if name.startswith("(") or what == TOO_LARGE}
    parts = data[2] if is_collection(data) else data
    if data[0] == "dict" and is_collection(data):
        parts = [part for pair in parts if type(pair) is list for part in pair]
    return {what for part in parts if type(part) is list for what in _obstacles(part)}
