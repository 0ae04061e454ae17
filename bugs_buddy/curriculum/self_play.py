"""The reward for writing a bug."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Real

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.models import PASS_SCORE

_NONE_SOLVE, _ALL_SOLVE = 0.05, 0.1


def writer_reward(valid: bool, scores: Iterable[float] = ()) -> float:
    """Returns a writer's reward, from 0 to 1. It is highest when half of the solvers fix the bug.

    A bug that nobody fixes earns less than one that everybody does, so an unfair bug is never worth writing.

    Args:
        valid: Whether the writer's episode ended with a `bug`. If not, the reward is 0.
        scores: Each solver's `grader_score` on that bug, with 0 for one that did not submit.
    """
    if not valid:
        return 0.0
    scores = list(scores)
    if not scores or not all(isinstance(each, Real) and 0 <= float(each) <= 1 for each in scores):
        raise BadInputError("A valid bug's reward needs its solvers' scores. Give at least one, each from 0 to 1.")
    if not (rate := pass_rate(scores)):
        return _NONE_SOLVE
    return _ALL_SOLVE + (1 - _ALL_SOLVE) * 4 * rate * (1 - rate)


def pass_rate(scores: list[float]) -> float:
    return sum(1 for each in scores if each >= PASS_SCORE) / len(scores)
