"""`buggy fix` finds the cause of a described bug and offers a fix, in a terminal or to an editor."""

from __future__ import annotations

import asyncio
import signal
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugs_buddy.cli.buggy.common import ModelName, Verbose, ask_for_trust
from bugs_buddy.cli.common import Json, print_json

if TYPE_CHECKING:
    from bugs_buddy.buggy.fix.fixing import FixRun

_INTERRUPTED = 130


def fix(
    description: Annotated[str, typer.Argument(help="What goes wrong, in your own words.")],
    test: Annotated[str | None, typer.Option(metavar="CMD", help="A command that fails because of the bug.")] = None,
    build: Annotated[
        str | None, typer.Option(metavar="CMD", help="Runs first, until it exits or says that it is ready.")
    ] = None,
    ready: Annotated[str | None, typer.Option(metavar="TEXT", help="What the build step prints when ready.")] = None,
    model: ModelName = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Apply a verified fix without asking.")] = False,
    choose: Annotated[str | None, typer.Option(metavar="ID", help="Take a choice that an earlier run showed.")] = None,
    max_steps: Annotated[int | None, typer.Option(min=1, metavar="N", help="The most turns for the model.")] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="For each of the build and test steps.")] = 120,
    repeat: Annotated[
        int, typer.Option(min=1, max=100, metavar="N", help="How often the test must fail before, and pass after.")
    ] = 4,
    unconfined: Annotated[
        bool, typer.Option("--unconfined", help="Run the steps with all your rights, files and credentials.")
    ] = False,
    stdio: Annotated[bool, typer.Option("--stdio", help="Talk to an editor, in JSON lines.")] = False,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Find the cause of a bug and offer a fix. Exits with 0 only if the fix is verified."""
    from bugs_buddy.buggy.fix.fixing import FixRun
    from bugs_buddy.buggy.fix.verifying import Steps
    from bugs_buddy.buggy.project.files import find_root
    from bugs_buddy.cli.buggy.fix_editor import Editor
    from bugs_buddy.cli.buggy.fix_terminal import Terminal

    user = Editor() if stdio else Terminal(verbose)
    with user.errors_reported(), redirect_stdout(sys.stderr):  # Standard output is for the result alone.
        steps, folder = Steps(test, build, ready, timeout, repeat, unconfined), Path.cwd().resolve()
        if not stdio:
            ask_for_trust(find_root())
        fixing = FixRun(find_root(), folder, description, steps, user, model, max_steps, accept=yes, chosen=choose)
        was_interrupted = asyncio.run(_until_done(fixing))
    if as_json and not stdio:
        print_json(fixing.result.model_dump(mode="json"))
    else:
        user.finish(fixing.result, fixing.changes)
    if was_interrupted:
        raise typer.Exit(_INTERRUPTED)
    raise typer.Exit(0 if fixing.result.verified else 1)


async def _until_done(fixing: FixRun) -> bool:
    """Returns whether a signal came. A signal stops the work at the next `await`, so never halfway through applying."""
    signals: list[int] = []

    def stop(number: int) -> None:
        signals.append(number)
        fixing.user.stopped.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop, number)
    await fixing.run()
    return bool(signals)
