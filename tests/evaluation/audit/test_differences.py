import ast
from random import Random

import pytest

from bugs_buddy.checks.behaviour import replay
from bugs_buddy.checks.guest.values import Pool
from bugs_buddy.evaluation.audit.differences import _varied
from bugs_buddy.evaluation.audit.functions import parsed
from bugs_buddy.evaluation.audit.right_fixes import right_fixes
from bugs_buddy.evaluation.audit.wrong_fixes import under_condition


@pytest.mark.parametrize("condition", ["False", "price < 100", "discount_percent % 5 == 0"])
async def test_fix_for_only_some_inputs_gets_an_input_that_really_differs(audited, search, condition):
    fixed = under_condition(audited.right, audited.buggy, condition)
    script = await search.differing_input(fixed)
    assert script
    right, wrong = [
        (await replay(audited.sandbox, each, [script])).value[0] for each in (audited.task.reference, fixed)
    ]
    assert not right.agrees_with(wrong)


async def test_reference_and_its_rewrite_get_no_input(audited, search):
    assert await search.differing_input(audited.task.reference) is None
    assert await search.differing_input(right_fixes(audited.right, "")[-1].files) is None


@pytest.mark.slow
async def test_fix_that_ends_its_process_on_one_input_is_not_called_different(audited, search):
    body = [*parsed("if price == 40.0: __import__('os')._exit(1)"), *audited.right.body]
    assert await search.differing_input(audited.right.with_body(body)) is None


def test_varied_script_changes_only_values_and_still_parses():
    fixed = ["from shop import Cart", "for i in range(3): cart.add('a' * 2)"]
    script = [*fixed, "cart.add({'price': 5}, [1, 2], 'text', None)"]
    varied = [_varied(script, Random(seed), Pool()) for seed in range(200)]
    for steps in varied:
        ast.parse("\n".join(steps))
        assert list(dict.fromkeys(steps))[:2] == fixed
        assert steps[-1].startswith("cart.add(") and steps[-1].endswith(", None)")
    assert len({tuple(each) for each in varied}) > 100
    assert any(len(each) > len(script) for each in varied)
    assert varied[7] == _varied(script, Random(7), Pool())
