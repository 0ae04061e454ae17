"""Teaches a model to play, from a cold start: fine-tuning on `prover`'s episodes, and then GRPO.

uv run --with trl python examples/cold_start.py [STAGE ...] [--model NAME] [--out FOLDER]

Each stage reads what the earlier ones left in --out. By default they all run, in this order:

  episodes  `prover` plays tasks of `train`, and `bugs-buddy sft` keeps its successes
  before    scores the model on `validation`, whose codebase is not in `train`
  sft       fine-tunes it
  after     scores it again, and compares
  grpo      takes some steps of GRPO from there
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch
from datasets import load_dataset
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.trainer_utils import get_last_checkpoint
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer
from trl import chat_template_utils as templates

from bugs_buddy.evaluation import Play, Reply, episode_tools, opening_messages, step_text
from bugs_buddy.integrations.trl import environment_factory, task_dataset

HAS_GPU = torch.cuda.is_available()


def tokenizer_of(model: str) -> Any:
    """Every stage gets its chat template and its parser of calls here, so they all show the model the same tokens."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    if not templates.supports_tool_calling(tokenizer):
        if tokenizer.eos_token != "<|im_end|>":
            sys.exit(f"The chat template of {model} has no tools, and ours needs <|im_end|>. Choose another model.")
        tokenizer.chat_template = templates.qwen2_5_chat_template
    if not getattr(tokenizer, "response_template", None):
        templates.add_response_schema(tokenizer)
    # This form marks the model's own words for the loss, and never rewrites an earlier turn.
    tokenizer.chat_template = templates.get_training_chat_template(tokenizer) or tokenizer.chat_template
    return tokenizer


@cache
def loaded(model: str) -> tuple[Any, Any]:
    weights = AutoModelForCausalLM.from_pretrained(model, dtype=torch.bfloat16)
    return weights.to("cuda" if HAS_GPU else "cpu"), tokenizer_of(model)


async def policy(play: Play) -> None:
    """Plays the model that CHECKPOINT names, with greedy decoding. As in TRL, a reply with no call is its last."""
    (model, tokenizer), longest = loaded(os.environ["CHECKPOINT"]), int(os.environ["REPLY_TOKENS"])
    messages, tools = opening_messages(play.observation), episode_tools(play.observation, play.options)
    while True:
        prompt = tokenizer.apply_chat_template(messages, tools=tools, add_generation_prompt=True)["input_ids"]
        room = min(longest, model.config.max_position_embeddings - len(prompt))
        if room <= 0:
            return
        given = torch.tensor([prompt], device=model.device)
        whole = model.generate(
            input_ids=given, attention_mask=torch.ones_like(given), max_new_tokens=room, do_sample=False
        )
        written = whole[0, len(prompt) :].tolist()
        messages.append(message := templates.parse_response(tokenizer, written, prefix=prompt, tools=tools))
        calls = [call["function"] for call in message.get("tool_calls") or ()]
        reply = Reply(in_openai_format(message, len(messages)), len(prompt), len(written), len(written) == room)
        if not calls:
            await play.act({}, reply)  # So that the trajectory has it.
            return
        for call in calls:
            seen = await play.act({"tool": call["name"], "args": call["arguments"]}, reply)
            messages.append({"role": "tool", "name": call["name"], "content": step_text(seen)})


def in_openai_format(message: dict[str, Any], turn: int) -> dict[str, Any]:
    """A trajectory wants an id on each call, and its arguments as JSON text."""
    calls = []
    for number, call in enumerate(message.get("tool_calls") or ()):
        function = {"name": call["function"]["name"], "arguments": json.dumps(call["function"]["arguments"])}
        calls.append({"id": f"call{turn:03}{number:02}", "type": "function", "function": function})
    return {**message, "tool_calls": calls or None}


def bugs_buddy(*arguments: object, **variables: str) -> None:
    """Runs a command in this Python, which has PyTorch, with this file on its path."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.getenv("PYTHONPATH")]))
    command = [sys.executable, "-m", "bugs_buddy.cli", *map(str, arguments)]
    if status := subprocess.call(command, env={**os.environ, "PYTHONPATH": path, **variables}):
        sys.exit(status)


def episode_flags(asked: argparse.Namespace) -> list[str]:
    limits = [f"--max-steps={asked.max_steps}", f"--max-output-chars={asked.max_output_chars}"]
    return [*limits, *(f"--tool={name}" for name in asked.tools)]


def episodes(asked: argparse.Namespace) -> None:
    played = asked.out / "prover.jsonl"
    tasks = ["--split=train", f"--limit={asked.train_tasks}", f"--difficulty={asked.difficulty}"]
    bugs_buddy("eval", "--policy=prover", *tasks, *episode_flags(asked), "--out", played)
    bugs_buddy("sft", played, f"--min-score={asked.min_score}", "--out", asked.out / "sft.jsonl")


def evaluate(asked: argparse.Namespace, model: object, name: str) -> None:
    tasks = ["--split=validation", f"--limit={asked.eval_tasks}", "--concurrency=1"]
    # The stamp does not cover the weights, so an earlier file is never resumed.
    file = ["--out", asked.out / f"{name}.jsonl", "--restart"]
    own = f"--policy={Path(__file__).stem}:policy"
    bugs_buddy(
        "eval", own, *tasks, *episode_flags(asked), *file, CHECKPOINT=str(model), REPLY_TOKENS=str(asked.reply_tokens)
    )


def before(asked: argparse.Namespace) -> None:
    evaluate(asked, asked.model, "before")


def after(asked: argparse.Namespace) -> None:
    evaluate(asked, left_by("sft", asked.out / "sft"), "after")
    bugs_buddy("compare", left_by("before", asked.out / "before.jsonl"), asked.out / "after.jsonl")


def left_by(stage: str, path: Path) -> str:
    if not path.exists():
        sys.exit(f"There is no {path}. Run the stage `{stage}` first.")
    return str(path)


def shared_settings(asked: argparse.Namespace) -> dict[str, Any]:
    return {
        "model_init_kwargs": {"dtype": torch.float32},  # In bf16, the smaller updates would be rounded away.
        "bf16": not asked.no_bf16,
        "use_cpu": not HAS_GPU,
        "activation_checkpointing": HAS_GPU,
        "optim": asked.optim,
        "per_device_train_batch_size": 1,
        "logging_steps": 1,
        "save_steps": 20,
        "save_total_limit": 1,
    }


def sft_trainer(asked: argparse.Namespace) -> SFTTrainer:
    settings = SFTConfig(
        output_dir=str(asked.out / "sft"),
        max_length=None,
        assistant_only_loss=True,
        num_train_epochs=asked.epochs,
        max_steps=asked.sft_steps,
        gradient_accumulation_steps=asked.batch,
        learning_rate=asked.learning_rate,
        warmup_steps=0.05,
        **shared_settings(asked),
    )
    rows = load_dataset("json", data_files=left_by("episodes", asked.out / "sft.jsonl"), split="train")
    return SFTTrainer(asked.model, settings, train_dataset=rows, processing_class=tokenizer_of(asked.model))


def grpo_trainer(asked: argparse.Namespace) -> GRPOTrainer:
    model = left_by("sft", asked.out / "sft")
    settings = GRPOConfig(
        output_dir=str(asked.out / "grpo"),
        max_steps=asked.grpo_steps,
        num_generations=asked.group,
        gradient_accumulation_steps=asked.group,
        temperature=0.7,
        max_completion_length=asked.tokens,
        max_tool_calling_iterations=asked.max_steps,
        generation_kwargs={"max_new_tokens": asked.reply_tokens},
        **shared_settings(asked),
    )
    return GRPOTrainer(
        model,
        args=settings,
        processing_class=tokenizer_of(model),
        train_dataset=task_dataset(difficulty=asked.difficulty),
        environment_factory=environment_factory(
            concurrent=True, tools=asked.tools, max_steps=asked.max_steps, max_output_chars=asked.max_output_chars
        ),
    )


def train(trainer: Any, resume: bool = False) -> None:
    """Saves the model, and the log of each step in `trainer_state.json`."""
    trainer.train(resume_from_checkpoint=get_last_checkpoint(trainer.args.output_dir) if resume else None)
    trainer.save_model()
    trainer.save_state()


STAGES: dict[str, Callable[[argparse.Namespace], None]] = {
    "episodes": episodes,
    "before": before,
    "sft": lambda asked: train(sft_trainer(asked), asked.resume),
    "after": after,
    "grpo": lambda asked: train(grpo_trainer(asked), asked.resume),
}
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("stages", nargs="*", metavar="STAGE")
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--out", type=Path, default=Path("runs/cold-start"))
parser.add_argument("--tools", nargs="+", default=["investigate"], help="Those that are on, with submit_root_cause.")
parser.add_argument("--max-steps", type=int, default=4, help="In an episode. `investigate` costs 3.")
parser.add_argument("--max-output-chars", type=int, default=1500, help="Enough for the suspects and a patch.")
parser.add_argument("--difficulty", default="easy", help="Of the tasks to train on. Evaluation samples all.")
parser.add_argument("--train-tasks", type=int, default=300, help="How many `prover` plays.")
parser.add_argument("--min-score", type=float, default=0.3, help="Of the episodes to imitate.")
parser.add_argument("--eval-tasks", type=int, default=16)
parser.add_argument("--epochs", type=float, default=1)
parser.add_argument("--sft-steps", type=int, default=-1, help="In place of --epochs.")
parser.add_argument("--batch", type=int, default=1, help="Episodes in a step of fine-tuning.")
parser.add_argument("--learning-rate", type=float, default=3e-4, help="Of fine-tuning. Use about 1e-5 for 4B.")
parser.add_argument("--grpo-steps", type=int, default=3)
parser.add_argument("--group", type=int, default=4, help="Rollouts in a step of GRPO.")
parser.add_argument(
    "--reply-tokens", type=int, default=400, help="For one reply. A submission has a witness and edits."
)
parser.add_argument("--tokens", type=int, default=2048, help="For a rollout of GRPO, tool output included.")
parser.add_argument("--optim", default="adamw_torch_fused", help="`adafactor` needs half the memory.")
parser.add_argument("--resume", action="store_true", help="Train on from the last checkpoint in --out.")
parser.add_argument("--no-bf16", action="store_true", help="For hardware on which bf16 is slow.")

if __name__ == "__main__":
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.stages if name not in STAGES]:
        parser.error(f"There is no stage {unknown[0]!r}. They are: {', '.join(STAGES)}.")
    for stage in arguments.stages or STAGES:
        STAGES[stage](arguments)
