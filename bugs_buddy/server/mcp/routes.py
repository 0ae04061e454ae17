"""Serves `/mcp` over Streamable HTTP, with each reply as one JSON body, and an episode's score at `/result`."""

from __future__ import annotations

import asyncio
import json
import re
import uuid
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.requests import ClientDisconnect

from bugs_buddy.core.errors import BadInputError, EpisodeError, quoted
from bugs_buddy.core.models import ENV_NAME
from bugs_buddy.env.toolbox import tools_for_any_task
from bugs_buddy.server.mcp import protocol
from bugs_buddy.server.mcp.episode import McpEpisode, mcp_tools, with_data
from bugs_buddy.server.mcp.protocol import HANDSHAKE_VERSIONS, SESSION_HEADER, Call, RpcError
from bugs_buddy.server.open_episodes import EpisodeOutcome
from bugs_buddy.server.refusals import UnknownEpisodeError
from bugs_buddy.server.service import Service, ServiceDep

router = APIRouter(tags=["MCP"])
_WEB_PAGE = re.compile(r"null$|https?://(?!(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$)", re.IGNORECASE)
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}
_NO_EPISODE = "Tools need an episode. Begin with `initialize`, or put ?episode_id=NAME&task_id=TASK in the URL."


@router.post("/mcp")
async def mcp(request: Request, service: ServiceDep) -> Response:
    """JSON-RPC. The query holds reset options, and its `episode_id` names an episode that outlives a connection."""
    exchange = _Exchange(service, request)
    try:
        exchange.check_origin()
        calls = protocol.parse(await request.body(), request.headers)
    except RpcError as error:
        return exchange.response(exchange.refusal(None, error))
    except ClientDisconnect:
        return Response(status_code=400)
    if isinstance(calls, Call):
        return exchange.response(await exchange.answer(calls))
    return exchange.response([reply for call in calls if (reply := await exchange.answer(call))])


@router.delete("/mcp", include_in_schema=False)
async def end_session(request: Request, service: ServiceDep) -> Response:
    """A page's DELETE needs a preflight, which nothing here answers."""
    name = request.headers.get(SESSION_HEADER)
    if not name:
        raise BadInputError(f"Say which session to end, in {SESSION_HEADER}.")
    service.open_episodes.find(name)
    McpEpisode(service, name).close()
    return Response(status_code=204)


@router.get("/result")
async def result(service: ServiceDep, episode_id: str) -> EpisodeOutcome:
    """How an episode stands. For one played over MCP, this outlasts the episode."""
    if outcome := service.open_episodes.outcome(episode_id):
        return outcome
    raise UnknownEpisodeError(f"No episode {quoted(episode_id)}. Check that the assistant connected to this server.")


class _Exchange:
    """One HTTP request and its response."""

    def __init__(self, service: Service, request: Request) -> None:
        self._service, self._request = service, request
        self._named = request.query_params.get("episode_id")
        self._status, self._headers = 200, dict[str, str]()

    def check_origin(self) -> None:
        """Applies MCP's defence against DNS rebinding. A page that has the token needs none."""
        settings = self._service.settings
        if _WEB_PAGE.match(self._request.headers.get("origin", "")) and not (settings.token or settings.open):
            raise RpcError(protocol.INVALID_REQUEST, "A page from another host needs BUGS_BUDDY_TOKEN to be set.", 403)

    def response(self, body: object) -> Response:
        if not body:
            return Response(status_code=202)
        return Response(json.dumps(body), self._status, self._headers, "application/json")

    async def answer(self, call: Call) -> dict[str, Any] | None:
        if call.is_notification:
            return None
        try:
            is_stateless = protocol.is_stateless(call, self._request.headers, bool(self._named))
            with self._service.in_flight():
                found = await (self._stateless(call) if is_stateless else self._with_sessions(call))
        except Exception as error:
            return self.refusal(call, error)
        return {"jsonrpc": "2.0", "id": call.id, "result": found}

    def refusal(self, call: Call | None, error: Exception) -> dict[str, Any]:
        """Builds a JSON-RPC error. The status is mostly 200, since clients drop the body of any other."""
        if isinstance(error, RpcError):
            self._service.metrics.record_refusal("VALIDATION_ERROR")
        else:
            message, code, status = self._service.refusal(error)
            number = protocol.INTERNAL_ERROR if status >= 500 else protocol.REFUSED
            is_session_gone = status == 404 and SESSION_HEADER in self._request.headers
            error = RpcError(number, message, 404 if is_session_gone else 200, {"code": code})
        self._status = error.status
        return {"jsonrpc": "2.0", "id": call.id if call else None, "error": error.fields}

    async def _stateless(self, call: Call) -> dict[str, Any]:
        if call.method == "server/discover":
            found = {"supportedVersions": protocol.VERSIONS, **_introduction(await self._episode(call))}
        else:
            found = await self._tools(call, status_if_unknown=404)
        caching = {} if call.method == "tools/call" else _UNCACHED
        return {**found, **caching, "resultType": "complete", "_meta": {f"{protocol.META}serverInfo": self._identity}}

    async def _with_sessions(self, call: Call) -> dict[str, Any]:
        match call.method:
            case "initialize":
                episode = await (self._episode(call) if self._named else self._new_session())
                if not self._named:
                    self._headers[SESSION_HEADER] = episode.name
                wanted = call.param("protocolVersion")
                version = wanted if wanted in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[0]
                return {"protocolVersion": version, "serverInfo": self._identity, **_introduction(episode)}
            case "ping":
                return {}
            case "openenv/session/create":
                return {"session_id": (await self._new_session()).name}
            case "openenv/session/close":
                if not isinstance(name := call.param("session_id"), str):
                    raise RpcError(protocol.INVALID_PARAMS, "Say which session to close, in `session_id`.")
                McpEpisode(self._service, name).close()
                return {"session_id": name, "closed": True}
        return await self._tools(call, status_if_unknown=200)

    async def _tools(self, call: Call, status_if_unknown: int) -> dict[str, Any]:
        if call.method == "tools/list":
            if self._name(call):
                return {"tools": (await self._episode(call)).tools()}
            return {"tools": mcp_tools(await asyncio.to_thread(tools_for_any_task, self._service.host.library))}
        if call.method != "tools/call":
            message = f"No method {quoted(call.method)}. This server offers tools/list and tools/call."
            raise RpcError(protocol.METHOD_NOT_FOUND, message, status_if_unknown)
        if not isinstance(call.param("name"), str):
            raise RpcError(protocol.INVALID_PARAMS, "Give the tool's `name`, and its `arguments`.")
        found, _ = await (await self._episode(call)).call(call.param("name"), call.param("arguments"))
        return with_data(found) if call.param("session_id") else found

    @property
    def _identity(self) -> dict[str, str]:
        return {"name": ENV_NAME, "version": self._request.app.version}

    def _name(self, call: Call) -> str:
        return str(self._named or self._request.headers.get(SESSION_HEADER) or call.param("session_id") or "")

    async def _episode(self, call: Call) -> McpEpisode:
        if not (name := self._name(call)):
            raise EpisodeError(_NO_EPISODE)
        episode = McpEpisode(self._service, name)
        if self._named:
            await episode.join(self._options())
        return episode

    async def _new_session(self) -> McpEpisode:
        episode = McpEpisode(self._service, uuid.uuid4().hex)
        await episode.reset(self._options())
        return episode

    def _options(self) -> dict[str, Any]:
        query = self._request.query_params
        options: dict[str, Any] = {name: value for name, value in query.items() if name != "episode_id"}
        if "tools" in options:
            options["tools"] = [name for names in query.getlist("tools") for name in names.split(",") if name]
        if "replay" in options:
            try:
                options["replay"] = json.loads(options["replay"])
            except (ValueError, RecursionError):
                raise BadInputError("The option 'replay' is not JSON. Give a list of actions, URL-encoded.") from None
        return options


def _introduction(episode: McpEpisode) -> dict[str, Any]:
    return {"capabilities": {"tools": {}}, "instructions": episode.briefing()}
