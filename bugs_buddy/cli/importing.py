"""The command `bugs-buddy tasks import`."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from bugs_buddy.cli.common import Json, err, out, print_json
from bugs_buddy.cli.tasks import OutPack, Tests, WithPackages, run_resumable
from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import counted
from bugs_buddy.core.models import Split


def import_tasks(
    file: Annotated[Path, typer.Argument(help="JSON Lines, in the shape of SWE-bench or SWE-smith.")],
    pack: OutPack,
    patch_is: Annotated[
        Literal["bug", "fix"] | None, typer.Option(help="What each row's patch does. By default, its fields tell.")
    ] = None,
    split: Annotated[
        Split | None,
        typer.Option(help="By default, its split in the pack or catalogue, else train for a bug and test for a fix."),
    ] = None,
    tests: Tests = None,
    with_packages: WithPackages = None,
    as_json: Json = False,
) -> None:
    """Make tasks from rows of bugs or of real fixes. A bad row is skipped. Exits with 1 if every row is bad."""
    from bugs_buddy.factory.importing.run import Import, ImportRequest
    from bugs_buddy.packs.format import UNPROVED

    job = Import(
        ImportRequest(
            file, pack, Settings.from_environment().sandbox, patch_is, split, tests or (), with_packages or ()
        ),
        err.print,
    )
    run_resumable(job.run())
    added, unproved = job.added.total(), job.added[UNPROVED]
    rejected = dict(Counter(each.reason for each in job.skipped.values()).most_common())
    if as_json:
        lines = [{"line": at, "reason": each.reason, "message": str(each)} for at, each in sorted(job.skipped.items())]
        print_json({"tasks": added, "unproved": unproved, "rejected": rejected, "skipped": lines})
    else:
        out.print(f"Added {counted(added, 'task')} to {pack}: {added - unproved} proved, {unproved} unproved.")
        if rejected:
            out.print("Skipped: " + ", ".join(f"{reason} {count}" for reason, count in rejected.items()) + ".")
    raise typer.Exit(0 if added or "duplicate" in rejected else 1)
