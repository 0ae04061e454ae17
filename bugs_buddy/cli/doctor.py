"""`bugs-buddy doctor` says what this host offers the sandbox, and what to change."""

from __future__ import annotations

import asyncio
import dataclasses
import textwrap
from typing import TYPE_CHECKING

import typer

from bugs_buddy.cli.common import Json, print_result
from bugs_buddy.core.config import SandboxLevel, Settings

if TYPE_CHECKING:
    from bugs_buddy.sandbox.doctor import Diagnosis

_WIDTH, _INDENT = 100, " " * 22


def doctor(as_json: Json = False) -> None:
    """Check what this host offers the sandbox, and say what to change."""
    from bugs_buddy.sandbox.doctor import diagnose
    from bugs_buddy.sandbox.probe import LEVELS

    required = Settings.from_environment().sandbox
    found = asyncio.run(diagnose())
    is_enough = LEVELS.index(found.level) <= LEVELS.index(required)
    lines = [found.system, ""]
    for check in found.checks:
        lines.append(f"{check.name:<17}{'yes' if check.works else 'no':<5}{check.problem}".rstrip())
        lines += textwrap.wrap(check.cure, _WIDTH, initial_indent=_INDENT, subsequent_indent=_INDENT)
    lines += ["", *textwrap.wrap(_verdict(found, required, is_enough), _WIDTH)]
    print_result(as_json, {**dataclasses.asdict(found), "required": required}, "\n".join(lines))
    if not is_enough:
        raise typer.Exit(1)


def _verdict(found: Diagnosis, required: SandboxLevel, is_enough: bool) -> str:
    from bugs_buddy.sandbox.probe import WEAKNESS

    if not is_enough:
        return (
            f"The level is `{found.level}`, and `{required}` is required, so no episode will run. Any one of the first "
            f"three gives `full`. Or accept the risk with BUGS_BUDDY_SANDBOX={found.level}. {WEAKNESS[found.level]}"
        )
    if not found.method:
        return f"The level is `{found.level}`, which BUGS_BUDDY_SANDBOX accepts. {WEAKNESS[found.level]}"
    lacking = {check.name for check in found.checks if not check.works}
    if "sessions" in lacking:
        rest = "Tasks from projects that start processes or write beside their code will be refused."
    elif "private sockets" in lacking:
        rest = "Tests that use sockets will be set aside."
    else:
        rest = "Nothing needs to change."
    return f"The level is `full`, by {found.method}, so rewards are sound. {rest}"
