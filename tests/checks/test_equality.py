"""Two values compare equal exactly when they are, by the rules in the reward's documentation."""

import collections
import dataclasses
import datetime
import enum
import ipaddress
import json
import math
import types
import uuid
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePosixPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bugs_buddy.checks.guest.comparison import common_part, matches
from bugs_buddy.checks.guest.snapshot.take import snapshot
from bugs_buddy.sandbox.guest import codebase

SEEDED = settings(derandomize=True, max_examples=150, deadline=None, database=None)


@pytest.fixture(scope="module", autouse=True)
def _this_folder_is_the_codebase():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(codebase, "root", str(Path(__file__).parent))
        patch.setattr(codebase, "scratch", "/no/such/scratch")
        codebase.defines.cache_clear()
        yield
    codebase.defines.cache_clear()


@dataclasses.dataclass
class Pair:
    left: object
    right: object


@dataclasses.dataclass(slots=True)
class Span:
    left: object
    right: object


class Colour(enum.Enum):
    RED, BLUE = 1, 2


# The domains are small so that values often coincide. Some texts are the tags that snapshots use.
KEYS = st.sampled_from(
    [
        *(None, True, False, -1, 0, 1, 2, 2**300, 2**300 + 1),
        *("", "a", "A", "1", "list", "raised", "crashed", "summary", "Decimal", "x" * 5000, "x" * 5000 + "y"),
        *(b"", b"a", b"\xff", Colour.RED, Colour.BLUE, uuid.UUID(int=1), uuid.UUID(int=2), Fraction(1, 3)),
        *(datetime.date(2020, 1, 1), datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 1), datetime.time(1)),
        *(datetime.timedelta(1), datetime.timedelta(1, 0, 1), PurePosixPath("a"), PurePosixPath("a/b")),
        *(ipaddress.ip_address("10.0.0.1"), ipaddress.ip_address("10.0.0.2"), range(2), range(3)),
    ]
)
FLOATS = st.sampled_from([0.0, -0.0, 1e-12, 1e-6, 0.3, 0.1 + 0.2, 1.0, 1 + 1e-6, 1e12, 1e12 + 1, math.inf, math.nan])
DECIMALS = st.sampled_from(["0", "0.00", "1", "1.0", "1.0000000001", "-1"]).map(Decimal)
LEAVES = KEYS | FLOATS | DECIMALS
HASHABLE = KEYS | st.tuples(KEYS, KEYS)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        *(st.lists(inner, max_size=3).map(kind) for kind in (list, tuple, collections.deque)),
        *(st.builds(kind, left=inner, right=inner) for kind in (Pair, Span, types.SimpleNamespace)),
        st.dictionaries(HASHABLE, inner, max_size=3),
        st.sets(HASHABLE, max_size=3),
    ),
    max_leaves=8,
)
SEQUENCES, RECORDS = (list, tuple, collections.deque), (Pair, Span, types.SimpleNamespace)


def are_equal(expected, actual):
    """The documented rules, written directly on live values."""
    kind = type(expected)
    if kind is float and type(actual) in (int, float):
        both_nan = math.isnan(expected) and math.isnan(actual)
        return both_nan or math.isclose(expected, actual, rel_tol=1e-9, abs_tol=1e-9)
    if kind is not type(actual):
        return kind is int and type(actual) is float and expected == 0 == actual
    if kind in SEQUENCES:
        return len(expected) == len(actual) and all(map(are_equal, expected, actual))
    if kind in RECORDS:
        return are_equal([expected.left, expected.right], [actual.left, actual.right])
    if kind in (set, dict):
        ours, theirs = (each.items() if kind is dict else each for each in (expected, actual))
        return len(ours) == len(theirs) and all(any(are_equal(one, other) for other in theirs) for one in ours)
    return expected == actual


def rebuilt(value, change=lambda leaf: leaf):
    """A copy that is filled in another order, with each leaf changed."""
    kind = type(value)
    if kind in SEQUENCES:
        return kind(rebuilt(item, change) for item in value)
    if kind in RECORDS:
        return kind(right=rebuilt(value.right, change), left=rebuilt(value.left, change))
    if kind is dict:
        return {key: rebuilt(item, change) for key, item in reversed(value.items())}
    return {*reversed(list(value))} if kind is set else change(value)


def sent(value):
    return json.loads(json.dumps(snapshot(value, thorough=True)))


def agree(expected, actual):
    return matches(sent(expected), sent(actual))


@SEEDED
@given(VALUES)
def test_a_value_agrees_with_a_copy_that_was_built_in_another_order(value):
    assert agree(value, rebuilt(value))


@SEEDED
@given(VALUES, VALUES)
def test_any_two_values_agree_exactly_when_they_are_equal(expected, actual):
    assert agree(expected, actual) == are_equal(expected, actual)


@SEEDED
@given(VALUES, st.data())
def test_a_value_with_a_few_leaves_changed_agrees_exactly_when_it_is_still_equal(value, data):
    other = rebuilt(value, lambda leaf: data.draw(LEAVES) if data.draw(st.integers(0, 3)) == 0 else leaf)
    assert agree(value, other) == are_equal(value, other)


@SEEDED
@given(st.floats(-1e200, 1e200), st.floats(-0.9, 0.9), st.floats(1.1, 1e6), st.sampled_from([1, -1]))
def test_floats_agree_within_a_billionth_whether_relative_or_absolute(number, inside, outside, sign):
    tolerance = 1e-9 * max(abs(number), 1)
    assert agree(Pair([number], 1), Pair([number + inside * tolerance], 1))
    assert not agree(Pair([number], 1), Pair([number + sign * outside * tolerance], 1))


@settings(SEEDED, max_examples=25)
@given(st.sampled_from([int, str, float, lambda n: (n, "a"), lambda n: Pair(n, n / 2)]), st.integers(0, 2498))
def test_one_wrong_or_misplaced_item_shows_in_a_value_that_is_sent_as_a_summary(make, at):
    items = list(map(make, range(2500)))
    assert sent(items)[0] == "summary" and agree(items, rebuilt(items))
    assert not agree(items, [*items[:at], make(at + 1), *items[at + 1 :]])
    assert not agree(items, [*items[:at], items[at + 1], items[at], *items[at + 2 :]])


@SEEDED
@given(VALUES, VALUES, VALUES)
def test_a_random_part_excuses_itself_and_nothing_else(steady, first, second):
    expected = common_part(sent(Pair(steady, first)), sent(Pair(steady, second)))
    assert matches(expected, sent(Pair(steady, first))) and matches(expected, sent(Pair(steady, second)))
    assert not matches(expected, sent(Pair("something else", first)))
