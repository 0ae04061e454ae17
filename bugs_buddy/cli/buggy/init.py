"""`buggy init` writes a project's settings, and the files that connect Kiro or Claude Code to Buggy."""

from __future__ import annotations

import importlib.util
import shutil
from pathlib import Path
from typing import Annotated

import typer

from bugs_buddy.cli.buggy.common import Verbose
from bugs_buddy.cli.common import Json, err, out, print_json
from bugs_buddy.core.errors import missing_extra

_VERBS = {"created": "Wrote", "merged": "Added Buggy to your", "kept": "Kept your"}


def init(
    kiro: Annotated[bool, typer.Option("--kiro", help="Also write Kiro's MCP settings, hooks and steering.")] = False,
    claude: Annotated[
        bool,
        typer.Option("--claude", help="Also write Claude Code's MCP entry, a check after each edit, and /bug-predict."),
    ] = False,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Write .debugger.yaml and .debugger/ here, and replace nothing. No other command needs this first."""
    from bugs_buddy.buggy.project.settings import FILE_NAME
    from bugs_buddy.integrations.assistants.installing import initialize

    written = initialize(Path.cwd(), kiro=kiro, claude=claude)
    if as_json:
        print_json(written.model_dump(exclude=None if kiro or claude else {"merged"}))
    else:
        out.print("\n".join(f"{verb} {name}" for outcome, verb in _VERBS.items() for name in written[outcome]))
        if verbose:
            out.print(Path(FILE_NAME).read_text(encoding="utf-8", errors="replace"))
    if (kiro or claude) and not importlib.util.find_spec("mcp"):
        err.print(f"Note: {missing_extra('mcp', '`buggy mcp`')}")
    if (kiro or claude) and not shutil.which("buggy"):
        err.print("Note: these files run `buggy`, which is not on your PATH. Put it there, as `uv tool install` does.")
