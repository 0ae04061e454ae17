"""An oracle plug: an amount of money never has a fraction of a cent."""

from bugs_buddy import Execution


class WholeCents:
    name = "whole_cents"

    def detect(self, execution: Execution) -> str | None:
        is_money = any(word in execution.function for word in ("price", "total", "fee", "tax"))
        if is_money and isinstance(execution.result, float) and round(execution.result, 2) != execution.result:
            return "an amount is a whole number of cents"
        return None
