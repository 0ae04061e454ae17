"""The `run_javascript` tool, which runs a model's code on the project's own runtime."""

from __future__ import annotations

from typing import ClassVar

from pydantic import Field

from bugs_buddy.env.tools.base import MAX_SNIPPET_CHARS, Tool, ToolResult
from bugs_buddy.env.tools.context import Context
from bugs_buddy.env.tools.run_python import run_snippet


class RunJavascript(Tool):
    """Run JavaScript or TypeScript in the project's top folder, and show what it prints. It has no network."""

    runs_code: ClassVar[bool] = True

    code: str = Field(min_length=1, max_length=MAX_SNIPPET_CHARS)

    async def run(self, context: Context) -> ToolResult:
        return await run_snippet(await context.runner(".ts"), context.workspace, self.code)
