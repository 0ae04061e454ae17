"""A symptom is a log of what a user did, with what they expected and what they got, and no code to run."""

import ast
import re
import textwrap
from random import Random

import pytest

from bugs_buddy.core.edits import Edit
from bugs_buddy.core.errors import SandboxError
from bugs_buddy.env.symptoms import symptom_report
from bugs_buddy.packs.format import UNSIGNED, HiddenChecks, Report, Summary, TaskRecord
from bugs_buddy.packs.reading import Pack, bundled_pack
from bugs_buddy.packs.task import Codebase, Task
from bugs_buddy.proof.certificate import Claim, SigningKey
from bugs_buddy.proof.example import Example
from tests.support import workspace

SHOP = workspace(
    {
        "shop/__init__.py": "from shop.till import Refused, Till\n",
        "shop/till.py": """
            class Refused(Exception):
                pass


            class Till:
                def __init__(self, tax_rate=0):
                    self.tax_rate, self.prices = tax_rate, []

                def ring_up(self, price, count=1):
                    if price < 0:
                        raise Refused("a price cannot be negative")
                    while count > 0:
                        self.prices.append(price)
                        count -= 1

                def receipt(self):
                    return {"total": _with_tax(sum(self.prices), self.tax_rate)}

                async def settle(self):
                    return self.receipt()["total"]


            def _with_tax(amount, rate):
                return amount + amount * rate // 100
        """,
        "tests/conftest.py": """
            import pytest
            from shop import Till

            @pytest.fixture
            def city_till():
                return Till(10)
        """,
        "tests/test_till.py": "def test_nothing():\n    pass\n",
    }
)
WRONG_TAX = "amount + amount", "amount - amount"
CRASH = "// 100", "// 0"
NO_GUARD = "price < 0", "price < -99"
WRONG_ERROR = 'Refused("a', 'ValueError("a'
WRONG_MESSAGE = "be negative", "be zero"
ENDLESS = "count -= 1", "self.prices.clear()"
START = "from shop import Refused, Till\n"
TEST = "# tests/test_bug_report.py\nimport pytest\n" + START


def task_with(bug, witness, origin="mutation", report=None, certificate=UNSIGNED):
    summary = Summary(id="shop-1", difficulty="easy", split="train", codebase="shop", origin=origin)
    record = TaskRecord(
        report=report or Report(title="Till.receipt fails", description="```python\nTill()\n```", stack_trace="Trace"),
        bug=[Edit(filename="shop/till.py", old=bug[0], new=bug[1])],
        witness=witness,
        certificate=certificate,
    )
    return Task(summary, record, Codebase("shop", SHOP, []), HiddenChecks(scripts=[], public=[], direct=[]))


async def told(sandbox, bug, witness, start=START, **options):
    """Returns the steps of the log, and the sentences after it."""
    report = await symptom_report(sandbox, task_with(bug, start + textwrap.dedent(witness), **options))
    assert_has_no_code(report)
    log, ending = re.search(r"```text\n(.*)\n```\n\n(.*)", report.description, re.S).groups()
    return [line.partition(". ")[2] for line in log.split("\n")], ending


def assert_has_no_code(report):
    words = re.sub(r"'[^'\n]*'|`[^`\n]+`", "", f"{report.title}\n{report.description}")
    assert not re.search(r"\w\(|[a-z]_[a-z]|[a-z]\.[a-z]|\b(import|assert|python|def)\b", words), report
    assert report.stack_trace is None
    assert Example.of(report.description) is None


async def test_a_wrong_value(sandbox):
    witness = "till = Till(10)\ntill.ring_up(250, count=4)\nassert till.receipt()['total'] == 1100\ntill.ring_up(7)"
    steps, ending = await told(sandbox, WRONG_TAX, witness)
    assert steps == ["new till: tax rate 10", "ring up: price 250, count 4", "receipt"]
    assert ending == "The 'total' of the result of step 3 should be `1100`, but it is `900`."


async def test_a_crash_has_no_traceback_and_no_message(sandbox):
    _, ending = await told(sandbox, CRASH, "assert Till().receipt() == {'total': 0}")
    assert ending == "The result of step 2 should be `{'total': 0}`, but step 2 stops with `ZeroDivisionError`."
    _, ending = await told(sandbox, CRASH, "Till(Till().receipt())")
    assert ending == "Step 2 should go through, but it stops with `ZeroDivisionError`."


async def test_a_crash_that_the_witness_turns_into_a_failure_is_told_as_the_crash(sandbox):
    witness = "try:\n    till = Till()\n    till.receipt()\nexcept ArithmeticError:\n    assert False"
    assert await told(sandbox, CRASH, witness) == (
        ["new till", "receipt"],
        "Step 2 should go through, but it stops with `ZeroDivisionError`.",
    )


async def test_an_endless_loop(sandbox):
    observed = "EndlessLoop: a loop turned 2,000,000 times"
    claim = Claim(source_sha256="", specification={}, inputs={}, oracle="witness", observed=observed)
    _, ending = await told(sandbox, ENDLESS, "Till().ring_up(1)", certificate=SigningKey().certify(claim))
    assert ending == "Step 2 should go through, but it never finishes."


GENERATED_REFUSAL = """
    try:
        Till().ring_up(-5)
    except Exception as error:
        assert type(error).__name__ == 'Refused'
    else:
        assert False, 'Nothing was raised'
"""
WRITTEN_REFUSAL = """
    try:
        Till().ring_up(-5)
        raise AssertionError
    except Refused:
        pass
"""
TESTED_REFUSAL = """
    def test_it():
        with pytest.raises(Refused):
            Till().ring_up(-5)
"""


@pytest.mark.parametrize(("bug", "seen"), [(NO_GUARD, "goes through"), (WRONG_ERROR, "stops with `ValueError`")])
@pytest.mark.parametrize(
    ("start", "witness"), [(START, GENERATED_REFUSAL), (START, WRITTEN_REFUSAL), (TEST, TESTED_REFUSAL)]
)
async def test_a_call_that_should_be_refused(sandbox, bug, seen, start, witness):
    steps, ending = await told(sandbox, bug, witness, start)
    assert steps == ["new till", "ring up: price -5"]
    assert ending == f"Step 2 should be refused with `Refused`, but it {seen}."


async def test_a_wrong_message(sandbox):
    _, ending = await told(sandbox, WRONG_MESSAGE, TESTED_REFUSAL.replace("Refused", "Refused, match='negative'"), TEST)
    assert "matches `'negative'`" in ending
    assert "a price cannot be zero" in ending


async def test_a_test_is_told_with_its_fixtures_and_only_the_case_that_fails(sandbox):
    witness = """
        @pytest.fixture
        def used_till(city_till):
            with pytest.raises(Refused):
                city_till.ring_up(-1)
            yield city_till

        @pytest.mark.parametrize("price, total", [(0, 0), (100, 110), (300, 330)])
        def test_it(used_till, price, total):
            assert used_till.ring_up(price) is None
            assert used_till.tax_rate == 10 and total == used_till.receipt()["total"]
    """
    steps, ending = await told(sandbox, WRONG_TAX, witness, TEST)
    assert steps == [
        "take the city till, as the project's tests have it set up",
        "ring up: price -1 (this is refused, as it should be)",
        "ring up: price 100",
        "receipt",
    ]
    assert ending == "The 'total' of the result of step 4 should be `110`, but it is `90`."


async def test_a_case_that_is_not_data_is_named(sandbox):
    witness = """
        class Free(Till):
            def ring_up(self, price):
                raise Refused

        @pytest.mark.parametrize("kind", [Free, Till])
        def test_it(kind):
            till = kind()
            with open(__file__), pytest.raises(Refused):
                till.ring_up(-5)
    """
    steps, ending = await told(sandbox, NO_GUARD, witness, TEST)
    assert steps[0] == "our own class 'Free', based on the class till:"
    assert (
        ending
        == f"Step {len(steps)} should be refused with `Refused`, but it goes through. That was when <kind> was Till."
    )
    _, ending = await told(sandbox, NO_GUARD, witness.replace("Till]", "lambda: Till()]"), TEST)
    assert ending.endswith("That was when we had got to case 2.")


async def test_a_check_in_a_helper_is_told_with_the_call_that_led_to_it(sandbox):
    witness = """
        def check(rate, total):
            till = Till(rate)
            till.ring_up(100)
            if till.receipt()["total"] != total:
                raise AssertionError

        check(0, 100)
        check(10, 110)
        check(20, 120)
    """
    steps, ending = await told(sandbox, WRONG_TAX, witness)
    assert steps[4:] == [
        "call the function 'check': rate 0, total 100",
        "call the function 'check': rate 10, total 110",
    ]
    assert ending.startswith("The 'total' of the result of step 4 should be <total>, which is `110`, but it is `90`.")
    assert ending.endswith("That was during step 6, when <rate> was 10 and <total> was 110.")


async def test_a_private_name_stays_whole_so_that_a_variant_can_rename_it(sandbox):
    witness = "from shop.till import _with_tax\nassert _with_tax(100, 10) == 110"
    report = await symptom_report(sandbox, task_with(WRONG_TAX, witness))
    assert "1. _with_tax: 100, 10" in report.description


async def test_a_unittest_case(sandbox):
    witness = """
        import unittest

        class TillTest(unittest.TestCase):
            def setUp(self):
                self.till = Till(50)

            def test_it(self):
                self.till.ring_up(10)
                self.assertGreater(self.till.receipt()["total"], 10)
    """
    steps, ending = await told(sandbox, WRONG_TAX, witness)
    assert steps == ["new till: tax rate 50", "ring up: price 10", "receipt"]
    assert ending == "The 'total' of the result of step 3 should be more than `10`, but it is `5`."


async def test_a_loop_is_told_whole_with_the_round_that_fails(sandbox):
    witness = """
        import asyncio

        async def main():
            till, paid = Till(10), 0
            for price in [1, 100]:
                till.ring_up(price)
                paid += price
                assert await till.settle() >= paid
                till.prices.reverse()

        asyncio.run(main())
    """
    steps, ending = await told(sandbox, WRONG_TAX, witness)
    assert steps[-5:] == [
        "for each <price> in [1, 100]:",
        "    ring up: price <price>",
        "    change <paid> in place: plus <price>",
        "    settle",
        '    reverse on the "prices" of the till',
    ]
    assert ending.endswith("at least <paid>, which is `101`, but it is `91`. That was when <price> was 100.")


async def test_what_a_passing_check_reads_is_a_step_since_it_may_fill_a_cache(sandbox):
    witness = "till = Till(10)\nassert till.prices == []\ntill.ring_up(100)\nassert till.receipt() == {'total': 110}"
    steps, _ = await told(sandbox, WRONG_TAX, witness)
    assert steps == ["new till: tax rate 10", 'look at the "prices" of the till', "ring up: price 100", "receipt"]


async def test_data_that_two_steps_share_is_one_thing(sandbox):
    witness = "prices = [100]\ntill = Till(10)\ntill.prices = prices\nprices.append(100)\n"
    steps, _ = await told(sandbox, WRONG_TAX, witness + "assert till.receipt()['total'] == 220")
    assert steps[0] == "start with [100] as the prices"
    assert steps[2:4] == ['set the "prices" of the till to the prices', "append on the prices: 100"]


WITNESS = START + "till = Till(10)\ntill.ring_up(100)\nassert till.receipt()['total'] == 110\n"


async def test_an_account_that_an_author_wrote_is_kept(sandbox):
    description = "We sold a lamp, and charged 90 where 110 was due.\n\n```text\nJan 17  lamp, 100.00, tax 10%\n```"
    report = Report(title="A receipt is short", description=description)
    assert await symptom_report(sandbox, task_with(WRONG_TAX, WITNESS, "added", report)) == report


async def test_an_authors_words_stay_unless_they_are_code_or_point_at_the_fault(sandbox):
    description = (
        "Every receipt with tax on it is too low. I think that `_with_tax` is to blame. See the script below.\n\n"
        "```python\nprint(Till(10).receipt())\n```\n\nIt may be in shop/till.py somewhere. Sales with no tax are fine."
    )
    written = Report(title="_with_tax subtracts", description=description)
    report = await symptom_report(sandbox, task_with(WRONG_TAX, WITNESS, "imported", written))
    assert_has_no_code(report)
    assert report.title == "We get 90 where we expect 110"
    assert report.description.startswith(
        "Every receipt with tax on it is too low.\n\nSales with no tax are fine.\n\nHere"
    )


async def test_an_unproved_task_keeps_its_report(sandbox):
    task = task_with(WRONG_TAX, "", "unproved")
    assert await symptom_report(sandbox, task) == task.record.report


async def test_a_witness_that_passes_is_the_servers_error(sandbox):
    with pytest.raises(SandboxError, match=r"its witness passes.*tasks verify"):
        await symptom_report(sandbox, task_with(WRONG_TAX, START))


@pytest.mark.parametrize("seed", range(8))
async def test_a_bundled_tasks_symptom_has_all_the_data_and_both_outcomes_of_its_script(sandbox, library, seed):
    planted = [each.id for each in Pack(bundled_pack()).index.tasks if each.origin == "mutation"]
    task = library.load(Random(seed).choice(planted))
    assert_tells_the_same(await symptom_report(sandbox, task), task)


def assert_tells_the_same(report, task):
    assert_has_no_code(report)
    script = task.record.report.description
    data = [node for node in ast.walk(ast.parse(Example.of(script).code)) if isinstance(node, ast.Constant)]
    outcomes = re.findall("`([^`]+)`", script.rpartition("```")[2])
    for text in [*map(ast.unparse, data), *outcomes]:
        assert text in report.description or text == "None", report
