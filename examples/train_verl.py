"""Trains a model on the bundled tasks with verl's GRPO. The arguments are verl's own, and override `SETTINGS`.

python examples/train_verl.py trainer.n_gpus_per_node=4

Episodes run in verl's workers, or on the server at ENV_BASE_URL. The model must write its calls as JSON, as Qwen3 does.
"""

import json
import os
import sys
import zlib
from pathlib import Path
from typing import Any

from datasets import Dataset
from verl.experimental.agent_loop.tool_agent_loop import AgentState, ToolAgentLoop
from verl.experimental.agent_loop.tool_parser import FunctionCall, ToolParser
from verl.tools.schemas import ToolResponse

from bugs_buddy.evaluation import actions_in
from bugs_buddy.integrations.openenv import BugsBuddyEnvironment
from bugs_buddy.integrations.trl import task_rows

BASE_URL, TOKEN = os.getenv("ENV_BASE_URL"), os.getenv("BUGS_BUDDY_TOKEN")
OPTIONS: dict[str, Any] = {"investigate": "proof", "reward": "strict"}
SETTINGS = """
algorithm.adv_estimator=grpo
data.train_batch_size=32
data.max_prompt_length=4096
data.max_response_length=12288
actor_rollout_ref.model.path=Qwen/Qwen3-4B
actor_rollout_ref.actor.ppo_mini_batch_size=32
actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=1
actor_rollout_ref.rollout.name=vllm
actor_rollout_ref.rollout.n=8
actor_rollout_ref.rollout.tensor_model_parallel_size=1
actor_rollout_ref.rollout.log_prob_micro_batch_size_per_gpu=1
actor_rollout_ref.rollout.multi_turn.enable=true
actor_rollout_ref.rollout.multi_turn.format=bugs_buddy
actor_rollout_ref.rollout.multi_turn.max_parallel_calls=1000
actor_rollout_ref.rollout.agent.default_agent_loop=bugs_buddy
trainer.logger=[console]
trainer.save_freq=20
trainer.test_freq=20
"""


@ToolParser.register("bugs_buddy")
class CallParser(ToolParser):  # type: ignore[misc]
    """verl's `hermes` parser would also run a call that the model only weighed inside `<think>`."""

    async def extract_tool_calls(self, responses_ids: list[int], tools: Any = None) -> tuple[str, list[Any]]:
        text, has_ended = self.tokenizer.decode(responses_ids), self.tokenizer.eos_token_id in responses_ids
        actions = actions_in(text, is_cut_short=not has_ended)
        return text, [FunctionCall(name=each["tool"], arguments=json.dumps(each["args"])) for each in actions]


class BugsBuddyLoop(ToolAgentLoop):  # type: ignore[misc]
    """verl makes one for each rollout. Its own tools would not do, since they keep no state from call to call."""

    async def run(self, sampling_params: dict[str, Any], **row: Any) -> Any:
        task = row["extra_info"]
        # A group shares its `uid`, which is new at each step. So each group gets a fresh variant.
        variant = zlib.crc32(row["uid"].encode()) if task["split"] == "train" else None
        async with BugsBuddyEnvironment(BASE_URL, token=TOKEN, **OPTIONS) as self.env:
            await self.env.reset_async(task_id=task["task_id"], variant=variant)
            self.tool_schemas = self.env.tools
            output = await super().run(sampling_params, **{**row, "raw_prompt": self.env.messages})
        output.reward_score = self.env.total_reward
        return output

    async def _call_tool(self, call: Any, *_: Any) -> tuple[Any, float, dict[str, Any]]:
        seen = await self.env.step_async({"tool": call.name, "args": call.arguments})
        return ToolResponse(text=seen.result), seen.reward or 0.0, {}

    async def _handle_processing_tools_state(self, agent_data: Any) -> Any:
        state = await super()._handle_processing_tools_state(agent_data)
        return AgentState.TERMINATED if self.env.done else state


def settings_with_data(folder: Path) -> list[str]:
    """Writes the tasks and the loop's registration in the folder, and returns verl's settings."""
    for split in ("train", "validation"):
        rows = [
            {
                "data_source": "bugs_buddy",
                "prompt": row["prompt"],
                "reward_model": {"ground_truth": ""},
                "extra_info": {"index": index, "task_id": row["task_id"], "split": split},
            }
            for index, row in enumerate(task_rows(BASE_URL, token=TOKEN, split=split))
        ]
        Dataset.from_list(rows).to_parquet(folder / f"{split}.parquet")
    (folder / "loop.yaml").write_text("- {name: bugs_buddy, _target_: train_verl.BugsBuddyLoop}\n")
    return [
        *SETTINGS.split(),
        f"data.train_files='{folder}/train.parquet'",
        f"data.val_files='{folder}/validation.parquet'",
        f"trainer.default_local_dir='{folder}/checkpoints'",  # verl resumes whatever it finds in its default folder.
        f"actor_rollout_ref.rollout.agent.agent_loop_config_path='{folder}/loop.yaml'",
    ]


if __name__ == "__main__":
    (data := Path("runs/verl").absolute()).mkdir(parents=True, exist_ok=True)
    # The workers import this file.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.getenv("PYTHONPATH")]))
    os.execv(sys.executable, [sys.executable, "-m", "verl.trainer.main_ppo", *settings_with_data(data), *sys.argv[1:]])
