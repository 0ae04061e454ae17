"""Parses JSON-RPC messages, and checks a request against the version of MCP that it uses."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StrictInt, StrictStr, TypeAdapter, ValidationError

from bugs_buddy.core.errors import quoted

HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
STATELESS_VERSION = "2026-07-28"  # It has no `initialize` and no sessions.
VERSIONS = (STATELESS_VERSION, *HANDSHAKE_VERSIONS)
VERSION_HEADER, SESSION_HEADER = "MCP-Protocol-Version", "Mcp-Session-Id"
META = "io.modelcontextprotocol/"
METHOD_NOT_FOUND, INVALID_REQUEST, INVALID_PARAMS, INTERNAL_ERROR, REFUSED = -32601, -32600, -32602, -32603, -32010
_PARSE_ERROR, _HEADER_MISMATCH, _UNSUPPORTED_VERSION = -32700, -32020, -32022
_MOST_IN_A_BATCH = 32  # Only 2025-03-26 has batches. The limit keeps a reply small.
_SHAPE = 'A request is {"jsonrpc": "2.0", "id": 1, "method": NAME, "params": {...}}.'


class RpcError(Exception):
    def __init__(self, code: int, message: str, status: int = 200, data: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.fields = {"code": code, "message": message, **({"data": data} if data else {})}


class Call(BaseModel):
    jsonrpc: Literal["2.0"]
    method: StrictStr
    id: StrictInt | Annotated[StrictStr, Field(max_length=255)] | None = None
    params: dict[str, Any] | None = None

    def param(self, name: str) -> Any:
        return (self.params or {}).get(name)

    @property
    def is_notification(self) -> bool:
        """OpenEnv's server answers any other method that comes with no id."""
        return self.id is None and self.method.startswith("notifications/")


_BODY: TypeAdapter[Call | list[Call]] = TypeAdapter(
    Call | Annotated[list[Call], Field(min_length=1, max_length=_MOST_IN_A_BATCH)]
)


def parse(body: bytes, headers: Mapping[str, str]) -> Call | list[Call]:
    status = 400 if VERSION_HEADER in headers else 200  # OpenEnv's validator sends `{}`, and wants 200.
    try:
        return _BODY.validate_python(json.loads(body))  # The parser of `/ws`, so that both take the same actions.
    except ValidationError:
        raise RpcError(INVALID_REQUEST, f"{_SHAPE} A batch holds at most {_MOST_IN_A_BATCH}.", status) from None
    except (ValueError, RecursionError):
        raise RpcError(_PARSE_ERROR, f"That body is not JSON, or nests too deeply. {_SHAPE}", status) from None


def is_stateless(call: Call, headers: Mapping[str, str], names_episode: bool) -> bool:
    """Whether a request uses the version with no sessions, which is served only where the URL names an episode."""
    meta = given if isinstance(given := call.param("_meta"), dict) else {}
    header, stated = headers.get(VERSION_HEADER), meta.get(f"{META}protocolVersion")
    if call.method == "initialize" or (stated is None and header in (None, *HANDSHAKE_VERSIONS)):
        return False
    if stated is not None and stated != header:
        raise RpcError(_HEADER_MISMATCH, f"{VERSION_HEADER} must be the version in `_meta`.", 400)
    if header != STATELESS_VERSION or not names_episode:
        raise RpcError(
            _UNSUPPORTED_VERSION,
            f"Version {quoted(str(header))} is not served at this URL. {STATELESS_VERSION} needs ?episode_id=NAME in "
            "it, and earlier versions begin with `initialize`.",
            400,
            {"supported": VERSIONS if names_episode else HANDSHAKE_VERSIONS, "requested": header},
        )
    if stated is None or f"{META}clientCapabilities" not in meta:
        raise RpcError(INVALID_PARAMS, f"`_meta` must hold {META}protocolVersion and {META}clientCapabilities.", 400)
    if headers.get("Mcp-Method") != call.method:
        raise RpcError(_HEADER_MISMATCH, "Mcp-Method must be the request's method.", 400)
    if call.method == "tools/call" and headers.get("Mcp-Name") not in _spellings(str(call.param("name"))):
        raise RpcError(_HEADER_MISMATCH, "Mcp-Name must be the tool's name.", 400)
    return True


def _spellings(value: str) -> tuple[str, str]:
    """A header holds a value as it is, or encoded."""
    return value, f"=?base64?{base64.b64encode(value.encode(errors='replace')).decode()}?="
