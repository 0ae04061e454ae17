"""Plays a policy over many tasks, and sums up."""

from __future__ import annotations

import random
import statistics
from collections.abc import Callable, Sequence
from typing import Any, get_args

from bugs_buddy._turns import in_turns
from bugs_buddy.env.host import Host
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.env.toolbox import enabled_tools
from bugs_buddy.errors import BadInputError, did_you_mean, quoted
from bugs_buddy.evaluation.model_policy import ModelPolicy
from bugs_buddy.evaluation.play import Outcome, Policy, play_episode
from bugs_buddy.evaluation.prover import prover
from bugs_buddy.evaluation.shortcuts.frames import follow_traceback
from bugs_buddy.evaluation.shortcuts.guess import guess
from bugs_buddy.evaluation.shortcuts.inverse import inverse
from bugs_buddy.evaluation.shortcuts.look import look
from bugs_buddy.evaluation.shortcuts.spectrum import spectrum
from bugs_buddy.llm.chat import Model
from bugs_buddy.models import Difficulty, ToolName
from bugs_buddy.packs.format import Entry

WITHOUT_A_MODEL: dict[str, Policy] = {
    "random": guess,
    "traceback": follow_traceback,
    "spectrum": spectrum,
    "look": look,
    "inverse": inverse,
    "prover": prover,
}
POLICIES = (*WITHOUT_A_MODEL, "model")
_AT_ONCE = 4


def policy_named(name: str) -> Policy:
    if name not in POLICIES:
        raise BadInputError(f"No policy {quoted(name)}. {did_you_mean(name, POLICIES, f'There are: {POLICIES}.')}")
    if name in WITHOUT_A_MODEL:
        return WITHOUT_A_MODEL[name]
    if model := Model.from_environment():
        return ModelPolicy(model)
    raise BadInputError("The policy 'model' needs MODEL_NAME, with API_BASE_URL, HF_TOKEN or API_KEY.")


async def play_task(host: Host, policy: Policy, task_id: str) -> Outcome:
    """With the default options, and with `run_python` on for the policies that are built on it."""
    tools = [*enabled_tools(), ToolName.run_python] if policy in (spectrum, inverse) else None
    return await play_episode(LocalEnv(host), policy, task_id=task_id, tools=tools)


def sample(entries: Sequence[Entry], limit: int | None, seed: int) -> list[Entry]:
    chosen = random.Random(seed).sample(range(len(entries)), min(limit or len(entries), len(entries)))
    return [entries[at] for at in sorted(chosen)]


async def evaluate(
    host: Host, policy: Policy, entries: Sequence[Entry], on_episode: Callable[[Entry, Outcome], object]
) -> dict[str, Any]:
    """`on_episode` is called in the order of the entries. Episodes that ended in an error are left out of the means."""
    outcomes = await in_turns(lambda entry: play_task(host, policy, entry.id), entries, on_episode, _AT_ONCE)
    scores: dict[str, list[float]] = {difficulty: [] for difficulty in get_args(Difficulty)}
    for entry, outcome in zip(entries, outcomes, strict=True):
        scores[entry.difficulty] += [] if outcome.error else [outcome.score]
    finished = [score for each in scores.values() for score in each]
    return {
        "episodes": len(finished),
        "errors": len(entries) - len(finished),
        "mean_score": round(statistics.fmean(finished), 4) if finished else None,
        "by_difficulty": {name: round(statistics.fmean(each), 4) for name, each in scores.items() if each},
        "sandbox": await host.sandbox.level(),
    }


def trajectory(entry: Entry, outcome: Outcome) -> dict[str, Any]:
    """Its `actions` can be given to `reset` as `replay`."""
    return {
        "format": 1,
        "task_id": entry.id,
        "difficulty": entry.difficulty,
        "score": None if outcome.error else outcome.score,
        "grade": outcome.grade and outcome.grade.model_dump(),
        "error": outcome.error,
        "actions": [turn.action for turn in outcome.turns],
        "outputs": [turn.result.observation.tool_output for turn in outcome.turns],
        "rewards": outcome.rewards,
    }
