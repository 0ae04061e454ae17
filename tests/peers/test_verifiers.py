"""verifiers' own `vf-eval`, with our task set and the manual's settings. The model's replies are scripted."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from bugs_buddy.core.config import Settings
from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.integrations.openenv import BugsBuddyEnvironment
from bugs_buddy.server.threaded import running
from tests.llm.service import call, calls, model_service, refuses, says
from tests.server.wire import READ
from tests.support import examples_in

PYTHON = os.getenv("TEST_VERIFIERS_PYTHON", "")
pytestmark = pytest.mark.skipif(not PYTHON, reason="Set TEST_VERIFIERS_PYTHON to a Python with verifiers and us.")
TOKEN = "a-token-that-is-never-saved"
OPTIONS = {"task_id": "task_easy", "investigate": "proof", "reward": "shaped"}


def completed(reply):
    """Adds the fields that verifiers requires."""
    [choice] = json.loads(reply[1])["choices"]
    stamp = {"id": "x", "object": "chat.completion", "created": 0, "model": "scripted"}
    return 200, json.dumps({**stamp, "choices": [{"index": 0, **choice}]})


def evaluate(home, server_url, *flags):
    model = os.environ["API_BASE_URL"]
    config = examples_in("docs/environment/trainers.md", "toml")[0]
    config = config.replace("http://localhost:8001/v1", model).replace("http://localhost:8000", server_url)
    config = config.replace('reward = "strict"', 'reward = "shaped", task_id = "task_easy"')
    (home / "eval.toml").write_text(f'max_concurrent = 1\nrun.name = "run"\n{config}')
    # A request for an outside host would end at the scripted service.
    proxies = dict.fromkeys(("http_proxy", "https_proxy"), model.removesuffix("/v1")) | {"no_proxy": "127.0.0.1"}
    ended = subprocess.run(
        [PYTHON, Path(PYTHON).with_name("vf-eval"), "@", "eval.toml", "--no-rich", *flags],
        cwd=home,
        env={"PATH": os.defpath, "HOME": str(home), "BUGS_BUDDY_TOKEN": TOKEN, "HF_HUB_OFFLINE": "1", **proxies},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return [json.loads(line) for line in (home / "outputs" / "run" / "traces.jsonl").read_text().splitlines()]


def test_a_model_sees_our_conversation_and_only_a_finished_rollout_is_scored(library, tmp_path, monkeypatch):
    answer = {"tool": "submit_root_cause", "args": answer_to(library.load("task_easy"))}
    read = completed(calls(READ["tool"], READ["args"]))
    replies = [
        *(read, completed(says("I think that it is in pricing.py."))),
        completed(says(tool_calls=[call("run_tests", id="a"), call(answer["tool"], answer["args"], id="b")])),
        *(read, refuses(400, "The request exceeds the available context size.")),
        *[read] * 3,  # verifiers stops it there.
        *(read, refuses(401)),
        refuses(400, "This model's maximum context length is 10 tokens."),  # Too small even for the report.
    ]
    with running(Settings(token=TOKEN)) as url, model_service(monkeypatch, *replies) as service:
        flags = ["--env.agent.max-turns", "3", "--num-rollouts", "5"]
        *scored, refused, too_small = evaluate(tmp_path, url, *flags)
        with BugsBuddyEnvironment(url, token=TOKEN, **OPTIONS) as env:
            env.reset()
            answers = [env.step(action).result for action in (READ, {}, {"tool": "run_tests"}, answer)]

    assert [episode["ok"] for episode in scored] == [True] * 3, scored
    rewards = [episode["traces"][0]["rewards"]["bugs_buddy"]["score"] for episode in scored]
    assert rewards == pytest.approx([env.total_reward, 0.05, -0.05]) and env.total_reward > 0.9
    for failed in (refused, too_small):
        assert not failed["ok"] and not any(failed["traces"][0]["rewards"].values())
    shown = [message for message in service.requests[2]["messages"] if message["role"] != "assistant"]
    assert shown[:2] == env.messages and [message["content"] for message in shown[2:]] == answers[:2]
    assert json.dumps(service.requests[2]["tools"]) == json.dumps(env.tools)
    assert not any(TOKEN in file.read_text() for file in (tmp_path / "outputs").rglob("*") if file.is_file())
