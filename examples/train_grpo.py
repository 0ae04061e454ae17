"""Trains a model on the bundled tasks with TRL's GRPO.

uv run --with trl python examples/train_grpo.py [--model NAME] [--steps N] [--base-url URL] [--curriculum] [--resume]

The default model runs on a CPU and is far too small to debug. With it, this shows the plumbing and not learning.
"""

import argparse
import os

from transformers import AutoTokenizer
from trl import GRPOConfig, GRPOTrainer
from trl.chat_template_utils import qwen2_5_chat_template, supports_tool_calling

from bugs_buddy import Curriculum
from bugs_buddy.integrations.trl import CurriculumMixin, environment_factory, task_dataset, task_rows


class CurriculumTrainer(CurriculumMixin, GRPOTrainer):  # type: ignore[misc]
    """Plays the tasks and levels that a curriculum picks, and saves it in each checkpoint."""


def trainer_for(asked: argparse.Namespace) -> GRPOTrainer:
    tokenizer = AutoTokenizer.from_pretrained(asked.model)
    if not supports_tool_calling(tokenizer):  # SmolLM2's template has no tools. This one uses the same special tokens.
        tokenizer.chat_template = qwen2_5_chat_template
    settings = GRPOConfig(
        output_dir=asked.out,
        max_steps=asked.steps,
        num_generations=asked.group,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=asked.group,
        max_completion_length=asked.tokens,
        logging_steps=1,
        use_cpu=asked.cpu,
        bf16=not asked.cpu,
    )
    server = {"base_url": asked.base_url, "token": os.getenv("BUGS_BUDDY_TOKEN")}
    factory = environment_factory(**server, concurrent=True, investigate="proof", reward=asked.reward)
    common = {"model": asked.model, "processing_class": tokenizer, "args": settings, "environment_factory": factory}
    if asked.curriculum:
        return CurriculumTrainer(curriculum=Curriculum(task_rows(**server), seed=settings.seed), **common)
    return GRPOTrainer(train_dataset=task_dataset(**server), **common)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument(
    "--base-url", help="A server, whose token is BUGS_BUDDY_TOKEN. By default, episodes run in this process."
)
parser.add_argument("--steps", type=int, default=3)
parser.add_argument("--group", type=int, default=8, help="Rollouts of each task.")
parser.add_argument("--tokens", type=int, default=12_288, help="For a whole episode, tool output included.")
parser.add_argument("--reward", choices=["strict", "outcome"], default="strict")
parser.add_argument("--curriculum", action="store_true", help="Pick tasks and levels whose rewards differ.")
parser.add_argument("--resume", action="store_true", help="Go on from the last checkpoint in --out.")
parser.add_argument("--cpu", action="store_true")
parser.add_argument("--out", default="grpo-out")

if __name__ == "__main__":
    asked = parser.parse_args()
    trainer_for(asked).train(resume_from_checkpoint=asked.resume)
