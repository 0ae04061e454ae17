"""Turns an error into the message, code and HTTP status that a client is given."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping
from typing import NamedTuple

from fastapi.responses import JSONResponse

from bugs_buddy.core.errors import BadInputError, CapacityError, EpisodeError, PackError, SandboxError
from bugs_buddy.server.logs import log, log_event


class UnknownEpisodeError(EpisodeError):
    pass


class Refusal(NamedTuple):
    message: str
    code: str
    """One of OpenEnv's error codes."""
    status: int = 400

    def response(self, headers: Mapping[str, str] | None = None) -> JSONResponse:
        """FastAPI's users look for `detail`, and OpenEnv's for `message`."""
        return JSONResponse({"detail": self.message, "message": self.message, "code": self.code}, self.status, headers)

    def frame(self) -> str:
        return json.dumps({"type": "error", "data": {"message": self.message, "code": self.code}})


_KINDS: list[tuple[type[Exception], str, int]] = [
    (BadInputError, "VALIDATION_ERROR", 422),
    (UnknownEpisodeError, "SESSION_ERROR", 404),
    (EpisodeError, "SESSION_ERROR", 409),
    (CapacityError, "CAPACITY_REACHED", 503),
    (PackError, "FACTORY_ERROR", 503),
    (SandboxError, "EXECUTION_ERROR", 503),
]


def refusal_for(error: Exception) -> Refusal:
    if isinstance(error, PackError | SandboxError):
        log_event("step_failed", logging.ERROR, message=str(error))
    for kind, code, status in _KINDS:
        if isinstance(error, kind):
            return Refusal(str(error).encode(errors="backslashreplace").decode(), code, status)
    log.error("A request failed.", exc_info=error)
    return Refusal("The server failed on this request. Its log says why.", "EXECUTION_ERROR", 500)
