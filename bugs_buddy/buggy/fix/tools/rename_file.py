from __future__ import annotations

from bugs_buddy.buggy.fix.tools.base import Filename, ProjectTool
from bugs_buddy.buggy.fix.tools.paths import new_path, removable
from bugs_buddy.env.tools.base import Context, ToolResult


class RenameFile(ProjectTool):
    """Rename or move one file. Imports are not changed."""

    filename: Filename
    new_filename: Filename

    def _result(self, context: Context) -> ToolResult:
        """The data is the new path."""
        before = context.workspace
        old, new = removable(before, self.filename), new_path(context, self.new_filename)
        after = before.with_files({old: None, new: before.files[old]})
        return ToolResult(
            f"Renamed {old} to {new}. Mend any imports that it has or that name it.", new, workspace=after
        )
