"""Runs episodes in this process, behind the same methods as the client has."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from bugs_buddy.core.errors import EpisodeError
from bugs_buddy.core.models import BugsBuddyAction, BugsBuddyState, StepResult
from bugs_buddy.env.episode import Episode
from bugs_buddy.env.host import Host

NO_EPISODE = "There is no episode yet. Reset first."


class LocalEnv:
    """Plays one episode at a time. `BugsBuddyEnv` documents the methods."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.episode: Episode | None = None

    async def reset(self, /, **options: Any) -> StepResult:
        self.episode = await self._host.begin(options)
        return self.episode.latest

    async def step(self, action: BugsBuddyAction | Mapping[str, Any]) -> StepResult:
        if self.episode is None:
            raise EpisodeError(NO_EPISODE)
        return await self.episode.step(dict(action))

    async def state(self) -> BugsBuddyState:
        return self.episode.state.model_copy(deep=True) if self.episode else BugsBuddyState()

    async def close(self) -> None:
        self.episode = None
