"""A conversation with any service that speaks OpenAI's chat API."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bugs_buddy.errors import ModelError, shortened

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_HUGGING_FACE_ROUTER = "https://router.huggingface.co/v1"
_RETRIES = 5  # The client waits between them, as long as a 429 asks it to.
_MOST_GARBLED_REPLIES = 3
_MOST_REPLY_TOKENS = 1024
_MOST_OBJECTS_TRIED = 50
_IN_TEXT = '\n\nYou can also call a tool by replying with JSON: {"tool": NAME, "args": {...}}. The tools are:\n'


@dataclass(frozen=True)
class Model:
    client: AsyncOpenAI
    name: str

    @classmethod
    def from_environment(cls) -> Model | None:
        """From MODEL_NAME, with API_BASE_URL, or HF_TOKEN or API_KEY. None if they name no model."""
        name, url = os.getenv("MODEL_NAME"), os.getenv("API_BASE_URL")
        key = os.getenv("HF_TOKEN") or os.getenv("API_KEY")
        if not name or not (url or key):
            return None
        from openai import AsyncOpenAI

        try:
            timeout = float(os.getenv("MODEL_TIMEOUT") or 120)
        except ValueError:
            raise ModelError("MODEL_TIMEOUT must be a number of seconds.") from None
        client = AsyncOpenAI(
            base_url=url or _HUGGING_FACE_ROUTER, api_key=key or "none", timeout=timeout, max_retries=_RETRIES
        )
        return cls(client, name)


class Chat:
    def __init__(self, model: Model, instructions: str, tools: list[dict[str, Any]]) -> None:
        self._model = model
        self._tools: list[dict[str, Any]] = [{"type": "function", "function": tool} for tool in tools]
        usage = "\n".join(f"{tool['name']}({_arguments(tool['parameters'])}): {tool['description']}" for tool in tools)
        self._messages: list[dict[str, Any]] = [{"role": "system", "content": instructions + _IN_TEXT + usage}]
        self._open_call: str | None = None

    async def next_action(self, text: str) -> dict[str, Any]:
        """Tell the model `text`, and return the action in its reply. It is empty if the reply holds none."""
        answering = {"role": "tool", "tool_call_id": self._open_call} if self._open_call else {"role": "user"}
        self._messages.append({**answering, "content": text})
        reply = await self._reply()
        content, calls = reply.get("content"), reply.get("tool_calls")
        content = content if isinstance(content, str) else ""
        function = (
            calls[0].get("function") if isinstance(calls, list) and calls and isinstance(calls[0], dict) else None
        )
        if isinstance(function, dict) and (action := _action(function)) and isinstance(action["args"], dict):
            self._open_call = f"call{len(self._messages):05}"
            called = {"name": action["tool"], "arguments": json.dumps(action["args"])}
            call = {"id": self._open_call, "type": "function", "function": called}
            self._messages.append({"role": "assistant", "content": content, "tool_calls": [call]})
            return action
        # A broken call is kept as text, since services refuse a history that holds one.
        self._open_call = None
        self._messages.append({"role": "assistant", "content": content or json.dumps(function) or "(nothing)"})
        return next(filter(None, map(_action, _json_objects(content))), {})

    async def _reply(self) -> dict[str, Any]:
        import openai

        garbled = 0
        while garbled < _MOST_GARBLED_REPLIES:
            request: dict[str, Any] = {"tools": self._tools} if self._tools else {}
            try:
                response = await self._model.client.chat.completions.with_raw_response.create(
                    model=self._model.name,
                    messages=self._messages,  # type: ignore[arg-type]
                    max_tokens=_MOST_REPLY_TOKENS,
                    **request,
                )
                return dict(json.loads(response.text)["choices"][0]["message"])
            except openai.APIError as error:
                if not self._adapt_to(error):
                    raise ModelError(f"The model's service failed: {shortened(str(error), 300)}") from error
            except (ValueError, TypeError, LookupError):
                garbled += 1
        raise ModelError("The model's service keeps sending replies that are not chat completions. Check API_BASE_URL.")

    def _adapt_to(self, error: Exception) -> bool:
        """Make the request smaller or plainer after a refusal. False if there is nothing left to try."""
        if getattr(error, "status_code", None) not in (400, 413, 422, 500):
            return False
        too_long = any(word in str(error).lower() for word in ("context", "too long", "too large"))
        if too_long and len(self._messages) > 4:
            del self._messages[2:4]  # The oldest action and its result.
            return True
        had_tools, self._tools = bool(self._tools), []
        return had_tools


def _arguments(schema: dict[str, Any]) -> str:
    return ", ".join(name + "?" * (name not in schema.get("required", ())) for name in schema["properties"])


def _json_objects(text: str) -> Iterator[dict[str, Any]]:
    starts = [at for at, character in enumerate(text) if character == "{"]
    for start in starts[:_MOST_OBJECTS_TRIED]:
        try:
            yield json.JSONDecoder(strict=False).raw_decode(text, start)[0]
        except (ValueError, RecursionError):
            continue


def _action(found: dict[str, Any]) -> dict[str, Any] | None:
    """Models write `name` and `arguments` as often as `tool` and `args`."""
    name = found.get("tool") or found.get("name")
    args = found.get("args") or found.get("arguments") or found.get("parameters") or {}
    if isinstance(args, str):
        args = (
            next(_json_objects(args), args) if args.lstrip().startswith("{") and args.rstrip().endswith("}") else args
        )
    return {"tool": name, "args": args} if isinstance(name, str) else None
