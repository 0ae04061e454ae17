"""`/web/watch`: `prover` plays a task, and each of its steps is sent as it ends."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from bugs_buddy.core.models import StepResult
from bugs_buddy.env.episode import Episode
from bugs_buddy.evaluation import play_episode, prover
from bugs_buddy.server.service import Served, Service

router = APIRouter()


@router.websocket("/web/watch")
async def watch(socket: WebSocket, service: Served, task_id: str = "") -> None:
    # A browser hangs up unless one of the subprotocols that it offered is chosen.
    await socket.accept(next(iter(socket.scope.get("subprotocols", ())), None))
    env = _Watched(socket, service)
    with suppress(WebSocketDisconnect, TimeoutError):
        try:
            with service.open_episodes.one():
                await play_episode(env, prover, task_id=task_id)
        except Exception as error:
            env.failure = error
        if isinstance(env.failure, WebSocketDisconnect | TimeoutError):
            return
        if env.failure:
            refusal = service.refusal(env.failure)
            await env.send(type="error", data={"message": refusal.message, "code": refusal.code})
        await asyncio.wait_for(socket.close(), service.settings.idle_seconds)


class _Watched:
    """An environment that goes through the service, as a client's requests do, and tells the watcher each result."""

    _episode: Episode

    def __init__(self, socket: WebSocket, service: Service) -> None:
        self._socket, self._service = socket, service
        self.failure: Exception | None = None

    async def reset(self, /, **options: Any) -> StepResult:
        with self._request():
            self._episode = await self._service.begin(options)
            await self.send(type="observation", data=self._episode.latest.model_dump())
        return self._episode.latest

    async def step(self, action: Mapping[str, Any]) -> StepResult:
        with self._request():
            result = await self._service.step(self._episode, action)
            await self.send(type="observation", action=action, data=result.model_dump())
        return result

    async def send(self, **frame: object) -> None:
        await asyncio.wait_for(self._socket.send_text(json.dumps(frame)), self._service.settings.idle_seconds)

    @contextmanager
    def _request(self) -> Iterator[None]:
        try:
            with self._service.in_hand():
                yield
        except Exception as error:
            self.failure = error  # `play_episode` keeps only its text, and the watcher is owed its code.
            raise
