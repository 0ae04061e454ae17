"""Builds the FastAPI application, with its routes, middleware and start-up checks."""

from __future__ import annotations

import asyncio
import logging
import signal
import sys
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import BadInputError, BugsBuddyError, quoted
from bugs_buddy.core.sockets import allow_many_connections
from bugs_buddy.env.host import Host
from bugs_buddy.sandbox import Sandbox
from bugs_buddy.server import http, info, mcp, web, websocket
from bugs_buddy.server.guard import Guard
from bugs_buddy.server.local_only import CURE, is_loopback, is_wildcard
from bugs_buddy.server.logs import json_logs, log_event
from bugs_buddy.server.refusals import Refusal
from bugs_buddy.server.service import Service, service_of

_HOW = "/docs shows each route and the shape of its body, which is sent as application/json."


def create_app(
    settings: Settings | None = None, packs: Sequence[Path] = (), sandbox: Sandbox | None = None, address: str = ""
) -> FastAPI:
    """Builds the application. Given no settings, as under plain uvicorn, it reads them and sets up logs and draining.

    `address` is the IP address that it listens on, if that is known.
    """

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        chosen = settings or Settings.from_environment()
        allow_many_connections()
        async with Host.of(chosen, packs, sandbox) as host:
            local_only = await _why_local_only(host, chosen, address)
            if local_only and address and not is_loopback(address) and not is_wildcard(address):
                raise BadInputError(f"{local_only} So it cannot serve on {address}. {CURE}")
            app.state.service = service = Service(host, chosen, local_only)
            with ExitStack() as stack:
                if not settings and threading.current_thread() is threading.main_thread():
                    stack.enter_context(json_logs(chosen.log_level))
                    _drain_on_sigterm(service)
                log_event("started", tasks=len(host.library.entries), sandbox=await host.sandbox.level())
                if local_only and not is_loopback(address):
                    log_event("local_only", logging.WARNING, message=f"{local_only} {CURE}")
                yield

    app = FastAPI(title="Bugs Buddy", summary=info.DESCRIPTION, version=version("bugs-buddy"), lifespan=lifespan)
    for routes in (websocket, http, web, info, mcp):
        app.include_router(routes.router)
    app.add_middleware(Guard)
    app.add_middleware(_PlainStartUpErrors)
    for kind in (BugsBuddyError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refuse)
    return app


async def _why_local_only(host: Host, settings: Settings, address: str) -> str | None:
    if settings.token or settings.open:
        return None
    if host.library.has_own_packs:
        return "This server has packs of its own and no token, so it serves only its own machine, through localhost."
    # With a weak sandbox, any page in the user's browser could otherwise run code as the user.
    if is_loopback(address) and await host.sandbox.level() != "full":
        return "This server has a weak sandbox and no token, so it serves only its own machine, through localhost."
    return None


def _drain_on_sigterm(service: Service) -> None:
    """Passes SIGTERM on only when the steps in flight are answered, since uvicorn closes each WebSocket at once."""
    loop, uvicorn_handler = asyncio.get_running_loop(), signal.getsignal(signal.SIGTERM)
    if not callable(uvicorn_handler):
        return

    def drain(number: int, _: object) -> None:
        asyncio.run_coroutine_threadsafe(service.drain(), loop).add_done_callback(
            lambda _: uvicorn_handler(number, None)
        )

    signal.signal(signal.SIGTERM, drain)


class _PlainStartUpErrors:
    """Has uvicorn print a deliberate refusal to start as its message, where Starlette would give a traceback."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def plainly(message: Message) -> None:
            if message["type"] == "lifespan.startup.failed" and isinstance(error := sys.exception(), BugsBuddyError):
                message = {**message, "message": str(error)}
            await send(message)

        await self._app(scope, receive, plainly if scope["type"] == "lifespan" else send)


async def _refuse(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        refusal = Refusal(f"{error.detail.rstrip('.')}. {_HOW}", "VALIDATION_ERROR", error.status_code)
        return refusal.response(error.headers)
    if isinstance(error, RequestValidationError):
        faults = [f"{quoted('.'.join(map(str, each['loc'])))}: {each['msg']}." for each in error.errors()[:5]]
        error = BadInputError(f"{' '.join(faults)} {_HOW}")
    return (await service_of(request)).refusal(error).response()
