"""Adds up what a model's replies cost, and enforces the caps on turns and money."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Literal

from pydantic import BaseModel

from bugs_buddy.core.errors import counted
from bugs_buddy.llm.model import Model

Cap = Literal["turns", "cost", "tokens"]
# Where the price is unknown, a cap in dollars becomes one in tokens at this price, that of a mid-sized hosted model.
_TOKENS_A_DOLLAR = 1_000_000 / 3


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    """This includes the tokens that were read from or written to the service's cache."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class CostReport(BaseModel):
    model: str | None = None
    turns: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    total_cost_usd: float | None = 0.0
    """None where the model's price is not known."""
    max_cost_usd: float | None = None
    max_tokens: int | None = None
    """The cap that replaces `max_cost_usd` if the price is not known."""
    tokens_estimated: bool = False
    """Whether some counts are estimates, because the service gave none."""
    stopped_by: Cap | None = None
    """The cap that last ended a conversation."""

    @property
    def summary(self) -> str:
        if not self.model:
            return "No model was used."
        about = "about " if self.tokens_estimated else ""
        tokens = f"{about}{self.input_tokens:,} tokens in and {self.output_tokens:,} out"
        cost = "price unknown" if self.total_cost_usd is None else f"${self.total_cost_usd:.4f}"
        return f"{self.model}: {counted(self.turns, 'turn')}, {tokens}, {cost}."

    def explained(self, cap: Cap) -> str:
        if cap == "turns":
            return "The model ran out of turns."
        if cap == "cost":
            return f"The model stopped at the cost cap of ${self.max_cost_usd:g}. `model.max_cost_usd` raises it."
        return (
            f"The model stopped at {self.max_tokens:,} tokens. Its price is unknown, so these stand for the cost cap "
            f"of ${self.max_cost_usd:g}. `model.max_cost_usd` raises it."
        )


class Budget:
    """Limits turns and money. Several conversations may share one, and may run at once."""

    def __init__(self, model: Model, max_cost_usd: float | None = None, max_turns: int | None = None) -> None:
        self._model, self._max_turns = model, max_turns
        self._sharing: list[Budget] = []
        self.report = CostReport(model=model.name, max_cost_usd=max_cost_usd)
        if price_of(model, Usage()) is None:
            self.report.total_cost_usd = None
            self.report.max_tokens = None if max_cost_usd is None else round(max_cost_usd * _TOKENS_A_DOLLAR)

    def shared_with(self, model: Model) -> Budget:
        """Returns a budget for another model. What either spends counts toward the one cap on money."""
        other = Budget(model, self.report.max_cost_usd)
        other._sharing.append(self)
        self._sharing.append(other)
        return other

    @property
    def _dollars(self) -> float:
        report = self.report
        if report.total_cost_usd is None:
            return (report.input_tokens + report.output_tokens) / _TOKENS_A_DOLLAR
        return report.total_cost_usd

    @property
    def turns_left(self) -> int | None:
        return None if self._max_turns is None else self._max_turns - self.report.turns

    def take_turn(self, prompt_tokens: int) -> Cap | None:
        """Counts a turn, or else returns the cap that a prompt of about this size would pass."""
        report, elsewhere = self.report, sum(each._dollars for each in self._sharing)
        if self.turns_left is not None and self.turns_left <= 0:
            return "turns"
        if report.max_tokens is not None:
            if (
                report.input_tokens + report.output_tokens + prompt_tokens
                > report.max_tokens - elsewhere * _TOKENS_A_DOLLAR
            ):
                return "tokens"
        elif report.max_cost_usd is not None:
            expected = (report.total_cost_usd or 0) + (price_of(self._model, Usage(prompt_tokens)) or 0)
            if expected + elsewhere > report.max_cost_usd:
                return "cost"
        report.turns += 1
        return None

    def charge(self, counted: Usage, estimated: Usage) -> None:
        report, usage = self.report, counted if counted.input_tokens else estimated
        report.tokens_estimated |= usage is estimated
        report.input_tokens += usage.input_tokens
        report.output_tokens += usage.output_tokens
        if report.total_cost_usd is not None:
            report.total_cost_usd = round(report.total_cost_usd + (price_of(self._model, usage) or 0), 8)


def price_of(model: Model, usage: Usage) -> float | None:
    """Returns dollars, from the table that genai-prices ships. At an unknown address, it is the list price."""
    try:
        import genai_prices
    except ImportError:
        return None
    tokens = genai_prices.Usage(**asdict(usage))
    for url in (str(model.client.base_url), None):
        with suppress(LookupError, ValueError):
            return float(genai_prices.calc_price(tokens, model.name, provider_api_url=url).total_price)
    return None
