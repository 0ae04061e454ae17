"""`/ws`: one episode at a time for each connection, and exactly one reply to each frame."""

from __future__ import annotations

import json
from contextlib import ExitStack, suppress
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import BaseModel

from bugs_buddy.env.local import LocalEnv
from bugs_buddy.errors import quoted
from bugs_buddy.models import MAX_FRAME_BYTES
from bugs_buddy.server.guard import TOO_LARGE
from bugs_buddy.server.refusals import Refusal, refusal_for
from bugs_buddy.server.service import Served, Service

router = APIRouter()
_SHAPE = 'A frame is {"type": "reset" | "step" | "state" | "close", "data": {...}}.'
_NOT_JSON = Refusal(f"That frame is not JSON, nests too deeply or holds a huge number. {_SHAPE}", "INVALID_JSON")
_BINARY = Refusal(f"That frame is binary. Send it as text. {_SHAPE}", "INVALID_JSON")
_MESSAGE_TOO_BIG = 1009


@router.websocket("/ws")
async def play(socket: WebSocket, service: Served) -> None:
    # A browser hangs up unless one of the subprotocols that it offered is chosen.
    await socket.accept(next(iter(socket.scope.get("subprotocols", ())), None))
    with ExitStack() as seat, suppress(WebSocketDisconnect):
        session = _Session(service, seat)
        while (message := await socket.receive())["type"] == "websocket.receive":
            text = message.get("text")
            if len(message["bytes"] if text is None else text.encode()) > MAX_FRAME_BYTES:
                return await socket.close(_MESSAGE_TOO_BIG, TOO_LARGE)
            reply = _error(_BINARY) if text is None else await session.answer(text)
            if reply is None:
                return await socket.close()
            await socket.send_text(reply)
    return None


class _Session:
    def __init__(self, service: Service, seat: ExitStack) -> None:
        self._service, self._seat = service, seat
        self._env = LocalEnv(service.host)

    async def answer(self, frame: str) -> str | None:
        try:
            request = json.loads(frame)
        except (ValueError, RecursionError):
            return _error(_NOT_JSON)
        if not isinstance(request, dict):
            return _error(Refusal(_SHAPE, "VALIDATION_ERROR"))
        kind, data = request.get("type"), request.get("data")
        if kind not in ("reset", "step", "state", "close"):
            named = f"Unknown type {quoted(kind)}. " if isinstance(kind, str) else ""
            return _error(Refusal(named + _SHAPE, "UNKNOWN_TYPE"))
        if kind == "close":
            return None
        if not isinstance(data, dict) and (data is not None or kind == "step"):
            return _error(Refusal(f"`data` must be an object. {_SHAPE}", "VALIDATION_ERROR"))
        try:
            if kind == "state":
                return _frame("state", await self._env.state())
            return _frame("observation", await self._act(kind, data or {}))
        except Exception as error:
            return _error(refusal_for(error))

    async def _act(self, kind: str, data: dict[str, Any]) -> BaseModel:
        try:
            if kind == "step":
                return await self._env.step(data)
            if not self._is_playing:
                self._seat.enter_context(self._service.seat())
            return await self._env.reset(**data)
        finally:
            if not self._is_playing:
                self._seat.close()

    @property
    def _is_playing(self) -> bool:
        return self._env.episode is not None and not self._env.episode.latest.done


def _frame(kind: str, data: BaseModel) -> str:
    return f'{{"type":"{kind}","data":{data.model_dump_json()}}}'


def _error(refusal: Refusal) -> str:
    return json.dumps({"type": "error", "data": {"message": refusal.message, "code": refusal.code}})
