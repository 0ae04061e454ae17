"""Compares what two versions of the code did, as the plain data that the sandbox reports."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

_TOLERANCE = 1e-9
_ANYTHING = object()
_FAILURES = ("raised", "crashed")
_DECIMAL = re.compile(r"(?<![\d.])(\d{1,30}\.\d{1,30})")
_FULL_PRECISION_DIGITS = 14


def behaves_alike(expected: Mapping[str, Any], actual: Mapping[str, Any]) -> bool:
    """On one script. Printing counts only where it is expected, so that a leftover print doesn't spoil a right fix."""
    printed = zip(expected["printed"], actual["printed"], strict=False)
    return (
        matches(expected["steps"], actual["steps"])
        and matches(expected["state"], actual["state"])
        and len(expected["printed"]) == len(actual["printed"])
        and all(ours == "" or matches(ours, theirs) for ours, theirs in printed)
    )


def common_part(one: Any, other: Any) -> Any:
    """What two runs of the same code agree on. The rest was chance, and matches anything."""
    if type(one) is list and type(other) is list and len(one) == len(other):
        return [common_part(*pair) for pair in zip(one, other, strict=True)]
    if type(one) is dict and type(other) is dict:
        return {key: common_part(value, other[key]) for key, value in one.items() if key in other}
    return one if matches(one, other) else _ANYTHING


def matches(expected: Any, actual: Any) -> bool:
    kind = type(expected)
    if kind is type(actual) and kind is not list and kind is not dict and expected == actual:
        return True
    if kind is list:
        if type(actual) is not list or len(actual) != len(expected):
            return False
        if len(expected) == 2 and expected[0] in _FAILURES:  # Whether it came from a `raise` makes no difference.
            return actual[0] in _FAILURES and matches(expected[1], actual[1])
        return all(map(matches, expected, actual))
    if kind is dict:  # A fix may add attributes. One that can't be read on the reference is not compared.
        wanted = ((key, value) for key, value in expected.items() if not _is_crash(value))
        return type(actual) is dict and all(key in actual and matches(value, actual[key]) for key, value in wanted)
    if kind is float:  # An int will do where a float is expected, as it does in a type hint.
        return type(actual) in (int, float) and _is_close(expected, actual)
    if kind is str:
        return type(actual) is str and _differ_by_rounding(expected, actual)
    if kind is int and type(actual) is float:  # `max(0, x)` against `max(0.0, x)`.
        return expected == 0 == actual
    return expected is _ANYTHING


def _is_crash(value: Any) -> bool:
    return type(value) is list and value[:1] == ["crashed"]


def _is_close(expected: float, actual: float) -> bool:
    try:
        both_nan = math.isnan(expected) and math.isnan(actual)
        return both_nan or math.isclose(expected, actual, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
    except OverflowError:
        return False


def _differ_by_rounding(expected: str, actual: str) -> bool:
    """As "0.30000000000000004" and "0.3" do."""
    ours, theirs = _DECIMAL.split(expected), _DECIMAL.split(actual)
    return ours[::2] == theirs[::2] and all(
        one == other or (max(len(one), len(other)) > _FULL_PRECISION_DIGITS and _is_close(float(one), float(other)))
        for one, other in zip(ours[1::2], theirs[1::2], strict=True)
    )
