"""`buggy analyze` shows the functions, calls and syntax errors of a file or a folder."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugs_buddy.cli.buggy import reports
from bugs_buddy.cli.buggy.common import Verbose, any_file_in, project_path, with_debugger
from bugs_buddy.cli.common import Json, print_json

if TYPE_CHECKING:
    from bugs_buddy.buggy.debugger import ProofDebugger


def analyze(
    path: Annotated[Path, typer.Argument(help="A Python, TypeScript or JavaScript file, or a folder of them.")],
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Show a file's functions, what they call, and its syntax errors. --verbose adds the tree to depth 2.

    For a folder, index it and show the totals. --verbose lists the functions.
    """
    gc.disable()  # An index is many small objects and no garbage.

    async def work(debugger: ProofDebugger) -> reports.Analysis:
        from bugs_buddy.buggy.analysis import analyze_file, analyze_folder
        from bugs_buddy.buggy.debugger import parts_of

        if path.is_dir():
            return await analyze_folder(parts_of(debugger), path.absolute())
        return await analyze_file(parts_of(debugger), project_path(path), with_tree=verbose)

    found = with_debugger(work, any_file_in(path))
    if as_json:
        print_json(found)
    else:
        reports.print_analysis(found, verbose)
    raise typer.Exit(1 if found["errors"] else 0)
