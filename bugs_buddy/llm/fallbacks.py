"""Changes a request that a service has refused, where the refusal says what it cannot take.

A sampling setting is never dropped, and neither is anything for a refusal that is not understood.
"""

from __future__ import annotations

import json
import re
from typing import Any

from bugs_buddy.llm.apis.base import Request
from bugs_buddy.llm.model import Model
from bugs_buddy.llm.refusals import NEEDS_RESPONSES, NO_TOOLS, REPLY_LIMIT, RefusalError
from bugs_buddy.llm.replies import NOTHING
from bugs_buddy.llm.transcript import Transcript

_SMALLEST_LIMIT = 1024
_REASONING_REFUSED = (
    r"invalid .?signature|bound to a different conversation|encrypted.content.{0,60}(verified|decrypted)"
    r"|reasoning\w*\W+ (is|are) (unsupported|not (supported|allowed))|(extra_forbidden|not permitted).*reasoning"
    r"|reasoning.*(extra_forbidden|not permitted)|remove the .?reasoning|items are not persisted"
)
_EMPTY_REPLY_REFUSED = (
    r"content or tool_calls|(assistant|content|text|parts)\b.{0,60}(must not|cannot|can't) be empty"
    r"|non-empty content|content blocks must be non-empty|(empty|must have a) text parameter|at least one parts field"
)


def fall_back(model: Model, request: Request, transcript: Transcript, refusal: RefusalError) -> str | None:
    """Changes the request or the transcript, and says how. Returns None if nothing would help."""
    # Some local servers refuse with a 500, and a router that finds no provider with a 404.
    if refusal.status not in (400, 404, 413, 422, 500) or refusal.is_about_the_key:
        return None
    if request.api == "chat" and refusal.says(NEEDS_RESPONSES):
        if model.api or transcript.exchanges:
            return None
        request.api = "responses"
        return "The model needs OpenAI's Responses API, so that is used. MODEL_API=responses goes there at once."
    if refusal.is_too_long:
        return _fit_context(request, transcript, refusal)
    if refusal.says(REPLY_LIMIT):
        return _fit_limit(request, refusal)
    if refusal.says(_REASONING_REFUSED) and transcript.forget_reasoning():
        return "The service refused the model's earlier reasoning, so that was dropped from the context."
    if refusal.says(_EMPTY_REPLY_REFUSED) and transcript.fill_empty_replies():
        return f"The service refused an earlier reply that had no text, so `{NOTHING}` stands for it."
    if request.api == "responses" and request.include and refusal.says("encrypted.content"):
        request.include = []
        return "The service has no encrypted reasoning for this model, so none is asked for."
    if request.tools and refusal.says(NO_TOOLS) and not _has_called_natively(transcript):
        describe_tools_in_text(request, transcript)
        return (
            "The service takes no tools, so they are described in the system message, and calls are read from the "
            "text. Turn on the server's tool calling, or set MODEL_TOOL_CALLS=text."
        )
    return None


def describe_tools_in_text(request: Request, transcript: Transcript) -> None:
    transcript.instructions = with_tools_in_text(transcript.instructions, request.tools)
    request.tools = []


def with_tools_in_text(instructions: str, tools: list[dict[str, Any]]) -> str:
    if not tools:
        return instructions
    how = 'Call a tool by replying with JSON: {"tool": NAME, "args": {...}}. The tools are:'
    return "\n".join([instructions, "", how, *(json.dumps(tool["function"]) for tool in tools)])


def _has_called_natively(transcript: Transcript) -> bool:
    return any("tool_calls" in each.reply for each in transcript.exchanges)


def _fit_context(request: Request, transcript: Transcript, refusal: RefusalError) -> str | None:
    """Some servers reserve the reply's whole limit in the context. That goes first, since it loses nothing."""
    counts_the_reply = refusal.says(rf"{REPLY_LIMIT}|\b{request.max_tokens}\b.{{0,20}}(completion|output)")
    if counts_the_reply and (note := _lower_limit(request)):
        return note
    if transcript.forget():
        return "The model's context was full, so old steps or part of a result were dropped. The report is kept."
    return _lower_limit(request)


def _fit_limit(request: Request, refusal: RefusalError) -> str | None:
    if request.api == "chat" and request.max_tokens_field == "max_tokens" and refusal.says("max_completion_tokens"):
        request.max_tokens_field = "max_completion_tokens"
        return "The service calls the limit on a reply `max_completion_tokens`, so that name is used."
    named = re.findall(r"(?<![\w.-])(\d{4,6})(?![\w-])( \(exclusive\))?", str(refusal))
    numbers = [int(digits) - 1 if is_exclusive else int(digits) for digits, is_exclusive in named]
    if allowed := [each for each in numbers if _SMALLEST_LIMIT <= each < (request.max_tokens or 0)]:
        request.max_tokens = max(allowed)
        return f"The service allows a reply only {request.max_tokens:,} tokens, which replaces MODEL_MAX_TOKENS."
    return _lower_limit(request)


def _lower_limit(request: Request) -> str | None:
    if request.max_tokens is None:
        return None
    if request.api != "anthropic":
        request.max_tokens = None
        return "The service refused the limit on a reply, so its own limit replaces MODEL_MAX_TOKENS."
    if request.max_tokens < 2 * _SMALLEST_LIMIT:
        return None
    request.max_tokens //= 2  # Anthropic's API needs one.
    return f"The service refused the limit on a reply, so {request.max_tokens:,} tokens replaces MODEL_MAX_TOKENS."
