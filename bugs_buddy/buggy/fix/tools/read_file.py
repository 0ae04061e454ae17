from __future__ import annotations

from bugs_buddy.buggy.fix.tools.base import Filename, in_project_terms
from bugs_buddy.env.tools import read_file
from bugs_buddy.env.tools.base import Context, ToolResult


class ReadFile(read_file.ReadFile):
    """Show a file with line numbers."""

    filename: Filename

    async def run(self, context: Context) -> ToolResult:
        with in_project_terms():
            return await super().run(context)
