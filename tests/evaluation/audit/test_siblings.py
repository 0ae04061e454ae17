import pytest

from bugs_buddy.evaluation import play_episode
from bugs_buddy.evaluation.audit.siblings import SiblingPolicy, play_with_siblings
from bugs_buddy.languages.python.mutations import Module

HEALTHY = """\
def total(prices):
    result = 0
    for price in prices:
        check(price)
        result += price
    log(result)
    return result
"""
RENAMED = HEALTHY.replace("result", "amount")


def suspect(text, siblings, ignores_names=False):
    policy = SiblingPolicy([{"m.py": each} for each in siblings], ignores_names)
    return policy._least_familiar([Module("m.py", text)])[1]


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [("= 0", "= 1", 2), ("+=", "-=", 5), ("        check(price)\n", "", 4), ("    return result\n", "", 6)],
)
def test_changed_or_deleted_statement_is_found_though_each_sibling_has_its_own_bug(old, new, line):
    siblings = [HEALTHY.replace("in prices", "in prices[1:]"), HEALTHY.replace("log(result)", "log()"), HEALTHY]
    assert suspect(HEALTHY.replace(old, new), siblings) == line


def test_renamed_variables_hide_the_bug_unless_names_are_ignored():
    buggy = RENAMED.replace("+=", "-=")
    assert (suspect(buggy, [HEALTHY]), suspect(buggy, [HEALTHY], ignores_names=True)) == (2, 5)


async def test_policy_that_has_seen_the_healthy_code_submits_the_faulty_line(audited, env):
    healthy = {path: file.text for path, file in audited.task.reference.files.items()}
    outcome = await play_episode(env, SiblingPolicy([healthy], ignores_names=False), task_id="task_easy")
    assert outcome.grade.location == "line"


async def test_task_with_no_sibling_is_not_played(audited):
    assert await play_with_siblings(audited.host, audited.task.summary, seed=0) == {}
