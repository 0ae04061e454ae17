"""Keeps what has been said in a conversation, and shortens it when it grows too long."""

from __future__ import annotations

from dataclasses import dataclass, field

from bugs_buddy.core.errors import shortened
from bugs_buddy.llm.services import Message

_SHORTEST_CUT_MESSAGE = 1000
_NEWEST_KEPT_WHOLE = 3
_LONGEST_SUMMARY = 200


@dataclass
class Step:
    reply: Message
    result: str = ""
    """What the model was told in answer. It may be changed later."""
    remarks: list[str] = field(default_factory=list)
    """Shown after the result, and never pruned or forgotten."""


class Transcript:
    def __init__(self, instructions: str) -> None:
        self._instructions = instructions
        self.opening = Step({})
        self.steps: list[Step] = []

    @property
    def newest(self) -> Step:
        return self.steps[-1] if self.steps else self.opening

    def messages(self) -> list[Message]:
        messages: list[Message] = [{"role": "system", "content": self._instructions}]
        for step in (self.opening, *self.steps):
            calls = step.reply.get("tool_calls")
            answering = {"role": "tool", "tool_call_id": calls[0]["id"]} if calls else {"role": "user"}
            messages += filter(None, [step.reply, {**answering, "content": "\n\n".join([step.result, *step.remarks])}])
        return [{**each, "content": sendable(each["content"])} for each in messages]

    def prune(self, most_chars: int) -> None:
        """Cuts old results to their first and last lines. It goes to half the limit, as each cut spoils the cache."""
        if (size := sum(len(step.result) for step in self.steps)) <= most_chars:
            return
        for step in self.steps[:-_NEWEST_KEPT_WHOLE]:
            if size > most_chars // 2 and len(step.result) > 3 * _LONGEST_SUMMARY:
                lines = [shortened(line, _LONGEST_SUMMARY) for line in step.result.strip().split("\n")]
                summary = "\n".join([lines[0], "[Old output was pruned. Ask again to see it.]", *lines[1:][-1:]])
                size, step.result = size - len(step.result) + len(summary), summary

    def forget(self) -> bool:
        """Drops the oldest action and its result, or else half of the only result. False if nothing can go."""
        if len(self.steps) > 1:
            self.opening.remarks += self.steps.pop(0).remarks
        elif self.steps and len(result := self.newest.result) > _SHORTEST_CUT_MESSAGE:
            self.newest.result = shortened(result, len(result) // 2)
        else:
            return False
        return True


def sendable(text: str) -> str:
    """Half of a surrogate pair cannot be put in a request."""
    return text.encode(errors="backslashreplace").decode()
