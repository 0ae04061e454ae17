"""Holds the options that the commands of `buggy` share, and opens the project that they are run in."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand

from bugs_buddy.cli.common import err

if TYPE_CHECKING:
    from bugs_buddy.buggy.debugger import ProofDebugger

T = TypeVar("T")
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Say more.")]
ModelName = Annotated[
    str | None, typer.Option("--model", metavar="[NAME]", help="The model to ask. With no name, the configured one.")
]


class TakesModel(TyperCommand):
    """A command whose `--model` may have no value, which gives it "". Typer has no options with an optional value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        bare = ["--model=" if each == "--model" else each for each in args]
        if "--model" in args:
            after = args[args.index("--model") + 1 :]
            if not after or after[0].startswith("-") or self._lacks_argument(ctx, args):
                args = bare
        return super().parse_args(ctx, args)

    def _lacks_argument(self, ctx: Any, args: list[str]) -> bool:
        """Whether `--model` swallowed a required argument, as in `predict --model src`."""
        given = self.make_parser(ctx).parse_args(list(args))[0]
        return any(each.required and not isinstance(given.get(each.name or ""), str) for each in self.params)


def with_debugger(work: Callable[[ProofDebugger], Awaitable[T]], file: Path | None = None) -> T:
    from bugs_buddy.buggy.debugger import ProofDebugger
    from bugs_buddy.buggy.project.files import find_root

    async def run() -> T:
        async with ProofDebugger(root) as debugger:
            return await work(debugger)

    ask_for_trust(root := find_root(file))
    return asyncio.run(run())


def ask_for_trust(root: Path) -> None:
    """Asks about the project's own programs, if the user has not decided on them and is there to answer."""
    from bugs_buddy.buggy.project.trust import Trust

    if os.getenv("CI") or not is_interactive() or not (trust := Trust(root)).question:
        return
    changed = " They have changed since you last decided." if trust.was_asked_before else ""
    err.print("\n  ".join([f"{root} would run these outside the sandbox, with your rights.{changed}", *trust.programs]))
    err.print("Do you trust them? [y]es, [n]o, or Enter for not now: ", end="", style="bold")
    if (answer := sys.stdin.readline().strip().lower()) in ("y", "yes", "n", "no"):
        trust.decide(is_trusted=answer.startswith("y"))


def is_interactive() -> bool:
    """Whether a person is at the terminal. A job in the background would be suspended if it read from it."""
    if not (os.isatty(0) and os.isatty(2)):
        return False
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:  # It is not our controlling terminal, so there are no jobs.
        return True


def any_file_in(place: Path) -> Path:
    """A project is found from a file, so a folder is represented by any file in it."""
    return next(place.iterdir(), place) if place.is_dir() else place


def project_path(file: Path) -> Path:
    """Makes a path that counts from the working folder valid from the project's root, which may be higher up."""
    from bugs_buddy.buggy.project.files import find_root

    return file if find_root(file) == Path.cwd().resolve() else file.absolute()
