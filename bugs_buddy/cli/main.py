"""Defines the `bugs-buddy` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

from __future__ import annotations

from typing import Annotated

import typer

from bugs_buddy.cli import forms, tasks
from bugs_buddy.cli.audit import audit
from bugs_buddy.cli.build import build
from bugs_buddy.cli.common import Json, Packs, group, run_app
from bugs_buddy.cli.compare import compare
from bugs_buddy.cli.doctor import doctor
from bugs_buddy.cli.evaluate import evaluate
from bugs_buddy.cli.grade import grade
from bugs_buddy.cli.harbor import harbor
from bugs_buddy.cli.importing import import_tasks
from bugs_buddy.cli.relabel import relabel
from bugs_buddy.cli.serve import serve
from bugs_buddy.cli.sft import sft
from bugs_buddy.cli.write import write

app = group("Host debugging episodes, play them, and make their tasks.")
app.add_typer(tasks.app, name="tasks")
app.command()(serve)
app.command("eval")(evaluate)
app.command()(compare)
app.command()(sft)
app.command()(grade)
app.command()(doctor)
tasks.app.command()(build)
tasks.app.command()(write)
tasks.app.command("import")(import_tasks)
tasks.app.command()(relabel)
tasks.app.command()(audit)
tasks.app.command()(harbor)


@app.command()
def play(
    task: Annotated[str, typer.Argument(help="A task's id.")],
    level: forms.Level = None,
    faults: forms.Faults = None,
    reported: forms.Reported = None,
    report: forms.Report = None,
    seed: forms.Seed = None,
    variant: forms.Variant = None,
    packs: Packs = None,
    as_json: Json = False,
) -> None:
    """Play an episode in the terminal, with every tool on."""
    from bugs_buddy.cli.terminal import play_in_terminal

    options = forms.with_level(level, faults=faults, reported=reported, report=report, seed=seed, variant=variant)
    forms.form_of(options)  # A mistake is refused before the sandbox starts.
    play_in_terminal({**options, "task_id": task}, packs or (), as_json)


def main() -> None:
    run_app(app)
