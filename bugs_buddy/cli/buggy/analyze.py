"""`buggy analyze`."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugs_buddy.cli.buggy import reports
from bugs_buddy.cli.buggy.opening import Verbose, given, with_debugger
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
    is_folder = path.is_dir()
    gc.disable()  # An index is many small objects and no garbage.

    async def work(debugger: ProofDebugger) -> reports.Analysis:
        from bugs_buddy.buggy.analysis import analyze_file, analyze_folder
        from bugs_buddy.buggy.debugger import parts_of

        if is_folder:
            return await analyze_folder(parts_of(debugger), path.absolute())
        return await analyze_file(parts_of(debugger), given(path), with_tree=verbose)

    # A project is found from a file, and any in the folder will do.
    found = with_debugger(work, next(path.iterdir(), path) if is_folder else path)
    print_json(found) if as_json else reports.print_analysis(found, verbose)
    raise typer.Exit(int(bool(found["errors"])))
