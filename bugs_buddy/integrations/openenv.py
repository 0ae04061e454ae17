"""Provides an environment class in OpenEnv's shape, for trainers that hold one in their own process.

Nothing here imports OpenEnv. Its users, such as NeMo Gym's adapter, go by the names of methods and fields.
"""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, Self, TypeVar

from pydantic import BaseModel, Field

from bugs_buddy.core.errors import EpisodeError
from bugs_buddy.core.models import BugsBuddyObservation, BugsBuddyState, StepResult
from bugs_buddy.env.host import reset_options
from bugs_buddy.env.local import NO_EPISODE
from bugs_buddy.env.prompts import READ_REPORT, episode_tools, opening_messages, opening_text, step_text
from bugs_buddy.integrations.backend import EPISODE_OVER, Backend, Packs, shared_loop, take_step
from bugs_buddy.llm.apis.base import text_of
from bugs_buddy.llm.chat import CUT_SHORT, ONLY_THOUGHT
from bugs_buddy.llm.replies import Call, Message, new_call_id, read_reply
from bugs_buddy.llm.transcript import Exchange, Step

__all__ = ["BugsBuddyEnvironment", "Observation"]
T = TypeVar("T")
Action = BaseModel | Mapping[str, Any]


class ListedTool(BaseModel):
    name: str
    description: str
    input_schema: dict[str, Any]


class Observation(BaseModel):
    """NeMo Gym shows a model all of `model_dump()`, so that leaves out whatever is a hint."""

    result: str
    """The text for the model."""
    done: bool
    reward: float | None = Field(default=None, exclude=True)
    """What this step earned."""
    details: BugsBuddyObservation | None = Field(default=None, exclude=True)
    """The whole observation, with the task's id and the grade. It is None if no step was taken."""
    tools: list[ListedTool] = Field(default=[], exclude=True)
    """The answer to OpenEnv's `ListToolsAction`."""


class BugsBuddyEnvironment:
    """Plays one episode at a time. It is cheap to make, and can be called from any thread or event loop.

    Args:
        base_url: The servers to play on. Without it, episodes run in this process.
        token: The servers' token.
        packs: Packs to play in this process, in place of the bundled one.
        reconnect_seconds: How long to keep trying after a connection is lost.
        **options: Reset options for every episode.

    Attributes:
        messages: The system message and the user's message that the episode opened with.
        tools: The episode's tools, in OpenAI's format.
        total_reward: The sum of the rewards of the episode's steps so far.
        done: Whether the episode is over.
    """

    def __init__(
        self,
        base_url: str | Sequence[str] | None = None,
        *,
        token: str | None = None,
        packs: Packs = (),
        reconnect_seconds: float = 30,
        **options: Any,
    ) -> None:
        reset_options(options)
        self._env, self._options = Backend(base_url, token, packs, reconnect_seconds).new_env(), options
        self._in_order, self._new_ids = asyncio.Lock(), map(new_call_id, itertools.count(1))
        self._opening = ""  # Kept apart from `messages`, which a caller may add to.
        self.messages: list[dict[str, Any]] = []
        self.tools: list[dict[str, Any]] = []
        self.total_reward, self.done = 0.0, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close_async()

    def reset(self, seed: int | None = None, episode_id: str | None = None, **options: Any) -> Observation:
        """Begins an episode. The arguments are reset options, and override the constructor's."""
        return shared_loop().run(self._reset({"seed": seed, "episode_id": episode_id, **options}))

    async def reset_async(self, seed: int | None = None, episode_id: str | None = None, **options: Any) -> Observation:
        return await _from_any_loop(self._reset({"seed": seed, "episode_id": episode_id, **options}))

    def step(self, action: Action) -> Observation:
        """Takes `{"tool": NAME, "args": {...}}`, a `BugsBuddyAction`, or OpenEnv's `CallToolAction`.

        A model's mistake is answered in `result`, even a call after the end. Only a failure of the server is raised.
        """
        return shared_loop().run(self._step(action))

    async def step_async(self, action: Action) -> Observation:
        """Works like `step`. Calls that overlap are taken in the order in which they began."""
        return await _from_any_loop(self._step(action))

    def answer(self, reply: Mapping[str, Any], *, is_cut_short: bool = False) -> list[Message]:
        """Makes the calls in a model's reply as `eval` would, and returns the reply and its answers as messages.

        `reply` is the assistant's message in OpenAI's chat format. If it has no call, that costs a step.
        """
        return shared_loop().run(self._answer(reply, is_cut_short))

    async def answer_async(self, reply: Mapping[str, Any], *, is_cut_short: bool = False) -> list[Message]:
        return await _from_any_loop(self._answer(reply, is_cut_short))

    @property
    def state(self) -> BugsBuddyState:
        return shared_loop().run(self._env.state())

    def close(self) -> None:
        """Drops the episode, and the connection if there is one."""
        shared_loop().run(self._env.close())

    async def close_async(self) -> None:
        await _from_any_loop(self._env.close())

    async def _reset(self, given: dict[str, Any]) -> Observation:
        options = {**self._options, **{name: value for name, value in given.items() if value is not None}}
        async with self._in_order:
            opening = await self._env.reset(**options)
            self.messages = opening_messages(opening.observation)
            self.tools = episode_tools(opening.observation, options)
            self._opening, self.total_reward = opening_text(opening.observation), 0.0
            return self._observed(self._opening, opening)

    async def _step(self, action: Action) -> Observation:
        fields = dict(action)
        if "tool_name" in fields:
            fields = {"tool": fields["tool_name"], "args": fields.get("arguments")}
        async with self._in_order:
            if self._opening and fields.get("type") == "list_tools":
                return self._listing()
            if self._opening and fields.get("tool") == READ_REPORT["name"]:  # For an adapter that drops the reset.
                return Observation(result=self._opening, done=self.done)
            return await self._take(fields)

    async def _answer(self, reply: Mapping[str, Any], is_cut_short: bool) -> list[Message]:
        message, calls = read_reply({**reply, "content": text_of(reply.get("content"))}, is_cut_short, self._new_ids)
        exchange = Exchange(message)
        async with self._in_order:
            for call in calls or [Call({})]:
                text = ONLY_THOUGHT if call.is_thought else (await self._take(call.action)).result
                exchange.steps.append(Step(call.id, CUT_SHORT + text if is_cut_short and not call.action else text))
        return exchange.messages()

    async def _take(self, action: Mapping[str, Any]) -> Observation:
        if not self._opening:
            raise EpisodeError(NO_EPISODE)
        if self.done:
            return Observation(result=EPISODE_OVER, done=True)
        stepped = await take_step(self._env, action)
        return self._observed(step_text(stepped.observation), stepped)

    def _observed(self, text: str, stepped: StepResult) -> Observation:
        self.total_reward, self.done = round(self.total_reward + (stepped.reward or 0), 9), stepped.done
        return Observation(result=text, done=stepped.done, reward=stepped.reward, details=stepped.observation)

    def _listing(self) -> Observation:
        tools = [
            ListedTool(name=each["name"], description=each["description"], input_schema=each["parameters"])
            for each in [READ_REPORT, *(tool["function"] for tool in self.tools)]
        ]
        return Observation(result=", ".join(tool.name for tool in tools), done=self.done, tools=tools)


async def _from_any_loop(work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(shared_loop().start(work))
