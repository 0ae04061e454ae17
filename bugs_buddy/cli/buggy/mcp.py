"""`buggy mcp` serves Buggy's tools to an assistant."""

from __future__ import annotations

import asyncio
import logging
from pathlib import Path
from typing import Annotated

import typer

from bugs_buddy.cli.buggy.common import Verbose
from bugs_buddy.core.errors import missing_extra


def mcp(
    project: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Serve only what is in this folder.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="No effect: the protocol is JSON already.")] = False,
    verbose: Verbose = False,
) -> None:
    """Serve Buggy's tools to an assistant, over MCP on standard input and output."""
    try:
        from bugs_buddy.integrations.mcp.server import serve
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "mcp":  # Version 1 lacks the submodules.
            raise
        raise missing_extra("mcp", "`buggy mcp`") from None
    if verbose:
        logging.getLogger().setLevel(logging.INFO)
    asyncio.run(serve(project))
