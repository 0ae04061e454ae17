"""The `delete_file` tool, which removes a file from the workspace."""

from __future__ import annotations

from bugs_buddy.env.tools.base import BlockingTool, Filename, ToolResult
from bugs_buddy.env.tools.context import Context
from bugs_buddy.env.tools.paths import removable_path


class DeleteFile(BlockingTool):
    """Delete one file."""

    filename: Filename

    def run_blocking(self, context: Context) -> ToolResult:
        """The data is the file's path."""
        path = removable_path(context, self.filename)
        return ToolResult(f"Deleted {path}.", path, workspace=context.workspace.with_files({path: None}))
