"""verifiers' own `vf-eval` and OpenEnv task set against a real server of ours. The model's replies are scripted.

Left alone, it runs each agent in Prime's cloud, uploads the results, and has uv download its agent's packages.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.env.toolbox import TOOLS
from tests.llm.service import model_service
from tests.server.process import metrics
from tests.server.wire import READ, SUBMIT, ask, socket_to
from tests.support import examples_in

PYTHON = os.getenv("TEST_VERIFIERS_PYTHON", "")
pytestmark = pytest.mark.skipif(
    not PYTHON, reason="Set TEST_VERIFIERS_PYTHON to a Python with verifiers[openenv] 0.4, as .ci/run does."
)

RESETS = """[
    { task_id = "task_easy" },
    { task_id = "task_easy", reward = "shaped" },
    { task_id = "task_easy", max_steps = 1 },
    { task_id = "no_such_task" },
]"""
# Its own environment has all that its agent imports.
UV = '#!/bin/sh\ncase "$*" in *--help) echo --script;; "python find"*) echo "{python}";; esac\n'
MALFORMED = ["I think the bug is in pricing.py.", '{"name": "read_file", "arguments": "\\ud800"}']


def streams(text):
    choice = {"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    chunk = {"id": "x", "object": "chat.completion.chunk", "created": 0, "model": "scripted", "choices": [choice]}
    return 200, f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"


def evaluate(home, server_url):
    model = os.environ["API_BASE_URL"]
    config = examples_in("docs/environment/training.md", "toml")[0].replace('[{ task_id = "task_easy" }]', RESETS)
    config = config.replace("http://localhost:8001/v1", model).replace("http://localhost:8000", server_url)
    (home / "eval.toml").write_text(f'max_concurrent = 1\nrun.name = "run"\n{config}')
    uv = home / ".local" / "bin" / "uv"
    uv.parent.mkdir(parents=True)
    uv.write_text(UV.format(python=PYTHON))
    uv.chmod(0o755)
    quiet = {"GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    # A request for an outside host would end at the scripted service.
    proxies = dict.fromkeys(("http_proxy", "https_proxy"), model.removesuffix("/v1")) | {"no_proxy": "127.0.0.1"}
    ended = subprocess.run(
        [Path(PYTHON).with_name("vf-eval"), "@", "eval.toml", "--no-rich"],
        cwd=home,
        env={"PATH": os.defpath, "HOME": str(home), **quiet, **proxies},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return [json.loads(line) for line in (home / "outputs" / "run" / "traces.jsonl").read_text().splitlines()]


def test_its_task_set_plays_through_malformed_replies_and_sums_the_right_reward(
    server_url, library, tmp_path, monkeypatch
):
    answer = json.dumps({"tool": "submit_root_cause", "args": answer_to(library.load("task_easy"))})
    replies = [*MALFORMED, f"```json\n{answer}\n```", json.dumps(READ), json.dumps(SUBMIT), "[1, 2]"]
    with socket_to(server_url) as socket:
        ask(socket, "reset", {"task_id": "task_easy", "reward": "shaped"})
        shaped = [ask(socket, "step", action)["data"]["reward"] for action in (READ, SUBMIT)]
    before = metrics(server_url)

    with model_service(monkeypatch, *map(streams, replies)) as service:
        *played, refused = evaluate(tmp_path, server_url)

    assert [episode["ok"] for episode in played] == [True] * 3, played
    rewards = [episode["traces"][0]["rewards"]["openenv_reward"]["score"] for episode in played]
    assert all(shaped) and rewards == pytest.approx([1, sum(shaped), 0])
    assert not refused["ok"] and not refused["traces"] and "no_such_task" in json.dumps(refused["errors"])
    grown = {name: count - before.get(name, 0) for name, count in metrics(server_url).items()}
    assert sum(count for name, count in grown.items() if name.startswith("bugs_buddy_refusals_total")) == 1

    assert len(service.requests) == len(replies)
    shown = json.loads(service.requests[0]["messages"][-1]["content"])
    assert all(f"{name}({tool.usage()})" in shown["action_schema"]["description"] for name, tool in TOOLS.items())
    assert shown["observation"]["bug_report"]["task_id"] == "task_easy"
