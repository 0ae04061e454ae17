"""Lists the tasks as a dataset's rows, each with the prompt that an episode's bug report is added to."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from bugs_buddy.client.connections import Servers
from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.models import ENV_NAME, Difficulty, Split
from bugs_buddy.env.host import reset_options
from bugs_buddy.env.prompts import INSTRUCTIONS
from bugs_buddy.evaluation.summary import PASS_SCORE, task_results
from bugs_buddy.evaluation.trajectories import read_trajectories
from bugs_buddy.integrations.trl.environment import packs_in
from bugs_buddy.packs.reading import open_library


def task_dataset(base_url: str | Sequence[str] | None = None, **choices: Any) -> Any:
    """`task_rows` as a `datasets.Dataset`."""
    try:
        from datasets import Dataset
    except ImportError:
        raise BadInputError(
            "task_dataset needs `datasets`, which comes with TRL. Install it, or use task_rows."
        ) from None
    return Dataset.from_list(task_rows(base_url, **choices))


def task_rows(
    base_url: str | Sequence[str] | None = None,
    *,
    token: str | None = None,
    packs: Sequence[str | Path] = (),
    split: Split | None = "train",
    difficulty: Difficulty | None = None,
    results: str | Path | None = None,
    pass_rate: tuple[float, float] | None = None,
    pass_score: float = PASS_SCORE,
    drop_equal_rewards: bool = False,
) -> list[dict[str, Any]]:
    """Lists the tasks as rows. The last three arguments filter by `results`, a file from `eval --out`.

    Tasks that the file does not have are kept.
    """
    reset_options({"split": split, "difficulty": difficulty})
    if bool(results) != bool(pass_rate or drop_equal_rewards):
        raise BadInputError("Give `results` together with `pass_rate`, `drop_equal_rewards` or both.")
    if base_url:
        servers, splits = Servers(base_url, token), [split] if split else get_args(Split)
        tasks = [task for each in splits for task in servers.ask(f"{ENV_NAME}/tasks", {"split": each})["tasks"]]
    else:
        tasks = [entry.summary for entry in open_library(Settings.from_environment(), packs_in(packs)).select(split)]
    unwanted = _unwanted(Path(results), pass_rate or (0, 1), pass_score, drop_equal_rewards) if results else set()
    rows = [_row(task) for task in tasks if difficulty in (None, task["difficulty"]) and task["id"] not in unwanted]
    if not rows:
        raise BadInputError(
            f"No task is left with split {split!r} and difficulty {difficulty!r}, after {len(unwanted)} were dropped "
            "for their results. Ask for less. `bugs-buddy tasks list` shows the tasks."
        )
    return sorted(rows, key=lambda row: row["task_id"])


def _row(task: dict[str, str]) -> dict[str, Any]:
    prompt = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": ""}]
    facts = {name: task[name] for name in ("difficulty", "split", "codebase", "origin")}
    return {"prompt": prompt, "task_id": task["id"], **facts}


def _unwanted(results: Path, pass_rate: tuple[float, float], pass_score: float, drop_equal_rewards: bool) -> set[str]:
    if not results.is_file():
        raise BadInputError(f"There is no file {results}. `bugs-buddy eval --out` writes one.")
    tasks, (low, high) = task_results(read_trajectories(results), pass_score), pass_rate
    if drop_equal_rewards and not any(task.rollouts > 1 for task in tasks):
        raise BadInputError(f"{results} has no task with several rollouts to compare. Evaluate with --rollouts.")
    return {
        task.task_id
        for task in tasks
        if not low <= task.pass_rate <= high or (drop_equal_rewards and task.equal_rewards and task.rollouts > 1)
    }
