import copy
import json
import random

import pytest

from bugs_buddy.checks.guest.comparison import common_part, matches
from bugs_buddy.checks.guest.snapshot.summary import columns_of


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (0.1 + 0.2, 0.3),
        (3.0, 3),
        (0, 0.0),
        (float("nan"), float("nan")),
        ("total 0.30000000000000004", "total 0.3"),
        (["raised", "ValueError"], ["crashed", "ValueError"]),
        (["object", "Box", {"size": 1}], ["object", "Box", {"size": 1, "added": 2}]),
    ],
)
def test_results_that_a_right_fix_could_give_match(expected, actual):
    assert matches(expected, actual)


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (1, True),
        (3, 3.0),
        (1.0, 1.000001),
        (1.0, 10**400),
        (None, 0),
        ("1.50", "1.5"),
        (["list", 1, [1]], ["tuple", 1, [1]]),
        (["raised", "ValueError"], ["raised", "KeyError"]),
        (["raised", "ValueError"], ["gave", "ValueError"]),
        (["object", "Box", {"size": 1}], ["object", "Box", {}]),
    ],
)
def test_results_of_another_type_or_value_do_not_match(expected, actual):
    assert not matches(expected, actual)


def test_only_the_part_that_varies_by_chance_is_excused():
    expected = common_part({"id": "x1", "size": 2}, {"id": "y7", "size": 2})
    assert matches(expected, {"id": "anything", "size": 2})
    assert not matches(expected, {"id": "x1", "size": 3})


def test_an_exception_that_chance_decides_must_still_be_raised():
    expected = common_part(["raised", "KeyError", "builtins.KeyError"], ["raised", "Oops", ".Oops", "builtins.OSError"])
    assert matches(expected, ["crashed", "TypeError", "builtins.TypeError"])
    assert not matches(expected, ["gave", None])


def test_a_value_that_came_whole_is_compared_with_a_summary():
    whole, other = (["list", 3, [1.5, ["object", "Box", {"size": size}], "a"]] for size in (1, 2))
    summary = ["summary", columns_of(whole), None]
    assert matches(summary, whole) and matches(whole, summary)
    assert not matches(summary, other) and not matches(other, summary)


ITEMS = [
    ["Decimal", "1.5"],
    ["Decimal", 0.25],
    ["scalar", 3],
    ["dict", 2, [[["tuple", 1, [1]], 0.5], [["tuple", 1, [2]], ["object", "Box", {"size": 1}]]]],
    ["exception", ["raised", "KeyError", "builtins.KeyError"], {}],
    ["iterator", ["items", ["list", 1, [1]], ["rest", True, ["list", 1, [2]]]]],
]
WHOLE = ["list", len(ITEMS), ITEMS]
JUNK = [None, 10**400, float("inf"), "summary", "raised", "object", [], [[]], {}, {"a": []}, ["Decimal", {}], ["rest"]]


def places_in(data):
    for key, part in data.items() if type(data) is dict else enumerate(data) if type(data) is list else ():
        yield data, key
        yield from places_in(part)


@pytest.mark.parametrize("expected", [WHOLE, ["summary", columns_of(WHOLE), None]], ids=["whole", "summary"])
def test_forged_data_gets_an_answer_and_never_an_error(expected):
    rng, answers = random.Random(0), set()
    for _ in range(3000):
        forged = json.loads(json.dumps([rng.choice([WHOLE, expected])]))
        for _ in range(rng.randrange(3)):
            holder, key = rng.choice(list(places_in(forged)))
            holder[key] = copy.deepcopy(rng.choice(JUNK))
        answers.add(matches(expected, forged[0]))
    assert answers == {True, False}
