"""Gives each rollout an environment in the shape that TRL calls: `reset`, `get_reward`, and a method for each tool."""

from __future__ import annotations

import asyncio
import logging
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from bugs_buddy.core.errors import BugsBuddyError
from bugs_buddy.core.models import ResetOptions
from bugs_buddy.env.local import NO_EPISODE
from bugs_buddy.env.prompts import opening_text, step_text
from bugs_buddy.env.toolbox import enabled_tools, openai_tools
from bugs_buddy.integrations.backend import (
    EPISODE_OVER,
    Backend,
    Packs,
    is_bad_input,
    shared_loop,
    solver_options,
    take_step,
)
from bugs_buddy.integrations.trl.groups import GroupSeeds
from bugs_buddy.integrations.trl.methods import MethodWithSchema, method_for

log = logging.getLogger("bugs_buddy")
REWARD_NAME = "BugsBuddy"
GROUP_SEED = "group_seed"
"""The column in which a curriculum gives the seed of a group's variant."""
_FROM_A_ROW = {*ResetOptions.model_fields} - {"tools", "role"}  # The tools are the methods, and can't change.
_LONGEST_OUTAGE_SECONDS = 900
_TASK_SELECTORS = {"split", "difficulty"}  # Not `seed`, which also picks the other faults of a hunt.


def environment_factory(
    base_url: str | Sequence[str] | None = None,
    *,
    token: str | None = None,
    packs: Packs = (),
    concurrent: bool = False,
    variants: bool = True,
    reconnect_seconds: float = 30,
    **options: Any,
) -> Callable[[], Any]:
    """Returns the `environment_factory` of a TRL trainer.

    Args:
        base_url: The servers to play on. Without it, episodes run in this process.
        token: The servers' token.
        packs: Packs to play in this process, in place of the bundled one.
        concurrent: Makes the tools async, so that TRL runs a batch's calls at once.
        variants: Gives each group a fresh variant of its task, so that remembering a codebase's text does not pay.
        reconnect_seconds: How long to keep trying after a connection is lost.
        **options: Reset options for every episode.
    """
    solver_options(options)
    return _Factory(Backend(base_url, token, packs, reconnect_seconds), concurrent, variants, options)


@dataclass
class _Factory:
    backend: Backend
    concurrent: bool
    variants: bool
    options: dict[str, Any]
    groups: GroupSeeds = field(default_factory=GroupSeeds, init=False)
    gives_up_at: float = field(default=0, init=False)
    """When a reset that fails begins to raise: at once if none has worked, and else after a long outage."""

    def __call__(self) -> Any:
        return self._rollout_class(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """A trainer's worker process gets only the settings."""
        return _Factory, (self.backend, self.concurrent, self.variants, self.options)

    @cached_property
    def tools(self) -> dict[str, dict[str, Any]]:
        """The schemas by name. TRL reads them once, so if any task needs `list_files`, every episode has it."""
        names = enabled_tools(self.options.get("tools"), is_partial=self.backend.has_large_codebase())
        schemas = openai_tools(names, investigate=self.options.get("investigate") or "full")
        return {each["function"]["name"]: each for each in schemas}

    @cached_property
    def _rollout_class(self) -> type[_Rollout]:
        methods = {
            name: method_for(tool["function"], _Rollout._begin, self.concurrent) for name, tool in self.tools.items()
        }
        return type(REWARD_NAME, (_Rollout,), methods)  # TRL logs the reward under the name of the class.


class _Rollout:
    """One rollout's environment. TRL makes a tool of every public method but `reset` and `get_reward`."""

    def __init__(self, factory: _Factory) -> None:
        self._factory, self._env, self._lock = factory, factory.backend.new_env(), asyncio.Lock()
        self._reward: float | None = None
        self._ending: str | None = NO_EPISODE
        self._is_in_group = False
        for name, schema in factory.tools.items():
            setattr(self, name, MethodWithSchema(getattr(self, name), schema))

    def reset(self, /, **row: Any) -> str:
        """Gives the bug report, which TRL adds to the prompt. Columns that are not reset options are ignored."""
        options = self._options_for(row)
        self._reward, self._ending = None, NO_EPISODE
        try:
            opening = shared_loop().run(self._env.reset(**options)).observation
        except (BugsBuddyError, TimeoutError) as error:
            self._factory.gives_up_at = min(self._factory.gives_up_at, time.monotonic() + _LONGEST_OUTAGE_SECONDS)
            if is_bad_input(error) or time.monotonic() >= self._factory.gives_up_at:
                raise  # TRL does not catch it, so it ends the run.
            return self._fail(error)
        self._reward, self._ending, self._factory.gives_up_at = 0.0, None, math.inf
        return opening_text(opening)

    def get_reward(self) -> float | None:
        """None if the server failed, which TRL leaves out of the group."""
        self._leave_group()
        return self._reward

    def _options_for(self, row: dict[str, Any]) -> dict[str, Any]:
        """Whatever is left to chance comes from the group's seed, since GRPO compares a group's rollouts."""
        wanted = _FROM_A_ROW - _TASK_SELECTORS if row.get("task_id") else _FROM_A_ROW
        options = {**self._factory.options, **{name: row[name] for name in wanted if row.get(name) is not None}}
        options["tools"] = list(self._factory.tools)
        needs_task = not options.get("task_id") and options.get("seed") is None
        needs_variant = self._factory.variants and options.get("variant") is None
        if not needs_task and not needs_variant:
            return options
        seed = self._join_group(options) if row.get(GROUP_SEED) is None else row[GROUP_SEED]
        if needs_task:
            options.update(seed=seed, split=options.get("split") or "train")
        if needs_variant:
            options["variant"] = seed
        return options

    def _join_group(self, options: dict[str, Any]) -> int:
        self._leave_group()
        self._is_in_group = True
        return self._factory.groups.seed_for(self, options)

    def _leave_group(self) -> None:
        if self._is_in_group:
            self._factory.groups.ended(self)
        self._is_in_group = False

    def _begin(self, action: dict[str, Any]) -> Future[str]:
        return shared_loop().start(self._step(action))

    async def _step(self, action: dict[str, Any]) -> str:
        async with self._lock:
            if self._ending or self._reward is None:
                return self._ending or EPISODE_OVER
            try:
                result = await take_step(self._env, action)  # A model must have no way to void its own rollout.
            except Exception as error:
                return self._fail(error)
            self._reward = round(self._reward + (result.reward or 0), 9)
            self._ending = EPISODE_OVER if result.done else None
            return step_text(result.observation)

    def _fail(self, error: Exception) -> str:
        log.warning("A rollout gets no reward, since its environment failed. %s", error)
        self._reward, self._ending = None, EPISODE_OVER
        return f"The environment failed. {EPISODE_OVER}"
