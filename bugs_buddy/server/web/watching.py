"""Serves `/web/watch`, where the `prover` policy plays a task and each step is sent to the page as it ends."""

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
from bugs_buddy.server.service import Service, ServiceDep
from bugs_buddy.server.websocket import accept

router = APIRouter()


@router.websocket("/web/watch")
async def watch(socket: WebSocket, service: ServiceDep, task_id: str = "") -> None:
    await accept(socket)
    env = _Watched(socket, service)
    with suppress(WebSocketDisconnect, TimeoutError):
        try:
            with service.open_episodes.reserve():
                await play_episode(env, prover, task_id=task_id)
        except Exception as error:
            env.failure = error
        if isinstance(env.failure, WebSocketDisconnect | TimeoutError):
            return
        if env.failure:
            await env.send(service.refusal(env.failure).frame())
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
            await self.send(json.dumps({"type": "observation", "data": self._episode.latest.model_dump()}))
        return self._episode.latest

    async def step(self, action: Mapping[str, Any]) -> StepResult:
        with self._request():
            result = await self._service.step(self._episode, action)
            await self.send(json.dumps({"type": "observation", "action": action, "data": result.model_dump()}))
        return result

    async def send(self, frame: str) -> None:
        await asyncio.wait_for(self._socket.send_text(frame), self._service.settings.idle_seconds)

    @contextmanager
    def _request(self) -> Iterator[None]:
        try:
            with self._service.in_flight():
                yield
        except Exception as error:
            self.failure = error  # `play_episode` keeps only its text, and the page needs its code.
            raise
