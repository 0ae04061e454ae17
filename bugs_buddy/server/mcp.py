"""`/mcp`: lists the tools over JSON-RPC. Calling them takes an episode, on `/ws` or the HTTP routes."""

from __future__ import annotations

from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, ValidationError

from bugs_buddy.env.toolbox import tool_schemas

router = APIRouter(tags=["Server"])
_PARSE_ERROR, _INVALID_REQUEST, _METHOD_NOT_FOUND = -32700, -32600, -32601


class _Call(BaseModel):
    jsonrpc: Literal["2.0"]
    method: str
    id: int | str | None = None


@router.post("/mcp")
async def mcp(request: Request) -> dict[str, Any]:
    try:
        call = _Call.model_validate_json(await request.body())
    except ValidationError as error:
        code = _PARSE_ERROR if error.errors()[0]["type"] == "json_invalid" else _INVALID_REQUEST
        return _error(None, code, 'Send {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}.')
    if call.method != "tools/list":
        return _error(
            call.id, _METHOD_NOT_FOUND, "Only tools/list is offered here. Play over /ws, or /reset and /step."
        )
    tools = [{"inputSchema": tool.pop("parameters"), **tool} for tool in tool_schemas()]
    return {"jsonrpc": "2.0", "id": call.id, "result": {"tools": tools}}


def _error(call_id: int | str | None, code: int, message: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": call_id, "error": {"code": code, "message": message}}
