from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, PositiveInt

from bugs_buddy.edits import MAX_EDITS, Edit, apply_edits, original_line
from bugs_buddy.errors import BadInputError
from bugs_buddy.grading.grader import Accusation, Grader, score
from bugs_buddy.tools.base import MAX_NAME_CHARS, MAX_SNIPPET_CHARS, ONE_OR_MANY, Context, Tool, ToolResult


@dataclass(frozen=True)
class EpisodeContext(Context):
    """Only submitting is given the grader."""

    grader: Grader


class SubmitRootCause(Tool):
    """Name the faulty line, and end the episode. A witness and a fix each raise the score."""

    filename: str = Field(max_length=MAX_NAME_CHARS)
    line: PositiveInt = Field(description="As you last saw the file.")
    explanation: str | None = Field(default=None, max_length=MAX_SNIPPET_CHARS)
    witness: str | None = Field(
        default=None,
        max_length=MAX_SNIPPET_CHARS,
        description="Short Python, such as an import and an assert, that fails now and passes once the bug is fixed.",
    )
    edits: Annotated[list[Edit], Field(max_length=MAX_EDITS), ONE_OR_MANY] = Field(default=[], description="The fix.")

    async def run(self, context: Context) -> ToolResult:
        """The data is the Grade. Every fault that allows another try is found before any code runs."""
        assert isinstance(context, EpisodeContext)
        seen, served = context.workspace, context.grader.task.served
        path = seen.find_file(self.filename)
        lines = seen.lines(path)
        if self.line > len(lines):
            raise BadInputError(f"{path} has only {len(lines)} lines. Give the number of one of them.")
        edits = [] if context.grader.task.summary.is_location_only else self.edits
        edited = await asyncio.to_thread(apply_edits, seen, edits)
        line = await asyncio.to_thread(original_line, served.lines(path), lines, self.line)
        grade = await context.grader.grade(Accusation(path, line), self.witness, edited)
        verdicts = f"location: {grade.location}, witness: {grade.witness}, fix: {grade.fix}"
        text = "\n".join([f"Score {score(grade):.2f} ({verdicts}).", *grade.reasons])
        return ToolResult(text, grade, see_more=lambda _: "The rest is in `grade`.")
