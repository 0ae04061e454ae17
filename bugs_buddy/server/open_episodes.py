"""The count of open episodes, and the keeping of those that are played over HTTP or MCP."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from cachetools import LRUCache, TTLCache
from pydantic import BaseModel, Field

from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import CapacityError, quoted
from bugs_buddy.core.models import Grade
from bugs_buddy.env.episode import Episode
from bugs_buddy.server.refusals import UnknownEpisodeError

_MOST_OUTCOMES = 16_384  # At a kilobyte or two each.


class EpisodeOutcome(BaseModel):
    episode_id: str | None
    task_id: str | None
    steps: int
    done: bool
    score: float | None = Field(description="Null until it is done. Running out of steps scores 0.")
    grade: Grade | None
    reward: float | None = Field(description="That of the last step.")
    server_failures: int = Field(description="MCP calls that the server failed to carry out. They cost no step.")


class OpenEpisodes:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._held = settings, 0
        # An episode that is over gives up its seat, and is kept only so that its state can be read.
        self._open: TTLCache[str, Episode] = TTLCache(float("inf"), settings.idle_seconds)
        self._over: TTLCache[str, Episode] = TTLCache(settings.max_episodes, settings.idle_seconds)
        self._outcomes: LRUCache[str, EpisodeOutcome] = LRUCache(_MOST_OUTCOMES)
        self._failures: WeakKeyDictionary[Episode, int] = WeakKeyDictionary()

    @property
    def taken(self) -> int:
        return self._held + len(self._open)

    @contextmanager
    def one(self) -> Iterator[None]:
        """Room for one episode, for as long as this is held."""
        if self.taken >= self._settings.max_episodes:
            raise CapacityError(
                f"The server holds its limit of {self._settings.max_episodes} open episodes. Try again when one has "
                "ended, or raise BUGS_BUDDY_MAX_EPISODES."
            )
        self._held += 1
        try:
            yield
        finally:
            self._held -= 1

    def keep(self, episode: Episode, name: str | None = None) -> Episode:
        """Under its id, unless it belongs to a session that has a name of its own."""
        name = name or str(episode.state.episode_id)
        home, other = (self._over, self._open) if episode.latest.done else (self._open, self._over)
        home[name] = episode
        other.pop(name, None)
        return episode

    def keep_unless_replaced(self, episode: Episode, name: str | None = None) -> None:
        """A reset may have taken its id during a step."""
        if self.kept(name or str(episode.state.episode_id)) in (episode, None):
            self.keep(episode, name)

    def find(self, name: str) -> Episode:
        episode = self.kept(name)
        if episode is None:
            raise UnknownEpisodeError(
                f"No episode {quoted(name)}. An idle one expires after {self._settings.idle_seconds:g} s. "
                "POST /reset begins one, or with `replay` takes one up again."
            )
        return self.keep(episode, name)

    def kept(self, name: str) -> Episode | None:
        return self._open.get(name) or self._over.get(name)

    def drop(self, name: str) -> None:
        self._open.pop(name, None)
        self._over.pop(name, None)

    def note_failure(self, episode: Episode) -> None:
        self._failures[episode] = self._failures.get(episode, 0) + 1

    def outcome(self, name: str) -> EpisodeOutcome | None:
        """How the episode stands. The last that was asked for is remembered once the episode itself has gone."""
        if episode := self.kept(name):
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
            )
        return self._outcomes.get(name)
