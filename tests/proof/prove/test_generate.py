"""Inputs are made from type hints. pydantic, in strict mode, is the independent judge of whether they fit."""

import collections
import contextlib
import datetime
import decimal
import enum
import inspect
import pathlib
import uuid
from random import Random
from typing import Any, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from bugs_buddy.checks.guest.values import Pool, source
from bugs_buddy.proof.prove.guest.generate import CannotGenerate, Generator
from bugs_buddy.proof.prove.guest.type_model import type_of

Colour = enum.Enum("Colour", "RED GREEN")
HASHABLE = st.sampled_from([bool, int, str, bytes, Literal["a", 3], Colour, datetime.time, uuid.UUID])
HINTS = st.recursive(
    HASHABLE | st.sampled_from([float, decimal.Decimal, pathlib.Path, datetime.timedelta]),
    lambda inner: st.one_of(
        inner.map(lambda item: list[item]),
        inner.map(lambda item: item | None),
        inner.map(lambda item: tuple[item, ...]),
        inner.map(lambda item: collections.deque[item]),
        st.builds(lambda first, second: tuple[first, second], inner, inner),
        st.builds(lambda key, item: dict[key, item], HASHABLE, inner),
        HASHABLE.map(lambda item: frozenset[item]),
    ),
    max_leaves=4,
)
QUICK = settings(derandomize=True, max_examples=40, deadline=None, database=None)


def made(hint, seed, count=5):
    """An input such as `Decimal('1..5')` cannot be built. The search drops it, and so does this."""
    names, values = {}, []
    generator = Generator(Random(seed), Pool([3, 0.5], ["x"]), names)
    for text in [source(generator.value(type_of(hint))) for _ in range(count)]:
        with contextlib.suppress(ValueError, ArithmeticError):
            values.append(eval(text, names))
    assert values
    return values


@QUICK
@given(HINTS, st.integers(0, 999))
def test_every_input_has_the_type_that_was_asked_for_and_a_seed_gives_it_again(hint, seed):
    adapter = TypeAdapter(hint)
    values = made(hint, seed)
    assert [adapter.validate_python(each, strict=True) for each in values] == values == made(hint, seed)


def test_inputs_reach_every_choice_and_the_empty_case():
    assert set(made(Colour | None, 0, 50)) == {Colour.RED, Colour.GREEN, None}
    assert {0, 1, 2} <= set(map(len, made(list[int], 0, 50)))
    numbers = made(int, 0, 300)
    assert min(numbers) < 0 and 0 in numbers and max(numbers) > 1000


def test_an_open_type_is_marked_as_a_guess():
    generator = Generator(Random(0), Pool(), {})
    generator.value(type_of(int))
    assert not generator.guessed
    generator.value(type_of(Any))
    assert generator.guessed


def test_a_parameter_with_no_type_is_left_out_if_it_can_be_and_else_named():
    generator = Generator(Random(0), Pool(), {})
    optional = inspect.signature(lambda size, key=None: None)
    assert all(generator.arguments(optional, {"size": type_of(int)}).keys() == {"size"} for _ in range(20))
    with pytest.raises(CannotGenerate, match="`key` has no type hint"):
        generator.arguments(inspect.signature(lambda key: None), {})
