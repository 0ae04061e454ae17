"""The `submit_bug` tool, which has a writer's bug proved, and ends the episode if it is."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from bugs_buddy.core.edits import MAX_EDITS, Edit
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.models import MAX_FRAME_BYTES
from bugs_buddy.core.patching import MAX_PATCH_CHARS
from bugs_buddy.env.tools.base import MAX_SNIPPET_CHARS, ONE_OR_MANY, Tool, ToolResult
from bugs_buddy.env.tools.changes import with_changes
from bugs_buddy.env.tools.context import Context
from bugs_buddy.env.writing.assignment import MOST_REPORT_CHARS, Assignment, Draft
from bugs_buddy.packs.written import WrittenBug

REFUSED = "The bug is refused."
_MOST_BYTES = MAX_FRAME_BYTES // 2  # It must fit in a reset, beside the actions of a resumed episode.


@dataclass(frozen=True)
class WritingContext(Context):
    assignment: Assignment = field(kw_only=True)


class SubmitBug(Tool):
    """Submit your bug, with the changes that you have already made. If it is refused, you learn why and can go on."""

    report: str = Field(max_length=MOST_REPORT_CHARS, description="The bug report in Markdown. Line 1 is its title.")
    witness: str = Field(
        max_length=MAX_SNIPPET_CHARS, description="A Python script that fails with the bug, and passes without it."
    )
    edits: Annotated[list[Edit], ONE_OR_MANY] = Field(
        default=[], max_length=MAX_EDITS, description="The change, as objects with `filename`, `old` and `new`."
    )
    patch: str | None = Field(
        default=None, max_length=MAX_PATCH_CHARS, description="Or a unified diff of the files as you last saw them."
    )

    async def run(self, context: Context) -> ToolResult:
        """The result's data is the bug, as plain data. A refusal leaves the files as they were."""
        assert isinstance(context, WritingContext)
        patch = self.patch if self.patch and self.patch.strip() else None
        edited, _ = await asyncio.to_thread(with_changes, context.workspace, self.edits, patch)
        try:
            task = await context.assignment.prove(Draft(edited, self.report, self.witness))
        except BadInputError as error:
            undone = " This call's own changes were not kept." if self.edits or patch else ""
            raise BadInputError(f"{REFUSED} {error}{undone}") from None
        bug = await asyncio.to_thread(WrittenBug.of, task)
        if len(bug.model_dump_json().encode()) > _MOST_BYTES:
            raise BadInputError(f"With its checks the bug is over {_MOST_BYTES:,} bytes. Use smaller inputs.")
        return ToolResult("The bug is proved, and can be played.", bug.model_dump(mode="json"))
