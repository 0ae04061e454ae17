"""Checks each request before any route sees it: its token or, without one, where it came from, and its size."""

from __future__ import annotations

import hmac
from urllib.parse import unquote

from fastapi import HTTPException
from fastapi.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bugs_buddy.core.models import MAX_FRAME_BYTES
from bugs_buddy.server.local_only import CURE, why_not_local
from bugs_buddy.server.refusals import Refusal
from bugs_buddy.server.web.page import PUBLIC_PATHS

TOKEN_PROTOCOL = "bearer."  # A browser can't set headers on a WebSocket, so it offers this and the token.
TOO_LARGE = f"A request can be at most {MAX_FRAME_BYTES:,} bytes. Send less."
_NO_TOKEN = Refusal("This server needs its token, as `Authorization: Bearer TOKEN`.", "SESSION_ERROR", 401)


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and (refusal := _refusal(HTTPConnection(scope))):
            return await _refuse(refusal, scope, receive, send)
        received = 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_FRAME_BYTES:
                raise HTTPException(413, TOO_LARGE)
            return message

        return await self._app(scope, limited if scope["type"] == "http" else receive, send)


async def _refuse(refusal: Refusal, scope: Scope, receive: Receive, send: Send) -> None:
    can_explain = refusal is not _NO_TOKEN and "websocket.http.response" in scope.get("extensions", {})
    if scope["type"] == "websocket" and not can_explain:
        return await send({"type": "websocket.close", "code": 1008})
    headers = {"WWW-Authenticate": "Bearer"} if refusal is _NO_TOKEN else None
    return await refusal.response(headers)(scope, receive, send)


def _refusal(connection: HTTPConnection) -> Refusal | None:
    service = connection.app.state.service
    path = connection.scope["path"].removeprefix(connection.scope.get("root_path", ""))
    if path == "/health" or (path in PUBLIC_PATHS and connection.scope.get("method") in ("GET", "HEAD")):
        return None
    if service.settings.token:
        return None if _has_token(connection, service.settings.token) else _NO_TOKEN
    if service.local_only and (foreign := why_not_local(connection)):
        return Refusal(f"{service.local_only} {foreign} {CURE}", "SESSION_ERROR", 403)
    return None


def _has_token(connection: HTTPConnection, token: str) -> bool:
    scheme, _, bearer = connection.headers.get("authorization", "").partition(" ")
    offered = [each.removeprefix(TOKEN_PROTOCOL) for each in connection.scope.get("subprotocols", ())]
    offered += [unquote(each) for each in offered]  # A subprotocol can't hold `=`, `/` or a space as itself.
    if scheme.lower() == "bearer":
        offered.append(bearer.strip())
    return any(hmac.compare_digest(each.encode(), token.encode()) for each in offered)
