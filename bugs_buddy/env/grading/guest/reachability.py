"""Describes what a script gives the studied functions, in terms coarse enough for callers to be told apart by them.

A helper may rely on what its callers have checked. So a call to it counts only if public calls were seen to bring
inputs with all the same features.
"""

from __future__ import annotations

import ast
import datetime
import decimal
import fractions
import itertools
from collections.abc import Collection, Iterable, Iterator
from types import FrameType
from typing import Any

from ....checks.guest.input_classes import inputs_of
from ....checks.guest.scripts import Script
from ....checks.guest.watching import Trial
from .steps import calls_of, makers_in

Feature = tuple[object, ...]
_NUMBERS = frozenset({int, float, decimal.Decimal, fractions.Fraction})
_ORDERED = _NUMBERS | {datetime.date, datetime.datetime, datetime.timedelta}
_COLLECTIONS = frozenset({list, tuple, set, frozenset, dict})
_MOST_ITEMS, _MANY = 12, 3


def features_of_call(frame: FrameType) -> Iterator[Feature]:
    """Yields the shape of each input of a call that is just beginning, and the order of those that have one."""
    function = frame.f_code.co_name
    for name, value in inputs_of(frame):
        yield from ((function, name, shape) for shape in _shapes(value))
    ordered = [(name, value) for name, value in frame.f_locals.items() if _has_an_order(value)]
    for (name, one), (other_name, other) in itertools.combinations(ordered, 2):
        if type(one) is type(other):
            yield function, name, other_name, _sign_of_difference(one, other)


def features_of_run(trial: Trial) -> set[Feature]:
    """Returns the features of the run's calls, the branches taken, and the signs of what each comparison met."""
    signs = {
        (site, _sign_of_difference(left, 0), _sign_of_difference(right, 0)) for site, left, right in trial.readings
    }
    return {*trial.inputs, *trial.arcs, *signs}


class SetUps:
    """Knows the kinds of literal that the tests pass to each function, such as a text, a zero or a positive number.

    An input that no caller passes can also reach a studied function as state, through an earlier call to a helper.
    """

    def __init__(self, recorded: Iterable[Script]) -> None:
        self._usual = {each for script in recorded for _, each in _literal_arguments(script)}
        self._known = {each[:-1] for each in self._usual}

    def unusual_in(self, steps: Script, watched: Collection[int]) -> set[Feature]:
        """Returns features that nothing makes reachable. The `watched` steps get theirs as they run."""
        found = {each for at, each in _literal_arguments(steps) if at not in watched}
        return {each for each in found - self._usual if each[:-1] in self._known}


def _literal_arguments(script: Script) -> Iterator[tuple[int, Feature]]:
    """Yields each with its step, as the object's maker, the function, the parameter and the kind of value."""
    makers = makers_in(script)
    for at, step in enumerate(script):
        for name, call in calls_of(step):
            maker = makers.get(getattr(getattr(call.func, "value", None), "id", ""))
            for place, value in [*enumerate(call.args), *((each.arg, each.value) for each in call.keywords)]:
                match value:
                    case ast.Constant(literal):
                        yield at, (maker, name, place, next(_shapes(literal)))
                    case ast.UnaryOp(ast.USub(), ast.Constant()):
                        yield at, (maker, name, place, -1)


def _has_an_order(value: Any) -> bool:
    kind = type(value)
    if kind is decimal.Decimal:
        return not value.is_nan()
    return kind in _ORDERED and value == value and not getattr(value, "tzinfo", None)


def _sign_of_difference(one: Any, other: Any) -> int:
    return int(one > other) - int(one < other)


def _shapes(value: Any, is_item: bool = False) -> Iterator[object]:
    kind = type(value)
    if kind in _NUMBERS:
        yield _sign_of_difference(value, 0) if _has_an_order(value) else "nan"
    elif kind is str:
        yield "text" if value else "empty text"
        if value != value.strip():
            yield "padded"
        if value != value.lower():
            yield "upper"
        if value != value.upper():
            yield "lower"
    elif kind in _COLLECTIONS and not is_item:
        yield "items", min(len(value), _MANY)
        items = list(itertools.islice(value, _MOST_ITEMS))
        keys = [item[0] if type(item) is tuple and item else item for item in items] if kind in (list, tuple) else []
        for one, following in itertools.pairwise(keys):
            yield "next item", one is None, following is None
            if type(one) is type(following) and _has_an_order(one) and _has_an_order(following):
                yield "next item", _sign_of_difference(following, one)
        yield from (("item", shape) for item in items for shape in _shapes(item, is_item=True))
    else:
        yield value if value is None or kind is bool else kind.__name__
