"""`buggy trust` lets a project run its own programs. In a terminal, the other commands ask for that themselves."""

from __future__ import annotations

from typing import Annotated

import typer

from bugs_buddy.cli.buggy.common import Verbose
from bugs_buddy.cli.common import Json, print_result
from bugs_buddy.core.errors import BadInputError


def trust(
    revoke: Annotated[bool, typer.Option("--revoke", help="Leave them out, and do not ask until they change.")] = False,
    fingerprint: Annotated[
        str | None, typer.Option(metavar="HASH", help="Only if they are still as `scan --json` reported them.")
    ] = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Let this project's plugs, language server and interpreter run outside the sandbox, until they change."""
    from bugs_buddy.buggy.project.files import find_root
    from bugs_buddy.buggy.project.trust import Trust

    found = Trust(root := find_root())
    if fingerprint not in (None, found.fingerprint):
        raise BadInputError("The project's programs have changed since you were asked. Read them again.")
    if found.programs or revoke:
        found.decide(is_trusted=not revoke)
    text = "\n  ".join([f"{'Not trusted' if revoke else 'Trusted'} in {root}, until they change:", *found.programs])
    result = {"root": str(root), "trusted": not revoke, "programs": found.programs, "fingerprint": found.fingerprint}
    print_result(as_json, result, text if found.programs else f"{root} runs nothing that needs your trust.")
