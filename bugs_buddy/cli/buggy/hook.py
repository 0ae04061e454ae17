"""`buggy hook` runs an assistant's hook. Exit status 2 shows the output to the model, and 1 to the user."""

from __future__ import annotations

import select
import sys
from contextlib import suppress
from enum import StrEnum
from typing import Annotated

import typer

from bugs_buddy.cli.buggy.common import Verbose
from bugs_buddy.cli.common import Json, err, print_json
from bugs_buddy.core.errors import BugsBuddyError

_SECONDS_FOR_THE_EVENT = 2


class Name(StrEnum):
    AFTER_EDIT = "after-edit"
    FIX_LOOP = "fix-loop"


def hook(
    name: Annotated[Name, typer.Argument(help="after-edit checks one file, and fix-loop the uncommitted changes.")],
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Run by the hooks that `init` writes for an assistant, with the event on standard input."""
    from bugs_buddy.integrations.assistants.hooks import Event, after_edit, fix_loop

    try:
        reason = (after_edit if name == Name.AFTER_EDIT else fix_loop)(Event.read(_event()))
    except (BugsBuddyError, OSError) as error:
        err.print(f"Buggy: {error}")
        if as_json:
            print_json({"error": str(error)})
        raise typer.Exit(1) from None
    if as_json or (reason and name == Name.FIX_LOOP):
        print_json({"decision": "block", "reason": reason} if reason else {})
    elif reason:
        err.print(reason)
        raise typer.Exit(2)
    if verbose and not reason:
        err.print("Nothing to report.")


def _event() -> bytes:
    """Some versions of Kiro open standard input and never write to it."""
    with suppress(OSError):  # On Windows a pipe can't be polled.
        if sys.stdin.isatty() or not select.select([sys.stdin], [], [], _SECONDS_FOR_THE_EVENT)[0]:
            return b""
    return sys.stdin.buffer.read()
