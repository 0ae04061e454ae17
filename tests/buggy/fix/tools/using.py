"""Calls one of the tools of `buggy fix`, as its session does."""

import tempfile
from pathlib import Path

from bugs_buddy.buggy.fix.tools import PROJECT_TOOLS
from bugs_buddy.buggy.fix.tools.project import ProjectOnDisk
from bugs_buddy.buggy.project.open_project import OpenProject
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.context import Context
from tests.support import workspace


def context_for(root, files):
    return Context(files, project=ProjectOnDisk(OpenProject(root, None, None, {}), files))


async def call(on, tool, **args):
    """`on` is a context, or else a workspace or files' texts, for a project whose folder is empty."""
    with tempfile.TemporaryDirectory() as root:
        if not isinstance(on, Context):
            on = context_for(Path(root), on if isinstance(on, Workspace) else workspace(on))
        return await PROJECT_TOOLS[tool].from_args(args).run(on)
