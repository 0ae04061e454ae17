"""TRL's trainer and `datasets`, from an environment of their own, against a real server of ours."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest

from bugs_buddy.core.errors import ModelError
from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.env.toolbox import tool_schemas
from bugs_buddy.evaluation.evaluate import Evaluation
from bugs_buddy.evaluation.journal import Journal
from tests.support import examples_in

PYTHON = os.getenv("TEST_TRL_PYTHON", "")
pytestmark = [
    pytest.mark.skipif(not PYTHON, reason="Set TEST_TRL_PYTHON to a Python with TRL and Bugs Buddy."),
    pytest.mark.xdist_group("trl"),
]


@pytest.fixture(scope="module")
async def seen(server_url, host, library, tmp_path_factory):
    folder, answer = tmp_path_factory.mktemp("trl"), answer_to(library.load("task_easy"))

    async def policy(play):
        await play.act({"tool": "read_file", "args": {"filename": "pricing.py", "end_line": play.rollout or "3"}})
        if play.rollout == 1:
            raise ModelError("Down.")
        if play.rollout == 2:
            await play.act({"tool": "submit_root_cause", "args": answer})

    evaluation, file = Evaluation(host, "policy", policy, {}), folder / "out.jsonl"
    plan = [(entry, rollout) for entry in library.entries if entry.id == "task_easy" for rollout in range(3)]
    await evaluation.run(plan, Journal(file, evaluation.stamp), 1, lambda _: None)
    given = {"folder": str(folder), "url": server_url, "answer": answer, "file": str(file)}
    asked = json.dumps({**given, "snippet": examples_in("docs/environment/training.md")[0]})
    command, quiet = [PYTHON, Path(__file__).with_name("trl_side.py")], {**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1"}
    quiet["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
    done = await asyncio.to_thread(subprocess.run, command, input=asked, env=quiet, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_example_turns_tool_calls_into_rewards_and_gradients(seen):
    for step in seen["log"]:
        assert (step["rewards/BugsBuddy/mean"], step["tools/call_frequency"]) == (0.5, 3)
        assert step["tools/failure_frequency"] == 0 < step["grad_norm"]
    assert len(seen["log"]) == 2


def test_docs_example_trains_in_process(seen):
    assert seen["steps"] == 1


def test_schemas_from_hints_and_docstrings_agree_with_ours(seen):
    def outline(tool):
        parameters = tool["parameters"]
        return tool["name"], tool["description"], list(parameters["properties"]), parameters.get("required")

    assert sorted(outline(tool["function"]) for tool in seen["tools"]) == sorted(map(outline, tool_schemas()))


def test_trajectories_load_as_a_dataset_however_the_first_ones_ended(seen):
    assert seen["scores"] == [0, None, 1]
    assert seen["last"]["tool_calls"][0]["function"]["name"] == "submit_root_cause"
