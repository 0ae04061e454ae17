"""What a writer may and may not submit."""

import re

import pytest

from tests.support import use
from tests.writing import BOUNDARY, BUG, REPORT, WITNESS, edit

COUNT = "    passed = sum(1 for score in scores if score >= PASS_MARK)\n"
PROSE = "The pass rate is too low\n\nOf two students, one had exactly 60 marks, and none is said to have passed."
UNTESTED = edit("analysis.py", "(-mean(groups[name]), name)", "-mean(groups[name])")
TESTED = edit("stats.py", "(len(values) - 1))", "len(values))")
HARMLESS = edit("stats.py", "len(ordered) // 2", "len(values) // 2")


def counting(code):
    return [edit("analysis.py", COUNT, "".join(f"    {line}\n" for line in code.split("\n")))]


def beside_the_count(code):
    return counting(f"{COUNT.strip()}\n{code}")


REFUSED = {
    "only a comment": ({"edits": beside_the_count("# Count them.")}, "changes no statement"),
    "only a test": ({"edits": [edit("tests/test_stats.py", "== 80", "== 81")]}, "Changes to tests"),
    "no difference": ({"edits": [HARMLESS]}, "passes on the buggy code"),
    "bad syntax": ({"edits": counting("passed = (")}, "must compile"),
    "a broken import": ({"edits": [edit("stats.py", "import math", "import maths")]}, "breaks imports.*'maths'"),
    "a new file": (
        {"edits": counting("from extra import passed"), "patch": "--- /dev/null\n+++ b/extra.py\n@@ -0,0 +1 @@\n+x\n"},
        "adds or deletes the file extra.py",
    ),
    "too large": ({"edits": beside_the_count("passed += 0\n" * 200)}, "too large: 201 lines"),
    "a hang": ({"edits": beside_the_count("while scores[0] == PASS_MARK:\n    pass")}, "hangs"),
    "chance": ({"edits": beside_the_count("import random\npassed -= random.random() < 2")}, "uses `random`.*chance"),
    "a hash": ({"edits": beside_the_count("passed -= hash(tuple(scores)) % 2")}, "uses `hash`"),
    "a magic number": ({"edits": beside_the_count("if scores[-1] == 10:\n    return 0")}, "magic value 10"),
    "a hidden magic number": (
        {"edits": beside_the_count("key = 7 * 85 + 5\nif scores[0] * scores[1] == key:\n    return 0")},
        "magic value",
    ),
    "a checksum": (
        {"edits": beside_the_count("if len(scores) == 2 and sum(scores) % PASS_MARK == scores[1]:\n    return 0")},
        "magic",
    ),
    "the lost call in a comment": ({"edits": counting("passed = 0  # Not with sum().")}, "gives the fix away"),
    "a telling comment": ({"edits": counting("passed = sum(s > PASS_MARK for s in scores)  # BUG")}, "saying 'bug'"),
    "a telling name": ({"edits": counting("passed = wrong_sum = sum(s > PASS_MARK for s in scores)")}, "'wrong'"),
    "the old line in a comment": ({"edits": counting(f"passed = 0\n# {COUNT.strip()}")}, "gives the fix away"),
    "the old line in the report": ({"report": f"{REPORT}\n\n{COUNT}"}, "quotes the healthy code"),
    "the operator in the report": ({"report": f"{REPORT}\n\nIt needs `>=`."}, "quotes the changed code"),
    "the file in the report": ({"report": f"{REPORT}\n\nSee analysis.py."}, "names the file"),
    "no report": ({"report": " "}, "says too little"),
    "another symptom": ({"report": "Groups are ranked backwards\n\nThe weakest comes first."}, "does not show the"),
    "only a number": ({"report": "Something is off\n\nWe saw 50 in some place or other."}, "gives 0.0 in place of 50"),
    "the bug as what is expected": ({"report": f"{PROSE} I expected 0.0."}, "which is what the bug gives"),
    "another error": ({"report": f"{PROSE} Then comes a KeyError."}, "speaks of KeyError"),
    "an example that works": ({"report": REPORT.replace("60, 70", "61, 70")}, "does the same with the bug"),
    "a false expectation": ({"report": REPORT.replace("50.0", "75.0")}, "does not do what the report expects"),
    "a false example with no import": (
        {"report": f"{PROSE}\n```python\npass_rate([61, 70])  # expected 75.0\n```"},
        "does not do what the report expects",
    ),
    "code for a title": ({"report": REPORT.partition("\n\n")[2]}, "first line is its title"),
    "a witness that looks at modules": ({"witness": f"import sys\n{WITNESS}sys.exit(sys.modules)"}, "uses `sys`"),
    "a prying witness": ({"witness": f"{WITNESS}assert pass_rate.__doc__"}, "uses `__doc__`"),
    "a witness that never passes": ({"witness": f"{WITNESS}assert False"}, "fails on the healthy code"),
    "a second fault that nothing tells of": ({"edits": [BOUNDARY, UNTESTED]}, "rank_groups alters behaviour"),
    "a second fault in the same function": (
        {"edits": [BOUNDARY, edit("analysis.py", "        return 0.0", "        return 1.0")]},
        "pass_rate alters behaviour",
    ),
    "a second fault that only the witness shows": (
        {
            "edits": [BOUNDARY, UNTESTED],
            "witness": f"{WITNESS}import analysis\nassert analysis.rank_groups({{'b': [1], 'a': [1]}}) == ['a', 'b']",
        },
        "rank_groups alters behaviour",
    ),
}


@pytest.mark.parametrize(("changes", "told"), REFUSED.values(), ids=REFUSED)
async def test_an_unfair_or_broken_bug_is_refused_with_its_reason(env, changes, told):
    await env.reset(role="write", task_id="task_medium")
    seen = await use(env, "submit_bug", **{**BUG, **changes})
    assert not seen.bug and not seen.tool_success
    assert re.search(told, seen.tool_output), seen.tool_output


async def test_a_pasted_report_that_gives_both_values_and_a_witness_that_exits_are_taken(env):
    await env.reset(role="write", task_id="task_medium")
    report = "\ufeff# Too few get through\r\n\r\nWith marks of 60 and 10 we are shown 0, and it should be 50."
    script = ["```python", "import sys", "import analysis", "sys.exit(analysis.pass_rate([60, 10]) != 50)", "```"]
    witness = "".join(f"    {line}\r\n\r\n" for line in script)
    seen = await use(env, "submit_bug", report=report, witness=witness, edits=[BOUNDARY])
    assert seen.bug, seen.tool_output
    assert seen.bug["report"]["title"] == "Too few get through"


async def test_a_limit_that_the_solver_could_find_nowhere_must_be_in_the_report(env):
    bug = {
        "edits": [edit("pricing.py", "FREE_SHIPPING_FROM = 50.0", "FREE_SHIPPING_FROM = 90.0")],
        "witness": "import pricing\nassert pricing.get_shipping(70.0) == 0",
    }
    await env.reset(role="write", task_id="task_easy")
    report = "Shipping is charged on a large order\n\nAn order of 70 dollars was charged 4.99."
    assert "The fix needs `50.0`" in (await use(env, "submit_bug", report=report, **bug)).tool_output
    assert (await use(env, "submit_bug", report=f"{report} It is free from 50 dollars.", **bug)).bug


async def test_a_second_fault_keeps_its_failing_test_and_a_harmless_change_needs_none(env):
    await env.reset(role="write", task_id="task_medium")
    seen = await use(env, "submit_bug", report=PROSE, witness=WITNESS, edits=[BOUNDARY, TESTED, HARMLESS])
    await env.reset(bug=seen.bug)
    failures = (await use(env, "run_tests")).tool_output
    assert "test_standard_deviation" in failures and "test_pass_mark" not in failures
