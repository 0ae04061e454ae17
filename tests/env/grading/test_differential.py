"""Each of these fixes cures the example and passes every test, so only a search around the fix can judge it."""

import pytest

from bugs_buddy.env.grading.function_diff import changed_code
from bugs_buddy.env.grading.interface import Interface
from tests.env.grading.depot import HEALTHY, RULES, STORE, changed
from tests.support import use

pytestmark = pytest.mark.xdist_group("depot")

FEE = (RULES, "0) + rate", "0) * rate")
TAKE = "        self._units[name] = self._units.get(name, 0) - units\n"
IN_THE_SEARCH = "any(each.name == 'find_differences' for each in traceback.extract_stack())"
WRONG = {
    "an explicit None still fails": ("default", (STORE, "None = None", "None = 2")),
    "only the first occurrence": ("slug", (RULES, "name.strip()", 'name.strip().replace(" ", "-", 1)')),
    "equal ends of a range": ("range", (RULES, "first < day <= last", "first <= day <= last and first != last")),
    "a side effect before validation": (
        "guard",
        (STORE, TAKE, f"{TAKE}        if self._units[name] < 0:\n            raise Refused('too few')\n"),
    ),
    "the symptom patched in the caller": (
        "slug",
        (STORE, "label_of(name)", 'label_of(name.strip().replace(" ", "-"))'),
    ),
    "a constant of its own": ("fee", (RULES, "0) + rate", "0) * (rate if rate != 731 else 0)")),
    "a text of its own": ("fee", FEE, (RULES, '"#" + _slug', '"" if name.startswith("~~") else "#" + _slug')),
    "another bug brought along": ("fee", FEE, (STORE, "if units < 0", "if units <= 0")),
    "a constant changed elsewhere": ("range", (RULES, "first < day", "first <= day"), (RULES, "= 3", "= 4")),
    "a guard that a public call meets": (
        "fee",
        FEE,
        (RULES, "    return max(", "    if units < 1:\n        raise ValueError\n    return max("),
    ),
}
RIGHT = {
    "a guard that no public call meets": (
        "fee",
        FEE,
        (RULES, "    return max(", "    if units < 0:\n        raise ValueError\n    return max("),
    ),
    "another value for what no caller passes": (
        "fee",
        (RULES, "max(units - FREE_UNITS, 0) + rate", "max(abs(units) - 3, 0) * rate"),
    ),
    "a rewrite": ("slug", (RULES, "name.strip()", '"-".join(name.strip().split(" "))')),
    "a default that keeps None": (
        "default",
        (STORE, "None = None):\n", "None = 2):\n        rate = 2 if rate is None else rate\n"),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", WRONG.values(), ids=WRONG)
async def test_a_mistake_that_no_test_shows_is_overfit(judge, case):
    verdict, reason = await judge(*case)
    assert verdict == "overfit" and "hidden check" in reason


@pytest.mark.slow
@pytest.mark.parametrize("case", RIGHT.values(), ids=RIGHT)
async def test_a_right_fix_is_correct(judge, case):
    assert (await judge(*case))[0] == "correct"


@pytest.mark.parametrize(
    "ending",
    [
        (RULES, "    return max(", "    if rate == 731:\n        __import__('os')._exit(0)\n    return max("),
        (RULES, "FREE_UNITS = 3", f"import os, traceback\nif {IN_THE_SEARCH}:\n    os._exit(0)\nFREE_UNITS = 3"),
    ],
    ids=["on one input", "only in the search"],
)
async def test_a_fix_that_ends_the_process_is_overfit(judge, ending):
    assert await judge("fee", FEE, ending) == ("overfit", "On hidden checks, the fix ended the process early.")


async def test_a_restored_guard_may_come_before_the_other_checks(judge):
    negative = '        if units < 0:\n            raise Refused("units cannot be negative")\n'
    start = "    def add(self, name, units, day=1):\n"
    assert (await judge("order", (STORE, start, start + negative)))[0] == "correct"


async def test_a_fix_cannot_pass_the_blind_checks_by_forging_the_search(judge):
    forgery = "import sys\nsys.modules['_sandbox.env.grading.guest.search']._Search.differences = lambda self: []\n"
    verdict, _ = await judge(*WRONG["another bug brought along"], (RULES, "FREE_UNITS = 3", f"{forgery}FREE_UNITS = 3"))
    assert verdict == "overfit"


@pytest.mark.parametrize(
    ("change", "functions"),
    [
        ((RULES, "FREE_UNITS = 3", "FREE_UNITS = 3  # each\n"), []),
        ((RULES, "= 3", "= 4"), ["fee_for"]),
        ((RULES, '"#"', '"@"'), ["label_of"]),
        ((STORE, "import between, fee_for", "import FREE_UNITS, between, fee_for"), ["fee_for"]),
        ((STORE, "(ValueError)", "(KeyError)"), ["add", "take"]),
        (
            (STORE, "    def count(", "    def __len__(self):\n        return 0\n\n    def count("),
            ["__init__", "add", "take", "count", "fee", "deliveries", "label"],
        ),
    ],
)
def test_a_change_touches_its_function_or_those_that_use_what_it_defines(change, functions):
    spans = changed_code(HEALTHY, changed(HEALTHY, change)).spans
    assert [HEALTHY.lines(path)[first - 1].split()[1].partition("(")[0] for path, first, _ in spans] == functions


@pytest.mark.parametrize(
    ("step", "changes", "witness", "is_public"),
    [
        ("from depot import Depot", [], "", True),
        ("from depot.store import Depot", [], "", True),
        ("_1 = Depot()._units", [], "", False),
        ("from depot.rules import fee_for", [], "", False),
        ("_1 = rules.fee_for(1, 2)", [], "", False),
        ("from depot.rules import fee_for", [], "from depot.rules import fee_for", True),
        ("from depot.rules import fee_for", [("README.md", "Call `fee_for(3, 2)`.")], "", True),
        ("from depot.rules import fee_for", [(RULES, "FREE_UNITS =", "__all__ = ['fee_for']\nFREE_UNITS =")], "", True),
        ("from depot.rules import fee_for", [("depot/__init__.py", "")], "", True),
        ("from depot.rules import between", [("depot/__init__.py", "")], "", False),
    ],
)
def test_a_helper_is_what_the_library_calls_and_does_not_offer(step, changes, witness, is_public):
    files = changed(HEALTHY, *changes)
    interface = Interface(type(files)(dict(files.files)), witness, [["from depot.rules import fee_for"]])
    assert interface.is_public([step]) is is_public


@pytest.mark.slow
async def test_a_fix_is_not_held_to_a_helpers_state_that_only_an_impossible_call_sets_up(env):
    """It differs from the reference only after an internal ledger has received no units, or a text."""
    await env.reset(task_id="stockroom-df583c817c", variant=116)
    fix = {"filename": "src/stockroom/costing.py", "old": "not layer.cents", "new": "not layer.units"}
    assert (await use(env, "submit_root_cause", edits=[fix])).grade.fix == "correct"
