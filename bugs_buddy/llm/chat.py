"""Runs the agent loop: ask the model, do what it says, and tell it what happened."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from typing import Any, Literal

from bugs_buddy.core.errors import ModelError
from bugs_buddy.llm.actions import Reply, action_in, as_action, call_message
from bugs_buddy.llm.costs import Budget, Cap, Usage
from bugs_buddy.llm.model import Model
from bugs_buddy.llm.services import Completion, RefusalError, complete
from bugs_buddy.llm.transcript import Step, Transcript, sendable

Act = Callable[[dict[str, Any], Reply], Awaitable[str | None]]
"""Takes the action, which is empty if the reply held none. Returns what to tell the model, or None to finish."""
Ending = Literal["finished"] | Cap

_MOST_GARBLED_REPLIES = 3
_CHARS_A_TOKEN = 4
_MOST_CHARS_OF_RESULTS = 80_000  # About 20,000 tokens, which every later turn pays for again.
_TOO_LONG = ("context", "too long", "too large")
_IN_TEXT = '\n\nYou can also call a tool by replying with JSON: {"tool": NAME, "args": {...}}. The tools are:\n'


class Chat:
    def __init__(
        self,
        model: Model,
        instructions: str,
        tools: list[dict[str, Any]],
        budget: Budget | None = None,
        *,
        prune_above: int | None = _MOST_CHARS_OF_RESULTS,
        every_call: bool = False,
    ) -> None:
        """`tools` are in OpenAI's format. With `every_call`, each of a reply's calls is a turn, not just the first."""
        self._every_call = every_call
        self._model, self._budget, self._prune_above = model, budget, prune_above
        functions = [tool["function"] for tool in tools]
        self._names = {each["name"] for each in functions}
        self._optional_fields: dict[str, Any] = {"max_tokens": model.max_tokens} | ({"tools": tools} if tools else {})
        """The fields of a request that are dropped if the service refuses them."""
        usage = "\n".join(f"{f['name']}({_usage(f['parameters'])}): {f['description']}" for f in functions)
        self.transcript = Transcript(instructions + (_IN_TEXT + usage if tools else ""))
        self.turns = 0
        self._calls_made = 0

    async def run(self, opening: str, act: Act, max_turns: int | None = None) -> Ending:
        """Runs until `act` finishes or a cap is reached. Raises ModelError if the service keeps failing."""
        text: str | None = opening
        waiting: list[object] = []
        while text is not None:
            self.transcript.newest.result = text
            if self._prune_above:
                self.transcript.prune(self._prune_above)
            # Calls that were made before the user's remark may no longer be wanted.
            if waiting and self.turns != max_turns and not self.transcript.newest.remarks:
                completion = Completion("", waiting, Usage())
            elif cap := self._take_turn(max_turns):
                return cap
            else:
                completion = await self._completion()
            waiting = completion.functions[1:] if self._every_call else []
            action, message = self._parse_reply(completion)
            self.turns += 1
            self.transcript.steps.append(Step(message))
            text = await act(action, Reply(message, completion.usage.input_tokens, completion.usage.output_tokens))
        return "finished"

    def _take_turn(self, max_turns: int | None) -> Cap | None:
        cap: Cap | None = "turns" if max_turns is not None and self.turns >= max_turns else None
        if self._budget and (cap := cap or self._budget.take_turn(self._prompt_tokens())):
            self._budget.report.stopped_by = cap
        return cap

    def _parse_reply(self, completion: Completion) -> tuple[dict[str, Any], dict[str, Any]]:
        """Returns the action in a reply, and the message to keep in the transcript."""
        text, function = sendable(completion.text), next(iter(completion.functions), None)
        action = as_action(function)
        if action and action["tool"] in self._names and isinstance(action["args"], dict):
            self._calls_made += 1
            return action, call_message(self._calls_made, action["tool"], json.dumps(action["args"]), text)
        # A broken call is kept as text, since services refuse a history that holds one.
        kept = "\n".join(filter(None, [text, json.dumps(function) if function else ""]))
        return action_in(text) or action, {"role": "assistant", "content": kept or "(nothing)"}

    async def _completion(self) -> Completion:
        garbled = 0
        while garbled < _MOST_GARBLED_REPLIES:
            try:
                completion = await complete(self._model, self.transcript.messages(), self._optional_fields)
            except RefusalError as refusal:
                if not self._adapt_to(refusal):
                    raise ModelError(refusal.explained(self._model)) from refusal
            except (ValueError, TypeError, LookupError, RecursionError):
                garbled += 1
            else:
                if self._budget:
                    written = _tokens_in([completion.text, completion.functions])
                    self._budget.charge(completion.usage, estimated=Usage(self._prompt_tokens(), written))
                return completion
        raise ModelError(
            f"The model's service keeps sending replies that are not chat completions. Check {self._model.url_setting}."
        )

    def _adapt_to(self, refusal: RefusalError) -> bool:
        """Makes the request smaller or plainer. Returns False if there is nothing left to try."""
        status, complaint = refusal.status, str(refusal).lower()
        # Some local servers refuse with a 500. One that names nothing in the request is an outage.
        is_explained = any(word in complaint for word in ("tool", "max_tokens", *_TOO_LONG))
        if status not in (400, 413, 422) and not (status == 500 and is_explained):
            return False
        is_too_long = status == 413 or any(word in complaint for word in _TOO_LONG)
        if self._model.provider == "anthropic":  # It has no plainer request.
            return is_too_long and self.transcript.forget()
        if "max_tokens" in complaint and self._optional_fields.pop("max_tokens", None):
            if "max_completion_tokens" in complaint and not is_too_long:  # OpenAI's newer name for it.
                self._optional_fields["max_completion_tokens"] = self._model.max_tokens
            return True
        if is_too_long and self.transcript.forget():
            return True
        return any(self._optional_fields.pop(name, None) for name in ("tools", "max_tokens", "max_completion_tokens"))

    def _prompt_tokens(self) -> int:
        return _tokens_in([self.transcript.messages(), self._optional_fields])


def _tokens_in(sent: object) -> int:
    return len(json.dumps(sent, ensure_ascii=False)) // _CHARS_A_TOKEN


def _usage(schema: dict[str, Any]) -> str:
    return ", ".join(
        name if name in schema.get("required", ()) else f"{name}?" for name in schema.get("properties", ())
    )
