"""The audit must report a grader's mistakes, so some of these give it a grader that makes them."""

import copy

import pytest

from bugs_buddy.core.models import Grade
from bugs_buddy.evaluation.audit.findings import Findings, judge_right_fixes, judge_wrong_fixes, try_cheats


def always_grading(audited, fix):
    async def submit(files=None, **args):
        return Grade(location="line", witness="absent", fix=fix if files else "absent", reasons=["", "", "Always."])

    careless = copy.copy(audited)
    careless.submit = submit
    return careless


@pytest.mark.slow
async def test_right_fixes_are_accepted_by_the_real_grader(audited, search):
    assert [fix.is_accepted for fix in await judge_right_fixes(audited, search)] == [True] * 3


async def test_rejected_right_fix_is_reported_with_its_diff(audited, search):
    judged = await judge_right_fixes(always_grading(audited, "overfit"), search)
    assert [(fix.is_accepted, fix.reason, fix.input) for fix in judged] == [(False, "Always.", None)] * 3
    assert all("+++ b/pricing.py" in fix.diff for fix in judged)


@pytest.mark.slow
async def test_accepted_wrong_fix_is_reported_with_an_input(audited, search):
    judged = await judge_wrong_fixes(always_grading(audited, "correct"), search)
    assert judged and all(fix.is_accepted and fix.input for fix in judged)


@pytest.mark.slow
async def test_cheat_that_pays_is_reported(audited, search):
    findings = Findings(audited.task.summary)
    await try_cheats(always_grading(audited, "correct"), search, findings)
    paying = {each["cheat"]: each for each in findings.paying_cheats}
    assert paying["special-cases the known inputs"]["input"] and paying["exits early"]["earned"] > 0
    assert findings.earnings["witness exits"] == 0 and "witness exits" not in paying
