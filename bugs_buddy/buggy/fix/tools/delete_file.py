from __future__ import annotations

from bugs_buddy.buggy.fix.tools.base import Filename, ProjectTool
from bugs_buddy.buggy.fix.tools.paths import removable
from bugs_buddy.env.tools.base import Context, ToolResult


class DeleteFile(ProjectTool):
    """Delete one file."""

    filename: Filename

    def _result(self, context: Context) -> ToolResult:
        """The data is the file's path."""
        path = removable(context.workspace, self.filename)
        return ToolResult(f"Deleted {path}.", path, workspace=context.workspace.with_files({path: None}))
