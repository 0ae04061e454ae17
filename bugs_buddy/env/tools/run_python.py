from __future__ import annotations

from typing import ClassVar

from pydantic import Field

from bugs_buddy.env.tools.base import MAX_SNIPPET_CHARS, Context, Tool, ToolResult
from bugs_buddy.languages.python.guest.jobs import RunSnippet


class RunPython(Tool):
    """Run Python beside the codebase and show what it prints. It has no network, and writes only temporary files."""

    runs_code: ClassVar[bool] = True

    code: str = Field(min_length=1, max_length=MAX_SNIPPET_CHARS)

    async def run(self, context: Context) -> ToolResult:
        run = await context.sandbox.run(context.workspace, RunSnippet(self.code))
        ending = f"The code {run.complaint}." if run.value is None else ""
        text = "\n".join(filter(None, [run.output.rstrip("\n"), ending])) or "The code printed nothing."
        return ToolResult(text, success=run.value is not None, see_more=lambda _: "Print less.", keep_end=True)
