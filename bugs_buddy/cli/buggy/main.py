"""Defines the `buggy` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

from __future__ import annotations

import atexit
import gc
import json
from pathlib import Path
from typing import Annotated

import typer

from bugs_buddy.cli.buggy import reports
from bugs_buddy.cli.buggy.analyze import analyze
from bugs_buddy.cli.buggy.common import TakesModel, Verbose, with_debugger
from bugs_buddy.cli.buggy.fix import fix
from bugs_buddy.cli.buggy.hook import hook
from bugs_buddy.cli.buggy.init import init
from bugs_buddy.cli.buggy.investigate import investigate
from bugs_buddy.cli.buggy.mcp import mcp
from bugs_buddy.cli.buggy.predict import predict
from bugs_buddy.cli.buggy.scan import scan
from bugs_buddy.cli.buggy.trust import trust
from bugs_buddy.cli.common import Json, err, group, print_json, print_result, run_app
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.garbage_collection import collect_rarely

Id = Annotated[str, typer.Argument(metavar="ID", help="As `investigate` printed it.")]
_MOST_CERTIFICATE_BYTES = 10 << 20

app = group("Prove a bug in your own code, repair it, and check that the repair is not overfitted.")


for command in (init, analyze, investigate, scan, trust, mcp, hook):
    app.command()(command)
app.command(cls=TakesModel)(predict)
app.command(cls=TakesModel)(fix)


@app.command()
def status(
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Leave it out to list the recent ones.")] = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Show an investigation, even one that is still running."""
    from bugs_buddy.buggy.project.files import find_root
    from bugs_buddy.buggy.project.history import History

    history = History(find_root())
    if id is not None:
        reports.show(history.status(id), as_json, verbose)
    elif as_json:
        print_json([each.model_dump(mode="json") for each in history.recent()])
    else:
        reports.print_recent(history.recent())


@app.command()
def halt(id: Id, as_json: Json = False, verbose: Verbose = False) -> None:
    """Stop an investigation. What it has found is kept."""
    from bugs_buddy.buggy.project.files import find_root
    from bugs_buddy.buggy.project.history import History

    reports.show(History(find_root()).halt(id), as_json, verbose)


@app.command()
def verify(
    certificate: Annotated[Path, typer.Argument(help="As --certificate wrote it.")],
    key: Annotated[str | None, typer.Option(metavar="PUBLIC_KEY", help="The signer's key, or a file with it.")] = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Check a certificate's signature and source, and replay its failure. Exits with 1 if any of them fails."""
    try:
        if certificate.stat().st_size > _MOST_CERTIFICATE_BYTES:
            raise ValueError(f"it is over {_MOST_CERTIFICATE_BYTES >> 20} MB")
        envelope = json.loads(certificate.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        problem = getattr(error, "strerror", None) or error
        raise BadInputError(
            f"{certificate} cannot be read as a certificate: {problem}. Give what --certificate wrote."
        ) from None
    if key and len(key) < 250 and Path(key).is_file():
        key = Path(key).read_text(encoding="utf-8-sig", errors="replace")
    result = with_debugger(lambda debugger: debugger.verify(envelope, key))
    lines = [f"{'Valid' if result.valid else 'Not valid'}. {result.reason}", *result.notes]
    if verbose:
        lines += [f"{name}: {'ok' if result[name] else 'no'}" for name in ("signature", "source", "replayed")]
    print_result(as_json, result.model_dump(), "\n".join(lines))
    raise typer.Exit(0 if result.valid else 1)


@app.command("key")
def show_key(as_json: Json = False, verbose: Verbose = False) -> None:
    """Print your public key, which others need in order to verify your certificates."""
    from bugs_buddy.proof.certificate import SigningKey, user_key_file

    public = SigningKey.of_user().public
    print_result(as_json, {"public_key": public}, public)
    if verbose:
        err.print(f"Its private half is in {user_key_file()}.")


def main() -> None:
    collect_rarely()
    atexit.register(gc.freeze)
    run_app(app, failure_status=2)  # 1 would say that a bug was proved.
