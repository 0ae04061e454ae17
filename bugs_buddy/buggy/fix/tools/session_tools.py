"""The tools that steer a `buggy fix` conversation. They only declare arguments, and `Session` carries them out."""

from __future__ import annotations

from typing import ClassVar

from pydantic import Field, NonNegativeInt, PositiveInt

from bugs_buddy.env.submit import Edits, Explanation, Witness
from bugs_buddy.env.tools.base import MAX_NAME_CHARS, Tool, ToolResult
from bugs_buddy.env.tools.context import Context


class SessionTool(Tool):
    async def run(self, context: Context) -> ToolResult:
        raise TypeError("The session does this one itself.")


class Verify(SessionTool):
    """Run the developer's build and test steps on your edited files, and show what they print."""

    runs_code: ClassVar[bool] = True


class GoBack(SessionTool):
    """Put the files back as they were after an earlier step, undoing your edits since."""

    step: NonNegativeInt = Field(default=0, description="0 is the start.")
    lesson: str = Field(default="", max_length=MAX_NAME_CHARS, description="What you learned. It is kept.")


class Submit(SessionTool):
    """Name the faulty line, say why, and finish. Your edits so far and `edits` are the fix, which is checked."""

    filename: str = Field(max_length=MAX_NAME_CHARS)
    line: PositiveInt = Field(description="As you last saw the file.")
    explanation: Explanation = None
    witness: Witness = None
    edits: Edits = Field(default=[])
    runs_code: ClassVar[bool] = True
