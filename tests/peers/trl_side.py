"""Runs the example in TRL's own environment, and prints what happened as JSON. Only the model's words are scripted."""

import asyncio
import json
import os
import re
import runpy
import sys
from pathlib import Path

import datasets
import torch
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM
from trl import SFTConfig, SFTTrainer
from trl.chat_template_utils import qwen2_5_chat_template

from bugs_buddy import BugsBuddyEnv
from bugs_buddy.evaluation import play_episode

EXAMPLES = Path(__file__).parents[2] / "examples"
EXAMPLE = runpy.run_path(str(EXAMPLES / "train_grpo.py"))


def save_tiny_model(folder):
    tokenizer = AutoTokenizer.from_pretrained(EXAMPLE["parser"].get_default("model"))
    small = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), max_position_embeddings=8192, **small)).save_pretrained(
        folder
    )
    tokenizer.save_pretrained(folder)
    return tokenizer


def script(model, tokenizer, calls_of):
    """Makes the model say `calls_of(row, prompt)`, one call a turn. Returns a list that gathers its prompts' ids."""
    prompts = []

    def said(row, prompt):
        if (turn := prompt.count("<tool_response>")) >= len(calls := calls_of(row, prompt)):
            return "Done.<|im_end|>"
        call = json.dumps({"name": calls[turn][0], "arguments": calls[turn][1]})
        return f"<tool_call>\n{call}\n</tool_call><|im_end|>"

    def generate(input_ids, **_):
        prompts.append(input_ids[0].tolist())
        texts = [said(row, prompt) for row, prompt in enumerate(tokenizer.batch_decode(input_ids))]
        return torch.cat([input_ids, tokenizer(texts, padding=True, return_tensors="pt").input_ids], dim=1)

    model.generate = generate
    return prompts


def trained(folder, url, answer):
    tokenizer = save_tiny_model(folder)
    arguments = ["--model", folder, "--out", folder, "--base-url", url, "--steps", "2", "--group", "2", "--cpu"]
    trainer = EXAMPLE["trainer_for"](EXAMPLE["parser"].parse_args(arguments))
    trainer.train_dataset = trainer.train_dataset.select([0, 1]).map(lambda _: {"task_id": "task_easy", "variant": 7})

    prompts = []

    def calls_of(row, prompt):
        """The first of a group submits the answer, and the second a wrong line. Both then try the answer again."""
        prompts.append(prompt)
        first = {"filename": "pricing.py", "line": 1} if row else answer
        return [("run_tests", {}), ("submit_root_cause", first), ("submit_root_cause", answer)]

    script(trainer.model, tokenizer, calls_of)
    trainer.train()
    return {"log": trainer.state.log_history[:2], "prompt": prompts[0]}


def cold_start(folder, url, options):
    """Takes a step of each stage of that example. The model then repeats the episode in `sft.jsonl`."""
    example, out = runpy.run_path(str(EXAMPLES / "cold_start.py")), Path(folder, "cold")
    flags = ["--model", folder, "--out", str(out), "--sft-steps", "1", "--grpo-steps", "1", "--group", "2", "--no-bf16"]
    asked = example["parser"].parse_args(
        [*flags, "--max-steps", str(options["max_steps"]), "--tools", *options["tools"]]
    )
    example["train"](tuning := example["sft_trainer"](asked))
    said = json.loads((out / "sft.jsonl").read_bytes())["messages"]
    calls = [tuple(call["function"].values()) for message in said for call in message.get("tool_calls", ())]

    async def evaluated():
        async with BugsBuddyEnv(url) as env:
            return (await play_episode(env, example["policy"], task_id="task_easy", **options)).score

    os.environ.update(CHECKPOINT=str(out / "sft"), REPLY_TOKENS="400")
    in_evaluation = script(*example["loaded"](str(out / "sft")), lambda *_: calls)
    score = asyncio.run(evaluated())

    grpo = example["grpo_trainer"](asked)
    grpo.train_dataset = grpo.train_dataset.select([0]).map(lambda _: {"task_id": "task_easy", "variant": 7})
    in_grpo = script(grpo.model, grpo.processing_class, lambda *_: calls)
    example["train"](grpo)
    [row] = tuning.train_dataset
    return {
        "sft": row["input_ids"],
        "trained_on": tuning.processing_class.decode([label for label in row["labels"] if label >= 0]),
        "evaluation": in_evaluation,
        "grpo": in_grpo,
        "scores": [score, grpo.state.log_history[0]["reward"]],
    }


def steps_of(snippet, folder):
    """The docs' example, for one short step of the tiny model."""
    AutoTokenizer.from_pretrained(folder, chat_template=qwen2_5_chat_template).save_pretrained(folder)
    brief = f"{folder!r}, use_cpu=True, bf16=False, max_steps=1, num_generations=2, per_device_train_batch_size=2"
    snippet = snippet.replace("Qwen/Qwen3-4B", folder).replace("GRPOConfig(", f"GRPOConfig({brief}, ")
    snippet = re.sub(r"length=\w+", "length=4", snippet).replace("GRPOTrainer(", "ended = GRPOTrainer(")
    exec(snippet, names := {})
    return names["ended"].global_step


def fine_tuned_as_it_is(folder):
    """The manual's way, with TRL's own handling of the model's template. Returns the text that would be learnt."""
    rows = datasets.load_dataset("json", data_files=f"{folder}/cold/sft.jsonl", split="train", cache_dir=folder)
    settings = SFTConfig(folder, max_length=None, assistant_only_loss=True, use_cpu=True, bf16=False)
    trainer = SFTTrainer(folder, settings, train_dataset=rows)
    return trainer.processing_class.decode([label for label in trainer.train_dataset[0]["labels"] if label >= 0])


def loaded(folder, file):
    """In small pieces, as a long file would be."""
    rows = datasets.load_dataset("json", data_files=file, split="train", cache_dir=folder, chunksize=1000)
    return {"scores": list(rows["score"]), "last": rows[-1]["messages"][-1]}


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    seen = {**trained(asked["folder"], asked["url"], asked["answer"]), **loaded(asked["folder"], asked["file"])}
    seen["cold_start"] = cold_start(asked["folder"], asked["url"], asked["cold_start"])
    seen["steps"] = steps_of(asked["snippet"], asked["folder"])
    seen["as_it_is"] = fine_tuned_as_it_is(asked["folder"])
    print("\n" + json.dumps(seen))
