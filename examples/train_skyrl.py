"""Trains a model on the bundled tasks with SkyRL's GRPO. The arguments are SkyRL's own, and override `SETTINGS`.

python examples/train_skyrl.py trainer.policy.model.path=Qwen/Qwen3-8B

Episodes run in-process, or on the server at ENV_BASE_URL. The model must write its calls as JSON, as Qwen3 does.
"""

import os
import random
import sys
from pathlib import Path
from typing import Any

import ray
from datasets import Dataset
from skyrl.train.config import SkyRLTrainConfig
from skyrl_gym.envs import register
from skyrl_gym.envs.base_text_env import BaseTextEnv

from bugs_buddy.evaluation import actions_in, openai_tools
from bugs_buddy.integrations.openenv import BugsBuddyEnvironment
from bugs_buddy.integrations.trl import task_rows

BASE_URL, TOKEN = os.getenv("ENV_BASE_URL"), os.getenv("BUGS_BUDDY_TOKEN")
OPTIONS: dict[str, Any] = {"investigate": "proof", "reward": "strict"}
PASSES = 10
"""SkyRL gives a row the same fields in every epoch. So there is one epoch, with a row for each variant of a task."""
SETTINGS = """
environment.env_class=bugs_buddy
generator.batched=false
generator.max_turns=20
generator.max_input_length=16384
generator.n_samples_per_prompt=8
generator.sampling_params.max_generate_length=4096
generator.inference_engine.tensor_parallel_size=1
trainer.algorithm.advantage_estimator=grpo
trainer.epochs=1
trainer.logger=console
trainer.max_prompt_length=4096
trainer.policy.model.path=Qwen/Qwen3-4B
trainer.policy_mini_batch_size=32
trainer.train_batch_size=32
"""


class BugsBuddyTextEnv(BaseTextEnv):  # type: ignore[misc]
    """SkyRL makes one for each rollout. `extras` holds the row's other columns."""

    def __init__(self, env_config: Any, extras: dict[str, Any]) -> None:
        super().__init__()
        task = {"task_id": extras["task_id"], "variant": extras.get("variant")}
        self.env = BugsBuddyEnvironment(BASE_URL, token=TOKEN, **OPTIONS, **task)

    def init(self, prompt: Any) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        self.env.reset()
        return self.env.messages, {}

    def step(self, action: str) -> dict[str, Any]:
        """`action` is the model's whole reply. One with no call in it costs a step, and is told how to make one."""
        # SkyRL does not say if it cut a reply short. If so, the reply may be all thought, and seldom ends in a call.
        calls = actions_in(action, is_cut_short=not action.rstrip().endswith(("</tool_call>", "}", "```")))
        seen = [self.env.step(call) for call in calls or [{}]]
        answers = [{"role": "tool" if calls else "user", "content": each.result} for each in seen]
        reward, done = sum(each.reward or 0.0 for each in seen), self.env.done
        return {"observations": [] if done else answers, "reward": reward, "done": done, "metadata": {}}

    def close(self) -> None:
        self.env.close()


def config_with_data(folder: Path, overrides: list[str]) -> Any:
    """Writes the tasks in the folder, and returns SkyRL's settings."""
    chance = random.Random(0)
    for split in ("train", "validation"):
        tasks = task_rows(BASE_URL, token=TOKEN, split=split)
        rows = [{"env_class": "bugs_buddy", "prompt": row["prompt"], "task_id": row["task_id"]} for row in tasks]
        if split == "train":
            rows = [{**row, "variant": chance.getrandbits(31)} for row in rows * PASSES]
        Dataset.from_list(rows).to_parquet(folder / f"{split}.parquet")
    files = [f"data.train_data=['{folder}/train.parquet']", f"data.val_data=['{folder}/validation.parquet']"]
    # SkyRL resumes whatever it finds in its default folder, which all of a user's runs share.
    files += [f"trainer.ckpt_path='{folder}/checkpoints'", f"trainer.export_path='{folder}/exports'"]
    config = SkyRLTrainConfig.from_cli_overrides([*SETTINGS.split(), *files, *overrides])
    # SkyRL has no setting for tools, but it passes these keywords on to the chat template.
    tools = openai_tools(OPTIONS.get("tools"), investigate=OPTIONS["investigate"])
    config.generator.chat_template_kwargs["tools"] = tools
    return config


def train(config: Any) -> None:
    from skyrl.train.entrypoints.main_base import BasePPOExp

    register(id="bugs_buddy", entry_point=BugsBuddyTextEnv)
    BasePPOExp(config).run()


if __name__ == "__main__":
    from skyrl.train.utils import initialize_ray, validate_cfg

    (data := Path("runs/skyrl").absolute()).mkdir(parents=True, exist_ok=True)
    validate_cfg(settings := config_with_data(data, sys.argv[1:]))
    initialize_ray(settings)
    ray.get(ray.remote(num_cpus=1)(train).remote(settings))
