import pytest

from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.factory.projects.parts import part_of, parts_of
from tests.support import workspace

PROJECT = workspace(
    {
        "clock.py": """
            HOUR = 60
            DAY = 24 * HOUR
            UNUSED = 1
            def hours(n): return n * HOUR
            def days(n): return n * DAY
            @staticmethod
            def twice(n):
                def inner(): return n * 2
                return inner()
        """
    }
)


def lines(spans):
    return [first for _, first, _ in spans]


def test_each_function_and_each_constant_that_one_names_is_a_part():
    assert [(*lines(each.own), *lines(each.spans)) for each in parts_of(PROJECT)] == [
        (1, 4),
        (2, 5),
        (4, 4),
        (5, 5),
        (6, 6),
    ]


@pytest.mark.parametrize(("old", "new", "own", "spans"), [("n * 2", "n + 2", [6], [6]), ("60", "61", [1], [4, 5])])
def test_a_bug_acts_in_its_function_or_wherever_its_constant_leads(old, new, own, spans):
    part = part_of(FaultDiff(PROJECT.with_text("clock.py", PROJECT.text("clock.py").replace(old, new)), PROJECT))
    assert (lines(part.own), lines(part.spans)) == (own, spans)
