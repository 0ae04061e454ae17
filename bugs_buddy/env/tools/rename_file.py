"""The `rename_file` tool, which moves a file within the workspace."""

from __future__ import annotations

from bugs_buddy.env.tools.base import BlockingTool, Filename, ToolResult
from bugs_buddy.env.tools.context import Context
from bugs_buddy.env.tools.paths import new_path, removable_path


class RenameFile(BlockingTool):
    """Rename or move one file. Imports are not changed."""

    filename: Filename
    new_filename: Filename

    def run_blocking(self, context: Context) -> ToolResult:
        """The data is the new path."""
        before = context.workspace
        old, new = removable_path(context, self.filename), new_path(context, self.new_filename)
        after = before.with_files({old: None, new: before.files[old]})
        return ToolResult(
            f"Renamed {old} to {new}. Mend any imports that it has or that name it.", new, workspace=after
        )
