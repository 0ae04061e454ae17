"""Carries one episode across connections and servers.

An episode is a function of its task, options and actions, and lives only as long as its connection. So a new
connection is given the steps that were answered, and then the one that was not: none is applied twice.
"""

from __future__ import annotations

import asyncio
import itertools
import json
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_core import to_jsonable_python

from bugs_buddy.client.connections import Connection, Servers, Unreachable
from bugs_buddy.core.errors import ServerError
from bugs_buddy.core.models import MAX_FRAME_BYTES

_RETRY_ON_ANOTHER_SERVER = ("CAPACITY_REACHED", "EXECUTION_ERROR", "FACTORY_ERROR")
_FIRST_WAIT, _LONGEST_WAIT = 0.05, 2
_MOST_RETRIES_AFTER_FAILURE = 6  # A request that always fails must not hold its caller for long.


def frame_of(kind: str, data: Any) -> str:
    frame = json.dumps({"type": kind, "data": data}, default=to_jsonable_python)
    if len(frame) > MAX_FRAME_BYTES:
        raise ServerError(f"The request is over the limit of {MAX_FRAME_BYTES:,} bytes.", "VALIDATION_ERROR")
    return frame


@dataclass(frozen=True)
class History:
    """The frames that rebuild an episode on any server."""

    opening: str
    """The reset, as it was sent."""
    task_id: str
    task_digest: str | None
    episode_id: str
    steps: list[str] = field(default_factory=list)

    def branch(self, episode_id: str) -> History:
        return replace(self, episode_id=episode_id, steps=list(self.steps))


class ResumableConnection:
    """Sends frames, one at a time. After a lost connection it replays the episode, on another server if need be."""

    def __init__(self, servers: Servers, patience: float, patience_if_busy: float) -> None:
        """Each patience is the seconds for which to keep trying: after a loss, and while every server is full."""
        self.servers, self.patience, self.patience_if_busy = servers, patience, patience_if_busy
        self.history: History | None = None
        self.url: str | None = None
        """The server that was used last."""
        self._connection: Connection | None = None
        self._holds_episode = False

    async def reset(self, frame: str, episode_id: str) -> Any:
        reply = await self._deliver(frame, is_reset=True)
        task_id = reply["data"]["observation"]["bug_report"]["task_id"]
        self.history, self._holds_episode = History(frame, task_id, reply.get("task_digest"), episode_id), True
        return reply["data"]

    async def step(self, frame: str) -> Any:
        reply = await self._deliver(frame)
        if self.history:
            self.history.steps.append(frame)
        return reply["data"]

    async def state(self) -> Any:
        return (await self._deliver(frame_of("state", {})))["data"]

    async def open(self) -> None:
        await self._deliver(None)

    async def hang_up(self) -> None:
        connection, self._connection, self._holds_episode = self._connection, None, False
        if connection:
            await connection.close()

    async def _deliver(self, frame: str | None, *, is_reset: bool = False) -> Any:
        waits = {
            # A server that never answered is likelier wrong than late.
            "CONNECTION_ERROR": _waits(self.patience if self.url else 0),
            "CAPACITY_REACHED": _waits(self.patience_if_busy),
            "EXECUTION_ERROR": itertools.islice(_waits(self.patience), _MOST_RETRIES_AFTER_FAILURE),
        }
        while True:
            lost: ServerError | None = None
            refused: ServerError | None = None
            for url in self.servers.in_order(self.url, move_on=is_reset and self.history is not None):
                try:
                    connection = await self._connected(url, is_reset)
                    reply = frame and await connection.ask(frame)
                except ServerError as error:
                    await self.hang_up()
                    if isinstance(error, Unreachable):
                        lost = _more_hopeful(lost, error)
                    else:
                        refused = refused or error
                    continue
                if not reply or reply["type"] != "error":
                    return reply
                answer = ServerError(reply["data"]["message"], reply["data"]["code"])
                if answer.code not in _RETRY_ON_ANOTHER_SERVER:
                    raise answer
                refused = _more_hopeful(refused, answer)
            reason = refused or lost
            assert reason
            is_final = reason.code not in waits or (reason is refused and reason.code == "CONNECTION_ERROR")
            if is_final or (wait := next(waits[reason.code], None)) is None:
                raise refused or self._given_up(reason)
            await asyncio.sleep(wait)

    def _given_up(self, lost: ServerError) -> ServerError:
        kept = " The episode is kept, and the same call can be made again." if self.history else ""
        return ServerError(f"{lost}{kept}", lost.code)

    async def _connected(self, url: str, is_reset: bool) -> Connection:
        if not self._connection or self._connection.url != url:
            fresh = await self.servers.connect(url)
            try:
                await self.hang_up()
            finally:
                self._connection, self.url = fresh, url
        if self.history and not self._holds_episode and not is_reset:
            await _replay(self.history, self._connection)
            self._holds_episode = True
        return self._connection


async def _replay(history: History, connection: Connection) -> None:
    """Sends the history a step at a time, since all of them together might not fit in a frame."""
    options = {**json.loads(history.opening)["data"], "task_id": history.task_id, "episode_id": history.episode_id}
    for at, frame in enumerate([frame_of("reset", options), *history.steps]):
        reply = await connection.ask(frame)
        if reply["type"] == "error":
            message, code = reply["data"]["message"], reply["data"]["code"]
            message = f"The episode cannot go on at {connection.url}. {message}"
            if code in ("CAPACITY_REACHED", "EXECUTION_ERROR"):  # Its old connection may hold its place for a moment.
                raise Unreachable(message, code)
            raise ServerError(message, "SESSION_ERROR")  # Its own code would blame the caller's request.
        if at == 0 and reply.get("task_digest") != history.task_digest:
            raise ServerError(
                f"The episode cannot go on at {connection.url}: its task {history.task_id!r} differs from the one "
                "that the episode began with. Serve the same packs everywhere, or reset.",
                "SESSION_ERROR",
            )


def _more_hopeful(earlier: ServerError | None, later: ServerError) -> ServerError:
    """Of two servers' errors, picks the one to act on. A server that is only busy is worth waiting for."""
    return earlier if earlier and earlier.code == "CAPACITY_REACHED" else later


def _waits(patience: float) -> Iterator[float]:
    """Yields the seconds to wait before each retry. They are random, so that clients don't all come back together."""
    wait, deadline = 0.0, time.monotonic() + patience
    while (left := deadline - time.monotonic()) > 0:
        yield min(wait * random.SystemRandom().uniform(0.5, 1), left)
        wait = min(max(2 * wait, _FIRST_WAIT), _LONGEST_WAIT)
