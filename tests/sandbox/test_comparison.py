import pytest

from bugs_buddy.sandbox.guest.comparison import common_part, matches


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
