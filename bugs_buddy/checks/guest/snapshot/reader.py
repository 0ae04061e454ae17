"""Walks the graph of one value. It notices cycles, and stops at limits of depth and size."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ....sandbox.guest import codebase
from ....sandbox.guest.tracer import TraceFunction, call_traced
from .categories import BUILT_IN, Category, classify
from .data import TOO_LARGE, Deferred, Parts
from .leaves import LARGEST_INT, LONGEST_UNSCRUBBED, int_data, text_data
from .members import ancestry, class_name

MOST_NODES, MOST_SENT_WHOLE = 60_000, 2000
# Properties and iteration can make new objects for ever, so each takes the reader further from the stored data.
FURTHEST = 8
_MOST_CHARACTERS = 10_000_000
_DEEPEST = 24  # What lies deeper is read afterwards, so that nothing here or in `json` recurses far.
_MOST_VISITS = 3  # This is for each object on a cycle. A graph has too many paths to follow them all.
_END = object()
Readers = Mapping[Category, Callable[["Reader", Any], Any]]


def outcome_of(error: BaseException) -> list[str]:
    """Gives an exception by the name of its class and then its ancestry, and never by its message."""
    kind: type = type(error)
    return ["raised" if codebase.raised_on_purpose(error) else "crashed", class_name(kind), *ancestry(kind)]


class Reader:
    """Reads one value. Its counts start as the class's, since most values are small and a reader is made for each."""

    nodes = size = characters = distance = long_iterators = 0

    def __init__(self, readers: Readers, thorough: bool, paused: TraceFunction | None = None) -> None:
        """`readers` has the function for each category, and `paused` is the trace function that was turned off."""
        self.readers, self.thorough, self.paused = readers, thorough, paused
        # These are by id, and hold each value so that its id is not reused.
        self._open: dict[int, Any] = {}
        self._on_cycles: dict[int, _Visits] = {}
        self.held: dict[int, Any] = {}
        self._deeper: list[tuple[Any, int]] = []

    def in_full(self, value: Any) -> Any:
        """Reads the value, and then the parts of it that lay too deep."""
        data = self.read(value)
        if not self._deeper:
            return data
        parts, distance = [data], self.distance
        for deeper, further in self._deeper:  # It grows meanwhile.
            self.distance = further
            parts.append(self.read(deeper))
        self._deeper, self.distance = [], distance
        return ["deep", len(parts), parts]

    def read(self, value: Any) -> Any:
        kind: type = type(value)
        if kind is str:
            return value if len(value) <= LONGEST_UNSCRUBBED else self._text(value)
        if kind is int:
            return value if -LARGEST_INT < value < LARGEST_INT else int_data(value)
        if value is None or kind is float or kind is bool:
            return value
        leaf, category = classify(kind)
        self.nodes += 1
        if self.nodes > MOST_NODES:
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
            return self.readers[category](self, value)
        finally:
            del opened[key]

    def _text(self, text: str) -> Any:
        if self.characters > _MOST_CHARACTERS:
            return ["uncomparable", TOO_LARGE]
        self.characters += len(text)
        return text_data(text)

    def _cycle(self, key: int) -> list[Any]:
        path = list(self._open.items())
        start = list(self._open).index(key)
        for each, value in path[start + 1 :]:
            # A fix may copy a list that an object holds, so that is counted only where there is no object.
            if type(value) not in BUILT_IN or type(path[start][1]) in BUILT_IN:
                self._on_cycles.setdefault(each, _Visits(value, len(self._on_cycles)))
        return ["cycle", len(path) - start]

    def _postponed(self, value: Any) -> list[Any]:
        for key, each in self._open.items():
            self._on_cycles.setdefault(key, _Visits(each, len(self._on_cycles)))
        self._deeper.append((value, self.distance))
        return ["deeper"]

    def each(self, iterable: Iterable[Any], most: int) -> Iterator[Any]:
        """Yields the first items, with tracing on while the codebase makes each."""
        if self.paused and type(iterable) not in BUILT_IN:
            following = functools.partial(self.run, iterable, next, self.run(iterable, iter, iterable), _END)
            return itertools.takewhile(lambda item: item is not _END, (following() for _ in range(most)))
        return itertools.islice(iterable, most)

    def attempt(self, distance: int, read: Callable[..., Any], *arguments: Any) -> Any:
        """Reads something that lies `distance` further from the stored data, or gives the exception instead."""
        self.distance += distance
        try:
            return read(*arguments)
        except MemoryError:
            raise
        except Exception as error:
            return outcome_of(error)
        finally:
            self.distance -= distance

    def parts(self, parts: Parts) -> dict[str, Any]:
        self.size += len(parts)
        return {
            name: self._deferred(part) if type(part) is Deferred else self.read(part) for name, part in parts.items()
        }

    def _deferred(self, part: Deferred) -> Any:
        if not self.thorough or self.distance > FURTHEST:
            return None
        return self.attempt(1, lambda: self.read(self.run(part, part.read)))

    def run(self, subject: Any, function: Callable[..., Any], *arguments: Any) -> Any:
        """Calls whatever may run the subject's own code, which the tracer must see."""
        if not self.paused or type(subject) in BUILT_IN:
            return function(*arguments)
        return call_traced(self.paused, function, arguments)


class _Visits:
    """Counts the readings of a value that lies on a cycle."""

    def __init__(self, value: Any, number: int) -> None:
        self.value, self.number, self.left = value, number, _MOST_VISITS - 1

    def allows_another(self) -> bool:
        self.left -= 1
        return self.left >= 0
