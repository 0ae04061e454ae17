from __future__ import annotations

import asyncio
from typing import Annotated, ClassVar

from pydantic import Field, StringConstraints

from bugs_buddy.proof.prove import REPLAYS, Finding, Specification, prove
from bugs_buddy.source.callgraph import Symbol, call_graph
from bugs_buddy.tools.base import MAX_NAME_CHARS, ONE_OR_MANY, Context, Tool, ToolResult

Conditions = Annotated[list[Annotated[str, StringConstraints(max_length=2000)]], Field(max_length=20), ONE_OR_MANY]

_MAY_BE_MISUSE = "If no caller would pass this, it is not the bug. Rule it out with a precondition."


class Investigate(Tool):
    """Search for an input on which a function crashes, hangs, or breaks its docstring's examples or your conditions.

    Costs 3 steps.
    """

    cost: ClassVar[int] = 3

    function_name: str = Field(min_length=1, max_length=MAX_NAME_CHARS, description="`f` or `Class.f`.")
    filename: str | None = Field(default=None, max_length=MAX_NAME_CHARS, description="If the name is in several.")
    preconditions: Conditions = Field(default=[], description="Python expressions over the parameters: `n >= 0`.")
    postconditions: Conditions = Field(default=[], description="The same, with `result`: `len(result) == n`.")

    async def run(self, context: Context) -> ToolResult:
        """The data is the Finding, with its certificate."""
        graph = await asyncio.to_thread(call_graph, context.workspace)
        function = graph.find_one(self.function_name, self.filename)
        specification = Specification(preconditions=self.preconditions, postconditions=self.postconditions)
        finding = await prove(context.sandbox, context.workspace, function, specification, context.key)
        return ToolResult(_described(function, finding, bool(self.preconditions)), finding)


def _described(function: Symbol, finding: Finding, has_preconditions: bool) -> str:
    if failure := finding.failure:
        return "\n".join(
            [
                f"Proved a bug in {function.name} ({function.path}), and replayed it in {REPLAYS} fresh sandboxes.",
                *(f"Setup: {statement}" for statement in failure.setup),
                f"Input: {failure.call}",
                f"Expected: {failure.violated}",
                f"Observed: {failure.observed}",
                *[_MAY_BE_MISUSE] * (failure.oracle != "postcondition" and not has_preconditions),
            ]
        )
    tried = f"{finding.valid_inputs} valid inputs and {finding.examples} docstring examples"
    advice = finding.note or "That does not show that it is right: postconditions can say more about what it should do."
    return f"No bug confirmed in {function.name} ({function.path}) after {tried}. {advice}"
