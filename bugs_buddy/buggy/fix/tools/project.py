"""Gives tools what they need of a developer's project: its runners, and its rules on which paths may be written."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import PurePosixPath

from bugs_buddy.buggy.fix.tools.script_names import TracedName
from bugs_buddy.buggy.project.open_project import OpenProject
from bugs_buddy.buggy.project.privacy import PrivatePaths
from bugs_buddy.buggy.project.settings import FILE_NAME
from bugs_buddy.core.credentials import is_secret
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.context import Project
from bugs_buddy.proof.runner import InvestigationRunner

_RESERVED = frozenset({".hg", ".debugger", FILE_NAME, "node_modules"})


@dataclass(frozen=True)
class ProjectOnDisk(Project):
    opened: OpenProject
    start: Workspace
    """What the model could see before its first edit. Whatever else is on disk is left alone."""

    async def runner(self, path: str) -> InvestigationRunner:
        return await self.opened.runner(path)

    def script_names(self, workspace: Workspace, path: str, name: str) -> TracedName:
        return TracedName(workspace, path, name)

    def check_changeable(self, path: str) -> None:
        if is_secret(path) or not _RESERVED.isdisjoint(part.casefold().rstrip(". ") for part in path.split("/")):
            raise BadInputError(f"{path} is only for the user to change. If the fix needs that, say so in your answer.")

    def check_free(self, path: str) -> None:
        if path in self.start.files:  # The model deleted it, and may create it again.
            return
        root = self.opened.root
        folders = [root / each for each in PurePosixPath(path).parents[:-1]]
        if os.path.lexists(root / path) or any(each.is_symlink() or each.is_file() for each in folders):
            raise BadInputError(
                f"{path} is taken on disk by a link, or by something that you are not shown. Choose another."
            )
        if path in PrivatePaths(root):
            raise BadInputError(f"Git ignores {path}, so it cannot be part of the change. Choose another name.")
