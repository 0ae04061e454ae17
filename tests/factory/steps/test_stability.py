"""Checks that vary are dropped, and a refusal names the test, the call and the cause."""

import pytest

from bugs_buddy.checks.guest.jobs import Watch
from bugs_buddy.checks.guest.scripts import Check
from bugs_buddy.factory.guest.messages import CheckSearchResult, ChosenCheck
from bugs_buddy.factory.projects import recording
from bugs_buddy.factory.rejection import Rejected
from bugs_buddy.factory.steps.stability import Stabiliser
from tests.support import workspace

PROJECT = workspace(
    {
        "kit.py": """
            import gc

            separator, issued = " ", 0

            def split(text):
                return text.split(separator)

            def configure(new):
                global separator
                separator = new

            def letters(text):
                return list(set(text))

            def ticket():
                global issued
                issued += 1
                return issued

            def hoard(kept=[]):
                seen = []
                gc.callbacks.append(lambda phase, info: seen.append(info["generation"]))
                kept.append(list(map(list, [()] * 100_000)))
                gc.callbacks.pop()
                return 2 in seen
        """,
        "test_kit.py": """
            from kit import letters, split

            def test_split():
                assert split("a b")

            def test_letters():
                assert letters("abcdefghij")
        """,
    }
)
SPLITS = [["from kit import split", f"_1 = split('a b,{n}')"] for n in range(6)]
LETTERS = ["from kit import letters", "_1 = letters('abcdefghij')"]
TICKETS = [["from kit import ticket", f"_{n} = ticket()"] for n in range(4)]


async def kept(sandboxes, scripts, showing, *, in_any_order):
    checks = [
        ChosenCheck(Check(at, len(script), {}), False, [0] if script in showing else [], 1)
        for at, script in enumerate(scripts)
    ]

    async def origin_of(number):
        return await recording.test_behind(sandboxes.main, PROJECT, scripts[number]) or "the witness"

    stabiliser = Stabiliser(sandboxes, PROJECT, CheckSearchResult(scripts, checks, {}, {}, []), origin_of)
    chosen, _ = await stabiliser.stable_checks(1, in_any_order=in_any_order)
    return [scripts[each.check.script] for each in chosen]


@pytest.mark.parametrize("in_any_order", [True, False])
async def test_a_check_that_reconfigures_the_library_is_dropped_and_not_those_after_it(sandboxes, in_any_order):
    scripts = [*SPLITS[:3], ["from kit import configure", "_1 = configure(',')"], *SPLITS[3:], LETTERS]
    assert await kept(sandboxes, scripts, SPLITS, in_any_order=in_any_order) == SPLITS


async def test_a_given_bug_in_a_counter_keeps_its_checks(sandboxes):
    assert await kept(sandboxes, TICKETS, TICKETS, in_any_order=False) == TICKETS


async def test_a_refusal_names_the_test_the_call_and_hash_order(sandboxes):
    scripts = await recording.record(sandboxes.main, PROJECT)
    said = r"In test_kit.py::test_letters, the result of `letters\('abcdefghij'\)` depends on hash order"
    with pytest.raises(Rejected, match=said):
        await kept(sandboxes, scripts, scripts[1:], in_any_order=False)


async def test_a_refusal_names_state_that_a_call_left(sandboxes):
    with pytest.raises(Rejected, match=r"`ticket\(\)` depends on state that an earlier call left"):
        await kept(sandboxes, TICKETS, TICKETS, in_any_order=True)


async def test_no_full_garbage_collection_falls_in_a_scripts_time(sandbox):
    job = Watch([["from kit import hoard", "_1 = hoard()"]] * 4, [], ["kit"], ["kit.py"], None)
    assert [each.steps[-1] for each in (await sandbox.run(PROJECT, job)).value] == [["gave", False]] * 4
