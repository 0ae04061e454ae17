"""Holds the options that the commands of `buggy` share, and opens the project that they are run in."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand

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
        async with ProofDebugger(find_root(file)) as debugger:
            return await work(debugger)

    return asyncio.run(run())


def any_file_in(place: Path) -> Path:
    """A project is found from a file, so a folder is represented by any file in it."""
    return next(place.iterdir(), place) if place.is_dir() else place


def project_path(file: Path) -> Path:
    """Makes a path that counts from the working folder valid from the project's root, which may be higher up."""
    from bugs_buddy.buggy.project.files import find_root

    return file if find_root(file) == Path.cwd().resolve() else file.absolute()
