"""Marks and finds the parts of a value that cannot be read, and so must not count as checked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .snapshot_summary import is_collection

TOO_LARGE = "a value too large to read"


@dataclass(frozen=True)
class Uncomparable:
    """Stands for a part that cannot be read."""

    what: str


def uncomparable_in(data: Any) -> str | None:
    """Says what keeps plain data from being compared, if anything does: a class by its name, before a size.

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
