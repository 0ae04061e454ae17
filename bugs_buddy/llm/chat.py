"""Runs the agent loop: ask the model, do what it says, and tell it what happened."""

from __future__ import annotations

import itertools
import json
import logging
from collections.abc import Awaitable, Callable
from typing import Any, Literal

from bugs_buddy.core.errors import ModelError, counted
from bugs_buddy.llm.actions import Action
from bugs_buddy.llm.apis.base import REFUSED_CALL, Completion, Request
from bugs_buddy.llm.costs import Budget, Cap, Usage
from bugs_buddy.llm.fallbacks import describe_tools_in_text, fall_back
from bugs_buddy.llm.model import Model
from bugs_buddy.llm.refusals import RefusalError
from bugs_buddy.llm.replies import RAW_CONTENT, Call, Reply, new_call_id, read_reply, reasoning_of
from bugs_buddy.llm.services import GarbledError, complete
from bugs_buddy.llm.transcript import Exchange, Step, Transcript
from bugs_buddy.llm.trimming import TRIMMING_NOTE, TrimWatch

log = logging.getLogger("bugs_buddy")
Act = Callable[[Action, Reply | None], Awaitable[str | None]]
"""Takes an action, which is empty if the reply held none, and the reply if this is its first action.

Returns what to tell the model, or None to finish.
"""
Ending = Literal["finished"] | Cap

MOST_TRIES = 3
_CHARS_A_TOKEN = 4
_MOST_CHARS_OF_RESULTS = 80_000  # About 20,000 tokens, which every later turn pays for again.
CUT_SHORT = "Your reply was cut short by the limit on its length. Think less, and act sooner.\n"
_FILTERED = ("content_filter", "refusal")
ONLY_THOUGHT = "This call was not made, since it was inside your thinking."
_OVERTAKEN = "This call was not made, since there is a remark above that may change your plan."


class Chat:
    """One conversation with a model.

    Args:
        tools: The tools, in OpenAI's chat format.
        prune_above: Old results are pruned once they total this many characters.
        patience: How many replies in a row may hold only thought. That means a bad setting, so the last is an error.

    Attributes:
        turns: How many actions have been taken.
        replies: Every reply that was paid for, in order, even one that was asked for again.
        fallbacks: A sentence for each way in which the conversation departed from what was asked for.
    """

    def __init__(
        self,
        model: Model,
        instructions: str,
        tools: list[dict[str, Any]],
        budget: Budget | None = None,
        *,
        prune_above: int | None = _MOST_CHARS_OF_RESULTS,
        patience: int = MOST_TRIES,
    ) -> None:
        self._model, self._budget, self._prune_above, self._patience = model, budget, prune_above, patience
        self.transcript = Transcript(instructions, model.redacted)
        self.request = Request(model.first_api, tools, model.max_tokens)
        if model.text_calls:
            describe_tools_in_text(self.request, self.transcript)
        self.turns = 0
        self.replies: list[Reply] = []
        self.fallbacks: list[str] = []
        self._watch = TrimWatch(self.transcript)
        self._new_ids = map(new_call_id, itertools.count(1))
        self._thoughts_in_a_row = 0
        self._has_called = False

    async def run(
        self, opening: str, act: Act, max_turns: int | None = None, *, max_replies: int | None = None
    ) -> Ending:
        """Runs until `act` finishes or a cap is reached. Raises ModelError if no usable reply can be had."""
        self.transcript.newest.result = opening
        while True:
            if self._prune_above:
                self.transcript.prune(self._prune_above)
            if cap := self._take_turn(self.turns == max_turns or len(self.transcript.exchanges) == max_replies):
                return cap
            reply, calls = await self._next_reply()
            if not await self._answer(reply, calls, act, max_turns):
                return "finished"

    def _take_turn(self, is_out_of_turns: bool) -> Cap | None:
        cap: Cap | None = "turns" if is_out_of_turns else None
        if self._budget and (cap := cap or self._budget.take_turn(self._prompt_tokens())):
            self._budget.report.stopped_by = cap
        return cap

    async def _answer(self, reply: Reply, calls: list[Call], act: Act, max_turns: int | None) -> bool:
        """Makes each of a reply's calls in order. Returns False if `act` finished."""
        self.transcript.exchanges.append(exchange := Exchange(reply.message))
        self._check_that_it_answers(reply, calls)
        self._warn_if_it_never_calls(reply, calls)
        unreported: Reply | None = reply
        for call in calls or [Call({})]:
            if self.turns == max_turns:
                break
            is_overtaken = any(each.remarks for each in exchange.steps)
            exchange.steps.append(step := Step(call.id))
            if call.is_thought:
                self._note(
                    "The server took a call from inside a thought, and it was not made. Turn on its reasoning parser."
                )
                step.result = ONLY_THOUGHT
            elif is_overtaken:
                step.result = _OVERTAKEN
            else:
                self.turns += 1
                if (text := await act(call.action, unreported)) is None:
                    return False
                step.result = CUT_SHORT + text if reply.truncated and not call.action else text
                unreported = None
        return True

    def _check_that_it_answers(self, reply: Reply, calls: list[Call]) -> None:
        """Raises once too many replies in a row have ended in thought, or in a call that was cut short."""
        has_called = any(call.action for call in calls) if reply.truncated else bool(calls)
        self._thoughts_in_a_row = 0 if has_called or reply.text else self._thoughts_in_a_row + 1
        if self._thoughts_in_a_row < self._patience:
            return
        times = counted(self._thoughts_in_a_row, "time")
        if reply.truncated:
            raise ModelError(
                f"The model's reply was cut short before it could act, {times} in a row. Raise MODEL_MAX_TOKENS "
                f"(--max-tokens), which is {self._model.max_tokens:,}, or the server's context. Or lower the "
                "reasoning effort."
            )
        raise ModelError(
            f"The model's reply held only reasoning, {times} in a row. Check MODEL_NAME, and that the server's "
            "reasoning and tool parsers suit that model. Or set MODEL_TOOL_CALLS=text."
        )

    def _warn_if_it_never_calls(self, reply: Reply, calls: list[Call]) -> None:
        """A server that ignores tools, or cannot read a model's calls, looks just like a weak model."""
        self._has_called |= bool(calls)
        if self._has_called or reply.truncated:
            return
        if self.request.tools and len(self.transcript.exchanges) == self._patience:
            self._warn(
                "The model's replies hold no tool call. If the server ignores tools, or cannot read this model's "
                "calls, turn on its tool parser, or set MODEL_TOOL_CALLS=text."
            )

    async def _next_reply(self) -> tuple[Reply, list[Call]]:
        for tries_left in reversed(range(MOST_TRIES)):
            completion = await self._completion()
            message, calls = read_reply(completion.message, completion.is_cut_short, self._new_ids)
            usage = completion.usage
            reply = Reply(message, usage.input_tokens, usage.output_tokens, completion.is_cut_short)
            self.replies.append(reply)
            if self._has_lost_the_opening(completion):
                return await self._next_reply()
            if reply.truncated:
                self._warn("A reply was cut short by the limit on tokens. MODEL_MAX_TOKENS raises that.")
            if completion.finish_reason in _FILTERED:
                self._note("The service's content filter stopped a reply.")
            if completion.finish_reason == REFUSED_CALL:
                self._note("The service refused a call that the model wrote. What it gave back of that is the reply.")
            if calls or reply.truncated or message["content"].strip() or reasoning_of(message):
                return reply, calls
            if tries_left:
                self._note("The service sent an empty reply, so it was asked again.")
        raise ModelError(
            f"The model's replies are empty, with the finish reason {completion.finish_reason or 'missing'!r}. Check "
            f"MODEL_NAME, MODEL_MAX_TOKENS and {self._model.url_setting}. If the server cannot read this model's tool "
            "calls, set MODEL_TOOL_CALLS=text."
        )

    def _has_lost_the_opening(self, completion: Completion) -> bool:
        """Guards the opening from now on if the server trims, and says whether this reply was written without it."""
        count, was_guarded = completion.usage.input_tokens, self.transcript.repeats_opening
        is_trimmed = self.request.api == "chat" and self._watch.is_trimmed(count)
        if is_trimmed and was_guarded:
            self._watch.forget_what_was_trimmed(count)
        if is_trimmed or completion.is_from_ollama:
            self.transcript.repeats_opening = True
            self._note(TRIMMING_NOTE)
        return is_trimmed and not was_guarded

    async def _completion(self) -> Completion:
        garbled, cause = 0, None
        while garbled < MOST_TRIES:
            try:
                completion = await complete(self._model, self.transcript.messages(), self.request)
            except RefusalError as refusal:
                if not (note := fall_back(self._model, self.request, self.transcript, refusal)):
                    raise ModelError(refusal.explained(self._model)) from refusal
                self._note(note)
            except GarbledError as error:
                garbled, cause = garbled + 1, error.__cause__
            else:
                if self._budget:
                    written = _tokens_in(completion.message | {RAW_CONTENT: ""})
                    self._budget.charge(completion.usage, estimated=Usage(self._prompt_tokens(), written))
                return completion
        if isinstance(cause, RefusalError):
            raise ModelError(cause.explained(self._model)) from cause
        raise ModelError(
            f"The model's service keeps sending replies that are not chat completions. Check {self._model.url_setting}."
        )

    def _note(self, fallback: str) -> None:
        if fallback not in self.fallbacks:
            self.fallbacks.append(fallback)
        self._warn(fallback)

    def _warn(self, warning: str) -> None:
        """Tells the user once, however many conversations the model has."""
        if warning not in self._model.warned:
            self._model.warned.add(warning)
            log.warning(warning)

    def _prompt_tokens(self) -> int:
        return _tokens_in([self.transcript.messages(), self.request.tools])


def _tokens_in(sent: object) -> int:
    return len(json.dumps(sent, ensure_ascii=False)) // _CHARS_A_TOKEN
