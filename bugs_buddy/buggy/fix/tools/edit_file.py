from __future__ import annotations

import difflib

from pydantic import Field, PositiveInt

from bugs_buddy.buggy.fix.tools.base import Filename, ProjectTool
from bugs_buddy.buggy.fix.tools.paths import changeable
from bugs_buddy.buggy.fix.tools.syntax import excerpt, fault_in, newly_unparsed, refusal
from bugs_buddy.core.edits import Edit, apply_edits, line_changes
from bugs_buddy.core.errors import BadInputError, shortened
from bugs_buddy.core.workspace import Workspace, split_lines
from bugs_buddy.env.tools.base import Context, ToolResult

_LINES_AROUND, _MOST_LINES_SHOWN = 2, 40


class EditFile(Edit, ProjectTool):
    """Replace some text in a file. An edit that adds a syntax error is undone."""

    filename: Filename
    line: PositiveInt | None = Field(default=None, description="The number of the line where `old` starts.")

    def _result(self, context: Context) -> ToolResult:
        """The data is the file's path."""
        before = context.workspace
        path = changeable(before, self.filename)
        old = self.old.replace("\r\n", "\n")
        if old not in before.text(path):
            raise self._mismatch(before, path, split_lines(old))
        after = apply_edits(before, [self])
        lines = after.lines(path)
        if after.text(path) == before.text(path):
            raise BadInputError("`new` is the same as `old`, so nothing changed.")
        notes = [f"Edited {path}."]
        if fault := fault_in(after, path):
            if not fault_in(before, path):
                raise refusal(after, path, fault, "The edit was undone")
            if unparsed := newly_unparsed(before, after, path):
                raise refusal(after, path, unparsed, "The edit was undone")
            notes.append(f"It had a syntax error before, and still has one on line {fault.line}: {fault.message}.")
        changed = [each[3:] for each in line_changes(before.lines(path), lines) if each[0] != "equal"]
        start, end = (changed[0][0], changed[-1][1]) if changed else (len(lines), len(lines))
        shown = excerpt(lines, max(start - _LINES_AROUND, 0), end + _LINES_AROUND)
        return ToolResult(f"{' '.join(notes)}\n{shown}", path, workspace=after, see_more=lambda _: "Use read_file.")

    def _mismatch(self, workspace: Workspace, path: str, old: list[str]) -> BadInputError:
        lines, length = workspace.lines(path), min(len(old), _MOST_LINES_SHOWN)
        said = [f"Nothing was changed: `old` does not occur in {path}."]
        stated, likest = self.line - 1 if self.line else None, self._likest(lines, old)
        if stated is not None and stated >= len(lines):
            said.append(f"It has only {len(lines)} lines.")
            stated = None
        if stated is not None and likest is not None and abs(likest - stated) <= _LINES_AROUND:
            stated, likest = likest, None
        for title, start in ((f"Around line {self.line} it reads:", stated), ("The nearest text is:", likest)):
            if start is not None:
                said += [title, excerpt(lines, max(start - _LINES_AROUND, 0), start + length + _LINES_AROUND)]
        source = "those lines" if (stated, likest) != (None, None) else "read_file"
        return BadInputError("\n".join([*said, f"Copy `old` from {source} exactly, with its spaces and no numbers."]))

    def _likest(self, lines: list[str], old: list[str]) -> int | None:
        """Where `old` would start, going by its longest line."""
        offset, longest = max(enumerate(each.strip() for each in old), key=lambda each: len(each[1]))
        stripped = [shortened(each.strip(), 200) for each in lines]
        close = difflib.get_close_matches(shortened(longest, 200), set(stripped), n=1)
        starts = [max(at - offset, 0) for at, each in enumerate(stripped) if each in close]
        return min(starts, key=lambda start: abs(start + 1 - (self.line or 0)), default=None)
