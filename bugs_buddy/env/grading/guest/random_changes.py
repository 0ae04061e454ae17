"""Changes a script at random, in ways that bring out the mistakes that fixes tend to have."""

from __future__ import annotations

import decimal
import re
from collections.abc import Callable
from dataclasses import replace
from random import Random
from typing import Any

from ....checks.guest.gaps import numbers_in
from ....checks.guest.literals import (
    NUMERAL,
    PIECE,
    SCALARS,
    holding,
    is_like,
    is_moderate,
    literals_in,
    replaced,
    value_of,
)
from ....checks.guest.scripts import Script, is_import, operations_in, parsed
from ....checks.guest.values import Pool, Repeated, source
from ....checks.guest.variation import at_boundaries, varied
from .api_usage import ApiUsage
from .parents import Parent, parameters_in, with_argument
from .steps import adapted, assigned

_MOST_OBSERVERS = 5
_LONGEST_LIST = 1999
_PADDING = (" ", "  ", "\t", "\n", "\r\n")


class RandomChanges:
    def __init__(self, rng: Random, usage: ApiUsage, own: Pool, around: Pool) -> None:
        """`own` holds the constants in the statements that differ, and `around` those in the functions as well."""
        self._rng, self._usage, self._own, self._around = rng, usage, own, around
        self._collections: dict[object, tuple[list[str], list[int]]] = {}
        self._weights: dict[Callable[[Parent, Script], None], float] = {
            self._vary_anywhere: 3,
            self._vary_one_step: 4,
            self._go_to_boundary: 1.5,
            self._make_equal: 2,
            self._use_constant: 2,
            self._nudge_number: 2,
            self._edit_text: 2,
            self._edit_used_text: 3,
            self._cross_texts: 2,
            self._edit_collection: 3,
            self._change_argument: 4,
            self._add_operation: 3,
            self._rearrange: 1.5,
            self._repeat_changed: 2.5,
        }

    def changed(self, parent: Parent, *, boldly: bool = False) -> Script:
        """Returns the script after a few changes, or `boldly` after a few more."""
        steps, count = list(parent.steps), self._rng.choice((1, 2, 2, 3, 3, 5) if boldly else (1, 1, 1, 2, 2, 3))
        for move in self._rng.choices(list(self._weights), list(self._weights.values()), k=count):
            move(parent, steps)
        if parent.operations and self._rng.random() < 0.2:
            return self._observed(replace(parent, steps=steps))
        return steps

    def _observed(self, parent: Parent) -> Script:
        """Adds more calls on the script's objects, which show what it did to their private state."""
        steps, own = list(parent.steps), list(operations_in(parent.steps).values())
        for _ in range(_MOST_OBSERVERS):
            repeats = own and self._rng.random() < 0.3
            steps.append(assigned(self._rng.choice(own) if repeats else self._operation(parent, steps), steps))
        return steps

    def _step(self, parent: Parent, steps: Script, has: Callable[[str], object] = literals_in) -> int | None:
        """Picks a step: most often one that reaches the studied code, and otherwise one that comes before that."""
        reaching = [at for at in parent.reaching if at < len(steps) and has(steps[at])]
        if reaching and self._rng.random() < 0.5:
            return self._rng.choice(reaching)
        earlier = [at for at, step in enumerate(steps[: max(parent.reaching, default=len(steps)) + 2]) if has(step)]
        return self._rng.choice(earlier) if earlier else None

    def _replace_literal(self, parent: Parent, steps: Script, kinds: Any, change: Callable[[Any, int], Any]) -> None:
        """Replaces a literal of one of the `kinds` with what `change` makes of it and its step's position."""

        def fitting(step: str) -> list[str]:
            return [each for each in literals_in(step) if type(value_of(each)) in kinds]

        if (at := self._step(parent, steps, fitting)) is None:
            return
        old = self._rng.choice(fitting(steps[at]))
        new = source(change(value_of(old), at))
        everywhere = self._rng.random() < 0.25  # A key or an id often has to stay the same from step to step.
        for each in range(len(steps)) if everywhere else [at]:
            _set(steps, each, replaced(steps[each], old, new, None if everywhere else self._rng))

    def _vary_anywhere(self, parent: Parent, steps: Script) -> None:
        for at, step in varied(steps, self._rng, self._around).items():
            steps[at] = step

    def _vary_one_step(self, parent: Parent, steps: Script) -> None:
        if (at := self._step(parent, steps)) is not None:
            steps[at] = varied([steps[at]], self._rng, self._around).get(0, steps[at])

    def _go_to_boundary(self, parent: Parent, steps: Script) -> None:
        if (at := self._step(parent, steps)) is not None and (changes := list(at_boundaries([steps[at]]))):
            steps[at] = self._rng.choice(changes)[0]

    def _make_equal(self, parent: Parent, steps: Script) -> None:
        """Gives a literal the value of another one like it, as when the two ends of a range meet."""

        def another(value: Any, at: int) -> Any:
            near = [steps[at]] if self._rng.random() < 0.5 else steps
            others = [each for step in near for text in literals_in(step) if is_like(each := value_of(text), value)]
            return self._rng.choice(others or [value])

        self._replace_literal(parent, steps, SCALARS, another)

    def _use_constant(self, parent: Parent, steps: Script) -> None:
        """Puts one of the changed code's constants, or a neighbour of it, in as a number, a length or a text."""
        rng = self._rng
        pool = self._own if rng.random() < 0.7 else self._around

        def constant(value: Any, _: int) -> Any:
            if isinstance(value, str) and pool.texts and not (pool.numbers and rng.random() < 0.5):
                return _with_piece(value, rng.choice(pool.texts), rng)
            if not pool.numbers:
                return value
            number = rng.choice(pool.numbers)
            if isinstance(value, str) and (numerals := list(NUMERAL.finditer(value))) and rng.random() < 0.7:
                found = rng.choice(numerals)
                new = _near(number, decimal.Decimal(found[0]), rng, is_whole=number == int(number))
                return f"{value[: found.start()]}{abs(new):0{len(found[0])}f}{value[found.end() :]}"
            if isinstance(value, int | float):
                return type(value)(_near(number, decimal.Decimal(str(value)), rng, is_whole=isinstance(value, int)))
            length = min(abs(int(number)) + rng.choice((0, 1, 1, 2)), _LONGEST_LIST)
            return Repeated(tuple(value[:6]), length) if isinstance(value, list) else (value * length)[:length]

        self._replace_literal(parent, steps, (int, float, str, list), constant)

    def _nudge_number(self, parent: Parent, steps: Script) -> None:
        """Moves a number a little, also one inside a text such as a date, or gives it the value of another."""
        if (at := self._step(parent, steps, lambda step: numbers_in([step]))) is None:
            return
        number = self._rng.choice(numbers_in([steps[at]]))
        value, other = int(number.found[0]), int(self._rng.choice(numbers_in(steps) or [number]).found[0])
        distance = self._rng.choice((1, -1, 1, -1, 2, -2, 7, -value, other - value, other - value + 1, value))
        if parsed(step := number.moved(distance).get(0, steps[at])).body:
            steps[at] = step

    def _edit_text(self, parent: Parent, steps: Script) -> None:
        self._replace_literal(parent, steps, (str,), lambda value, _: self._edited(value))

    def _edit_used_text(self, parent: Parent, steps: Script) -> None:
        """Edits the part of a literal that the changed code worked on."""
        if (at := self._step(parent, steps, lambda step: holding(step, parent.texts))) is None:
            self._edit_text(parent, steps)
            return
        old, text = self._rng.choice(holding(steps[at], parent.texts))
        value = value_of(old)
        before, _, after = self._rng.choice((value.partition, value.rpartition))(text)
        _set(steps, at, replaced(steps[at], old, source(before + self._edited(text) + after), self._rng))

    def _cross_texts(self, parent: Parent, steps: Script) -> None:
        """Joins a part of a text to a part of one that a test passes in the same place, so that their features meet."""

        def alternatives(step: str) -> list[tuple[str, list[str]]]:
            found = ((old, self._usage.texts_in_place_of(old, step)) for old in literals_in(step))
            return [(old, others) for old, others in found if others]

        if (at := self._step(parent, steps, alternatives)) is None:
            return
        rng = self._rng
        old, others = rng.choice(alternatives(steps[at]))
        one, other = rng.sample([PIECE.findall(value_of(each)) for each in (old, rng.choice(others))], 2)
        new = "".join(one[: rng.randint(1, len(one) or 1)] + other[rng.randrange(len(other) or 1) :])
        _set(steps, at, replaced(steps[at], old, source(new), rng))

    def _edited(self, value: str) -> str:
        """Repeats, drops, swaps, pads or recases a part of a text. A fix often handles only a first occurrence."""
        rng, pieces = self._rng, PIECE.findall(value) or [""]
        start = rng.choice((0, len(pieces) - 1, *[rng.randrange(len(pieces))] * 3))
        end = min(start + rng.choice((1, 1, 2, 2, 3, 4, 6)), len(pieces))
        before, part, after = ("".join(each) for each in (pieces[:start], pieces[start:end], pieces[end:]))
        if rng.random() < 0.3:
            pool = self._own if self._own.texts and rng.random() < 0.7 else self._around
            return _with_piece(value, rng.choice(pool.texts or ["0", "é"]), rng)
        if rng.random() < 0.25 and (numerals := list(NUMERAL.finditer(value))):
            found = rng.choice(numerals)
            return value[: found.start()] + rng.choice(_other_forms(found[0])) + value[found.end() :]
        pad, other = rng.choice(_PADDING), rng.choice(pieces)
        choices = (
            *(before + part + part + after, before + part * 3 + after, value + part, part + value),
            *(before + after, before + other + after, before + other + part + after, before + after + part),
            *(before + part.swapcase() + after, before + part.title() + after, value.upper(), value.lower()),
            *(pad + value, value + pad, *(before + extra + part + after for extra in (pad, "-", "é"))),
        )
        return rng.choice(choices)

    def _edit_collection(self, parent: Parent, steps: Script) -> None:
        """Repeats, reverses or empties the items of a list, or brings in those of another one."""
        rng = self._rng

        def edited(value: Any, _: int) -> Any:
            other = self._collection_like(value)
            if isinstance(value, dict):
                key = rng.choice(list(other))
                fewer = {name: each for name, each in value.items() if rng.random() < 0.5}
                merged = ({**value, **other}, {**other, **value}, {**value, key: other[key]})
                return rng.choice((*merged, *merged, other, fewer, dict(reversed(value.items())), {}))
            if rng.random() < 0.3:
                return rng.choice((value + other, other + value, other))
            item = [rng.choice(value)]
            return rng.choice((value + value, value + item, item + value, value[::-1], item, [], value[1:], value[:-1]))

        self._replace_literal(parent, steps, (list, dict), edited)

    def _collection_like(self, value: Any) -> Any:
        """Picks a collection of the same kind from the tests, most often one with a text from the studied code."""
        kind = _kind_of(value)
        if kind not in self._collections:
            found = [each for each in self._usage.collections if _kind_of(value_of(each)) == kind]
            texts = [each.lower() for each in self._around.texts if len(each) > 2]
            weights = [21 if any(text in each.lower() for text in texts) else 1 for each in found]
            self._collections[kind] = found, weights
        found, weights = self._collections[kind]
        return value_of(self._rng.choices(found, weights)[0]) if found else value

    def _change_argument(self, parent: Parent, steps: Script) -> None:
        """Gives a parameter None, or what other calls give it, or leaves it to its default."""
        if (at := self._step(parent, steps, lambda step: parameters_in(step, parent))) is None:
            return
        call, name, parameter = self._rng.choice(parameters_in(steps[at], parent))
        values = self._usage.values_for(name, parameter)
        choices = [*(self._rng.choice(values) for _ in range(3) if values), *self._usage.omissions(parameter)]
        if choices:
            _set(steps, at, with_argument(steps[at], call, parameter, self._rng.choice(choices)))

    def _add_operation(self, parent: Parent, steps: Script) -> None:
        """Puts in a call that some test makes on such an object, most often before the studied code is reached."""
        if not parent.operations:
            return
        operation = self._operation(parent, steps)
        variable = re.split(r"\W", operation)[0]
        made = next((at for at, step in enumerate(steps) if f"{variable} = " in step), 0)
        places = [at for at in parent.reaching if made < at <= len(steps)]
        at = self._rng.choice([*places, self._rng.randint(made + 1, len(steps))])
        steps.insert(at, assigned(operation, steps))

    def _operation(self, parent: Parent, steps: Script) -> str:
        """Borrows a call from some test."""
        rng, variables = self._rng, list(parent.operations)
        variable = rng.choices(variables, [len(parent.operations[each]) ** 2 for each in variables])[0]
        return adapted(variable + rng.choice(rng.choice(parent.operations[variable])), steps, rng)

    def _repeat_changed(self, parent: Parent, steps: Script) -> None:
        """Makes a call again with one difference. On a new key that makes a tie, and on the same one an update."""
        if (at := self._step(parent, steps, lambda step: operations_in([step]))) is None:
            return
        again = [operations_in([steps[at]])[0]]
        alone, literals = replace(parent, reaching=[0]), literals_in(again[0])
        if literals and type(key := value_of(literals[0])) in (str, int) and self._rng.random() < 0.4:
            again = [replaced(again[0], literals[0], source(key + ("b" if type(key) is str else 1)), self._rng)]
        else:
            self._rng.choice((self._change_argument, self._vary_one_step, self._nudge_number))(alone, again)
        steps.insert(at + self._rng.choice((0, 1, 1)), assigned(again[0], steps))

    def _rearrange(self, parent: Parent, steps: Script) -> None:
        """Repeats a step, drops one, or swaps two."""
        if (at := self._step(parent, steps, lambda step: not is_import(step))) is None:
            return
        match self._rng.randrange(4):
            case 0:
                steps.insert(at, steps[at])
            case 1:
                steps.insert(self._rng.randint(at, len(steps)), steps[at])
            case 2 if len(steps) > 2:
                del steps[at]
            case _:
                steps[at : at + 2] = steps[at : at + 2][::-1]


def _set(steps: Script, at: int, step: str) -> None:
    if is_moderate(step):
        steps[at] = step


def _kind_of(collection: Any) -> object:
    """Returns the collection's type, with that of its first item."""
    if isinstance(collection, dict) and collection:
        return dict, *map(type, next(iter(collection.items())))
    return (list, type(collection[0])) if isinstance(collection, list) and collection else None


def _near(constant: float, value: decimal.Decimal, rng: Random, is_whole: bool) -> decimal.Decimal:
    """Draws a number at the constant, beside it, or about that far from `value`."""
    exact = decimal.Decimal(str(constant))
    step = decimal.Decimal(1) if is_whole else exact / 2
    number = rng.choice(
        (exact, exact, exact + step, exact + step, exact - step, -exact, exact * 2, value + exact - step)
    )
    return number.to_integral_value() if is_whole else number


def _other_forms(numeral: str) -> list[str]:
    """Lists other forms that a number inside a text can take."""
    return [f"0.{numeral}", f"{numeral}.5", f"-{numeral}", f"0{numeral}", numeral.lstrip("0"), "0" * len(numeral), ""]


def _with_piece(text: str, piece: str, rng: Random) -> str:
    """Puts the piece into the text once or twice: at an end, between two pieces, or in place of one."""
    pieces = PIECE.findall(text)
    for _ in range(rng.choice((1, 1, 2))):
        at = rng.choice((0, len(pieces), *[rng.randint(0, len(pieces))] * 3))
        pieces[at : at + rng.choice((0, 0, 1))] = [piece]
    return rng.choice((piece, *["".join(pieces)] * 6))
