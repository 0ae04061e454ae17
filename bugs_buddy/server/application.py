"""Puts the server together."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from bugs_buddy.config import Settings
from bugs_buddy.env.host import Host
from bugs_buddy.errors import BadInputError, BugsBuddyError, quoted
from bugs_buddy.server import catalogue, http, mcp, websocket
from bugs_buddy.server.guard import Guard
from bugs_buddy.server.refusals import refusal_for
from bugs_buddy.server.service import Service

log = logging.getLogger("uvicorn.error")


def create_app(settings: Settings | None = None, packs: Sequence[Path] = ()) -> FastAPI:
    """With no settings, they are read from the environment at start-up."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        chosen = settings or Settings.from_environment()
        async with Host.of(chosen, packs) as host:
            app.state.service = Service(host, chosen)
            log.info("Serving %d tasks. Sandbox: %s.", len(host.library.entries), await host.sandbox.level())
            yield

    app = FastAPI(title="Bugs Buddy", summary=catalogue.DESCRIPTION, version=version("bugs-buddy"), lifespan=lifespan)
    for routes in (websocket, http, catalogue, mcp):
        app.include_router(routes.router)
    app.add_middleware(Guard)
    app.add_exception_handler(BugsBuddyError, _refuse)
    app.add_exception_handler(RequestValidationError, _refuse)
    return app


async def _refuse(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        faults = [f"{quoted('.'.join(map(str, each['loc'])))}: {each['msg']}." for each in error.errors()[:5]]
        error = BadInputError(f"{' '.join(faults)} Send JSON in the shape that /docs shows.")
    return refusal_for(error).response()
