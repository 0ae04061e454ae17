from __future__ import annotations

import asyncio

from bugs_buddy.core.edits import Edit, apply_edits, line_changes
from bugs_buddy.core.workspace import Workspace, numbered
from bugs_buddy.env.tools.base import Context, Tool, ToolResult
from bugs_buddy.languages.python.statements import compile_error

_LINES_AROUND = 2


class EditFile(Edit, Tool):
    """Replace some text in a file. Later tools see the change, and it is part of your fix."""

    async def run(self, context: Context) -> ToolResult:
        return await asyncio.to_thread(self._edit, context.workspace)

    def _edit(self, before: Workspace) -> ToolResult:
        path, after = before.find_file(self.filename), apply_edits(before, [self])
        lines = after.lines(path)
        changed = [change[3:] for change in line_changes(before.lines(path), lines) if change[0] != "equal"]
        notes = [f"Edited {path}."]
        if path.endswith(".py") and (error := compile_error(after, path)):
            notes.append(f"It does not compile now: {error}.")
        if before.layout.is_test(path):
            notes.append("Edits to tests do not count toward the fix.")
        first = max(changed[0][0] - _LINES_AROUND, 0) if changed else 0
        excerpt = numbered(lines[first : changed[-1][1] + _LINES_AROUND], first + 1) if changed else "Nothing changed."
        return ToolResult(f"{' '.join(notes)}\n{excerpt}", workspace=after, see_more=lambda _: "Use read_file.")
