"""Reads the items of an iterator, as far as that is cheap."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from ....sandbox.guest import codebase
from ....sandbox.guest.tracer import LineMeter, OverBudget, resume
from .reader import FURTHEST, Reader, outcome_of
from .summary import condensed

_FIRST_DRAINED, _MOST_DRAINED, _MOST_LONG_ITERATORS, _MOST_DRAINED_SIZE = 60, 2000, 4, 100_000
_FEW_LINES, _MOST_LINES = 20_000, 100_000


def read_iterator(reader: Reader, value: Any) -> list[Any]:
    is_drained = reader.thorough and reader.distance <= FURTHEST
    return ["iterator", reader.attempt(1, drain, reader, value) if is_drained else None]


def drain(reader: Reader, iterable: Iterable[Any]) -> list[Any]:
    iterator = reader.run(iterable, iter, iterable)
    items = []
    try:  # Not a comprehension, which would lose the items before an exception.
        for item in reader.each(iterator, _FIRST_DRAINED):
            items.append(reader.read(item))
    except Exception as error:
        if not items or isinstance(error, MemoryError):
            raise
        return ["items", ["list", len(items) + 1, [*items, outcome_of(error)]]]
    reader.size += len(items)
    if len(items) < _FIRST_DRAINED or reader.long_iterators >= _MOST_LONG_ITERATORS:
        return ["items", ["list", len(items), items]]
    reader.long_iterators += 1
    return ["items", ["list", len(items), items], _rest(reader, iterator)]


def _rest(reader: Reader, iterator: Iterator[Any]) -> list[Any]:
    """Reads on under a budget of lines, since the next item may never come.

    It says whether these items bind a fix. They do only if they were cheap, so that a slower fix gets as far.
    """
    inner, items, outer_tracer = Reader(reader.readers, thorough=True), [], sys.gettrace()
    inner.long_iterators, inner.distance = _MOST_LONG_ITERATORS, reader.distance
    # A search has no time for those that would not bind.
    meter, size = LineMeter(_FEW_LINES if outer_tracer or reader.paused else _MOST_LINES), 0
    try:
        with meter:
            for item in itertools.islice(iterator, _MOST_DRAINED - _FIRST_DRAINED):
                items.append(inner.in_full(item))
                if type(item) in (int, bytes):
                    size += (item.bit_length() if type(item) is int else len(item)) // 64
                if size + inner.size + inner.characters // 64 > _MOST_DRAINED_SIZE:
                    break
    except (Exception, OverBudget) as error:
        if isinstance(error, OverBudget) and not meter.is_spent:
            raise
        if isinstance(error, OverBudget) or not codebase.raised_on_purpose(error):
            return ["rest", False, None]
        items.append(outcome_of(error))
    finally:
        resume(outer_tracer)
    return ["rest", meter.count <= _FEW_LINES, condensed(["list", len(items), items])]
