"""Finds the tool call in a model's reply, however the model wrote it."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

_MOST_OBJECTS_TRIED, _DEEPEST = 50, 32
_OPENING = re.compile(r'\{\s*"')
_DECODER = json.JSONDecoder(strict=False)  # Models put raw line breaks in strings.


@dataclass(frozen=True)
class Reply:
    message: dict[str, Any]
    """The assistant's message in OpenAI's chat format, with at most one tool call."""
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def __post_init__(self) -> None:
        """Copies the message, which may be the OpenAI client's object or a dict that the policy goes on to change."""
        object.__setattr__(self, "message", dict(to_jsonable_python(self.message, exclude_none=True)))


def call_message(number: int, name: str, arguments: str, content: str = "") -> dict[str, Any]:
    # Mistral's templates take only ids of nine letters and digits.
    call = {"id": f"call{number:05}", "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "content": content, "tool_calls": [call]}


def action_in(text: str) -> dict[str, Any]:
    """Returns the first JSON object in the text that names a tool, or an empty dict."""
    return next(filter(None, map(as_action, objects_in(text))), {})


def as_action(found: object) -> dict[str, Any]:
    """Returns `tool` and `args`, which models also call `name` and `arguments`. It is empty if no tool is named."""
    if not isinstance(found, dict) or not isinstance(name := found.get("tool") or found.get("name"), str):
        return {}
    args = found.get("args") or found.get("arguments") or found.get("parameters") or {}
    if isinstance(args, str):
        with suppress(ValueError, RecursionError):
            args = _DECODER.decode(args) or {}
    return {"tool": name, "args": "nested too deeply" if _is_too_deep(args) else args}


def _is_too_deep(value: object) -> bool:
    """JSON that could just be read may still be too deep to send or to record, and that would void the episode."""
    level = [value]
    for _ in range(_DEEPEST):
        holders = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)]
        level = [item for holder in holders for item in holder]
    return bool(level)


def objects_in(text: str) -> Iterator[object]:
    for opening in itertools.islice(_OPENING.finditer(text), _MOST_OBJECTS_TRIED):
        with suppress(ValueError, RecursionError):
            yield _DECODER.raw_decode(text, opening.start())[0]
