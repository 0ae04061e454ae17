"""Calls one of the agent's tools as the loop does."""

from bugs_buddy.buggy.fix.tools import PROJECT_TOOLS
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.base import Context
from tests.support import workspace


async def call(on, tool, **args):
    """`on` is a context, a workspace, or files' texts."""
    if not isinstance(on, Context):
        on = Context(on if isinstance(on, Workspace) else workspace(on), None, None)
    return await PROJECT_TOOLS[tool].from_args(args).run(on)
