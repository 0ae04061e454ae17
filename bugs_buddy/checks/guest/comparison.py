"""Compares what two versions of the code did, by the snapshots that the sandbox reports."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .snapshot.data import FAILURES, is_collection, is_crash, is_ordered
from .snapshot.summary import ORDER, Column, columns_agree, columns_of

_TOLERANCE = 1e-9
_ANYTHING = object()
_ROOT_EXCEPTIONS = ("builtins.Exception", "builtins.BaseException")
_MOST_PAIRED = 64
_DECIMAL = re.compile(r"(?<![\d.])(\d{1,30}\.\d{1,30})")
_FULL_PRECISION_DIGITS = 14


def behaves_alike(expected: Mapping[str, Any], actual: Mapping[str, Any]) -> bool:
    """Compares two runs of a script. Printing counts only where it is expected, so a leftover print is harmless."""
    printed = zip(expected["printed"], actual["printed"], strict=False)
    return (
        _all_match(expected["steps"], actual["steps"])
        and matches(expected["state"], actual["state"])
        and len(expected["printed"]) == len(actual["printed"])
        and all(ours == "" or matches(ours, theirs) for ours, theirs in printed)
    )


def with_either_refusal(expected: list[Any], actual: list[Any], guards: Sequence[str]) -> list[Any]:
    """Returns the actual steps, with the expected outcome where both raise and the fix raises one of `guards`."""

    def is_excused(ours: Any, theirs: Any) -> bool:
        both_refuse = all(_is_failure(each) and each[0] == "raised" for each in (ours, theirs))
        return both_refuse and any(str(name).rpartition(".")[2] in guards for name in theirs[1:])

    excused = {at for at, pair in enumerate(zip(expected, actual, strict=False)) if is_excused(*pair)}
    return [expected[at] if at in excused else outcome for at, outcome in enumerate(actual)]


def common_part(one: Any, other: Any) -> Any:
    """Returns what two runs of the same code agree on. The rest was random, and is made to match anything."""
    if type(one) is list and type(other) is list:
        if _is_failure(one) and _is_failure(other):
            return one if one[1:] == other[1:] else [one[0], _ANYTHING]
        if len(one) == len(other) and not _is_column(one):
            if is_collection(one) and is_collection(other) and len(one[2]) == len(other[2]):
                return [*map(common_part, one[:2], other[:2]), list(map(common_part, one[2], other[2]))]
            return list(map(common_part, one, other))
    if type(one) is dict and type(other) is dict:
        return {key: common_part(value, other[key]) for key, value in one.items() if key in other}
    return one if matches(one, other) else _ANYTHING


def matches(expected: Any, actual: Any) -> bool:
    """Says whether `actual` is an acceptable result. The code under test may have forged it, so it can be any JSON."""
    kind = type(expected)
    if kind is type(actual) and kind is not list and kind is not dict and expected == actual:
        return True
    if kind is list:
        tag = expected[0] if expected else None
        if type(tag) is str and tag in _RULES:
            return _RULES[tag](expected, actual)
        if type(actual) is not list:
            return False
        if actual and actual[0] == "summary" and type(tag) is str:
            return _summaries_match(expected, actual)
        if tag == "dict" and is_ordered(actual):
            actual = actual[1]
        if len(actual) != len(expected):
            return False
        if is_collection(expected):
            return matches(tag, actual[0]) and expected[1] == actual[1] and _items_match(tag, expected[2], actual[2])
        return all(map(matches, expected, actual))
    if kind is dict:  # A fix may add attributes. One that can't be read on the reference is not compared.
        wanted = ((key, value) for key, value in expected.items() if not is_crash(value))
        return type(actual) is dict and all(key in actual and matches(value, actual[key]) for key, value in wanted)
    if kind is float:  # An int will do where a float is expected, as it does in a type hint.
        return type(actual) in (int, float) and _is_close(expected, actual)
    if kind is str:
        return type(actual) is str and _differ_by_rounding(expected, actual)
    if kind is int and type(actual) is float:  # `max(0, x)` against `max(0.0, x)`.
        return expected == 0 == actual
    return expected is _ANYTHING


def _all_match(expected: Any, actual: Any) -> bool:
    """Compares a bare list of values, whose first is not a kind."""
    if type(expected) is not list:
        return expected is _ANYTHING
    return type(actual) is list and len(expected) == len(actual) and all(map(matches, expected, actual))


def _items_match(kind: Any, expected: list[Any], actual: Any) -> bool:
    if type(actual) is not list or len(expected) != len(actual):
        return False
    agree = _all_match if kind == "dict" else matches
    if all(map(agree, expected, actual)):
        return True
    if kind not in ("set", "dict") or not 1 < len(expected) <= _MOST_PAIRED:
        return False
    # Objects are sorted by their attributes, so one that a fix adds or that is random can reorder them.
    keys = expected if kind == "set" else [pair[0] for pair in expected if type(pair) is list]
    if not any(type(key) is list for key in keys):
        return False
    unpaired = list(actual)
    for item in expected:
        at = next((at for at, other in enumerate(unpaired) if agree(item, other)), None)
        if at is None:
            return False
        del unpaired[at]
    return True


def _is_failure(data: Any) -> bool:
    return type(data) is list and len(data) > 1 and data[0] in FAILURES


def _failures_match(expected: list[Any], actual: Any) -> bool:
    """Accepts a subclass, raised on purpose or not. An accident does not pass for a bare `Exception`, though."""
    if not _is_failure(expected) or not _is_failure(actual):
        return bool(expected == actual)
    wanted = expected[1:3][-1]  # Its full name, where that is known.
    if wanted in _ROOT_EXCEPTIONS and actual[0] == "crashed":
        return wanted in actual[2:3]
    return wanted is _ANYTHING or wanted in actual[1:]


def _is_tagged(data: Any, tag: str, length: int) -> bool:
    return type(data) is list and len(data) == length and data[0] == tag


def _decimals_match(expected: list[Any], actual: Any) -> bool:
    """Digits are compared exactly. A Decimal that was rounded comes as a float."""
    if not _is_tagged(actual, "Decimal", 2) or type(actual[1]) not in (str, float):
        return False
    if expected[-1] is _ANYTHING or type(expected[-1]) is type(actual[1]) is str:
        return expected[-1] is _ANYTHING or expected == actual
    try:
        return _is_close(float(expected[-1]), float(actual[1]))
    except ValueError:
        return False


def _scalars_match(expected: list[Any], actual: Any) -> bool:
    """Accepts Python's own number in place of NumPy's."""
    return matches(expected[-1], actual[1] if _is_tagged(actual, "scalar", 2) else actual)


def _ordered_match(expected: list[Any], actual: Any) -> bool:
    """As in Python, order counts only between two of `OrderedDict`."""
    if not is_ordered(expected):
        return bool(expected == actual)
    if _is_tagged(actual, "summary", 3):
        return _summaries_match(expected, actual)
    return _all_match(expected[1:], actual[1:]) if is_ordered(actual) else matches(expected[1], actual)


def _rests_match(expected: list[Any], actual: Any) -> bool:
    """The later items of an iterator count only where the reference says that they bind."""
    return _is_tagged(actual, "rest", 3) and (expected[1] is not True or matches(expected[2], actual[2]))


def _summaries_match(expected: list[Any], actual: Any) -> bool:
    """Compares by columns. One of the two may be just small enough to have come whole."""
    try:
        ours, theirs = (each[1] if _is_tagged(each, "summary", 3) else columns_of(each) for each in (expected, actual))
    except (TypeError, ValueError, OverflowError, RecursionError):
        return False
    if type(ours) is dict and type(theirs) is dict:
        ours = {name: column for name, column in ours.items() if name in theirs or not name.endswith(ORDER)}
    return matches(ours, theirs)


def _is_column(data: Any) -> bool:
    return _is_tagged(data, "column", len(Column._fields))


def _columns_match(expected: list[Any], actual: Any) -> bool:
    try:
        return _is_column(actual) and columns_agree(Column(*expected), Column(*actual), _TOLERANCE)
    except (TypeError, ValueError, OverflowError):
        return False


_RULES: dict[str, Callable[[list[Any], Any], bool]] = {
    **dict.fromkeys(FAILURES, _failures_match),
    "Decimal": _decimals_match,
    "scalar": _scalars_match,
    "ordered": _ordered_match,
    "rest": _rests_match,
    "summary": _summaries_match,
    "column": _columns_match,
}


def _is_close(expected: float, actual: float) -> bool:
    try:
        both_nan = math.isnan(expected) and math.isnan(actual)
        return both_nan or math.isclose(expected, actual, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
    except OverflowError:
        return False


def _differ_by_rounding(expected: str, actual: str) -> bool:
    """Says whether two texts differ only in the last digits of floats, as "0.30000000000000004" and "0.3" do."""
    ours, theirs = _DECIMAL.split(expected), _DECIMAL.split(actual)
    return ours[::2] == theirs[::2] and all(
        one == other or (max(len(one), len(other)) > _FULL_PRECISION_DIGITS and _is_close(float(one), float(other)))
        for one, other in zip(ours[1::2], theirs[1::2], strict=True)
    )
