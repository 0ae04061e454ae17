"""`buggy predict` ranks the files and functions where bugs are likely to be."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from bugs_buddy.cli.buggy.common import ModelName, Verbose, any_file_in, ask_for_trust
from bugs_buddy.cli.buggy.reports import print_notes, print_text
from bugs_buddy.cli.common import Json, err, print_json
from bugs_buddy.cli.output_files import check_sarif, refuse_same_file, refuse_to_overwrite

if TYPE_CHECKING:
    from bugs_buddy.buggy.predict.report import Prediction, WorkflowResult

T = TypeVar("T")
_STYLES = {"HIGH": "bold red", "MEDIUM": "bold yellow", "LOW": "bold blue"}
_MOST_SHOWN = 10


def predict(
    path: Annotated[str, typer.Argument(metavar="PATH", help="A folder or a source file.")],
    depth: Annotated[
        str, typer.Option(metavar="quick|standard|deep", help="`quick` checks no types. `deep` also looks for proofs.")
    ] = "standard",
    model: ModelName = None,
    cheap: Annotated[bool, typer.Option("--cheap", help="Ask the model that `model.cheap_name` names.")] = False,
    sarif: Annotated[Path | None, typer.Option(metavar="OUT", help="Write the bugs as SARIF 2.1.0.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="OUT", help="Write a page with a map of risk.")] = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Rank where bugs are likely to hide. Exits with 1 only above the setting `bug_predict.risk_threshold`."""
    from bugs_buddy.buggy.predict.page import MARK
    from bugs_buddy.buggy.predict.workflow import BugPredictionWorkflow
    from bugs_buddy.buggy.project.files import find_root

    check_sarif(sarif)
    refuse_to_overwrite(html, MARK)
    refuse_same_file("--sarif and --html", sarif, html)
    if os.path.exists(path):
        ask_for_trust(find_root(any_file_in(Path(path))))
    with err.status("Predicting") if err.is_terminal and not verbose else nullcontext() as spinner:
        workflow = BugPredictionWorkflow(model=model, cheap=cheap, on_progress=spinner.update if spinner else err.print)
        result = asyncio.run(workflow.execute(path, depth))
    if result.final_output:
        _write(result.final_output, Path(result.metadata.folder or ""), sarif, html)
    if as_json:
        print_json(result.model_dump(mode="json"))
    elif result.final_output:
        _print_report(result.final_output, result, verbose)
    if not result.success:
        err.print(f"Error: {result.error}")
        raise typer.Exit(2)
    if result.is_above_threshold:
        err.print(f"The score is above `bug_predict.risk_threshold`, which is {result.metadata.risk_threshold:g}.")
        raise typer.Exit(1)


def _write(report: Prediction, folder: Path, sarif: Path | None, html: Path | None) -> None:
    from bugs_buddy.buggy.predict.alerts import write_alerts
    from bugs_buddy.buggy.predict.page import page_of
    from bugs_buddy.core.atomic import write_atomically

    if sarif:
        write_alerts(sarif, folder, report)
    if html:
        write_atomically(html, page_of(report, folder.name).encode(errors="backslashreplace"))
    for written in filter(None, (sarif, html)):
        err.print(f"Wrote {written}")


def _print_report(report: Prediction, result: WorkflowResult, verbose: bool) -> None:
    print_text(f"Summary: {report.risk_score}/100", "bold")
    print_text(f"  {report.summary}")
    print_text("\nRiskiest files", "bold")
    for file in _first(report.files, verbose):
        print_text(f"  {file.risk:3.0f}  {file.path}: {'; '.join(file.reasons)}")
    print_text("\nRiskiest functions", "bold")
    for function in _first(report.functions[: None if verbose else _MOST_SHOWN // 2], verbose):
        place = f"{function.file}:{function.line}"
        print_text(f"  {function.risk:3.0f}  {place} {function.name}: {'; '.join(function.reasons)}")
    print_text("\nBugs", "bold")
    for severity, style in _STYLES.items():
        bugs = [each for each in report.bugs if each.severity == severity]
        print_text(f"{severity} ({len(bugs)})", style)
        for bug in _first(bugs, verbose):
            credit = " (model)" if bug.source == "model" else ""
            print_text(f"  {bug.file}:{bug.line}: {bug.pattern}{credit}: {bug.description}")
            if bug.proof:
                print_text(f"    Proved: {bug.proof.call} {bug.proof.observed}", "red")
    print_text("\nSuggestions", "bold")
    for at, each in enumerate(_first(report.suggestions, verbose), 1):
        print_text(f"  {at}. {each.file}:{each.line} ({each.kind.replace('_', ' ')}): {each.description}")
    print_text("" if report.suggestions else "  There are none.\n")
    print_notes(report.notes, "dim")
    if result.cost_report.model:
        print_notes([result.cost_report.summary], "dim")
    if verbose:
        for left in report.left_out:
            print_text(f"  {left.path}: {left.reason}", "dim")


def _first(entries: Sequence[T], verbose: bool) -> Iterator[T]:
    """Yields the entries to show, and then prints how many more there are."""
    yield from entries if verbose else entries[:_MOST_SHOWN]
    if not verbose and len(entries) > _MOST_SHOWN:
        print_text(f"  {len(entries) - _MOST_SHOWN} more. --verbose lists them.", "dim")
