from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from bugs_buddy.checks.guest.values import Pool, simpler, source, vary

ATOMS = st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=9) | st.binary(max_size=9)
VALUES = st.recursive(
    ATOMS,
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner) | st.dictionaries(ATOMS, inner, max_size=2),
    max_leaves=6,
)
QUICK = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@QUICK
@given(VALUES)
def test_a_values_source_makes_it_again(value):
    assert eval(source(value)) == value


@QUICK
@given(VALUES, st.integers(0, 999))
def test_varying_keeps_the_type(value, seed):
    assert type(eval(source(vary(value, Random(seed), Pool([3, 0.5], ["x"]))))) is type(value)


@QUICK
@given(VALUES)
def test_shrinking_ends(value):
    seen = set()
    while (smaller := next(simpler(value), None)) is not None:
        assert repr(smaller) not in seen
        seen.add(repr(value := smaller))
