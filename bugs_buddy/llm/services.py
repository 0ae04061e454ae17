"""Sends one request to a model's service, and keeps the key out of what comes back."""

from __future__ import annotations

import importlib
import json
from typing import Any

from bugs_buddy.llm.apis import anthropic_messages, chat_completions, responses
from bugs_buddy.llm.apis.base import REFUSED_CALL, Completion, Request, text_of
from bugs_buddy.llm.costs import Usage
from bugs_buddy.llm.model import Model
from bugs_buddy.llm.refusals import RefusalError, words_of
from bugs_buddy.llm.replies import Message

_APIS: dict[str, Any] = {"chat": chat_completions, "responses": responses, "anthropic": anthropic_messages}


class GarbledError(Exception):
    """The service answered, but not with a reply. If it said why, the cause is a RefusalError."""


async def complete(model: Model, messages: list[Message], request: Request) -> Completion:
    """Raises RefusalError or GarbledError."""
    api, sdk = _APIS[request.api], importlib.import_module(model.provider)
    refusal = None
    try:
        response = await api.send(model.client, model, messages, request)
    except sdk.APIError as error:
        # OpenAI's SDK puts only one field of the body in its own message.
        status, words = getattr(error, "status_code", None), words_of(error.body)
        refusal = _refusal(model, f"Error code: {status} - {words}" if status and words else str(error), status)
        if not refusal.is_about_a_call:
            raise refusal from None
        # That is the model's mistake, and must not void its episode. Groq gives back what the model wrote.
        written = text_of(error.body.get("failed_generation")) if isinstance(error.body, dict) else ""
        return Completion({"content": model.redacted(written)}, Usage(), REFUSED_CALL, is_cut_short=False)
    try:
        # The JSON is normalised first, since escapes could hide the key.
        body = json.loads(model.redacted(json.dumps(json.loads(response.http_response.text))))
        # A router that has already sent its 200 puts its provider's refusal in the body.
        if failure := body.get("error"):
            code = failure.get("code") if isinstance(failure, dict) else None
            refusal = _refusal(model, words_of(failure) or str(failure), code if code in range(400, 600) else 400)
            if code in range(400, 429):  # Any other may pass, so it is tried again.
                raise refusal
        completion: Completion = api.read(body)
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
        raise GarbledError from refusal
    return completion


def _refusal(model: Model, text: str, status: int | None) -> RefusalError:
    return RefusalError(model.redacted(text, however_short=True), status)
