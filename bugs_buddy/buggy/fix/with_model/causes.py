"""Works out the root cause to report, with its line counted in the original file."""

from __future__ import annotations

from bugs_buddy.buggy.fix.case import RootCause
from bugs_buddy.buggy.fix.tools.session_tools import Submit
from bugs_buddy.core.edits import first_changed_line, original_line
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace


def submitted_cause(tool: Submit, start: Workspace, seen: Workspace) -> RootCause:
    """Maps the submitted line back, since the model counts lines as it last saw the file, with its own edits."""
    path = Workspace({**start.files, **seen.files}).find_file(tool.filename)
    lines = (seen if path in seen.files else start).lines(path)
    if tool.line > max(len(lines), len(start.lines(path)) if path in start.files else 0):
        raise BadInputError(f"{path} has only {len(lines)} lines. Give the number of one of them.")
    is_mapped = path in start.files and tool.line <= len(lines)
    line = original_line(start.lines(path), lines, tool.line) if is_mapped else tool.line
    return RootCause(filename=path, line=line, explanation=tool.explanation or "")


def first_change(start: Workspace, fixed: Workspace, explanation: str) -> RootCause | None:
    """Returns the first changed line as the cause, for a model that named none."""
    first = first_changed_line(start, fixed)
    return RootCause(filename=first[0], line=first[1], explanation=explanation) if first else None
