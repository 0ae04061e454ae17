"""How `buggy` shows its results to a person."""

from __future__ import annotations

import textwrap
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from bugs_buddy.cli.common import err, out, print_table
from bugs_buddy.core.errors import counted

if TYPE_CHECKING:
    from bugs_buddy.proof.report import Patch, Report

Analysis = dict[str, Any]
_SUSPECTS_SHOWN = 3
_DOING = {
    "parse": "Parsing",
    "specify": "Reading hints, examples and tests",
    "prove": "Searching for a failing input",
    "repair": "Trying patches",
    "classify": "Checking patches for overfitting",
}
_VERDICTS = {
    "confirmed_and_repaired": ("Bug proved and repaired", "bold red"),
    "confirmed_no_repair": ("Bug proved, with no approved repair", "bold red"),
    "unconfirmed": ("No bug confirmed", "bold green"),
    "halted": ("Halted", "bold yellow"),
    "running": ("Running", "bold yellow"),
}
DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@contextmanager
def progress(verbose: bool) -> Iterator[Callable[[Report], None]]:
    """On standard error: a spinner in a terminal, and otherwise a line for each stage."""
    began = time.monotonic()
    with err.status("Starting") if err.is_terminal else nullcontext() as spinner:

        def show(report: Report) -> None:
            if report.stage == "parse":
                err.print(f"Investigation {report.id}")
            if spinner:
                spinner.update(_DOING[report.stage])
            if verbose or not spinner:
                err.print(_DOING[report.stage] + f" ({time.monotonic() - began:.1f} s)" * verbose)

        yield show


def print_report(report: Report, verbose: bool) -> None:
    verdict, style = _VERDICTS[report.status]
    stage = f", at the {report.stage} stage" * (report.stage != "done")
    out.print(f"{verdict}: {report.function} in {report.file}{stage}", style=style)
    if proof := report.proof:
        rows = [*(("Setup", each) for each in proof.setup), ("Input", proof.call), ("Expected", proof.violated)]
        for label, text in (
            *rows,
            ("Observed", proof.observed),
            ("Oracle", f"{proof.oracle} (engine: {proof.engine})"),
        ):
            print_text(f"  {label:<9} {text}")
    for at, each in enumerate(report.suspects[: None if verbose else _SUSPECTS_SHOWN]):
        print_text(f"  {'' if at else 'Suspects':<9} {each.file}:{each.line}  {each.code}")
    for at, patch in enumerate(report.approved_patches[: None if verbose else 1]):
        _print_patch("Applied" if report.applied and not at else "Approved", patch)
    for patch in report.rejected_patches[: None if verbose else not report.approved_patches]:
        _print_patch("Rejected", patch)
    if report.approved_patches and not report.applied:
        out.print("Run it again with --apply to apply the first patch.")
    search = report.search
    if report.status == "unconfirmed" or verbose:
        tried = (
            f"{search.valid_inputs} valid inputs ({', '.join(search.engines)}) and {search.examples} docstring examples"
        )
        out.print(f"Tried {tried}." + " That does not show that it is right." * (report.status == "unconfirmed"))
    if report.suggestions:
        out.print("Guessed properties. If one is meant to hold, give it as --post:")
    for suggestion in report.suggestions:
        print_text(f"  {suggestion.condition}\n    {suggestion.reason}")
    for note in report.notes:
        print_text(f"Note: {note}")


def print_recent(recent: list[Report]) -> None:
    if recent:
        print_table(["id", "status", "function", "file"], [(e.id, e.status, e.function, e.file) for e in recent])
    else:
        out.print("No investigations yet. Begin one with `buggy investigate FUNCTION --file FILE`.")


def print_analysis(found: Analysis, verbose: bool) -> None:
    counts = f"{counted(len(found['functions']), 'function')}, {counted(len(found['errors']), 'syntax error')}"
    if "folder" in found:
        files = f"{len(found['files'])} files ({found['unchanged']} unchanged), {found['lines']:,} lines"
        print_text(f"{found['folder']}: {files}, {len(found['edges']):,} calls, {counts}", "bold")
    else:
        print_text(f"{found['file']}: {counts}", "bold")
    if found["functions"] and (verbose or "file" in found):
        print_text("\n".join(_outline(found)))
    for each in found["errors"]:
        print_text(f"{each.get('file') or found['file']}:{each['line']}:{each['column']}: {each['message']}", "red")
    if "cst" in found:
        out.print(_drawn(found["cst"]))
    if found["resolved_by"] != "tree-sitter":
        print_text(f"Calls were resolved by {found['resolved_by']}.")
    for note in found["notes"]:
        print_text(f"Note: {note}")


def _outline(found: Analysis) -> Iterator[str]:
    callees = defaultdict[str, list[str]](list)
    for edge in found["edges"]:
        callees[edge["caller"]].append(edge["callee"] + " (by name only)" * (not edge["certain"]))
    for each in found["functions"]:
        yield f"  {each['name' if 'file' in found else 'id']} (lines {each['line']}-{each['end_line']})"
        yield from (f"    calls {e.removeprefix(each['file'] + '::')}" for e in dict.fromkeys(callees[each["id"]]))


def _drawn(node: dict[str, Any]) -> str:
    own = f"{node['type']} {node['line']}:{node['column']}-{node['end_line']}:{node['end_column']}"
    return "\n".join([own, *(textwrap.indent(_drawn(child), "  ") for child in node["children"])])


def _print_patch(label: str, patch: Patch) -> None:
    print_text(f"\n{label}. {patch.reason}")
    for line in patch.diff.replace("\r\n", "\n").rstrip("\n").split("\n"):
        print_text(line, DIFF_COLOURS.get(line[:1]))


def print_text(text: str, style: str | None = None) -> None:
    """Failing inputs are full of control characters, which must not reach the terminal."""
    out.print(
        "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text), style=style
    )
