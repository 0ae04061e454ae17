"""Runs episodes in this process, behind the same methods as the client has."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from bugs_buddy.core.errors import CapacityError, EpisodeError
from bugs_buddy.core.models import BugsBuddyAction, BugsBuddyState, StepResult
from bugs_buddy.env.episode import Episode
from bugs_buddy.env.host import Host

T = TypeVar("T")
NO_EPISODE = "There is no episode yet. Reset first."
_SECONDS_BETWEEN_TRIES = 0.2


class LocalEnv:
    """Plays one episode at a time. `BugsBuddyEnv` documents the methods."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.episode: Episode | None = None

    async def reset(self, /, **options: Any) -> StepResult:
        self.episode = await _once_there_is_room(partial(self._host.begin, options))
        return self.episode.latest

    async def step(self, action: BugsBuddyAction | Mapping[str, Any]) -> StepResult:
        if self.episode is None:
            raise EpisodeError(NO_EPISODE)
        return await _once_there_is_room(partial(self.episode.step, dict(action)))

    async def state(self) -> BugsBuddyState:
        return self.episode.state.model_copy(deep=True) if self.episode else BugsBuddyState()

    async def close(self) -> None:
        self.episode = None


async def _once_there_is_room(request: Callable[[], Awaitable[T]]) -> T:
    """Waits out a full queue, as the client does. All that is in it is this process's own work, so it will end."""
    while True:
        with contextlib.suppress(CapacityError):
            return await request()
        await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
