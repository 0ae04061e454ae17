"""What the routes share: the host, and the count of open episodes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

from cachetools import TTLCache
from fastapi import Depends
from fastapi.requests import HTTPConnection

from bugs_buddy.config import Settings
from bugs_buddy.env.episode import Episode
from bugs_buddy.env.host import Host
from bugs_buddy.errors import CapacityError, quoted
from bugs_buddy.models import StepResult
from bugs_buddy.server.refusals import UnknownEpisodeError


class Service:
    def __init__(self, host: Host, settings: Settings) -> None:
        self.host, self.settings = host, settings
        self._seats_taken = 0
        # Episodes over HTTP. One that is over gives up its seat, and is kept only so that its state can be read.
        self._open: TTLCache[str, Episode] = TTLCache(float("inf"), settings.idle_seconds)
        self._over: TTLCache[str, Episode] = TTLCache(settings.max_episodes, settings.idle_seconds)

    @contextmanager
    def seat(self) -> Iterator[None]:
        """Room for one episode, for as long as this is held."""
        if self._seats_taken + len(self._open) >= self.settings.max_episodes:
            raise CapacityError(
                f"The server holds its limit of {self.settings.max_episodes} open episodes. Try again when one has "
                "ended, or raise BUGS_BUDDY_MAX_EPISODES."
            )
        self._seats_taken += 1
        try:
            yield
        finally:
            self._seats_taken -= 1

    async def begin(self, options: Mapping[str, Any]) -> Episode:
        with self.seat():
            return self._keep(await self.host.begin(options))

    def find(self, episode_id: str) -> Episode:
        episode = self._kept(episode_id)
        if episode is None:
            raise UnknownEpisodeError(
                f"No episode {quoted(episode_id)}. An idle one expires after {self.settings.idle_seconds:g} s. "
                "POST /reset begins one, and returns its episode_id."
            )
        return self._keep(episode)

    async def step(self, episode_id: str, action: Mapping[str, Any]) -> StepResult:
        episode = self.find(episode_id)
        result = await episode.step(action)
        if self._kept(episode_id) in (episode, None):  # A reset may have taken its id meanwhile.
            self._keep(episode)
        return result

    def _kept(self, episode_id: str) -> Episode | None:
        return self._open.get(episode_id) or self._over.get(episode_id)

    def _keep(self, episode: Episode) -> Episode:
        episode_id = str(episode.state.episode_id)
        home, other = (self._over, self._open) if episode.latest.done else (self._open, self._over)
        home[episode_id] = episode
        other.pop(episode_id, None)
        return episode


async def service_of(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


Served = Annotated[Service, Depends(service_of)]
