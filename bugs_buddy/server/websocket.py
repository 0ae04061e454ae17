"""Serves `/ws`, where a connection plays one episode at a time and each frame gets exactly one reply."""

from __future__ import annotations

import asyncio
import json
from contextlib import ExitStack, suppress
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import BaseModel

from bugs_buddy.core.errors import EpisodeError, quoted
from bugs_buddy.core.models import MAX_FRAME_BYTES, BugsBuddyState
from bugs_buddy.env.episode import Episode
from bugs_buddy.env.local import NO_EPISODE
from bugs_buddy.server.guard import TOO_LARGE
from bugs_buddy.server.logs import log_event
from bugs_buddy.server.mcp.episode import McpEpisode, with_data
from bugs_buddy.server.refusals import Refusal
from bugs_buddy.server.service import STOPPING, Service, ServiceDep

router = APIRouter()
_SHAPE = 'A frame is {"type": "reset" | "step" | "state" | "close", "data": {...}}.'
_NOT_JSON = Refusal(f"That frame is not JSON, nests too deeply or holds a huge number. {_SHAPE}", "INVALID_JSON")
_BINARY = Refusal(f"That frame is binary. Send it as text. {_SHAPE}", "INVALID_JSON")
_IDLE = "The connection was idle for too long. Take the episode up again with `replay`."
_NORMAL, _GOING_AWAY, _MESSAGE_TOO_BIG, _RESTARTING = 1000, 1001, 1009, 1012
_SECONDS_TO_CLOSE = 1  # A client that has stopped reading never takes the closing frame.


async def accept(socket: WebSocket) -> None:
    """A browser hangs up unless one of the subprotocols that it offered is chosen."""
    await socket.accept(next(iter(socket.scope.get("subprotocols", ())), None))


@router.websocket("/ws")
async def connect(socket: WebSocket, service: ServiceDep) -> None:
    await accept(socket)
    with suppress(WebSocketDisconnect, TimeoutError):
        with ExitStack() as slot:
            session = _Session(service, slot, "digest" in socket.query_params)
            if name := socket.query_params.get("session_id"):
                session = _McpSession(service, slot, McpEpisode(service, name))
            try:
                async with asyncio.timeout(service.settings.idle_seconds) as idle_timeout:
                    closing = await _answer_frames(socket, service, session, idle_timeout)
            except TimeoutError:
                closing = _GOING_AWAY, _IDLE
                log_event("connection_expired", episode_id=session.state.episode_id)
        if closing:
            await asyncio.wait_for(socket.close(*closing), _SECONDS_TO_CLOSE)


async def _answer_frames(
    socket: WebSocket, service: Service, session: _Session, idle_timeout: asyncio.Timeout
) -> tuple[int, str] | None:
    """Answers frames until the end. Returns the code and reason to close with, or None if the client has gone."""
    now = asyncio.get_running_loop().time
    while (message := await socket.receive())["type"] == "websocket.receive":
        text = message.get("text")
        if len(message["bytes"] if text is None else text.encode()) > MAX_FRAME_BYTES:
            return _MESSAGE_TOO_BIG, TOO_LARGE
        if service.is_draining:
            return _RESTARTING, STOPPING
        with service.in_flight():
            idle_timeout.reschedule(None)  # The server's own time is not the client's idleness.
            reply = _BINARY.frame() if text is None else await session.answer(text)
            if reply is None:
                return _NORMAL, ""
            idle_timeout.reschedule(now() + service.settings.idle_seconds)
            await socket.send_text(reply)
    return None


class _Session:
    def __init__(self, service: Service, slot: ExitStack, tells_digest: bool) -> None:
        self._service, self._slot, self._tells_digest = service, slot, tells_digest
        self._episode: Episode | None = None

    @property
    def state(self) -> BugsBuddyState:
        return self._episode.state if self._episode else BugsBuddyState()

    async def answer(self, frame: str) -> str | None:
        try:
            request = json.loads(frame)
        except (ValueError, RecursionError):
            return _NOT_JSON.frame()
        if not isinstance(request, dict):
            return Refusal(_SHAPE, "VALIDATION_ERROR").frame()
        kind, data = request.get("type"), request.get("data")
        if kind not in ("reset", "step", "state", "close"):
            named = f"Unknown type {quoted(kind)}. " if isinstance(kind, str) else ""
            return Refusal(named + _SHAPE, "UNKNOWN_TYPE").frame()
        if kind == "close":
            return None
        if not isinstance(data, dict) and (data is not None or kind == "step"):
            return Refusal(f"`data` must be an object. {_SHAPE}", "VALIDATION_ERROR").frame()
        if kind == "state":
            return _frame("state", self.state)
        try:
            return await (self._step if kind == "step" else self._reset)(data or {})
        except Exception as error:
            return self._service.refusal(error).frame()
        finally:
            if not self._is_playing:
                self._slot.close()

    async def _reset(self, options: dict[str, Any]) -> str:
        if not self._is_playing:
            self._slot.enter_context(self._service.open_episodes.reserve())
        self._episode = episode = await self._service.begin(options)
        digest = f',"task_digest":"{episode.task.digest}"' if self._tells_digest else ""
        return _frame("observation", episode.latest, digest)

    async def _step(self, action: dict[str, Any]) -> str:
        if self._episode is None:
            raise EpisodeError(NO_EPISODE)
        return _frame("observation", await self._service.step(self._episode, action))

    @property
    def _is_playing(self) -> bool:
        return self._episode is not None and not self._episode.latest.done


class _McpSession(_Session):
    """Serves OpenEnv's MCP client, which resets here and calls tools on `/mcp`. Its episode outlives the connection."""

    def __init__(self, service: Service, slot: ExitStack, mcp: McpEpisode) -> None:
        super().__init__(service, slot, tells_digest=False)
        self._mcp = mcp

    @property
    def state(self) -> BugsBuddyState:
        episode = self._service.open_episodes.get(self._mcp.name)
        return episode.state if episode else BugsBuddyState()

    async def _reset(self, options: dict[str, Any]) -> str:
        return _frame("observation", (await self._mcp.reset(options)).latest)

    async def _step(self, action: dict[str, Any]) -> str:
        seen: dict[str, Any]
        if action.get("type") == "list_tools":
            seen, reward = {"tools": self._mcp.tools()}, None
        elif action.get("type") == "call_tool":
            result, reward = await self._mcp.call(action.get("tool_name"), action.get("arguments"))
            seen = {"tool_name": str(action.get("tool_name")), "result": with_data(result)}
        else:
            return _frame("observation", await self._mcp.step(action))
        data = {"observation": seen, "reward": reward, "done": self._mcp.episode.latest.done}
        return json.dumps({"type": "observation", "data": data})


def _frame(kind: str, data: BaseModel, more: str = "") -> str:
    return f'{{"type":"{kind}","data":{data.model_dump_json()}{more}}}'
