"""Adapts the environment to Gymnasium, for `gymnasium.make("bugs_buddy:BugsBuddy-v0")`."""

from __future__ import annotations

from collections.abc import Coroutine, Mapping
from typing import Any, TypeVar

import gymnasium

from bugs_buddy.client.env import BugsBuddyEnv
from bugs_buddy.core.background_loop import Background
from bugs_buddy.core.config import Settings
from bugs_buddy.core.models import BugsBuddyAction, StepResult
from bugs_buddy.env.host import Host
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.env.prompts import opening_text, step_text
from bugs_buddy.llm.actions import actions_in

T = TypeVar("T")
Action = str | Mapping[str, Any] | BugsBuddyAction


class UnicodeText(gymnasium.spaces.Text):
    """Holds every string, where `Text` holds only those over a listed alphabet. Its samples are short and ASCII."""

    def __init__(self) -> None:
        super().__init__(max_length=80)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)

    @property
    def is_np_flattenable(self) -> bool:
        return False


class BugsBuddyGymEnv(gymnasium.Env[str, Action]):
    """An observation is text for a model, and `info` has its parts. An action is a dict, or text that holds JSON."""

    def __init__(
        self,
        base_url: str | list[str] | None = None,
        token: str | None = None,
        render_mode: None = None,
        **options: Any,
    ):
        """`options` are reset options for every episode. With no `base_url`, episodes run in this process."""
        self.observation_space, self.action_space = UnicodeText(), UnicodeText()
        self._options = options
        self._host = None if base_url else Host.of(Settings.from_environment())
        self._env = LocalEnv(self._host) if self._host else BugsBuddyEnv(base_url or "", token=token)
        self._background: Background | None = Background()
        try:
            self._run(self._host.sandbox.level() if self._host else self._env.state())  # So that `make` is what fails.
        except BaseException:
            self.close()
            raise

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        super().reset(seed=seed)
        task_seed = int(self.np_random.integers(1 << 31)) if seed is None else seed
        result = self._run(self._env.reset(**{"seed": task_seed, **self._options, **(options or {})}))
        return opening_text(result.observation), _info(result)

    def step(self, action: Action) -> tuple[str, float, bool, bool, dict[str, Any]]:
        texts, reward = [], 0.0
        for each in _parsed(action):
            result = self._run(self._env.step(each))
            texts.append(step_text(result.observation))
            reward += result.reward or 0.0
            if result.done:
                break
        submitted = result.observation.is_submitted
        return "\n\n".join(texts), reward, submitted, result.done and not submitted, _info(result)

    def close(self) -> None:
        if background := self._background:
            self._background = None
            background.run(self._env.close())
            background.close()
            if self._host:
                self._host.sandbox.close()

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        if self._background is None:
            work.close()
            raise gymnasium.error.ClosedEnvironmentError("This environment is closed. Make another.")
        return self._background.run(work)


def _info(result: StepResult) -> dict[str, Any]:
    """Gymnasium's vector environments cannot batch a key that is None in one episode and a dict in another."""
    return result.observation.model_dump(exclude_none=True)


def _parsed(action: Action) -> list[dict[str, Any]]:
    """Text that holds no action becomes an empty one, which the episode answers with how to write it."""
    if isinstance(action, Mapping | BugsBuddyAction):
        return [dict(action)]
    return (isinstance(action, str) and actions_in(action)) or [{}]
