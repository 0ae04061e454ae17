"""Sends one request to a model's service. Messages and tools are in OpenAI's format, whichever API it speaks."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import Any

from bugs_buddy.core.errors import shortened
from bugs_buddy.llm.costs import Usage
from bugs_buddy.llm.model import Model

Message = dict[str, Any]
_KEY_REFUSED = (401, 403)


class RefusalError(Exception):
    """The service gave an error, or no answer. The text has no key in it."""

    def __init__(self, text: str, status: int | None) -> None:
        super().__init__(text)
        self.status = status

    def explained(self, model: Model) -> str:
        if self.status in _KEY_REFUSED:
            cure = f"Check {model.key_setting}."
            if model.key_setting == "API_KEY" and os.getenv("HF_TOKEN"):
                cure += " HF_TOKEN is sent only to Hugging Face."
        elif self.status in (429, 502, 503, 504, 529):
            cure = "Try again later."
        elif self.status:
            cure = f"Check {model.url_setting}, and the model's name (--model, MODEL_NAME or `model.name`)."
        else:
            cure = f"Check {model.url_setting}. For a slow model, raise MODEL_TIMEOUT or lower MODEL_MAX_TOKENS."
        return f"The model's service failed: {shortened(str(self), 300).rstrip('.')}. {cure}"


def is_auth_error(error: Exception) -> bool:
    return isinstance(refusal := error.__cause__, RefusalError) and refusal.status in _KEY_REFUSED


@dataclass(frozen=True)
class Completion:
    text: str
    functions: list[object]
    """Each call's name and arguments, in whatever shape they came."""
    usage: Usage


async def complete(model: Model, messages: list[Message], extras: dict[str, Any]) -> Completion:
    """Raises RefusalError, or ValueError, TypeError, LookupError or RecursionError for a reply that is garbled."""
    ask = _ask_anthropic if model.provider == "anthropic" else _ask_openai
    return await ask(model, [{**each, "content": model.redacted(each["content"])} for each in messages], extras)


async def _ask_openai(model: Model, messages: list[Any], extras: dict[str, Any]) -> Completion:
    import openai

    client: Any = model.client
    try:
        response = await client.chat.completions.with_raw_response.create(model=model.name, messages=messages, **extras)
    except openai.APIError as error:
        raise _refusal(model, error) from None
    body = _decoded(model, response.text)
    message = dict((choice := body["choices"][0])["message"])
    if choice.get("finish_reason") == "error":  # A router's way to say that its provider failed.
        raise ValueError
    calls, usage = message.get("tool_calls"), body.get("usage")
    prompt, cached = _count(usage, "prompt_tokens"), _count(usage, "prompt_tokens_details", "cached_tokens")
    return Completion(
        _text_of(message.get("content")),
        [call.get("function") for call in calls if isinstance(call, dict)] if isinstance(calls, list) else [],
        Usage(prompt, _count(usage, "completion_tokens"), min(cached, prompt)),
    )


async def _ask_anthropic(model: Model, messages: list[Message], extras: dict[str, Any]) -> Completion:
    import anthropic

    request: dict[str, Any] = {"system": messages[0]["content"], "messages": list(map(_for_anthropic, messages[1:]))}
    if functions := [tool["function"] for tool in extras.get("tools", ())]:
        request["tools"] = [
            {"name": each["name"], "description": each["description"], "input_schema": each["parameters"]}
            for each in functions
        ]
        request["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True}
    request["messages"][-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
    client: Any = model.client
    try:
        response = await client.messages.with_raw_response.create(
            model=model.name, max_tokens=model.max_tokens, **request
        )
    except anthropic.APIError as error:
        raise _refusal(model, error) from None
    body = _decoded(model, response.http_response.text)
    blocks, usage = [dict(block) for block in body["content"]], body.get("usage")
    read, written = _count(usage, "cache_read_input_tokens"), _count(usage, "cache_creation_input_tokens")
    return Completion(
        _text_of(blocks),
        [{"name": b.get("name"), "arguments": b.get("input")} for b in blocks if b.get("type") == "tool_use"],
        Usage(_count(usage, "input_tokens") + read + written, _count(usage, "output_tokens"), read, written),
    )


def _for_anthropic(message: Message) -> Message:
    text = message["content"]
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": text}
        return {"role": "user", "content": [result]}
    blocks: list[Any] = [{"type": "text", "text": text}] if text.strip() else []  # It refuses a blank one.
    for call in message.get("tool_calls", ()):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    return {"role": message["role"], "content": blocks or [{"type": "text", "text": "(nothing)"}]}


def _refusal(model: Model, error: Exception) -> RefusalError:
    return RefusalError(model.redacted(str(error), however_short=True), getattr(error, "status_code", None))


def _decoded(model: Model, text: str) -> Any:
    """Parses a response and removes the key. The JSON is normalised first, since escapes could hide the key."""
    return json.loads(model.redacted(json.dumps(json.loads(text))))


def _text_of(content: object) -> str:
    if isinstance(content, list):
        content = "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


def _count(found: object, *keys: str) -> int:
    for key in keys:
        found = found.get(key) if isinstance(found, dict) else None
    return max(found, 0) if isinstance(found, int) else 0
