"""Finds the limits at which a function starts to do something else, by bisecting a number in its input.

Just below a change of unit is where rounding carries, and just beside a refusal is where a field is at its limit.
Neither need be a constant in the code.
"""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable
from random import Random
from typing import Any

from ....checks.guest.values import pick_scalar
from .function_under_test import short_repr
from .intended_errors import leaves
from .mining import ConstantMiner
from .oracles import PASSING, Verdict
from .preconditions import Inputs

_FIELD, _NUMBER = re.compile(r"[0-9]{1,18}"), re.compile(r"[0-9][0-9.e+]*")
_MOST_ALIKE = 4  # Several limits may lie between the same two forms of call, as for the fields of a date.


class Bisector:
    def __init__(self, rng: Random, miner: ConstantMiner, attempt: Callable[[Inputs], Verdict | None]) -> None:
        """`attempt` judges one input. It gives None when its own budget has run out."""
        self._rng, self._miner, self._attempt = rng, miner, attempt
        self._found: Counter[frozenset[object]] = Counter()
        self._failing: Inputs | None = None
        self.limits: list[Inputs] = []
        """The inputs on both sides of each limit that has been found."""

    def bisect(self, start: Inputs) -> Inputs | None:
        """Moves one number until the behaviour changes, and closes in on where. Returns an input if one fails."""
        self._failing, (near, with_number) = None, self._pick_number(start)
        if near is None:
            return None
        far = near * self._rng.choice((3, 100)) + 1
        if abs(far) > self._miner.largest or self._rng.random() < 0.5:
            far = self._miner.number(type(near))
        here, there = self._behaviour(start), self._behaviour(with_number(far))
        while here and there and here != there and self._found[forms := frozenset((here[0], there[0]))] < _MOST_ALIKE:
            if (middle := _between(near, far)) in (near, far):
                self._found[forms] += 1
                self.limits += [with_number(near), with_number(far)]
                break
            behaviour = self._behaviour(with_number(middle))
            # If it is like neither end, then both halves have a limit.
            if behaviour == here or (behaviour != there and self._rng.random() < 0.5):
                near, here = middle, behaviour
            else:
                far, there = middle, behaviour
        return self._failing

    def _behaviour(self, inputs: Inputs) -> tuple[object, list[str]] | None:
        """Returns the form of a call, and the first of several numbers in its result, which counts the largest unit."""
        verdict = self._attempt(inputs)
        if verdict and verdict.kind == "failed":
            self._failing = inputs
        if not verdict or verdict.kind not in (*PASSING, "invalid"):
            return None
        shown = " ".join(map(short_repr, itertools.islice(leaves(verdict.result), 4)))
        form = verdict.kind, verdict.raised, frozenset(verdict.meter.arcs), _NUMBER.sub("0", shown)
        return form, _NUMBER.findall(shown)[:-1][:1]

    def _pick_number(self, inputs: Inputs) -> tuple[Any, Callable[[Any], Inputs]]:
        """Picks a number, or a run of digits in a text, with a function that puts another in its place."""
        value, put = pick_scalar(inputs, self._rng)
        if type(value) is str and (fields := list(_FIELD.finditer(value))):
            field = self._rng.choice(fields)
            before, after, width = value[: field.start()], value[field.end() :], len(field[0])
            return int(field[0]), lambda number: put(f"{before}{abs(number):0{width}}{after}")
        return value if type(value) in (int, float) and abs(value) < 1e100 else None, put


def _between(one: Any, other: Any) -> Any:
    """Halves the orders of magnitude between two numbers first, and then the distance."""
    low, high = sorted((abs(one), abs(other)))
    if one * other < 0:
        return type(one)(0)
    middle = math.copysign(math.sqrt(max(low, 0.1) * high), one + other) if high > 4 * max(low, 1) else None
    if type(one) is int:
        return (one + other) // 2 if middle is None else round(middle)
    return round(float(f"{middle or (one + other) / 2:.12g}"), 12)
