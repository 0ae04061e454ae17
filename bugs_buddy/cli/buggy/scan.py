"""`buggy scan` searches every function of a project for a failing input, once or on each save."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bugs_buddy.cli.buggy.common import Verbose, any_file_in, with_debugger
from bugs_buddy.cli.buggy.reports import escaped, print_row
from bugs_buddy.cli.common import Json, err, out, print_json
from bugs_buddy.cli.output_files import check_sarif
from bugs_buddy.core.errors import BadInputError, counted, shortened

if TYPE_CHECKING:
    from bugs_buddy.buggy.debugger import ProofDebugger
    from bugs_buddy.buggy.scan import ScanReport

_SKIPPED_SHOWN, _PLACES_SHOWN, _SECONDS_BETWEEN_LINES = 10, 3, 5


def scan(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Files and folders. By default, the project.")
    ] = None,
    diff: Annotated[
        str | None, typer.Option(metavar="REF", help="Only what has changed since this git revision, and its callers.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Scan again on each save, until Ctrl-C.")] = False,
    sarif: Annotated[Path | None, typer.Option(metavar="OUT", help="Write the findings as SARIF 2.1.0.")] = None,
    deep: Annotated[bool, typer.Option("--deep", help="Search as hard as `investigate` does.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Scan even what has not changed.")] = False,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Look for a failing input to every function. Exits with 1 while any proved bug is open."""
    from bugs_buddy.buggy import scan as scanning
    from bugs_buddy.buggy.debugger import parts_of

    check_sarif(sarif)
    places = [each.absolute() for each in paths or []]

    async def once(debugger: ProofDebugger) -> ScanReport:
        nonlocal force
        opened = parts_of(debugger).project
        with _progress(verbose) as show:
            report = await scanning.scan(opened, places, diff=diff, deep=deep, force=force, on_progress=show)
        force = False  # Later saves are scanned as usual.
        if as_json:
            print_json(report.model_dump(mode="json"))
        else:
            _print_report(report, verbose)
        if sarif:
            from bugs_buddy.buggy.scan.alerts import write_alerts

            write_alerts(sarif, opened.root, report)
        return report

    inside = any_file_in(places[0]) if places else None
    if not watch:
        report = with_debugger(once, inside)
        raise typer.Exit(1 if report.findings else 2 if report.is_fruitless or report.untrusted else 0)
    try:
        with_debugger(lambda debugger: _on_each_save(debugger, once), inside)
    except KeyboardInterrupt:
        err.print("Stopped watching.")


async def _on_each_save(debugger: ProofDebugger, once: Callable[[ProofDebugger], Awaitable[object]]) -> None:
    from bugs_buddy.buggy.debugger import parts_of
    from bugs_buddy.buggy.project.settings import FILE_NAME
    from bugs_buddy.buggy.scan.watcher import watching

    root, is_open = parts_of(debugger).project.root, True
    async with watching(root) as next_saves:
        await once(debugger)
        while True:
            err.print(f"Watching {root}. Ctrl-C stops.")
            saved = await next_saves()
            err.print(f"\n{time.strftime('%H:%M:%S')} {shortened(', '.join(sorted(saved)))}")
            try:
                if not is_open or FILE_NAME in saved or not parts_of(debugger).project.trust.is_current:
                    is_open = False
                    await debugger.shutdown()
                    await debugger.initialize()
                    is_open = True
                await once(debugger)
            except (BadInputError, OSError) as error:  # The next save may correct it.
                err.print(f"Error: {error}")


@contextmanager
def _progress(verbose: bool) -> Iterator[Callable[[int, int, str], None]]:
    """Shows progress on standard error: a spinner in a terminal, and otherwise a line now and then."""
    last = time.monotonic()
    with err.status("Scanning") if err.is_terminal else nullcontext() as spinner:

        def show(done: int, total: int, what: str) -> None:
            nonlocal last
            if spinner:
                spinner.update(f"Scanned {done} of {total}")
            if verbose or (not spinner and time.monotonic() > last + _SECONDS_BETWEEN_LINES):
                err.print(f"[{done}/{total}] {what}")
                last = time.monotonic()

        yield show


def _print_report(report: ScanReport, verbose: bool) -> None:
    for each in report.findings:
        age = "new" if each.status == "new" else f"open since {each.first_seen[:10]}"
        out.print(f"{each.file}:{each.line}: {each.oracle} in {each.function} ({age})", style="bold red")
        print_row("Input", escaped(each.call))
        if verbose or each.oracle != "crash":
            print_row("Expected", escaped(each.violated))
        print_row("Observed", escaped(each.observed))
        print_row("Repair", escaped(each.command))
    for each in report.fixed:
        out.print(f"{each.file}: fixed: {each.oracle} in {each.function}", style="green")
    places = defaultdict[str, list[str]](list)  # One missing package can fail a hundred files.
    for error in report.errors:
        place = ":".join(str(part) for part in (error.file, error.line, error.column) if part) or "Error"
        places[error.message.removeprefix(f"{error.file} ")].append(place)
    for message, where in places.items():
        others = [] if verbose else where[_PLACES_SHOWN:]
        listed = ", ".join(where[: len(where) - len(others)]) + (f" and {len(others)} more" if others else "")
        out.print(f"{listed}: {escaped(message)}", style="yellow")
    for skipped in report.skipped[: None if verbose else _SKIPPED_SHOWN]:
        out.print(f"{skipped.file}:{skipped.line}: skipped {skipped.function}. {escaped(skipped.reason)}", style="dim")
    if not verbose and (more := report.skipped[_SKIPPED_SHOWN:]):
        out.print(f"{len(more)} more skipped. --verbose lists them.", style="dim")
    if verbose:
        for doubt in report.doubts:
            out.print(f"{doubt.file}:{doubt.line}: {escaped(doubt.reason)}", style="dim")
    elif report.doubts:
        out.print(f"Not counted: {counted(len(report.doubts), 'failure')} that may be misuse. --verbose says more.")
    for note in report.notes:
        out.print(note)
    if verbose:
        for trend in report.trends.by_file:
            out.print(f"{trend.file}: {trend.open} open, {trend.fixed} fixed so far")
    out.print(_summary(report), style="bold")


def _summary(report: ScanReport) -> str:
    counts, new = report.counts, sum(each.status == "new" for each in report.findings)
    tried = counts.scanned + counts.unchanged
    if report.findings:
        found = f"{counted(len(report.findings), 'bug')} ({new} new)"
    elif not tried and (counts.functions or report.errors):
        found = "Nothing could be scanned"
    elif counts.functions and tried * 2 <= counts.functions:
        found = f"Only {tried} of {counts.functions} functions could be scanned, with no finding"
    else:
        found = "No bug found"
    others = {"unchanged": counts.unchanged, "skipped": counts.skipped, "not tried": counts.failed}
    parts = [f"{counts.scanned} scanned", *(f"{count} {name}" for name, count in others.items() if count)]
    fixed = f", {len(report.fixed)} fixed" if report.fixed else ""
    errors = f" {counted(len(report.errors), 'error')}." if report.errors else ""
    size = f"{counted(counts.functions, 'function')} in {counted(counts.files, 'file')}"
    return f"{found}{fixed}. {size}: {', '.join(parts)}.{errors}"
