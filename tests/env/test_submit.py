import pytest

from bugs_buddy.env.grading.grader import answer_to
from tests.support import diff_of, use

BUG = "price + discount"
EDIT = {"filename": "pricing.py", "old": BUG, "new": "price - discount"}
ON_TOP = "--- a/pricing.py\n+++ b/pricing.py\n@@ -0,0 +1,3 @@\n+# One\n+# Two\n+# Three\n"


@pytest.fixture
async def served(env, library):
    await env.reset(task_id="task_easy", tools=["edit_file", "read_file"])
    return library.load("task_easy").served


@pytest.fixture
def fix(served):
    return diff_of(served, "pricing.py", BUG, EDIT["new"])


async def test_a_patch_alone_earns_the_location(env, fix):
    seen = await use(env, "submit_root_cause", patch=fix)
    assert (seen.grader_score, seen.grade.location) == (0.85, "line")


async def test_edits_made_in_the_episode_are_a_fix(env, served):
    await use(env, "edit_file", **EDIT)
    assert (await use(env, "submit_root_cause")).grader_score == 0.85


@pytest.mark.parametrize("blank", ["", " ", None])
async def test_blank_arguments_are_absent(env, served, blank, library):
    answer = answer_to(library.load("task_easy")) | {"filename": blank, "line": blank or 0, "patch": blank}
    assert (await use(env, "submit_root_cause", **answer)).grader_score == 1


@pytest.mark.parametrize(
    "args",
    [{}, {"filename": "pricing.py"}, {"line": 27}, {"witness": "assert 0"}, {"edits": [{**EDIT, "new": BUG}]}],
)
async def test_with_no_place_and_no_fix_the_episode_stays_open(env, served, args):
    seen = await use(env, "submit_root_cause", **args)
    assert "needs a place or a fix" in seen.tool_output and (seen.grade, seen.steps_remaining) == (None, 19)


@pytest.mark.parametrize(
    ("place", "location", "note"),
    [({"line": 27}, "line", "taken to be in pricing.py"), ({"filename": "pricing.py"}, "none", "needs both")],
)
async def test_half_a_place_does_not_stop_a_fix(env, served, place, location, note):
    seen = await use(env, "submit_root_cause", **place, edits=[{**EDIT, "new": "price * discount"}])
    assert (seen.grade.location, seen.grade.fix) == (location, "failing") and note in seen.tool_output


async def test_the_line_is_counted_after_earlier_edits_and_before_the_patch(env, served):
    first = served.lines("pricing.py")[0]
    await use(env, "edit_file", filename="pricing.py", old=first, new=f"# Note\n{first}", line=1)
    assert (await use(env, "submit_root_cause", filename="pricing.py", line=28, patch=ON_TOP)).grade.location == "line"


async def test_a_patch_that_does_not_apply_costs_a_step_and_changes_nothing(env, served, fix):
    before = await use(env, "read_file", filename="pricing.py")
    seen = await use(
        env, "submit_root_cause", patch=ON_TOP + fix.replace(f"-    final_price = {BUG}", "-    total = 0")
    )
    assert (seen.tool_success, seen.grade, seen.steps_remaining) == (False, None, 18)
    assert f"| {served.lines('pricing.py')[26]}\n" in seen.tool_output
    assert (await use(env, "read_file", filename="pricing.py")).tool_output == before.tool_output
    assert (await use(env, "submit_root_cause", patch=fix)).grade.fix == "correct"


async def test_edits_and_a_patch_both_count_in_the_files_as_last_seen(env, fix):
    clash = await use(env, "submit_root_cause", patch=fix, edits=[{**EDIT, "new": "price"}])
    assert "change the same lines of pricing.py" in clash.tool_output
    assert (await use(env, "submit_root_cause", patch=ON_TOP, edits=[{**EDIT, "line": 27}])).grade.fix == "correct"


async def test_the_same_fix_may_be_given_both_ways(env, fix):
    assert (await use(env, "submit_root_cause", patch=fix, edits=[EDIT])).grade.fix == "correct"
