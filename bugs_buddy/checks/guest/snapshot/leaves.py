"""Takes snapshots of the values that hold no others: numbers, texts, dates, classes and the like."""

from __future__ import annotations

import datetime
import decimal
import enum
import fractions
import functools
import hashlib
import pathlib
import re
import sys
import uuid
from collections.abc import Callable
from typing import Any

from ....sandbox.guest import codebase
from .data import TOO_LARGE, Uncomparable
from .members import class_name

LARGEST_INT = 1 << 255
LONGEST_UNSCRUBBED = 12
SHOWN_AS_TEXT = (
    *(datetime.date, datetime.time, datetime.timedelta, datetime.tzinfo),
    *(fractions.Fraction, uuid.UUID, pathlib.PurePath, range, slice),
)
_ATOMS = (int, float, str, bytes, bytearray, complex)
_LONGEST_TEXT = 4000
# What `tempfile` makes up. Left in, it would make the whole of a path count as random, and so excuse a wrong name.
_TEMPORARY_NAME = re.compile(r"(?<=/)tmp[a-z0-9_]{8}(?![a-z0-9_])")
_EXACT_DIGITS, _EXACT_PLACES = 15, 9
_UNROUNDED = decimal.Context(decimal.MAX_PREC, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[])


def text_data(text: str) -> str:
    if len(text) > LONGEST_UNSCRUBBED and "<tmp>" in (text := codebase.stable(text)):
        text = _TEMPORARY_NAME.sub("tmp...", text)
    if len(text) <= _LONGEST_TEXT:
        return text
    return text[:100] + hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def int_data(number: int) -> Any:
    return number if -LARGEST_INT < number < LARGEST_INT else ["int", text_data(hex(number))]


def leaf_reader(kind: Any) -> Callable[[Any], Any] | None:
    """Returns how to read this class, or None if its values may hold others."""
    if kind is Uncomparable:
        return lambda value: ["uncomparable", value.what]
    if issubclass(kind, enum.Enum):  # A combination of flags may have no name.
        return lambda value: ["enum", kind.__name__, value.name or int_data(value.value)]
    if issubclass(kind, type):
        return lambda value: ["class", class_name(value)]
    if kind.__module__ == "unittest.mock":
        return lambda value: ["mock", count if type(count := getattr(value, "call_count", None)) is int else None]
    if codebase.defines(kind) or not (read := inherited_reader(kind)):
        return None
    # NumPy's `float64` is a float, and serves as one.
    if kind in _ATOMS or issubclass(kind, decimal.Decimal) or hasattr(kind, "dtype"):
        return read
    return lambda value: [kind.__name__, read(value)]


@functools.cache
def inherited_reader(kind: Any) -> Callable[[Any], Any] | None:
    """Returns how to read the number, text or date that an instance is, without asking any subclass."""
    if issubclass(kind, decimal.Decimal):
        return _decimal_data
    if base := next((each for each in _ATOMS if issubclass(kind, each)), None):
        return functools.partial(_bytes_data if base in (bytes, bytearray) else _atom_data, base)
    is_own_zone = codebase.defines(kind) and issubclass(kind, datetime.tzinfo)
    if issubclass(kind, SHOWN_AS_TEXT) and not is_own_zone:
        shown = next(each for each in kind.__mro__ if not codebase.defines(each) and issubclass(each, SHOWN_AS_TEXT))
        return functools.partial(_shown_data, shown)
    return None


def _bytes_data(base: Any, value: Any) -> list[str]:
    return [base.__name__, text_data(base.decode(value, "latin-1"))]


def _atom_data(base: Any, value: Any) -> Any:
    parts = base.__getnewargs__(value)
    if base is complex:
        return ["complex", *parts]
    return int_data(*parts) if base is int else text_data(*parts) if base is str else parts[0]


def _shown_data(base: Any, value: Any) -> Any:
    try:
        return text_data(base.__str__(_tightened(value) if base is range else value))
    except ValueError:  # Python refuses to write an int of thousands of digits.
        if isinstance(value, fractions.Fraction):
            return text_data(f"{value.numerator:x}/{value.denominator:x}")
        return ["uncomparable", TOO_LARGE]


def _tightened(numbers: range) -> range:
    """Returns the one range that stands for all those with the same items."""
    if not numbers:
        return range(0)
    step = numbers.step if numbers[1:] else 1
    return range(numbers[0], numbers[-1] + (1 if step > 0 else -1), step)


def _decimal_data(value: decimal.Decimal) -> list[Any]:
    """Gives its digits, or a float if it has so many places that it must have been rounded."""
    if _UNROUNDED.is_nan(value) or _UNROUNDED.is_zero(value):
        return ["Decimal", "0" if _UNROUNDED.is_zero(value) else "NaN"]
    shortest = _UNROUNDED.normalize(value)
    text = _UNROUNDED.to_sci_string(shortest)
    if len(text) > _EXACT_DIGITS:
        _, digits, exponent = shortest.as_tuple()
        is_rounded = len(digits) > _EXACT_DIGITS and int(exponent) < -_EXACT_PLACES
        if is_rounded and shortest.adjusted() < sys.float_info.max_10_exp:
            return ["Decimal", float(shortest)]
    return ["Decimal", text]
