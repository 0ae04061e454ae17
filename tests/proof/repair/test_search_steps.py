"""Each step of the search for a patch, on its own."""

from dataclasses import replace

import pytest

from bugs_buddy.languages.python.suite import pytest_args
from bugs_buddy.proof.repair.candidates import Candidate, Scope, as_mutation, propose
from bugs_buddy.proof.repair.guest.messages import Checks, Verdict
from bugs_buddy.proof.repair.suspects import rank_lines
from bugs_buddy.proof.repair.validation import CheckBudget, Reproduction, cover, validate
from bugs_buddy.proof.report import Suspect
from bugs_buddy.proof.runner import LIMITS
from tests.support import workspace

FEES = "def fee(grams, limit=100):\n    if grams < limit:\n        return 5\n    return 9\n"
TESTS = "from fees import fee\ndef test_limit(): assert fee(100) == 5\ndef test_heavy(): assert fee(101) == 9\n"
IN_LINES = CheckBudget("lines", 100_000, 100_000, grace=2000, slowdown=10, most_passing=5, limits=LIMITS)
IN_SECONDS = CheckBudget("seconds", 8, 8, grace=0.05, slowdown=3, most_passing=5, limits=LIMITS)


def test_line_that_every_failing_run_reaches_outranks_one_that_only_some_do():
    files = workspace({"fees.py": FEES, "test_fees.py": TESTS})
    always, sometimes, in_a_test = ("fees.py", 2), ("fees.py", 3), ("test_fees.py", 2)
    failing, passing = [[always, sometimes, in_a_test], [always, in_a_test]], [[always]] * 3 + [[("fees.py", 4)]]
    ranked = rank_lines(files, failing, passing, files.layout.is_source)
    assert [each.code for each in ranked] == ["if grams < limit:", "return 5"]


def test_candidates_are_distinct_and_cost_more_on_a_less_suspect_line():
    def costs(score):
        suspects = [Suspect(file="fees.py", line=line, code="", score=each) for line, each in ((2, 1), (4, score))]
        found = propose(workspace({"fees.py": FEES}), suspects, Scope())
        assert len({(each.mutation.start, each.mutation.end, each.mutation.text) for each in found}) == len(found)
        assert found == sorted(found, key=lambda each: each.cost)
        return min(each.cost for each in found if each.mutation.line == 4)

    assert costs(0.2) == pytest.approx(costs(1) + 0.8 * Scope().cost_of_doubt)


async def test_results_of_concurrent_runs_come_back_in_order_and_a_crashed_run_is_not_retried():
    async def two_at_most(batch):
        return [] if 2 in batch else [-each for each in batch[:2]]

    assert await validate(list(range(9)), two_at_most, runs=3) == ([(0, 0), (1, -1), (3, -3), (4, -4)], [6, 7])


async def reproduced(runner, budget, source=FEES, tests=TESTS):
    files = workspace({"fees.py": source, "test_fees.py": tests})
    checks = Checks(pytest_args(files.layout))
    covered = await cover(runner, files, checks, budget, "")
    return Reproduction(runner, files, checks, budget, covered, [name for name in covered if not covered[name].passed])


def patch(old, new, *, in_body=True, cost=1, source=FEES):
    mutation = as_mutation("fees.py", source, source.replace(old, new))
    return Candidate(replace(mutation, in_body=in_body), cost)


@pytest.mark.parametrize("budget", [IN_LINES, IN_SECONDS], ids=lambda each: each.unit)
async def test_each_patch_gets_its_verdict_whatever_the_budget_is_in(runner, budget):
    verdicts = [
        (patch("return 9", "return 8"), Verdict.FAILS),
        (patch("return 9", "while grams: pass"), Verdict.FAILS),
        (patch("return 9", "return ("), Verdict.FAILS),
        (patch("return 9", "return 5"), Verdict.FIXES_SOME),
        (patch("<", "<="), Verdict.PASSES),
        (patch("100", "101", in_body=False), Verdict.PASSES),
    ]
    reproduction = await reproduced(runner, budget)
    assert reproduction.failing == ["test_fees.py::test_limit"]
    tried = await reproduction.try_patches([candidate for candidate, _ in verdicts])
    assert [each.verdict for each in tried] == [verdict for _, verdict in verdicts]


@pytest.mark.parametrize(("limit", "tried"), [({"most_passing": 1}, 1), ({"cost_window": 1.5}, 2), ({"trying": 1}, 1)])
async def test_a_run_stops_at_each_limit_of_its_budget(runner, limit, tried):
    reproduction = await reproduced(runner, replace(IN_LINES, **limit))
    assert len(await reproduction.try_patches([patch("<", "<=", cost=cost) for cost in (1, 2, 3)])) == tried


SHARING = """\
KNOWN = {}

class Rates:
    each = 1

def fee(order, extra, seen=[]):
    if not KNOWN:
        KNOWN["base"] = 1
    total = KNOWN["base"] + Rates.each * sum(order.items["sizes"]) + sum(extra) + len(seen)
    return -total
"""
SHARED = """
import dataclasses, pytest
from fees import fee

@dataclasses.dataclass(slots=True)
class Order:
    items: dict

EXTRA = bytearray([4])

@pytest.mark.parametrize("order", [Order({"sizes": [2, 3]})])
def test_fee(order):
    assert fee(order, EXTRA) == 10
"""


async def test_a_bad_patch_leaves_nothing_behind_for_the_next(runner):
    spoilers = ["order.items['sizes'].append(1)", "order.items = {}", "extra[0] = 9", "KNOWN['base'] = 7"]
    spoilers += ["Rates.each = 2", "seen.append(1)", "globals().pop('Rates')"]
    changes = [each for spoiler in spoilers for each in (spoiler, "return total")]
    reproduction = await reproduced(runner, replace(IN_LINES, most_passing=10), SHARING, SHARED)
    tried = await reproduction.try_patches([patch("return -total", each, source=SHARING) for each in changes])
    assert [each.verdict for each in tried] == [Verdict.FAILS, Verdict.PASSES] * len(spoilers)


async def test_patch_with_which_a_failing_test_takes_longer_is_slow_and_not_wrong(runner):
    reproduction = await reproduced(runner, replace(IN_SECONDS, grace=0.01, slowdown=0))
    slow = patch("return 9", "return 9 if grams > 100 else max(5 for _ in range(4_000_000))")
    assert [each.verdict for each in await reproduction.try_patches([slow])] == [Verdict.TOO_SLOW]
    patient = replace(reproduction, budget=replace(IN_SECONDS, grace=10))
    assert [each.verdict for each in await patient.try_patches([slow])] == [Verdict.PASSES]


async def test_check_that_is_too_long_to_trace_is_not_taken_for_endless(runner):
    tests = f"{TESTS}def test_long():\n    for _ in range(300_000):\n        pass\n"
    reproduction = await reproduced(runner, IN_SECONDS, tests=tests)
    assert (reproduction.failing, reproduction.endless) == (["test_fees.py::test_limit"], [])
