"""The `edit_file` tool, which replaces exact text in one file.

In an episode any edit is allowed, and one that breaks the syntax gets a warning. On a real project it is refused.
"""

from __future__ import annotations

from bugs_buddy.core.edits import Edit, apply_edits, line_changes
from bugs_buddy.core.errors import BadInputError, closest
from bugs_buddy.core.workspace import Workspace, numbered, split_lines
from bugs_buddy.env.tools.base import BlockingTool, ToolResult
from bugs_buddy.env.tools.context import Context
from bugs_buddy.env.tools.paths import changeable_path
from bugs_buddy.env.tools.syntax import excerpt, first_syntax_error, newly_unparsed, syntax_refusal
from bugs_buddy.languages.python.statements import compile_error

_LINES_AROUND, _MOST_LINES_SHOWN = 2, 40


class EditFile(Edit, BlockingTool):
    """Replace some text in a file. Later tools see the change, and it is part of your fix."""

    def run_blocking(self, context: Context) -> ToolResult:
        """The data is the file's path."""
        before, path = context.workspace, changeable_path(context, self.filename)
        after, notes = self._checked_edit(before, path) if context.project else self._unchecked_edit(before, path)
        lines, shown = after.lines(path), "Nothing changed."
        if changed := [change[3:] for change in line_changes(before.lines(path), lines) if change[0] != "equal"]:
            start, end = max(changed[0][0] - _LINES_AROUND, 0), changed[-1][1] + _LINES_AROUND
            shown = excerpt(lines, start, end) if context.project else numbered(lines[start:end], start + 1)
        elif context.project:
            shown = "Only the line break at its end changed."
        text = " ".join([f"Edited {path}.", *notes])
        return ToolResult(f"{text}\n{shown}", path, workspace=after, see_more=lambda _: "Use read_file.")

    def _unchecked_edit(self, before: Workspace, path: str) -> tuple[Workspace, list[str]]:
        """Returns the edited files, and warnings for the model."""
        after, notes = apply_edits(before, [self]), []
        if path.endswith(".py") and (error := compile_error(after, path)):
            notes.append(f"It does not compile now: {error}.")
        if before.layout.is_test(path):
            notes.append("Edits to tests do not count toward the fix.")
        return after, notes

    def _checked_edit(self, before: Workspace, path: str) -> tuple[Workspace, list[str]]:
        """As `_unchecked_edit`, but refuses an edit that changes nothing or adds a syntax error."""
        if (old := self.old.replace("\r\n", "\n")) not in before.text(path):
            raise self._mismatch(path, before.lines(path), split_lines(old))
        after = apply_edits(before, [self])
        if after.text(path) == before.text(path):
            raise BadInputError("`new` is the same as `old`, so nothing changed.")
        if not (error := first_syntax_error(after, path)):
            return after, []
        if added := newly_unparsed(before, after, path) if first_syntax_error(before, path) else error:
            raise syntax_refusal(after, path, added, "The edit was undone")
        return after, [f"It had a syntax error before, and still has one on line {error.line}: {error.message}."]

    def _mismatch(self, path: str, lines: list[str], old: list[str]) -> BadInputError:
        """Returns an error that shows the real lines, both at the given number and at the most similar text."""
        parts, length = [f"Nothing was changed: `old` does not occur in {path}."], min(len(old), _MOST_LINES_SHOWN)
        given, similar = self.line - 1 if self.line else None, self._most_similar(lines, old)
        if given is not None and given >= len(lines):
            parts.append(f"It has only {len(lines)} lines.")
            given = None
        if given is not None and similar is not None and abs(similar - given) <= _LINES_AROUND:
            given, similar = similar, None
        for title, start in ((f"Around line {self.line} it reads:", given), ("The nearest text is:", similar)):
            if start is not None:
                parts += [title, excerpt(lines, max(start - _LINES_AROUND, 0), start + length + _LINES_AROUND)]
        source = "those lines" if (given, similar) != (None, None) else "read_file"
        return BadInputError("\n".join([*parts, f"Copy `old` from {source} exactly, with its spaces and no numbers."]))

    def _most_similar(self, lines: list[str], old: list[str]) -> int | None:
        """Returns the index at which `old` would start, going by the line that is most like its longest."""
        offset, longest = max(enumerate(each.strip() for each in old), key=lambda each: len(each[1]))
        stripped = [each.strip() for each in lines]
        close = closest(longest, stripped)
        starts = [max(at - offset, 0) for at, each in enumerate(stripped) if each == close]
        return min(starts, key=lambda start: abs(start + 1 - (self.line or 0)), default=None)
