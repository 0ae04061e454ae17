"""Writes a scan's report as SARIF."""

from __future__ import annotations

from pathlib import Path

from bugs_buddy.buggy.sarif import Alert, Location, Notice, Rule, write_sarif
from bugs_buddy.buggy.scan.report import Finding, ScanReport

_SUMMARIES = {
    "crash": "A function crashes on a valid input",
    "postcondition": "A function's result goes against its type, its examples or its tests",
    "timeout": "A function does not finish on a small input",
    "overflow": "A function overflows on ordinary numbers",
    "determinism": "A function gives different results for the same input",
}
_HELP = "The alert gives the failing input, and the `buggy investigate` command that looks for a repair."


def write_alerts(file: Path, root: Path, report: ScanReport) -> None:
    notices = [
        Notice("error", each.message, Location(each.file, each.line, each.column) if each.file else None)
        for each in report.errors
    ]
    notices += [
        Notice("note", f"Skipped: {each.reason}", Location(each.file, each.line, function=each.function))
        for each in report.skipped
    ]
    write_sarif(file, root, list(map(_alert, report.findings)), notices, succeeded=not report.is_fruitless)


def _alert(finding: Finding) -> Alert:
    summary = _SUMMARIES.get(finding.oracle, f"A function breaks the project's rule {finding.oracle}")
    return Alert(
        Rule(finding.oracle, summary, f"{summary}. The input failed again in fresh sandboxes.", _HELP),
        f"{finding.call} {finding.observed.rstrip('.')}. To repair it, run: {finding.command}",
        Location(finding.file, finding.line, function=finding.function),
        finding.id,
        is_new=finding.status == "new",
        properties=finding.model_dump(include={"function", "inputs", "violated", "first_seen"}),
    )
