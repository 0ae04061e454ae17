"""Writes a prediction as SARIF."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from bugs_buddy.buggy.predict.patterns import PATTERNS
from bugs_buddy.buggy.predict.report import Prediction, Severity
from bugs_buddy.buggy.sarif import Alert, Level, Location, Notice, Rule, write_sarif

_LEVELS: Mapping[Severity, Level] = {"HIGH": "error", "MEDIUM": "warning", "LOW": "note"}
_HELP = "It is a prediction unless the alert gives a failing input. `buggy predict --depth deep` looks for one."


def write_alerts(file: Path, folder: Path, report: Prediction) -> None:
    seen, alerts = Counter[str](), []
    for bug in sorted(report.bugs, key=lambda each: (each.file, each.line)):
        seen[identity := f"{bug.file} {bug.pattern} {bug.function} {bug.code}"] += 1
        fingerprint = hashlib.sha256(f"{identity} {seen[identity]}".encode()).hexdigest()[:32]
        proof = f" Proved: {bug.proof.call} {bug.proof.observed.rstrip('.')}." if bug.proof else ""
        alerts.append(
            Alert(
                _rule(bug.pattern),
                f"{bug.description}{proof} {bug.advice}",
                Location(bug.file, bug.line, function=bug.function),
                fingerprint,
                _LEVELS[bug.severity],
                properties=bug.model_dump(include={"severity", "proved", "source"}),
            )
        )
    write_sarif(file, folder, alerts, [Notice("note", each) for each in report.notes])


def _rule(pattern: str) -> Rule:
    summary = PATTERNS[pattern].summary if pattern in PATTERNS else f"{pattern.replace('_', ' ').capitalize()}."
    return Rule(pattern, summary, summary, _HELP, "warning", "medium")
