import inspect

from hypothesis import given, settings
from hypothesis import strategies as st

from bugs_buddy.proof.prove.guest.oracles import Verdict
from bugs_buddy.proof.prove.guest.shrinking import shrink_input

QUICK = settings(derandomize=True, max_examples=60, deadline=None, database=None)
FAILS, CRASHES, PASSES = (
    Verdict("failed", violated="it holds"),
    Verdict("failed", violated="it returns"),
    Verdict("passed"),
)


def shrink(judge, inputs, most=2000):
    """`judge` stands for the function and its oracles."""
    found, _, is_minimal = shrink_input(inspect.signature(judge), inputs, FAILS, lambda each: judge(**each), most)
    return found, is_minimal


@QUICK
@given(st.integers(0, 200), st.integers(0, 10**6))
def test_a_number_shrinks_to_the_boundary(boundary, excess):
    assert shrink(lambda n: FAILS if n >= boundary else PASSES, {"n": boundary + excess}) == ({"n": boundary}, True)


@QUICK
@given(st.text(max_size=20), st.text(max_size=20))
def test_a_text_shrinks_to_the_character_that_matters(before, after):
    assert shrink(lambda text: FAILS if "%" in text else PASSES, {"text": f"{before}%{after}"})[0] == {"text": "%"}


@QUICK
@given(st.lists(st.integers(0, 99), min_size=1, max_size=8))
def test_a_list_shrinks_to_the_items_that_matter(items):
    found, _ = shrink(lambda items: FAILS if len(set(items)) < len(items) else PASSES, {"items": [*items, items[0]]})
    first, second = found["items"]
    assert first == second


def test_equal_arguments_shrink_together_and_optional_ones_are_dropped():
    found, _ = shrink(lambda a, b, c=0: FAILS if a == b else PASSES, {"a": 700, "b": 700, "c": 5})
    assert found == {"a": 0, "b": 0}


def test_it_never_switches_to_another_failure():
    assert shrink(lambda n: FAILS if n >= 40 else CRASHES, {"n": 900})[0] == {"n": 40}


def test_when_the_budget_ends_it_says_so_and_keeps_an_input_that_fails():
    tried = []

    def judge(n):
        tried.append(n)
        return FAILS if n >= 12_345 else PASSES

    found, is_minimal = shrink(judge, {"n": 9_999_999}, most=10)
    assert len(tried) == 10 and 12_345 < found["n"] < 9_999_999 and not is_minimal
