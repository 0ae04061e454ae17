"""Sorts a function's inputs into classes, such as empty, negative or odd.

A partial fix is often right for one class of input and wrong for another, so the checks should cover them all.
"""

from __future__ import annotations

import contextlib
import decimal
import fractions
from collections.abc import Iterator
from types import FrameType
from typing import Any

InputClass = tuple[str, object]
_SIZED = frozenset({str, bytes, list, tuple, dict, set, frozenset})
_NUMBERS = frozenset({int, float, bool, decimal.Decimal, fractions.Fraction})
_STEPS = (1, 2, 3, 5, 8, 12, 24, 60, 128, 256, 1024, 16_384, 1 << 20)
_MOST_FIELDS = 8


def input_classes_of(frame: FrameType) -> set[InputClass]:
    """Returns the classes of the inputs of a call that is just beginning."""
    return {(name, input_class) for name, value in inputs_of(frame) for input_class in _classes_of(value)}


def inputs_of(frame: FrameType) -> Iterator[tuple[str, Any]]:
    """Yields each argument by name, and the first attributes of those that are objects."""
    for name, value in frame.f_locals.items():
        yield name, value
        if type(value).__dictoffset__ and type(value) is not type:
            with contextlib.suppress(AttributeError):
                fields = list(object.__getattribute__(value, "__dict__").items())[:_MOST_FIELDS]
                yield from ((f"{name}.{field}", each) for field, each in fields)


def _classes_of(value: Any) -> list[object]:
    kind = type(value)
    if kind not in _SIZED and kind not in _NUMBERS:
        return ["none" if value is None else "some"]
    try:
        size = len(value) if kind in _SIZED else float(value)
    except (ValueError, OverflowError):
        return []
    shape = "zero" if not size else "negative" if size < 0 else "one" if size == 1 else "positive"
    parity = "even" if size % 2 == 0 else "odd" if size % 2 == 1 else "fractional"
    return [kind.__name__, shape, parity, *(step for step in _STEPS if abs(size) > step)]
