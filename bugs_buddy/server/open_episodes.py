"""Limits the number of open episodes, and stores those that are played over HTTP or MCP between requests."""

from __future__ import annotations

import json
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from cachetools import LRUCache, TTLCache
from pydantic import BaseModel, Field

from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import CapacityError, quoted
from bugs_buddy.core.models import Grade
from bugs_buddy.env.episode import Episode
from bugs_buddy.server.refusals import UnknownEpisodeError

_MOST_OUTCOMES, _BYTES_AN_OUTCOME = 16_384, 2048


class EpisodeOutcome(BaseModel):
    episode_id: str | None
    task_id: str | None
    steps: int
    done: bool
    score: float | None = Field(description="Null until it is done. Running out of steps scores 0.")
    grade: Grade | None
    reward: float | None = Field(description="That of the last step.")
    server_failures: int = Field(description="MCP calls that the server failed to carry out. They cost no step.")
    bug: dict[str, Any] | None = Field(default=None, exclude_if=operator.not_, description="A writer's proved bug.")


def _weight(outcome: EpisodeOutcome) -> int:
    """One that holds a bug counts as several."""
    return 1 + len(json.dumps(outcome.bug)) // _BYTES_AN_OUTCOME


class OpenEpisodes:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._reserved = settings, 0
        # A finished episode does not count towards the limit, and is kept only so that its state can be read.
        self._open: TTLCache[str, Episode] = TTLCache(float("inf"), settings.idle_seconds)
        self._finished: TTLCache[str, Episode] = TTLCache(settings.max_episodes, settings.idle_seconds)
        self._outcomes: LRUCache[str, EpisodeOutcome] = LRUCache(_MOST_OUTCOMES, _weight)
        self._failures: WeakKeyDictionary[Episode, int] = WeakKeyDictionary()

    @property
    def count(self) -> int:
        return self._reserved + len(self._open)

    @contextmanager
    def reserve(self) -> Iterator[None]:
        """Counts one more open episode until the block ends. Raises CapacityError at the limit."""
        if self.count >= self._settings.max_episodes:
            raise CapacityError(
                f"The server holds its limit of {self._settings.max_episodes} open episodes. Try again when one has "
                "ended, or raise BUGS_BUDDY_MAX_EPISODES."
            )
        self._reserved += 1
        try:
            yield
        finally:
            self._reserved -= 1

    def keep(self, episode: Episode, name: str | None = None) -> Episode:
        """Stores an episode under `name`, or else under its id, and restarts its idle timer."""
        name = name or str(episode.state.episode_id)
        wanted, other = (self._finished, self._open) if episode.latest.done else (self._open, self._finished)
        if episode.latest.done:
            episode.release()
        wanted[name] = episode
        other.pop(name, None)
        return episode

    def keep_unless_replaced(self, episode: Episode, name: str | None = None) -> None:
        """Stores an episode, unless a reset has given its name to another meanwhile."""
        if self.get(name or str(episode.state.episode_id)) in (episode, None):
            self.keep(episode, name)

    def find(self, name: str) -> Episode:
        """Returns the episode with this name and restarts its idle timer. Raises UnknownEpisodeError if none has it."""
        episode = self.get(name)
        if episode is None:
            raise UnknownEpisodeError(
                f"No episode {quoted(name)}. An idle one expires after {self._settings.idle_seconds:g} s. "
                "POST /reset begins one, or with `replay` takes one up again."
            )
        return self.keep(episode, name)

    def get(self, name: str) -> Episode | None:
        return self._open.get(name) or self._finished.get(name)

    def drop(self, name: str) -> None:
        self._open.pop(name, None)
        self._finished.pop(name, None)

    def record_failure(self, episode: Episode) -> None:
        self._failures[episode] = self._failures.get(episode, 0) + 1

    def outcome(self, name: str) -> EpisodeOutcome | None:
        """Returns an episode's result so far, and remembers it for when the episode has expired or been closed."""
        if episode := self.get(name):
            state, latest = episode.state, episode.latest
            self._outcomes[name] = EpisodeOutcome(
                episode_id=state.episode_id,
                task_id=state.task_id,
                steps=state.step_count,
                done=latest.done,
                score=(latest.observation.grader_score or 0.0) if latest.done else None,
                grade=latest.observation.grade,
                reward=latest.reward,
                server_failures=self._failures.get(episode, 0),
                bug=latest.observation.bug,
            )
        return self._outcomes.get(name)
