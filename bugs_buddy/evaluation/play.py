"""Plays one episode with a policy."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from bugs_buddy.core.errors import BugsBuddyError, ModelError
from bugs_buddy.core.models import BugsBuddyObservation, Grade, StepResult
from bugs_buddy.llm.actions import Reply

Cause = Literal["server", "model", "policy"]


class PolicyError(BugsBuddyError):
    """A user's policy raised an exception."""


_CAUSES: dict[type, Cause] = {ModelError: "model", PolicyError: "policy"}


class Env(Protocol):
    async def reset(self, /, **options: Any) -> StepResult: ...

    async def step(self, action: Mapping[str, Any]) -> StepResult: ...


@dataclass(frozen=True)
class Turn:
    number: int
    action: dict[str, Any]
    result: StepResult
    reply: Reply | None = None


@dataclass
class Outcome:
    turns: list[Turn] = field(default_factory=list)
    error: str | None = None
    """Why the episode could not be finished. Then its score means nothing."""
    error_cause: Cause | None = None
    opening: BugsBuddyObservation | None = None

    def _fail(self, error: BaseException) -> None:
        if not self.error:
            self.error = str(error) or "The policy ran out of time."
            self.error_cause = _CAUSES.get(type(error), "server")

    @property
    def grade(self) -> Grade | None:
        return self.turns[-1].result.observation.grade if self.turns else None

    @property
    def score(self) -> float:
        return (self.turns[-1].result.observation.grader_score if self.turns else None) or 0.0

    @property
    def rewards(self) -> list[float]:
        return [turn.result.reward or 0.0 for turn in self.turns]


class _EpisodeOver(BaseException):
    """Not an Exception, so that a policy's own `except Exception` lets it through."""


class Play:
    """All that a policy has: the latest observation, and a way to act."""

    def __init__(
        self, observation: BugsBuddyObservation, step: Callable[[dict[str, Any], Reply | None], Awaitable[StepResult]]
    ) -> None:
        self.observation = observation
        self.rollout = 0
        """Which of the task's episodes this is, in an evaluation: a seed for a policy's own chance."""
        self._step = step

    async def act(self, action: dict[str, Any], reply: Reply | None = None) -> BugsBuddyObservation:
        """It doesn't return once the episode is over. `reply` is what a model said, for the record."""
        result = await self._step(_copy_of(action), reply)
        if result.done:
            raise _EpisodeOver
        self.observation = result.observation
        return self.observation


def _copy_of(action: dict[str, Any]) -> dict[str, Any]:
    """The policy may go on to change its own."""
    try:
        return copy.deepcopy(dict(action))
    except RecursionError:
        return dict(action)


Policy = Callable[[Play], Awaitable[None]]


async def play_episode(
    env: Env, policy: Policy, *, on_turn: Callable[[Turn], object] = lambda _: None, **options: Any
) -> Outcome:
    """`options` are the reset options. A failure of the server or of a model's service becomes `error`."""
    outcome = Outcome()

    async def step(action: dict[str, Any], reply: Reply | None) -> StepResult:
        try:
            outcome.turns.append(Turn(len(outcome.turns) + 1, action, await env.step(action), reply))
        except (BugsBuddyError, TimeoutError) as error:
            if not (outcome.turns and outcome.turns[-1].result.done):
                outcome._fail(error)  # Here, since the policy may catch it and carry on to a low score.
            raise
        on_turn(outcome.turns[-1])
        return outcome.turns[-1].result

    try:
        outcome.opening = (await env.reset(**options)).observation
        await policy(Play(outcome.opening, step))
    except* _EpisodeOver:
        pass
    except* (BugsBuddyError, TimeoutError) as errors:
        outcome._fail(errors.exceptions[0])
    return outcome
