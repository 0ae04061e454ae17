"""The `submit_root_cause` tool, which ends an episode: it reads its arguments as a submission, and has it graded."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field, PositiveInt, field_validator

from bugs_buddy.core.edits import MAX_EDITS, Edit, first_changed_line, original_line
from bugs_buddy.core.errors import BadInputError, counted
from bugs_buddy.core.models import Grade
from bugs_buddy.core.patching import MAX_PATCH_CHARS
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.grader import BlamedLine, Grader, score
from bugs_buddy.env.tools.base import MAX_NAME_CHARS, MAX_SNIPPET_CHARS, ONE_OR_MANY, Tool, ToolResult
from bugs_buddy.env.tools.changes import with_changes
from bugs_buddy.env.tools.context import Context
from bugs_buddy.packs.task import Task

Explanation = Annotated[str | None, Field(max_length=MAX_SNIPPET_CHARS)]
Witness = Annotated[
    str | None,
    Field(
        max_length=MAX_SNIPPET_CHARS,
        description="Short Python, such as an import and an assert, that fails now and passes once the bug is fixed.",
    ),
]
# The description names an edit's keys because verl drops the schema of a list's items.
Edits = Annotated[
    list[Edit],
    Field(max_length=MAX_EDITS, description="The fix, as objects with `filename`, `old` and `new`."),
    ONE_OR_MANY,
]


@dataclass(frozen=True)
class EpisodeContext(Context):
    """A tool's context with the task's grader, which only `submit_root_cause` is given."""

    grader: Grader = field(kw_only=True)


@dataclass(frozen=True)
class Submission:
    """What the grader is given."""

    place: BlamedLine | None
    witness: str | None
    edited: Workspace
    notes: list[str] = field(default_factory=list)
    """How the arguments were read, where that is not as they were given."""

    async def graded(self, grader: Grader) -> Grade:
        grade = await grader.grade(self.place, self.witness, self.edited)
        return grade.model_copy(update={"reasons": [*grade.reasons, *self.notes]})


def grade_text(grade: Grade) -> str:
    verdicts = f"location: {grade.location}, witness: {grade.witness}, fix: {grade.fix}"
    if grade.faults:
        verdicts = f"{grade.faults.mended} of {counted(grade.faults.total, 'bug')} mended"
    return "\n".join([f"Score {score(grade):.2f} ({verdicts}).", *grade.reasons])


class SubmitRootCause(Tool):
    """End the episode with the faulty line, a fix, or both. Edits that you have already made are part of the fix."""

    filename: str | None = Field(default=None, max_length=MAX_NAME_CHARS)
    line: PositiveInt | None = Field(
        default=None, description="Numbered as you last saw the file, before this call's `edits` or `patch`."
    )
    explanation: Explanation = None
    witness: Witness = None
    edits: Edits = Field(default=[])
    patch: str | None = Field(
        default=None,
        max_length=MAX_PATCH_CHARS,
        description="Or the fix as a unified diff of the files as you last saw them. It can add and delete files.",
    )

    @field_validator("filename", "line", "patch", mode="before")
    @classmethod
    def _blank_is_absent(cls, given: Any) -> Any:
        """Models fill in the arguments that they have no use for, with an empty string or a 0."""
        is_blank = given.strip() in ("", "0") if isinstance(given, str) else given == 0
        return None if is_blank else given

    async def run(self, context: Context) -> ToolResult:
        """The result's data is the Grade. Any mistake that allows another try is found before code runs."""
        assert isinstance(context, EpisodeContext)
        task = context.grader.task
        submission = await asyncio.to_thread(self.submission, task, context.workspace)
        if not submission.place and task.summary.is_location_only:
            raise BadInputError("Only the location is graded here. Give `filename` and `line`.")
        if not submission.place and not submission.edited.changed_since(task.served):
            unchanged = "That fix changes nothing. " if self.edits or self.patch else ""
            raise BadInputError(
                f"{unchanged}A submission needs a place or a fix. Give both `filename` and `line`, or `edits`, or a "
                "`patch`."
            )
        grade = await submission.graded(context.grader)
        return ToolResult(grade_text(grade), grade, see_more=lambda _: "The rest is in `grade`.")

    def submission(self, task: Task, seen: Workspace) -> Submission:
        """Reads the arguments against `seen`, the files as the agent last saw them. This blocks."""
        place = _blamed_line(task.served, seen, self.filename, self.line) if self.filename and self.line else None
        if place and task.summary.is_location_only:
            return Submission(place, self.witness, seen)
        edited, notes = with_changes(seen, self.edits, self.patch)
        if not place and self.line and (path := _only_source_changed(task.served, edited)) and path in seen.files:
            place = _blamed_line(task.served, seen, path, self.line)
            notes.append(f"With no `filename`, the line was taken to be in {path}, which the fix changes.")
        elif not place and task.summary.is_location_only and (first := first_changed_line(task.served, edited)):
            place = BlamedLine(*first)
            notes.append(f"The location was taken from the fix's first change, at {place.path}:{place.line}.")
        elif not place and (self.filename or self.line):
            notes.append("A place needs both `filename` and `line`, so none was counted.")
        return Submission(place, self.witness, edited, notes)


def _blamed_line(served: Workspace, seen: Workspace, filename: str, line: int) -> BlamedLine:
    path = seen.find_file(filename)
    lines = seen.lines(path)
    if line > len(lines):
        raise BadInputError(
            f"{path} has only {len(lines)} lines. Give the number of one of them, as it is before this call's fix."
        )
    return BlamedLine(path, original_line(served.lines(path), lines, line) if path in served.files else line)


def _only_source_changed(served: Workspace, edited: Workspace) -> str | None:
    paths = [path for path in edited.changed_since(served) if path in served.files and served.layout.is_source(path)]
    return paths[0] if len(paths) == 1 else None
