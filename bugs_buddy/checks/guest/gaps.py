"""Changes a script's numbers so that the two sides of a comparison in the codebase become equal.

The gap of a comparison is its left side less its right. A search moves one number by 1 and sees which gaps move with
it. It then solves for the value that would close each of those, as if the gap were linear in the number.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from .literals import is_moderate, literals_in
from .scripts import Script

Key = TypeVar("Key")
_NUMBER = re.compile(r"(?<![_\d\\])(?<!\\x)\d{1,9}(?!\d)")


@dataclass(frozen=True)
class Number:
    """A run of digits in the step at position `at`."""

    at: int
    step: str
    found: re.Match[str]

    def moved(self, by: int) -> dict[int, str]:
        """Returns the change that adds `by` to the number. It is empty if the step would grow too costly."""
        old, (start, end) = self.found[0], self.found.span()
        width = 2 if len(old) == 2 and (old[0] == "0" or self.step[start - 1] in "-:T") else 0  # As in a date.
        step = f"{self.step[:start]}{int(old) + by:0{width}}{self.step[end:]}"
        return {self.at: step} if is_moderate(step) else {}


def numbers_in(script: Script) -> list[Number]:
    """Lists the script's numbers, including those inside texts, as in a date or a formula."""
    steps = ((at, step) for at, step in enumerate(script) if literals_in(step))
    return [Number(at, step, found) for at, step in steps for found in _NUMBER.finditer(step)]


def solutions(
    sites: Iterable[Key], before: Mapping[Key, float], after: Mapping[Key, float]
) -> Iterator[tuple[Key, float, list[int]]]:
    """Yields each comparison whose gap moved with the number, its slope, and how far to move the number to close it.

    `before` and `after` are the gaps from before and after the number was moved by 1. The distances are the solution
    and its two neighbours.
    """
    for site in sites:
        if slope := after.get(site, before[site]) - before[site]:
            distance = round(-before[site] / slope)
            yield site, slope, [distance, distance + 1, distance - 1]
