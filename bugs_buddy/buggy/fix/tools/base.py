"""What the agent's tools share."""

from __future__ import annotations

import asyncio
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from bugs_buddy.buggy.project.opened import OpenProject
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.base import MAX_NAME_CHARS, Context, Tool, ToolResult

Filename = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS, description="A path in the project.")]


@dataclass(frozen=True)
class ProjectContext(Context):
    """For a project on disk, of which the workspace is only the part that a model may see."""

    project: OpenProject = field(kw_only=True)
    start: Workspace = field(kw_only=True)
    """What the model could see before its first edit. Whatever else is on disk is left alone."""


class ProjectTool(Tool):
    """One that only reads and changes the workspace."""

    async def run(self, context: Context) -> ToolResult:
        with in_project_terms():
            return await asyncio.to_thread(self._result, context)

    @abstractmethod
    def _result(self, context: Context) -> ToolResult:
        """It may block."""


@contextmanager
def in_project_terms() -> Iterator[None]:
    """An episode lists its files in `available_files`. The agent has a tool for that."""
    try:
        yield
    except BadInputError as error:
        raise BadInputError(str(error).replace("path from available_files.", "path from list_files.")) from None
