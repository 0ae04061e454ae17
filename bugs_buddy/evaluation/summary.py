"""Summarises a set of episodes. One that ended in an error is counted, but is left out of every mean."""

from __future__ import annotations

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar, get_args

from pydantic import BaseModel

from bugs_buddy.core.models import PASS_SCORE, Difficulty, LocationVerdict, RewardMode
from bugs_buddy.env.grading.grader import points
from bugs_buddy.env.reward import is_solved
from bugs_buddy.evaluation.intervals import DIGITS, Interval, mean_and_interval, project
from bugs_buddy.evaluation.trajectories import Stamp, Trajectory
from bugs_buddy.packs.format import UNPROVED

K = TypeVar("K")
Measure = Callable[[Trajectory], float]
PARTS = ("location", "witness", "fix")


class TaskResult(BaseModel):
    task_id: str
    kind: str
    rollouts: int
    mean_score: float
    mean_reward: float
    pass_rate: float
    equal_rewards: bool
    """Whether every rollout got the same reward, which leaves a group no advantage to learn from."""


class Estimate(BaseModel):
    episodes: int
    mean: float
    interval: Interval | None


class Localisation(BaseModel):
    """The share of episodes on unproved tasks that named a file, function or line which the real fix changed."""

    episodes: int
    file: float
    function: float
    line: float


class Hunts(BaseModel):
    """Totals over the episodes that were hunts. One with no submission mended nothing."""

    episodes: int
    solved: int
    """In how many every fault was mended, and nothing was broken."""
    with_regressions: int
    faults: int
    mended: int


class Summary(BaseModel):
    episodes: int
    never_submitted: int
    errors: int
    errors_by_cause: dict[str, int]
    not_played: int
    truncated: int
    """How many replies were cut short, in every episode that was played."""
    truncated_episodes: int
    mean_reward_untruncated: float | None
    fallbacks: dict[str, int]
    """In how many episodes each was used."""
    reward: RewardMode
    mean_reward: float | None
    reward_interval: Interval | None
    reward_estimates: dict[str, dict[str, Estimate]]
    mean_score: float | None
    interval: Interval | None
    by_difficulty: dict[str, float]
    estimates: dict[str, dict[str, Estimate]]
    verdicts: dict[str, dict[str, int]]
    localisation: Localisation | None
    hunts: Hunts | None
    pass_score: float
    pass_at: dict[int, float]
    equal_reward_groups: float | None
    mean_steps: float | None
    mean_prompt_tokens: float | None
    mean_completion_tokens: float | None
    stamp: Stamp
    sandbox: str
    tasks: list[TaskResult]


def default_pass_score(is_hunt: bool) -> float:
    return 1 if is_hunt else PASS_SCORE


def _score(episode: Trajectory) -> float:
    return episode.score or 0


def _reward(episode: Trajectory) -> float:
    return episode.reward


def _points(part: str, episode: Trajectory) -> float:
    return points(episode.grade)[part] / 100


def summarise(played: Sequence[Trajectory], planned: int, pass_score: float, stamp: Stamp) -> Summary:
    finished = [each for each in played if not each.error]
    tasks, hunts = task_results(finished, pass_score), _hunts(finished)
    overall, reward = (estimate(finished, measure) if finished else None for measure in (_score, _reward))
    parts = () if hunts else PARTS  # A hunt's score does not come from them.
    estimates = _breakdown(finished, _score)
    estimates["part"] = {part: estimate(finished, partial(_points, part)) for part in parts if finished}
    counted = [each for each in finished if each.prompt_tokens or each.completion_tokens]
    submitted = [each.grade for each in finished if each.submitted]
    return Summary(
        episodes=len(finished),
        never_submitted=len(finished) - len(submitted),
        errors=len(played) - len(finished),
        errors_by_cause=_counts(each.error_cause for each in played if each.error),
        not_played=planned - len(played),
        truncated=sum(each.truncated for each in played),
        truncated_episodes=sum(each.truncated > 0 for each in played),
        mean_reward_untruncated=_mean(each.reward for each in finished if not each.truncated),
        fallbacks=_counts(fallback for each in played for fallback in each.fallbacks.splitlines()),
        reward=stamp.reward,
        mean_reward=reward.mean if reward else None,
        reward_interval=reward.interval if reward else None,
        reward_estimates=_breakdown(finished, _reward),
        mean_score=overall.mean if overall else None,
        interval=overall.interval if overall else None,
        by_difficulty={name: each.mean for name, each in estimates["difficulty"].items()},
        estimates=estimates,
        verdicts={part: _counts(getattr(grade, part) for grade in submitted) for part in parts},
        localisation=_localisation(finished),
        hunts=hunts,
        pass_score=pass_score,
        pass_at=_pass_at(tasks),
        equal_reward_groups=_mean(task.equal_rewards for task in tasks if task.rollouts > 1),
        mean_steps=_mean(each.steps for each in finished),
        mean_prompt_tokens=_mean(each.prompt_tokens for each in counted),
        mean_completion_tokens=_mean(each.completion_tokens for each in counted),
        stamp=stamp,
        sandbox=stamp.sandbox,
        tasks=tasks,
    )


def task_results(played: Iterable[Trajectory], pass_score: float) -> list[TaskResult]:
    groups = _grouped((each for each in played if each.score is not None), lambda each: each.task_id)
    return [
        TaskResult(
            task_id=task_id,
            kind=group[0].kind,
            rollouts=len(group),
            mean_score=round(statistics.fmean(map(_score, group)), DIGITS),
            mean_reward=round(statistics.fmean(map(_reward, group)), DIGITS),
            pass_rate=statistics.fmean(_score(each) >= pass_score for each in group),
            equal_rewards=len(set(map(_reward, group))) == 1,
        )
        for task_id, group in sorted(groups.items())
    ]


def estimate(episodes: Sequence[Trajectory], measure: Measure = _score) -> Estimate:
    """Gives the mean and a 95% interval. Whole projects are resampled, since their tasks are alike, so it needs two."""
    mean, interval = mean_and_interval((project(each.codebase), measure(each)) for each in episodes)
    return Estimate(episodes=len(episodes), mean=mean, interval=interval)


def _breakdown(finished: Sequence[Trajectory], measure: Measure) -> dict[str, dict[str, Estimate]]:
    by_difficulty, by_kind = _grouped(finished, lambda each: each.difficulty), _grouped(finished, lambda e: e.kind)
    difficulties = [name for name in get_args(Difficulty) if name in by_difficulty]
    return {
        "difficulty": {name: estimate(by_difficulty[name], measure) for name in difficulties},
        "kind": {name: estimate(group, measure) for name, group in sorted(by_kind.items())},
    }


def _localisation(finished: Sequence[Trajectory]) -> Localisation | None:
    """A verdict includes those below it, and an episode with no submission is a miss."""
    verdicts = get_args(LocationVerdict)
    ranks = [verdicts.index(each.grade.location) for each in finished if each.kind == UNPROVED]
    shares = {name: _mean(rank >= least for rank in ranks) for least, name in enumerate(verdicts) if least}
    return Localisation.model_validate({"episodes": len(ranks), **shares}) if ranks else None


def _hunts(finished: Sequence[Trajectory]) -> Hunts | None:
    grades = [each.grade for each in finished]
    if not (counts := [grade.faults for grade in grades if grade.faults]):
        return None
    return Hunts(
        episodes=len(counts),
        solved=sum(map(is_solved, grades)),
        with_regressions=sum(grade.regressions > 0 for grade in grades),
        faults=sum(count.total for count in counts),
        mended=sum(count.mended for count in counts),
    )


def _pass_at(tasks: Sequence[TaskResult]) -> dict[int, float]:
    """The chance that k of a task's rollouts, drawn without replacement, hold a pass. Errors may have left fewer."""
    most = max((task.rollouts for task in tasks), default=0)

    def chance(task: TaskResult, k: int) -> float:
        return 1 - math.comb(round(task.rollouts * (1 - task.pass_rate)), k) / math.comb(task.rollouts, k)

    sizes = sorted({*(1 << power for power in range(most.bit_length())), most} - {0})
    return {k: _mean(chance(task, min(k, task.rollouts)) for task in tasks) or 0.0 for k in sizes}


def _grouped(episodes: Iterable[Trajectory], key: Callable[[Trajectory], K]) -> dict[K, list[Trajectory]]:
    groups = defaultdict(list)
    for each in episodes:
        groups[key(each)].append(each)
    return groups


def _counts(names: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items()))


def _mean(values: Iterable[float]) -> float | None:
    return round(statistics.fmean(listed), DIGITS) if (listed := list(values)) else None
