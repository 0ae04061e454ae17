"""The `create_file` tool, which adds a text file to the workspace."""

from __future__ import annotations

from pydantic import Field

from bugs_buddy.core.edits import MAX_EDIT_CHARS
from bugs_buddy.core.errors import BadInputError, counted
from bugs_buddy.core.workspace import File
from bugs_buddy.env.tools.base import BlockingTool, Filename, ToolResult
from bugs_buddy.env.tools.context import Context
from bugs_buddy.env.tools.paths import new_path
from bugs_buddy.env.tools.syntax import first_syntax_error, syntax_refusal


class CreateFile(BlockingTool):
    """Make a new file, and any folders that it needs."""

    filename: Filename
    content: str = Field(default="", max_length=MAX_EDIT_CHARS)

    def run_blocking(self, context: Context) -> ToolResult:
        """The data is the file's path."""
        path, file = new_path(context, self.filename), File(self.content.encode())
        if file.text is None:
            raise BadInputError("The content is not text. Leave out null characters and any `coding:` line.")
        after = context.workspace.with_files({path: file})
        if error := first_syntax_error(after, path):
            raise syntax_refusal(after, path, error, "Nothing was created")
        return ToolResult(f"Created {path}, with {counted(len(after.lines(path)), 'line')}.", path, workspace=after)
