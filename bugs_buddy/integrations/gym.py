"""The environment for Gymnasium: `gymnasium.make("bugs_buddy:BugsBuddy-v0")`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import gymnasium

from bugs_buddy._background import Background
from bugs_buddy.client import BugsBuddyEnv
from bugs_buddy.config import Settings
from bugs_buddy.env.host import Host
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.env.prompts import opening_text, step_text
from bugs_buddy.models import BugsBuddyAction, StepResult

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
    """An observation is the text for a model, and `info` is the whole observation. An action is JSON, or a dict."""

    def __init__(self, base_url: str | None = None, token: str | None = None, render_mode: None = None, **options: Any):
        """`options` are reset options for every episode. With no `base_url`, episodes run in this process."""
        self.observation_space, self.action_space = UnicodeText(), UnicodeText()
        self._options = options
        self._host = None if base_url else Host.of(Settings.from_environment())
        self._env = LocalEnv(self._host) if self._host else BugsBuddyEnv(base_url or "", token=token)
        self._background: Background | None = Background()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        super().reset(seed=seed)
        picking = int(self.np_random.integers(1 << 31)) if seed is None else seed
        result = self._run(self._env.reset(**{"seed": picking, **self._options, **(options or {})}))
        return opening_text(result.observation), result.observation.model_dump()

    def step(self, action: Action) -> tuple[str, float, bool, bool, dict[str, Any]]:
        result = self._run(self._env.step(_parsed(action)))
        observation, submitted = result.observation, result.observation.grade is not None
        return (
            step_text(observation),
            result.reward or 0.0,
            submitted,
            result.done and not submitted,
            observation.model_dump(),
        )

    def close(self) -> None:
        if background := self._background:
            self._background = None
            background.run(self._env.close())
            background.close()
            if self._host:
                self._host.sandbox.close()

    def _run(self, work: Any) -> StepResult:
        if self._background is None:
            work.close()
            raise gymnasium.error.ClosedEnvironmentError("This environment is closed. Make another.")
        result: StepResult = self._background.run(work)
        return result


def _parsed(action: Action) -> dict[str, Any]:
    """Text that holds no action becomes an empty one, which the episode answers with how to write it."""
    if isinstance(action, Mapping | BugsBuddyAction):
        return dict(action)
    try:
        found = json.loads(action)
    except (ValueError, TypeError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}
