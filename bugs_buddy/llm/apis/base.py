"""Defines what is asked of a model and what it answers, whichever API its service speaks."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from bugs_buddy.llm.costs import Usage
from bugs_buddy.llm.model import Api
from bugs_buddy.llm.replies import Message

REFUSED_CALL = "refused_call"
"""Our own finish reason, for a reply that the service turned into an error because of a malformed call."""


@dataclass
class Request:
    """The parts of a request, besides its messages, that a fallback may change."""

    api: Api
    tools: list[dict[str, Any]]
    """They are in OpenAI's chat format."""
    max_tokens: int | None
    max_tokens_field: str = "max_tokens"
    include: list[str] = field(default_factory=lambda: ["reasoning.encrypted_content"])
    """What the Responses API is asked to add to a reply."""


@dataclass(frozen=True)
class Completion:
    message: Message
    """It is in OpenAI's chat format, and its `content` is text. Its calls may be malformed."""
    usage: Usage
    finish_reason: str
    is_cut_short: bool
    is_from_ollama: bool = False


def text_of(parts: object, key: str = "text") -> str:
    """Returns some text as it is, or joins the text under `key` in a list of parts."""
    if isinstance(parts, list):
        return "".join(text_of(part.get(key)) for part in parts if isinstance(part, dict))
    return parts if isinstance(parts, str) else ""


def count_of(found: object, *keys: str) -> int:
    for key in keys:
        found = found.get(key) if isinstance(found, dict) else None
    return max(found, 0) if isinstance(found, int) else 0


def extra_body(ours: dict[str, Any], users: dict[str, Any]) -> dict[str, Any]:
    """Returns the fields that are set. The user's win, and are merged with ours where both are objects."""
    body = {name: value for name, value in ours.items() if value is not None}
    for name, value in users.items():
        are_objects = isinstance(value, dict) and isinstance(body.get(name), dict)
        body[name] = body[name] | value if are_objects else value
    return body
