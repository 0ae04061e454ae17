"""Lists the tasks as a dataset's rows, each with the prompt that an episode's bug report is added to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bugs_buddy.client.connections import Servers
from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import BadInputError, counted
from bugs_buddy.core.models import PASS_SCORE, Difficulty, ReportForm, Split
from bugs_buddy.env.host import reset_options
from bugs_buddy.env.prompts import INSTRUCTIONS
from bugs_buddy.evaluation.summary import TaskResult, task_results
from bugs_buddy.evaluation.trajectories import HUNT, read_trajectories
from bugs_buddy.integrations.backend import Packs, pack_folders
from bugs_buddy.packs.format import UNPROVED
from bugs_buddy.packs.reading import Library, open_library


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
    packs: Packs = (),
    split: Split | None = "train",
    difficulty: Difficulty | None = None,
    faults: int | None = None,
    reported: int | None = None,
    report: ReportForm | None = None,
    seed: int | None = None,
    results: str | Path | None = None,
    pass_rate: tuple[float, float] | None = None,
    pass_score: float = PASS_SCORE,
    drop_equal_rewards: bool = False,
) -> list[dict[str, Any]]:
    """Lists the tasks as rows. `results`, a file from `eval --out`, gives each its `pass_rate`, and can filter them.

    Tasks that the file does not have are kept. `faults`, `reported`, `report` and `seed` become columns.
    """
    form = {"faults": faults, "reported": reported, "report": report, "seed": seed}
    form = {name: value for name, value in form.items() if value is not None}
    options = reset_options({"split": split, "difficulty": difficulty, **form})
    if not results and (pass_rate or drop_equal_rewards):
        raise BadInputError("`pass_rate` and `drop_equal_rewards` need `results`, a file from `bugs-buddy eval --out`.")
    library = open_library(Settings.from_environment(), pack_folders(packs))
    tasks = Servers(base_url, token).tasks(split) if base_url else [entry.summary for entry in library.select(split)]
    if options.is_hunt:
        tasks = _with_room_for(options.faults, tasks)
    measured = task_results(read_trajectories(Path(results)), pass_score) if results else []
    if drop_equal_rewards and not any(task.rollouts > 1 for task in measured):
        raise BadInputError(f"{results} has no task with several rollouts to compare. Evaluate with --rollouts.")
    unwanted = _unwanted(measured, pass_rate or (0, 1), drop_equal_rewards)
    tasks = [task for task in tasks if difficulty in (None, task["difficulty"]) and task["id"] not in unwanted]
    kinds = {task["id"]: HUNT for task in tasks} if options.is_hunt else _kinds(tasks, library, measured)
    rates = {task.task_id: task.pass_rate for task in measured}
    rows = [_row(task, kinds.get(task["id"]), rates.get(task["id"])) for task in tasks]
    if not rows:
        raise BadInputError(
            f"No task is left with split {split!r} and difficulty {difficulty!r}, after {len(unwanted)} were dropped "
            "for their results. Ask for less. `bugs-buddy tasks list` shows the tasks."
        )
    return [{**row, **form} for row in sorted(rows, key=lambda row: row["task_id"])]


def prompt() -> list[dict[str, str]]:
    return [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": ""}]


def _with_room_for(faults: int, tasks: list[dict[str, str]]) -> list[dict[str, str]]:
    """Leaves out the tasks whose hunts are sure to be refused, since one refusal ends a run."""
    proved = [task for task in tasks if task["origin"] != UNPROVED]
    sizes = Counter(task["codebase"] for task in proved)
    if faults > (most := max(sizes.values(), default=0)):
        raise BadInputError(f"No codebase here has over {counted(most, 'proved fault')}. Ask for fewer `faults`.")
    return [task for task in proved if sizes[task["codebase"]] >= faults]


def _row(task: dict[str, str], kind: str | None, pass_rate: float | None) -> dict[str, Any]:
    facts = {name: task[name] for name in ("difficulty", "split", "codebase", "origin")}
    return {"prompt": prompt(), "task_id": task["id"], **facts, "kind": kind, "pass_rate": pass_rate}


def _kinds(tasks: list[dict[str, str]], library: Library, measured: list[TaskResult]) -> dict[str, str]:
    """A server does not tell a bug's kind, which is a hint. So it comes from the packs here, or from the results."""
    kinds, wanted = {task.task_id: task.kind for task in measured if task.kind != HUNT}, {task["id"] for task in tasks}
    for entry in library.entries:
        if entry.id in wanted:
            kinds[entry.id] = library.pack_of(entry.id).record(entry).kind or entry.origin
    return kinds


def _unwanted(tasks: list[TaskResult], pass_rate: tuple[float, float], drop_equal_rewards: bool) -> set[str]:
    low, high = pass_rate
    return {
        task.task_id
        for task in tasks
        if not low <= task.pass_rate <= high or (drop_equal_rewards and task.equal_rewards and task.rollouts > 1)
    }
