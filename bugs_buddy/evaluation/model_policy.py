"""Defines the policy that asks a language model for each action."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bugs_buddy.core.errors import ModelError
from bugs_buddy.env.prompts import INSTRUCTIONS, episode_tools, instructions_for, opening_text, step_text
from bugs_buddy.evaluation.play import Play
from bugs_buddy.llm.chat import MOST_TRIES, Chat
from bugs_buddy.llm.costs import Budget
from bugs_buddy.llm.model import Model
from bugs_buddy.llm.replies import Reply


@dataclass(frozen=True)
class ModelPolicy:
    model: Model
    instructions: str = INSTRUCTIONS
    """Left as it is, a writer gets the instructions for a writer."""
    tools: Sequence[str] | None = None
    """The same as the episode's `tools` option."""
    budget: Budget | None = None
    """The limit on cost, which all the episodes share."""

    async def __call__(self, play: Play) -> None:
        async def act(action: dict[str, Any], reply: Reply | None) -> str:
            # A reply with no action in it costs a step, and the observation says what one looks like.
            return step_text(await play.act(action, reply))

        seen = play.observation
        tools = episode_tools(seen, {"tools": self.tools, **play.options})
        # Nothing is pruned, so that a trajectory holds what the model saw. The episode has its own limits.
        patience = min(MOST_TRIES, seen.steps_remaining)
        instructions = instructions_for(seen) if self.instructions == INSTRUCTIONS else self.instructions
        play.chat = Chat(self.model, instructions, tools, self.budget, prune_above=None, patience=patience)
        await play.chat.run(opening_text(seen), act)
        # `act` does not return at an episode's end, so the cap was reached. That is an error, and not a score of 0.
        raise ModelError("The model reached the cost cap. Raise --max-cost, and go on with the same --out.")
