"""TRL's trainer and `datasets`, from an environment of their own, against a real server of ours."""

import asyncio
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from bugs_buddy.core.errors import ModelError
from bugs_buddy.core.models import TaskForm
from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.env.toolbox import openai_tools
from bugs_buddy.evaluation import prover
from bugs_buddy.evaluation.evaluate import Evaluation
from bugs_buddy.evaluation.journal import Journal
from bugs_buddy.evaluation.sft import write_conversations
from tests.support import examples_in

PYTHON = os.getenv("TEST_TRL_PYTHON", "")
COLD_START = {"tools": ["investigate", "run_tests"], "max_steps": 5, "max_output_chars": 1500, "variant": 7}
pytestmark = [
    pytest.mark.skipif(not PYTHON, reason="Set TEST_TRL_PYTHON to a Python with TRL and Bugs Buddy."),
    pytest.mark.xdist_group("trl"),
]


def run_python(*arguments, given=None):
    quiet = {
        **os.environ,
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        "GLOO_SOCKET_IFNAME": "lo",
        # Otherwise half of the time goes on mapping fresh memory for each large tensor.
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": "100000000000",
    }
    done = subprocess.run([PYTHON, *arguments], input=given, env=quiet, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
async def seen(server_url, host, library, tmp_path_factory):
    folder, answer = tmp_path_factory.mktemp("trl"), answer_to(library.load("task_easy"))
    varied = answer_to((await host.grader("task_easy", TaskForm(variant=7))).task)

    async def policy(play):
        await play.act({"tool": "read_file", "args": {"filename": "pricing.py", "end_line": play.rollout or "3"}})
        if play.rollout == 1:
            raise ModelError("Down.")
        if play.rollout == 2:
            await play.act({"tool": "submit_root_cause", "args": answer})

    evaluation, file = Evaluation(host, "policy", policy, {}), folder / "out.jsonl"
    plan = [(entry, rollout) for entry in library.entries if entry.id == "task_easy" for rollout in range(3)]
    await evaluation.run(plan, Journal(file, evaluation.stamp), 1, lambda _: None)
    teaching, taught = Evaluation(host, "prover", prover, COLD_START), []
    await teaching.run(plan[:1], Journal(None, teaching.stamp), 1, taught.append)
    (folder / "cold").mkdir()
    write_conversations(taught, folder / "cold" / "sft.jsonl", min_score=0.6)
    given = {"cold_start": COLD_START, "folder": str(folder), "url": server_url, "answer": varied, "file": str(file)}
    asked = json.dumps({**given, "snippet": examples_in("docs/environment/training.md")[0]})
    printed = await asyncio.to_thread(run_python, Path(__file__).with_name("trl_side.py"), given=asked)
    return json.loads(printed.splitlines()[-1])


@pytest.fixture(scope="module")
def processes(server_url, library, tmp_path_factory):
    """What each of two processes saw in a run with a curriculum, and in the same run resumed halfway."""
    folder = tmp_path_factory.mktemp("curriculum")
    tasks = ["task_easy", *[entry.id for entry in library.entries if entry.codebase.startswith("ledgerly")][:2]]
    asked = json.dumps({"url": server_url, "tasks": tasks, "levels": {"plain": {}, "hunt": {"faults": 2}}})
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d", "--local-addr=127.0.0.1"]
    run_python(
        *launcher, "--rdzv-endpoint=127.0.0.1:0", Path(__file__).with_name("trl_curriculum_side.py"), folder, asked
    )
    return [json.loads((folder / f"seen-{rank}.json").read_bytes()) for rank in (0, 1)]


def test_example_turns_tool_calls_into_rewards_and_gradients(seen):
    for step in seen["log"]:
        assert (step["rewards/BugsBuddy/mean"], step["tools/call_frequency"]) == (0.5, 3)
        assert step["tools/failure_frequency"] == 0 < step["grad_norm"]
    assert len(seen["log"]) == 2


def test_docs_example_trains_in_process(seen):
    assert seen["steps"] == 1


def test_the_chat_template_is_given_our_own_schemas(seen):
    assert "\n".join(map(json.dumps, openai_tools(investigate="proof"))) in seen["prompt"]


def test_fine_tuning_evaluation_and_grpo_show_a_model_the_same_tokens(seen):
    cold = seen["cold_start"]
    assert len(cold["evaluation"]) == 3 and cold["evaluation"] == cold["grpo"][:3]
    assert all(prompt == cold["sft"][: len(prompt)] for prompt in cold["evaluation"])
    assert re.fullmatch(r"(<tool_call>\n.*\n</tool_call><\|im_end\|>\n){3}", cold["trained_on"])
    assert cold["scores"][0] == pytest.approx(cold["scores"][1]) and cold["scores"][0] >= 0.6


def test_the_output_of_sft_needs_nothing_from_the_example(seen):
    assert seen["as_it_is"] == seen["cold_start"]["trained_on"]


def test_trajectories_load_as_a_dataset_however_the_first_ones_ended(seen):
    assert seen["scores"] == [0, None, 1]
    assert seen["last"]["tool_calls"][0]["function"]["name"] == "submit_root_cause"


def test_a_groups_rollouts_get_one_prompt_even_across_processes(processes):
    first, second = (whole["prompts"] for whole, _ in processes)
    prompts = [each for start in (0, 3) for own in (first, second) for each in own[start : start + 3]]
    assert len(first) == 6 and prompts[::2] == prompts[1::2] and len(set(prompts)) > 2


def test_the_curriculum_hears_of_every_group_and_of_a_hunt_that_is_refused(processes):
    (whole, _), _ = processes
    plain, hunt = whole["summary"]["plain"], whole["summary"]["hunt"]
    assert plain["groups"] + hunt["groups"] == 6 and plain["equal_groups"] == hunt["equal_groups"] == 0
    assert (plain["refused"], hunt["refused"]) == (0, 1)
    assert sum(step["curriculum/hunt"] for step in whole["log"]) * 3 == pytest.approx(hunt["groups"]) != 0
    for step in whole["log"]:
        assert step["rewards/BugsBuddy/mean"] == 0.5 and step["grad_norm"] > 0


def test_a_resumed_run_plays_what_the_whole_run_did(processes):
    for whole, resumed in processes:
        assert resumed["prompts"] == whole["prompts"][3:] and resumed["summary"] == whole["summary"]
