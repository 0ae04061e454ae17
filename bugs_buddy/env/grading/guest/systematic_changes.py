"""Makes the small changes that are all tried in turn, so that finding a common mistake does not depend on chance."""

from __future__ import annotations

import decimal
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from ....checks.guest.gaps import numbers_in
from ....checks.guest.literals import NUMERAL, SCALARS, holding, is_like, is_moderate, literals_in, replaced, value_of
from ....checks.guest.scripts import Script, with_changes
from ....checks.guest.values import Pool, Repeated, boundaries, source
from ....checks.guest.variation import interleaved
from .api_usage import ApiUsage
from .parents import Parent, parameters_in, with_argument

_MOST_TRIED, _LARGEST_SMALL, _LARGEST_TINY = 8, 4, 0.02
_TIME = re.compile(r"\d\d:\d\d")
_STORED = re.compile(r"(_\d+\[.*\] = ).*")


class SystematicChanges:
    def __init__(self, rng: Random, usage: ApiUsage, own: Pool) -> None:
        """`own` holds the constants in the statements that differ."""
        self._rng, self._usage, self._own = rng, usage, own

    def changes(self, parent: Parent) -> Iterator[Script]:
        """Yields the script with each small change, most of them to the last steps that reach the studied code."""
        rules = (
            self._other_arguments,
            self._equal_pairs,
            self._next_numbers,
            self._at_constants,
            self._other_texts,
            self._emptied,
        )
        reaching = [at for at in parent.reaching[::-1][:2] if at < len(parent.steps)]
        streams = [_for_each([at], rule, parent) for at in reaching for rule in rules]
        earlier = [at for at in range(max(reaching, default=0)) if at not in reaching][::-1]
        for rule in (self._emptied, self._other_texts, self._more_options, self._next_numbers):
            streams.append(_for_each(earlier, rule, parent))
        yield from self._told_apart(parent, earlier)
        first = [_for_each([*reaching, *earlier], rule, parent) for rule in (self._past_limits, self._within_tolerance)]
        for at, step in itertools.chain(*first, interleaved(streams)):
            if step != parent.steps[at] and is_moderate(step):
                yield with_changes(parent.steps, {at: step})

    def _told_apart(self, parent: Parent, earlier: list[int]) -> Iterator[Script]:
        """Things that were all made with a default each get a number of their own, so that a mix-up of two shows."""
        places = defaultdict(list)
        for at in earlier:
            for call, name, parameter in parameters_in(parent.steps[at], parent):
                if parameter.default is not None and (parameter.default.isdigit() or "int" in parameter.hint.split()):
                    places[name, parameter].append((at, call))
        for (_, parameter), calls in places.items():
            for order in (calls, calls[::-1]) if len(calls) > 1 else ():
                steps = list(parent.steps)
                for count, (at, call) in enumerate(order):
                    steps[at] = with_argument(steps[at], call, parameter, str(2 + 7 * count))
                yield steps

    def _past_limits(self, step: str, parent: Parent) -> Iterator[str]:
        """Each count or list goes past a large number in the changed code, by some way and by one."""
        large = [int(each) for each in self._own.numbers if each > _LARGEST_SMALL][:2]
        for limit in [*(each + each // 4 for each in large), *(each + 1 for each in large)]:
            for old in dict.fromkeys(literals_in(step)):
                if type(value := value_of(old)) is list and f"{old} *" not in step:
                    yield replaced(step, old, source(Repeated(tuple(value[:2]), limit)), self._rng)
                elif type(value) is int and not any(old in each for each in literals_in(step) if each[0] == "["):
                    yield replaced(step, old, str(limit), self._rng)

    def _within_tolerance(self, step: str, parent: Parent) -> Iterator[str]:
        """Each float, and each number inside a text, moves by half of a tiny number in the changed code."""
        for nudge in [decimal.Decimal(str(each)) / 2 for each in self._own.numbers if 0 < each < _LARGEST_TINY][:1]:
            for old in dict.fromkeys(literals_in(step)):
                if type(value := value_of(old)) is float:
                    yield from (
                        replaced(step, old, source(value + by), self._rng) for by in (float(nudge), -float(nudge))
                    )
                for found in NUMERAL.finditer(value) if type(value) is str else ():
                    new = f"{value[: found.start()]}{decimal.Decimal(found[0]) + nudge:f}{value[found.end() :]}"
                    yield replaced(step, old, source(new), self._rng)

    def _other_arguments(self, step: str, parent: Parent) -> Iterator[str]:
        parameters = parameters_in(step, parent)[::-1]
        for call, _, parameter in parameters:
            yield from (with_argument(step, call, parameter, each) for each in self._usage.omissions(parameter))
        for call, _, parameter in parameters:
            if parameter.default and type(default := value_of(parameter.default)) is str:
                yield with_argument(step, call, parameter, source(default.title()))
        yield from self._more_options(step, parent)

    def _more_options(self, step: str, parent: Parent) -> Iterator[str]:
        """Each optional parameter gets what other calls give it."""
        for call, name, parameter in parameters_in(step, parent)[::-1]:
            values = self._usage.values_for(name, parameter) if parameter.default is not None else []
            yield from (with_argument(step, call, parameter, each) for each in list(dict.fromkeys(values))[:2])

    def _equal_pairs(self, step: str, parent: Parent) -> Iterator[str]:
        for old, new in itertools.permutations(list(dict.fromkeys(literals_in(step)))[:_MOST_TRIED], 2):
            if is_like(value_of(old), value_of(new)) and type(value_of(old)) in SCALARS:
                yield replaced(step, old, new, self._rng)

    def _next_numbers(self, step: str, parent: Parent) -> Iterator[str]:
        for number in numbers_in([step])[::-1][:_MOST_TRIED]:
            yield from (number.moved(by).get(0, step) for by in (-1, 1, -int(number.found[0])))

    def _at_constants(self, step: str, parent: Parent) -> Iterator[str]:
        for old in list(dict.fromkeys(literals_in(step)))[::-1][:_MOST_TRIED]:
            value = value_of(old)
            values: list[Any] = boundaries(value)[:3]
            if type(value) in (int, float):
                values += [type(value)(each) + by for each in self._own.numbers[:4] for by in (0, 1, -1)]
            elif type(value) is str:
                values += [each for text in self._own.texts[:4] for each in (value + text, text + value, text)]
            yield from (replaced(step, old, source(each), self._rng) for each in values)

    def _emptied(self, step: str, parent: Parent) -> Iterator[str]:
        """Code that tests a value's truth goes wrong on a zero, an empty collection, midnight or a stored None."""
        for old in dict.fromkeys(literals_in(step)):
            value = value_of(old)
            if type(value) in (int, float, list, dict):
                yield replaced(step, old, source(type(value)()), self._rng)
            elif type(value) is str and _TIME.search(value):
                yield replaced(step, old, source(_TIME.sub("00:00", value)), self._rng)
        if stored := _STORED.fullmatch(step):
            yield f"{stored[1]}None"

    def _other_texts(self, step: str, parent: Parent) -> Iterator[str]:
        """Where a literal holds a text that the changed code worked on, that part gets the code's own constants."""
        for old, text in holding(step, parent.texts[::-1])[:_MOST_TRIED]:
            before, _, after = value_of(old).rpartition(text)
            constants = self._own.texts[:_MOST_TRIED]
            parts = [text.replace(each, each * 2, 1) for each in constants if each in text]
            parts += [new for each in constants for new in (each, text + each, each + text)]
            parts += ["", text * 2, text.swapcase(), text.title(), f" {text}", f"{text} ", f"{text}é"]
            parts += [re.sub(r"\b0(?=\d)", "", text), re.sub(r"\b(?<!\.)\d+\b(?!\.)", r"0.\g<0>", text)]
            alone = [before[:1] + text, text] if before or after else []
            wholes = [*alone, *(before + each + after for each in parts)]
            yield from (replaced(step, old, source(each), self._rng) for each in wholes)


def _for_each(
    places: list[int], rule: Callable[[str, Parent], Iterator[str]], parent: Parent
) -> Iterator[tuple[int, str]]:
    return ((at, step) for at in places for step in rule(parent.steps[at], parent))
