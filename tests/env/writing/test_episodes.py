import hashlib
import json

import pytest

from bugs_buddy import BadInputError, BugsBuddyEnv
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.env.prompts import WRITER_INSTRUCTIONS, episode_tools, opening_messages
from tests.support import use
from tests.writing import BUG, FIX, REPORT, WITNESS, edit


@pytest.fixture(scope="module")
async def bug(host):
    await (env := LocalEnv(host)).reset(role="write", task_id="task_medium")
    return (await use(env, "submit_bug", **BUG)).bug


async def test_a_writer_gets_the_healthy_code_and_its_own_tools_and_words(env):
    seen = (await env.reset(role="write", task_id="task_medium")).observation
    tools = [each["function"]["name"] for each in episode_tools(seen, {})]
    assert tools == sorted(env.episode.tools) and {"bash", "submit_bug"} <= set(tools)
    system, task = (each["content"] for each in opening_messages(seen))
    assert system == WRITER_INSTRUCTIONS and task.startswith("This project is healthy.")
    assert (await use(env, "run_tests")).tool_output.endswith("13 passed")
    assert "is not on in this episode" in (await use(env, "submit_root_cause", filename="stats.py", line=1)).tool_output


async def test_a_refusal_costs_a_step_and_a_bug_made_in_the_shell_is_the_same_bug(env, bug):
    await env.reset(role="write", task_id="task_medium")
    refused = await env.step({"tool": "submit_bug", "args": {"report": REPORT, "witness": WITNESS}})
    assert (refused.done, refused.reward, refused.observation.bug) == (False, 0, None)
    assert "changes nothing in the library" in refused.observation.tool_output
    await use(env, "bash", command="sed -i 's/score >= P/score > P/' analysis.py; echo notes > n.txt; rm tests/test_s*")
    ended = await env.step({"tool": "submit_bug", "args": {"report": REPORT, "witness": WITNESS}})
    assert (ended.done, ended.reward, ended.observation.steps_remaining) == (True, 1, 17)
    assert ended.observation.bug == bug


async def test_another_server_plays_the_bug_and_shows_nothing_of_the_answer(server_url, bug):
    async with BugsBuddyEnv(server_url) as env:
        seen = [(await env.reset(bug=bug, tools=["bash", "run_tests"])).observation]
        seen.append(await use(env, "run_tests"))
        seen.append(await use(env, "bash", command="cat *.py tests/*.py; git log -p | grep PASS_MARK"))
        assert seen[0].bug_report.title == REPORT.partition("\n")[0] and seen[1].tool_output.endswith("12 passed")
        shown = "".join(each.model_dump_json() for each in seen) + (await env.state()).model_dump_json()
        assert "score > PASS_MARK" in shown
        assert not any(secret in shown for secret in ("score >= PASS_MARK", "[60, 10]", "pass_mark_itself"))
        assert (await use(env, "submit_root_cause", edits=[FIX], witness=WITNESS)).grader_score == 1


async def test_a_fix_for_only_the_witness_and_the_example_is_overfit(env, bug):
    await env.reset(bug=json.dumps(bug), task_id="task_medium")
    narrow = edit("analysis.py", "score > PASS_MARK", "score > PASS_MARK or score == scores[0] == PASS_MARK")
    assert (await use(env, "submit_root_cause", edits=[narrow])).grade.fix == "overfit"


async def test_a_bug_can_be_played_as_a_variant_and_as_a_symptom(env, bug):
    plain = (await env.reset(bug=bug)).observation, env.episode.task.served.digest
    other = (await env.reset(bug=bug, variant=1, report="symptom")).observation, env.episode.task.served.digest
    assert "import" in plain[0].bug_report.description and "import" not in other[0].bug_report.description
    assert "[60, 70, 20, 30]" in other[0].bug_report.description and "[60, 10]" not in other[0].model_dump_json()
    assert "should be `50.0`, but it is `25.0`" in other[0].bug_report.description
    assert plain[1] != other[1]


def resealed(bug):
    rest = {name: value for name, value in bug.items() if name != "sha256"}
    return {**rest, "sha256": hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()}


@pytest.mark.parametrize(
    ("options", "told"),
    [
        (lambda bug: {"bug": {**bug, "witness": "pass"}}, "'gradebook-.*' was altered"),
        (lambda bug: {"bug": {**bug, "extra": 1}}, "`bug` was altered, or is not one"),
        (lambda bug: {"bug": {}}, "`bug` was altered, or is not one"),
        (lambda bug: {"bug": {**bug, "format": 2}}, "format"),
        (lambda bug: {"bug": "{"}, "bug"),
        (lambda bug: {"bug": resealed({**bug, "edition": 99})}, "does not fit its codebase"),
        (lambda bug: {"bug": resealed({**bug, "edits": []})}, "does not fit its codebase"),
        (lambda bug: {"bug": resealed({**bug, "codebase_sha256": "0"})}, "another version of the codebase 'gradebook"),
        (lambda bug: {"bug": resealed({**bug, "codebase": "cellcalc-8054ef5c"})}, "'cellcalc-8054ef5c', which this"),
        (lambda bug: {"bug": bug, "task_id": "task_easy"}, "codebase 'gradebook-.*'task_easy' to another"),
        (lambda bug: {"bug": bug, "faults": 2}, "Leave out `faults`"),
        (lambda bug: {"bug": bug, "role": "write"}, "leave out `bug`"),
        (lambda _: {"role": "write", "variant": 1}, "leave out `variant`"),
        (lambda _: {"role": "write", "split": "test"}, "only for the split 'train'"),
    ],
)
async def test_a_bug_or_an_option_that_does_not_fit_is_refused_by_name(env, bug, options, told):
    with pytest.raises(BadInputError, match=told):
        await env.reset(**options(bug))


async def test_no_held_out_codebase_is_shown_to_a_writer(env, library):
    for split in ("validation", "test"):
        with pytest.raises(BadInputError, match=f"and not '{split}'"):
            await env.reset(role="write", task_id=library.select(split)[0].id)
    for seed in range(12):
        await env.reset(role="write", seed=seed)
        assert env.episode.task.summary.split == "train"
