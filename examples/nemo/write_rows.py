"""Writes the tasks as NeMo Gym's rows, in runs/nemo. The tasks are the bundled ones, or those at ENV_BASE_URL."""

import json
import os
import random
from pathlib import Path
from typing import Any

from bugs_buddy.integrations.openenv import BugsBuddyEnvironment
from bugs_buddy.integrations.trl import task_rows

BASE_URL, TOKEN = os.getenv("ENV_BASE_URL"), os.getenv("BUGS_BUDDY_TOKEN")
OPTIONS: dict[str, Any] = {"investigate": "proof", "reward": "strict"}
PASSES = 10
"""A group repeats one row. So there is a row for each variant of a task, and training should take one epoch."""


def row_for(task_id: str) -> dict[str, Any]:
    options = {**OPTIONS, "task_id": task_id}
    with BugsBuddyEnvironment(BASE_URL, token=TOKEN) as env:
        env.reset(**options)
    # A strict tool could have no optional argument.
    tools = [{"type": "function", **tool["function"], "strict": False} for tool in env.tools]
    return {
        "responses_create_params": {"input": env.messages[:1], "tools": tools},
        "agent_ref": {"type": "responses_api_agents", "name": "debugging_agent"},
        "options": options,
    }


def write_rows(folder: Path) -> None:
    chance = random.Random(0)
    for split in ("train", "validation"):
        rows = [row_for(task["task_id"]) for task in task_rows(BASE_URL, token=TOKEN, split=split)]
        if split == "train":
            rows = [{**row, "options": {**row["options"], "variant": chance.getrandbits(31)}} for row in rows * PASSES]
        (folder / f"{split}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")


if __name__ == "__main__":
    (data := Path("runs/nemo")).mkdir(parents=True, exist_ok=True)
    write_rows(data)
