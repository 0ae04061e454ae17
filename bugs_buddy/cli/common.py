"""Options and output that the commands share."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Packs = Annotated[
    list[Path] | None,
    typer.Option("--tasks", metavar="PACK", help="A pack to use in place of the bundled one. Can be repeated."),
]
# Markup is off because the text is other people's.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def group(help: str) -> typer.Typer:
    settings = {"help_option_names": ["-h", "--help"]}
    return typer.Typer(
        help=help, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, context_settings=settings
    )


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    # Down a pipe, a row stays on one line, for grep and cut.
    console = out if out.is_terminal else Console(markup=False, highlight=False, emoji=False, width=10_000)
    console.print(table, soft_wrap=False)
