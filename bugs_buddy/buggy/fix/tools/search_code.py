from __future__ import annotations

from dataclasses import replace

from bugs_buddy.buggy.fix.tools.base import in_project_terms
from bugs_buddy.core.layout import Layout, is_code
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools import search_code
from bugs_buddy.env.tools.base import Context, ToolResult


class SearchCode(search_code.SearchCode):
    """Find the lines that hold some text, in any case."""

    async def run(self, context: Context) -> ToolResult:
        with in_project_terms():
            return await super().run(replace(context, workspace=Workspace(context.workspace.files, _WithScripts())))


class _WithScripts(Layout):
    """Source is searched first. Otherwise a lock file's matches could crowd out a script's."""

    def is_source(self, path: str) -> bool:
        return is_code(path) and not self.is_test(path)
