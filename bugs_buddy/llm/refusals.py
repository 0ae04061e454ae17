"""Reads what a service's refusal is about, and names the setting that would cure it.

Services share no codes for these, so the patterns follow the words of OpenAI, Anthropic, Gemini, DeepSeek, OpenRouter,
Groq, Mistral, xAI, Qwen, vLLM, Ollama and llama.cpp.
"""

from __future__ import annotations

import os
import re

from bugs_buddy.core.errors import shortened
from bugs_buddy.llm.model import Model

_TOO_LONG = (
    r"context.{0,12}(length|size|window|limit)|too long|too many tokens|(request|entity|payload).too.large"
    r"|exceeds? the (maximum number of tokens|context)|maximum (model|prompt) length|token limit|tokens \+ "
    r"|reduce the length of the messages|range of input length"
)
REPLY_LIMIT = r"max_(completion_|output_|new_)?tokens|maxoutputtokens"
NO_TOOLS = (
    r"support (native )?(tool|function)|enable-auto-tool-choice|--jinja"
    r"|\b(tools?|function.calling)( use| calling| calls|.choice)?\W* (is |are )?(not supported|unsupported|not enabled)"
    r"|(unsupported|unrecognized|unknown|unexpected)[\w ]*\W+tools\b(?![\[.])"
)
NEEDS_RESPONSES = r"v1/responses|responses api|not a chat model"
_MALFORMED_CALL = r"tool_use_failed|error parsing tool call"
_WRONG_KEY = r"api.key.{0,12}(not valid|invalid|expired)|(invalid|incorrect|valid).api.key"
_NO_CREDIT = r"insufficient.(quota|balance|credit)|credit balance"
_UNKNOWN_MODEL = r"model\b.{0,100}(not found|not exist)|model.not.(found|supported)|(unknown|invalid|valid) model"
# Labels that say nothing, and quotations of the model's words, which could match any pattern.
_UNREAD_FIELDS = ("type", "object", "request_id", "input", "failed_generation")
_MODELS_NAME = "the model's name (MODEL_NAME, --model or `model.name`)"


class RefusalError(Exception):
    """The service gave an error, or no answer. The text has no key in it."""

    def __init__(self, text: str, status: int | None) -> None:
        super().__init__(text)
        self.status = status

    def says(self, pattern: str) -> bool:
        return re.search(pattern, str(self), re.IGNORECASE) is not None

    @property
    def is_about_the_key(self) -> bool:
        return self.status in (401, 403) or (self.status == 400 and self.says(_WRONG_KEY))  # Gemini's is a 400.

    @property
    def is_too_long(self) -> bool:
        return self.status == 413 or self.says(_TOO_LONG)

    @property
    def is_about_a_call(self) -> bool:
        """Whether the request was sound, and the service refuses a call that the model then wrote."""
        return self.status in (400, 500) and self.says(_MALFORMED_CALL)

    def explained(self, model: Model) -> str:
        return f"The model's service failed: {shortened(str(self), 400).rstrip('.')}. {self._cure(model)}"

    def _cure(self, model: Model) -> str:
        if not self.status:
            return f"Check {model.url_setting}. For a slow model, raise MODEL_TIMEOUT or lower MODEL_MAX_TOKENS."
        if self.status in range(300, 400):
            return f"Check {model.url_setting}. Give the final address, since this redirect is not followed."
        if self.is_about_the_key:
            has_unused_token = model.key_setting == "API_KEY" and os.getenv("HF_TOKEN")
            return f"Check {model.key_setting}." + (
                " HF_TOKEN is sent only to Hugging Face." if has_unused_token else ""
            )
        if self.status == 402 or self.says(_NO_CREDIT):
            or_ask_less = ", or lower MODEL_MAX_TOKENS" if self.says(REPLY_LIMIT) else ""
            return f"Add credit to the account of {model.key_setting}{or_ask_less}."
        if self.says("request too large.*tokens per min"):  # Waiting never helps, even though it may come as a 429.
            return f"Lower MODEL_MAX_TOKENS, or raise the rate limit of the account of {model.key_setting}."
        if self.status in (429, 502, 503, 504, 529):
            return "Try again later."
        if self.says(NEEDS_RESPONSES) and model.api == "chat":
            return "Set MODEL_API=responses."
        options = _options_given(model)
        if named := [setting for setting, words in options.items() if self.says(words)]:
            return f"Change or leave out {' and '.join(named)}."
        if self.is_too_long:
            return "Its context is too small for the task. Give the server a longer one, or choose another model."
        if self.says(REPLY_LIMIT):
            return "Change MODEL_MAX_TOKENS."
        if self.status == 404 or self.says(_UNKNOWN_MODEL):
            return f"Check {_MODELS_NAME}, {'MODEL_API, ' if model.api else ''}and {model.url_setting}."
        suspects = [*options, "MODEL_MAX_TOKENS", model.url_setting]
        tools = " If it cannot take tools, set MODEL_TOOL_CALLS=text." if self.says("tool") else ""
        return f"Check {', '.join(suspects)}, and {_MODELS_NAME}.{tools}"


def words_of(body: object) -> str:
    """Joins the texts in an error's JSON. The cause may be in any field, as when a router relays a provider's."""
    texts, unread = [], [body]
    while unread:
        value = unread.pop(0)
        if isinstance(value, dict):
            unread += [each for name, each in value.items() if name not in _UNREAD_FIELDS]
        elif isinstance(value, list):
            unread += value
        elif isinstance(value, str) and value and not value.isdigit():  # A numeric code could pass for a limit.
            texts.append(value)
    return " | ".join(texts)


def is_auth_error(error: Exception) -> bool:
    return isinstance(refusal := error.__cause__, RefusalError) and refusal.is_about_the_key


def _options_given(model: Model) -> dict[str, str]:
    """Returns the sampling settings in use, each with a pattern for a refusal that is about it."""
    options = {}
    if model.temperature is not None:
        options["--temperature (MODEL_TEMPERATURE)"] = "temperature"
    if model.reasoning_effort:
        options["--reasoning-effort (MODEL_REASONING_EFFORT)"] = "effort|thinking|reasoning"
    if model.extra_body:
        options["--extra-body (MODEL_EXTRA_BODY)"] = rf"\b({'|'.join(map(re.escape, model.extra_body))})\b"
    return options
