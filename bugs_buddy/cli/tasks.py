"""The commands of `bugs-buddy tasks` that list, show, export, add and verify tasks."""

from __future__ import annotations

import asyncio
import json
import shlex
from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from bugs_buddy.cli import forms
from bugs_buddy.cli.common import Json, Packs, err, group, open_host, out, print_json, print_table
from bugs_buddy.core.concurrency import in_turns
from bugs_buddy.core.config import Settings
from bugs_buddy.core.models import Difficulty, Split, TaskForm

if TYPE_CHECKING:
    from bugs_buddy.packs.format import Entry
    from bugs_buddy.packs.reading import Library
    from bugs_buddy.packs.task import Task

T = TypeVar("T")
app = group("List, inspect, make and verify tasks.")
TaskId = Annotated[str, typer.Argument(metavar="ID")]
OutPack = Annotated[Path, typer.Option("--out", metavar="PACK", help="The pack to add to, or to start.")]
SplitOfProject = Annotated[
    Split | None, typer.Option(help="By default, the project's split in the pack or the catalogue, else train.")
]
Tests = Annotated[list[str] | None, typer.Option(metavar="PATH", help="Use only these tests. Can be repeated.")]


def _checked_packages(packages: list[str] | None) -> list[str] | None:
    for package in packages or ():
        from bugs_buddy.factory.projects.dependencies import added_requirement

        added_requirement(package)
    return packages


WithPackages = Annotated[
    list[str] | None,
    typer.Option(
        "--with", metavar="PACKAGE", callback=_checked_packages, help="Add a package for the tests. Can be repeated."
    ),
]


def run_resumable(work: Coroutine[None, None, T]) -> T:
    """Runs a build or an import. If it is interrupted, this says how to go on."""
    try:
        return asyncio.run(work)
    except (KeyboardInterrupt, asyncio.CancelledError):
        err.print("Interrupted. The tasks made so far are kept: run the same command to go on.")
        raise typer.Exit(130) from None


def _library(packs: list[Path] | None) -> Library:
    from bugs_buddy.packs.reading import open_library

    return open_library(Settings.from_environment(), packs or ())


def _task(task_id: str, form: TaskForm, packs: list[Path] | None) -> Task:
    if not form.options:
        return _library(packs).load(task_id)

    async def served_task() -> Task:
        """Any other form is checked in the sandbox, which decides what is served."""
        async with open_host(packs) as host:
            return (await host.grader(task_id, form)).task

    return asyncio.run(served_task())


@app.command("list")
def list_tasks(
    split: Split | None = None, difficulty: Difficulty | None = None, packs: Packs = None, as_json: Json = False
) -> None:
    """List the tasks."""
    summaries = [entry.summary for entry in _library(packs).select(split, difficulty)]
    if as_json:
        print_json(summaries)
    else:
        print_table(["id", "difficulty", "split", "codebase", "origin"], (each.values() for each in summaries))


@app.command()
def show(
    task_id: TaskId,
    answer: Annotated[bool, typer.Option("--answer", help="Also show a submission that scores 1.0.")] = False,
    level: forms.Level = None,
    faults: forms.Faults = None,
    reported: forms.Reported = None,
    report: forms.Report = None,
    seed: forms.Seed = None,
    variant: forms.Variant = None,
    packs: Packs = None,
    as_json: Json = False,
) -> None:
    """Show a task's report."""
    from bugs_buddy.env.grading.grader import answer_to

    form = forms.form_of(
        forms.with_level(level, faults=faults, reported=reported, report=report, seed=seed, variant=variant)
    )
    task = _task(task_id, form, packs)
    told = task.bug_report
    shown: dict[str, Any] = {"bug_report": told.model_dump(), **({"answer": answer_to(task)} if answer else {})}
    if task.record.writer:
        measured = task.record.pass_rate
        shown |= {"writer": task.record.writer, "pass_rate": measured.model_dump() if measured else None}
        solved = f" {measured.solver} fixed it in {measured.rate:.0%} of {measured.rollouts} tries." if measured else ""
        err.print(f"This bug was written by a model, {task.record.writer}.{solved}")
    if as_json:
        return print_json({**shown, **({"unproved": True} if task.summary.is_location_only else {})})
    if task.summary.is_location_only:
        err.print("This task is unproved: only the location is graded.")
    out.print(told.title, style="bold")
    extra = answer and f"Answer: {json.dumps(shown['answer'], indent=2)}"
    return out.print("".join(f"\n{part}\n" for part in (told.description, told.stack_trace, extra) if part), end="")


@app.command()
def export(
    task_id: TaskId,
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    level: forms.Level = None,
    faults: forms.Faults = None,
    reported: forms.Reported = None,
    report: forms.Report = None,
    seed: forms.Seed = None,
    variant: forms.Variant = None,
    packs: Packs = None,
    as_json: Json = False,
) -> None:
    """Write a task's files as the agent sees them, with its pinned packages and a way to run its tests."""
    from bugs_buddy.evaluation.export import OWN_FOLDER, export_task

    form = forms.form_of(
        forms.with_level(level, faults=faults, reported=reported, report=report, seed=seed, variant=variant)
    )
    task = _task(task_id, form, packs)
    export_task(task, folder, form)
    if as_json:
        return print_json({"files": list(task.served.files)})
    grade = ["bugs-buddy", "grade", task_id, "--dir", str(folder), *(f"--tasks={pack}" for pack in packs or ())]
    out.print(f"Wrote {len(task.served.files)} files to {folder}.")
    out.print(f"{folder / OWN_FOLDER / 'README.md'} has the bug report, and how to run the tests.")
    return out.print(f"To grade a fix: {shlex.join([*grade, *forms.as_arguments(form)])}")


@app.command()
def add(
    project: Annotated[Path, typer.Argument(help="A folder whose tests pass.")],
    bug: Annotated[Path, typer.Option(metavar="DIFF", help="A unified diff that breaks the project.")],
    report: Annotated[Path, typer.Option(metavar="MD", help="The bug report. Its first line is the title.")],
    witness: Annotated[Path, typer.Option(metavar="PY", help="A script that fails only with the bug.")],
    pack: OutPack,
    task_id: Annotated[str | None, typer.Option("--id", help="By default, the project's name and a hash.")] = None,
    difficulty: Annotated[Difficulty | None, typer.Option(help="By default, it is measured.")] = None,
    split: SplitOfProject = None,
    tests: Tests = None,
    with_packages: WithPackages = None,
    as_json: Json = False,
) -> None:
    """Make a task from a healthy project and a diff that breaks it."""
    from bugs_buddy.factory.adding import Draft, add_task
    from bugs_buddy.factory.sandboxes import open_sandboxes
    from bugs_buddy.proof.certificate import SigningKey

    draft = Draft(project, bug, report, witness, task_id, difficulty, split, tests or (), with_packages or ())

    async def run() -> Task:
        with open_sandboxes(Settings.from_environment().sandbox) as sandboxes:
            return await add_task(
                sandboxes,
                draft,
                pack,
                SigningKey.for_signing(),
                lambda stage: err.print(f"{stage}..."),
                lambda kept: err.print(kept.describe()),
            )

    task = asyncio.run(run())
    checks, set_aside = task.checks, task.served.layout.set_aside
    count = len(checks.public) + len(checks.direct)
    if as_json:
        print_json({"id": task.summary.id, "hidden_checks": count, "set_aside": set_aside})
    else:
        out.print(f"Added {task.summary.id} to {pack}, with {count} hidden checks.")


@app.command()
def verify(packs: Packs = None, as_json: Json = False) -> None:
    """Replay every task's certificate and answer. Exits with 1 if one fails."""
    from bugs_buddy.factory.verifying import task_flaw

    reasons: dict[str, str] = {}

    def note(task_id: str, flaw: str | None) -> None:
        if flaw:
            reasons[task_id] = flaw
            err.print(f"{task_id}: {flaw}")

    async def run() -> list[Entry]:
        async with open_host(packs) as host:
            ids = [entry.id for entry in host.library.entries]
            await in_turns(lambda task_id: task_flaw(host, task_id), ids, note)
            return [entry for entry in host.library.entries if entry.id not in reasons]

    whole = asyncio.run(run())
    unproved = sum(entry.is_location_only for entry in whole)
    counts = {"verified": len(whole), "failed": len(reasons)}
    if as_json:
        print_json({**counts, **({"unproved": unproved} if unproved else {}), "reasons": reasons})
    else:
        caveat = f" Of those verified, {unproved} unproved: whole, but with no certificate to replay."
        out.print(f"{len(whole)} verified, {len(reasons)} failed.{caveat if unproved else ''}")
    raise typer.Exit(1 if reasons else 0)
