"""The in-process class, called as NeMo Gym's adapter and the examples call it."""

import asyncio
import json

import pytest

from bugs_buddy import BadInputError, BugsBuddyAction, BugsBuddyError
from bugs_buddy.integrations.openenv import BugsBuddyEnvironment
from tests.support import examples_in

LINE = {"filename": "pricing.py", "line": 27}


@pytest.fixture(params=["in process", "remote"])
def environment(request, server_url):
    with BugsBuddyEnvironment(server_url if request.param == "remote" else None, task_id="task_easy") as environment:
        yield environment


async def test_a_model_that_is_not_shown_the_reset_can_ask_for_it_and_gets_no_hint(environment):
    """It is async because NeMo Gym makes these blocking calls from inside its own event loop."""
    opening = environment.reset(reward="shaped", tools=["read_file"])
    environment.messages.append({"role": "assistant", "content": "As a loop of one's own would."})
    listed = environment.step({"type": "list_tools"}).tools
    assert [tool.name for tool in listed] == ["read_bug_report", "read_file", "submit_root_cause"]
    assert listed[1].input_schema["required"] == ["filename"]
    report = environment.step({"type": "call_tool", "tool_name": "read_bug_report", "arguments": {}})
    assert (report.result, report.reward, environment.state.step_count) == (opening.result, None, 0)

    read = environment.step({"tool_name": "read_file", "arguments": {"filename": "pricing.py", "end_line": None}})
    assert read.reward == 0.05 and read.details.bug_report.task_id == "task_easy"
    assert set(read.model_dump()) == {"result", "done"} and "easy" not in json.dumps(opening.model_dump())


def test_an_episode_pays_once_and_no_mistake_is_raised(environment):
    environment.reset()
    for mistake in ({}, {"tool": "nothing"}, {"tool": "search_code", "args": {"query": "x" * 2_000_000}}):
        assert not environment.step(mistake).done
    assert environment.state.step_count == 3
    ended = environment.step(BugsBuddyAction(tool="submit_root_cause", args=LINE))
    again = environment.step({"tool": "submit_root_cause", "args": LINE})
    assert (ended.reward, ended.done, again.reward, again.done) == (0.6, True, None, True)
    assert environment.total_reward == 0.6 and "is over" in again.result
    assert not environment.reset().done and environment.total_reward == 0


async def test_calls_that_overlap_keep_their_order(environment):
    await environment.reset_async()
    actions = [{"tool": "run_tests"}, {"tool": "submit_root_cause", "args": LINE}, {"tool": "run_tests"}]
    tested, submitted, late = await asyncio.gather(*map(environment.step_async, actions))
    assert "3 failed" in tested.result and submitted.reward == 0.6 and "is over" in late.result


def test_the_manuals_examples(capsys):
    loop, nemo_row = examples_in("docs/environment/trainers.md")
    exec(loop, {})
    assert capsys.readouterr().out.endswith("[Steps left: 19] False 0.0\n")
    exec(nemo_row, {})
    assert json.loads(capsys.readouterr().out)["responses_create_params"]["tools"][0]["name"] == "read_bug_report"


def test_a_mistake_in_the_setup_is_raised(environment):
    with pytest.raises(BugsBuddyError, match="Reset first"):
        environment.step({"tool": "run_tests"})
    with pytest.raises(BugsBuddyError, match="task_easy"):
        environment.reset(task_id="task_eazy")
    with pytest.raises(BadInputError, match="rewards"):
        BugsBuddyEnvironment(rewards="strict")
    with pytest.raises(BadInputError, match="give the packs to the server"):
        BugsBuddyEnvironment("http://localhost:8000", packs=["pack"])
