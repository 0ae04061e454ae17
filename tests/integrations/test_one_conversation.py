"""Every way of playing shows a model the same text. tests/peers/ checks TRL's chat template and verifiers too."""

import inspect
import json
from uuid import uuid4

import gymnasium
import httpx
import pytest

from bugs_buddy.env.local import LocalEnv
from bugs_buddy.evaluation import INSTRUCTIONS, Model, ModelPolicy, play_episode
from bugs_buddy.evaluation.evaluate import Evaluation
from bugs_buddy.evaluation.journal import Journal
from bugs_buddy.integrations.openenv import BugsBuddyEnvironment
from bugs_buddy.integrations.trl import environment_factory, task_rows
from tests.llm.service import call, calls, message_in, model_service, says

OPTIONS = {"reward": "strict", "investigate": "proof", "max_steps": 7}
READ = {"tool": "read_file", "args": {"filename": "pricing.py"}}
SUBMIT = {"tool": "submit_root_cause", "args": {"filename": "pricing.py", "line": 27}}


@pytest.fixture(scope="module")
def expected(server_url):
    """The system message, the user's, the answer to one call, and the tools as JSON, where their order counts."""
    with BugsBuddyEnvironment(server_url, **OPTIONS) as env:
        env.reset(task_id="task_easy")
        return [*(each["content"] for each in env.messages), env.step(READ).result, json.dumps(env.tools)]


async def test_eval_and_its_trajectory(expected, host, library, monkeypatch, tmp_path):
    def shown(messages, tools):
        return [*(each["content"] for each in messages if each["role"] != "assistant"), json.dumps(tools)]

    played, [entry] = [], [each for each in library.entries if each.id == "task_easy"]
    with model_service(monkeypatch, *(calls(each["tool"], each["args"]) for each in (READ, SUBMIT))) as service:
        evaluation = Evaluation(host, "model", ModelPolicy(Model.from_environment()), OPTIONS)
        await evaluation.run([(entry, 0)], Journal(tmp_path / "out.jsonl", evaluation.stamp), 1, played.append)
    assert shown(service.requests[1]["messages"], service.requests[1]["tools"]) == expected
    assert shown(played[0].messages, played[0].tools) == expected


async def test_a_loop_of_ones_own_answers_each_kind_of_reply_as_eval_does(server_url, host, monkeypatch):
    replies = [
        says(f"<think>{json.dumps(SUBMIT)}</think>{json.dumps(READ)} {json.dumps(READ)}"),
        says(f"Perhaps {json.dumps(SUBMIT)}, but", finish_reason="length"),
        says("<think>Or", tool_calls=[call(SUBMIT["tool"], SUBMIT["args"]), call("read_bug_report")]),
        calls("read_file", "{oops", reasoning_content="Hm."),
    ]
    with model_service(monkeypatch, *replies, calls(SUBMIT["tool"], SUBMIT["args"])) as service:
        await play_episode(LocalEnv(host), ModelPolicy(Model.from_environment()), task_id="task_easy", **OPTIONS)
    with BugsBuddyEnvironment(server_url, task_id="task_easy", **OPTIONS) as env:
        env.reset()
        for number, reply in enumerate(replies):
            env.messages += env.answer(message_in(reply), is_cut_short=number == 1)
    assert env.messages == service.requests[4]["messages"]


def test_trl(expected, server_url):
    env = environment_factory(server_url, variants=False, **OPTIONS)()
    row = {**task_rows(server_url)[0], "task_id": "task_easy"}
    system, user = (each["content"] for each in row["prompt"])
    names = [name for name, _ in inspect.getmembers(type(env), inspect.isfunction) if name[0] != "_"]
    tools = [getattr(env, name) for name in names if name not in ("reset", "get_reward")]
    assert [system, user + env.reset(**row), env.read_file(**READ["args"]), json.dumps(tools)] == expected


def test_gymnasium(expected, server_url):
    with gymnasium.make("bugs_buddy:BugsBuddy-v0", base_url=server_url, **OPTIONS) as game:
        assert [INSTRUCTIONS, game.reset(options={"task_id": "task_easy"})[0], game.step(READ)[0]] == expected[:3]


def test_mcp(expected, server_url):
    query = {"episode_id": uuid4().hex, "task_id": "task_easy", **OPTIONS}

    def ask(method, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return httpx.post(f"{server_url}/mcp", params=query, json=body, trust_env=False).json()["result"]

    system, user, answer, tools = expected
    assert ask("initialize")["instructions"] == f"{system}\n\n{user}"
    assert ask("tools/call", name="read_file", arguments=READ["args"])["content"][0]["text"] == answer
    assert user in ask("tools/call", name="read_bug_report")["content"][0]["text"]
    _, *listed = ask("tools/list")["tools"]
    assert [list(each.values()) for each in listed] == [list(each["function"].values()) for each in json.loads(tools)]
