"""The steps are a script of outcomes here. tests/cli/buggy/test_fix.py has a real flaky command."""

import random

import pytest

from bugs_buddy.buggy.fix.case import Verdict
from bugs_buddy.buggy.fix.repeating import RepeatedSteps

ENDINGS = {".": "passed", "F": "failed", "H": "hung"}


async def judged(run, times=4):
    """Returns what the user is told, and whether the change is verified."""
    steps = RepeatedSteps(run, "original", times)
    if (before := await steps.reproduce()).ending in ("passed", "flaky"):
        return before.summary, False
    doubt = await steps.doubt_about("changed")
    return doubt or steps.note, not doubt


@pytest.mark.parametrize(
    ("before", "after", "told", "is_verified"),
    [
        ("FFFFF", "....", "", True),
        ("H", "....", "", True),
        ("....", "", "passed", False),
        ("FFFF", "..F", "flaky: that was run 3", False),
        ("FFFF.", "....", "passes without the change too", False),
        ("F" + "." * 19, "", "failed in 1 of 20 runs. That is too seldom", False),
        (".F" * 10, "." * 12 + "F", "flaky: that was run 13", False),
        (".F" * 10, "." * 13, "failed in 10 of 20 runs. With the change, it passed 13 times", True),
    ],
)
async def test_steps_are_repeated_as_often_as_their_flakiness_needs(before, after, told, is_verified):
    left = {"original": list(before), "changed": list(after)}

    async def run(workspace):
        ending = ENDINGS[left[workspace].pop(0)]
        return Verdict(ending, ending)

    said, verified = await judged(run)
    assert told in said and verified == is_verified and not any(left.values())


@pytest.mark.parametrize("chance", [0.1, 0.3, 0.5, 0.7, 0.9])
async def test_luck_seldom_verifies_a_change_that_does_nothing(chance):
    coin, verdicts = random.Random(0), [Verdict("failed", ""), Verdict("passed", "")]

    async def run(_):
        return verdicts[coin.random() < chance]

    assert sum([(await judged(run))[1] for _ in range(500)]) <= 5
