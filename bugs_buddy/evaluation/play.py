"""Plays one episode with a policy."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from bugs_buddy.core.errors import BugsBuddyError, ModelError
from bugs_buddy.core.models import BugsBuddyObservation, Grade, StepResult
from bugs_buddy.llm.chat import Chat
from bugs_buddy.llm.replies import Reply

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
    chat: Chat | None = None
    """:meta private: The conversation, if one with a `ModelPolicy`'s model made every turn."""

    def _fail(self, error: BaseException) -> None:
        if not self.error:
            self.error = str(error) or "The policy ran out of time."
            self.error_cause = _CAUSES.get(type(error), "server")

    @property
    def grade(self) -> Grade | None:
        return self.turns[-1].result.observation.grade if self.turns else None

    @property
    def bug(self) -> dict[str, Any] | None:
        """What a writer wrote, if it was proved."""
        return self.turns[-1].result.observation.bug if self.turns else None

    @property
    def score(self) -> float:
        return (self.turns[-1].result.observation.grader_score if self.turns else None) or 0.0

    @property
    def rewards(self) -> list[float]:
        return [turn.result.reward or 0.0 for turn in self.turns]


class _EpisodeOver(BaseException):
    """Stops a policy. It is not an Exception, so that a policy's own `except Exception` lets it through."""


class Play:
    """What a policy is given: the latest observation, and a way to act."""

    def __init__(
        self,
        observation: BugsBuddyObservation,
        step: Callable[[dict[str, Any], Reply | None], Awaitable[StepResult]],
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.observation = observation
        self.options = dict(options or {})
        """The options that the episode was reset with."""
        self.rollout = 0
        """The number of this episode among the task's in an evaluation. A policy can use it as a random seed."""
        self.chat: Chat | None = None
        """:meta private: `ModelPolicy` leaves its conversation here, for the record."""
        self._step = step

    async def act(self, action: dict[str, Any], reply: Reply | None = None) -> BugsBuddyObservation:
        """Takes a step and returns the observation. If the episode ends, it stops the policy instead.

        `reply` is what a model said, and is only recorded. If it makes several calls, give it with the first.
        """
        result = await self._step(_copy_of(action), reply)
        if result.done:
            raise _EpisodeOver
        self.observation = result.observation
        return self.observation


def _copy_of(action: dict[str, Any]) -> dict[str, Any]:
    """Copies an action for the record, since the policy may change it afterwards."""
    try:
        return copy.deepcopy(dict(action))
    except RecursionError:
        return dict(action)


Policy = Callable[[Play], Awaitable[None]]


async def play_episode(
    env: Env, policy: Policy, *, on_turn: Callable[[Turn], object] = lambda _: None, **options: Any
) -> Outcome:
    """Resets with `options` and plays the policy. A failure of the server or a model's service is put in `error`."""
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

    play = None
    try:
        outcome.opening = (await env.reset(**options)).observation
        await policy(play := Play(outcome.opening, step, options))
    except* _EpisodeOver:
        pass
    except* (BugsBuddyError, TimeoutError) as errors:
        outcome._fail(errors.exceptions[0])
    if play and play.chat and play.chat.turns >= len(outcome.turns):
        outcome.chat = play.chat
    return outcome
