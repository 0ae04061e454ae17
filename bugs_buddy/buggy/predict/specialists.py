"""Asks a model to act as each specialist of prediction. It starts from the deterministic report, and adds to it."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, ValidationError

from bugs_buddy.buggy.predict.advisor import advice_on, ranked
from bugs_buddy.buggy.predict.consulting import Consultant
from bugs_buddy.buggy.predict.patterns import PATTERNS, Finding
from bugs_buddy.buggy.predict.report import SEVERITIES, AdviceKind, Prediction, Severity
from bugs_buddy.buggy.predict.symptoms import share_a_word
from bugs_buddy.buggy.predict.synthesis import Evidence, with_summary
from bugs_buddy.core.errors import counted, shortened

_MOST_SHOWN, _MOST_TAKEN, _MOST_POINTS_MOVED = 30, 50, 15
_OTHER_SEVERITIES = {"CRITICAL": "HIGH", "SEVERE": "HIGH", "MINOR": "LOW", "INFO": "LOW"}
_SCANNER = f"""\
You look for bugs that static checks miss. You are given the riskiest functions of a project, and what the checks have \
found. Read the code, and report only new defects that you have seen on a line. Finish by replying with JSON: \
{{"bugs": [{{"file": PATH, "line": NUMBER, "pattern": NAME, "severity": "HIGH", "MEDIUM" or "LOW", \
"description": WHAT GOES WRONG, "advice": WHAT TO CHANGE}}]}}. Patterns include {", ".join(PATTERNS)}."""
_CORRELATOR = """\
You judge which files are likeliest to need a fix. You are given a ranking from their size, history and findings, \
with risks from 0 to 100. Correct a risk only for what counting cannot see, such as findings that compound each other \
or subtle logic that no test covers. Finish by replying with JSON: \
{"files": [{"path": PATH, "risk": NUMBER, "reason": WHY}]}."""
_ADVISOR = """\
You say how to prevent a project's likeliest bugs. You are given its findings. Read the code around the gravest, and \
give specific advice, each piece at the file and line of one finding. Finish by replying with JSON: \
{"suggestions": [{"file": PATH, "line": NUMBER, "kind": "refactoring", "test", "annotations", "error_handling" or \
"design", "description": WHAT TO DO}]}."""


def _tidied(text: object) -> object:
    return shortened(" ".join(text.encode(errors="replace").decode().split()), 500) if isinstance(text, str) else text


def _as_name(text: object) -> str:
    return re.sub(r"[^a-z0-9]+", "_", str(text or "").lower()).strip("_")[:40]


def _as_severity(word: object) -> str:
    name = str(word).strip().upper()
    return name if name in SEVERITIES else _OTHER_SEVERITIES.get(name, "MEDIUM")


def _as_kind(word: object) -> str:
    return next((str(kind) for kind in get_args(AdviceKind) if kind[:4] in _as_name(word)), "refactoring")


def _first_line(lines: object) -> object:
    """Reads the first number from a line given as `12-14`, `L12` or `[12, 14]`."""
    return number[0] if isinstance(lines, str | list) and (number := re.search(r"-?\d+", str(lines))) else lines


Text = Annotated[str, BeforeValidator(_tidied), Field(min_length=1)]
FilePath = Annotated[
    str,
    BeforeValidator(lambda path: posixpath.normpath(str(path).strip().replace("\\", "/"))),
    Field(validation_alias=AliasChoices("file", "path", "filename")),
]
Line = Annotated[int, BeforeValidator(_first_line)]
Claim = TypeVar("Claim", bound=BaseModel)


class _ReportedBug(BaseModel):
    file: FilePath
    line: Line
    pattern: Annotated[str, BeforeValidator(lambda name: _as_name(name) or "logic_error")] = "logic_error"
    severity: Annotated[Severity, BeforeValidator(_as_severity)] = "MEDIUM"
    description: Text
    advice: Annotated[str | None, BeforeValidator(_tidied)] = None


class _Correction(BaseModel):
    path: FilePath
    risk: float = Field(ge=0, le=100)
    reason: Text


class _Suggestion(BaseModel):
    file: FilePath
    line: Line
    kind: Annotated[AdviceKind, BeforeValidator(_as_kind)] = "refactoring"
    description: Text


async def scan_patterns(consultant: Consultant, evidence: Evidence, report: Prediction) -> None:
    """Adds to the evidence the bugs that the model finds on real lines, unless they are known already."""
    brief = _brief(consultant, report, "functions", "files", "bugs")
    answer = await consultant.ask("pattern_scanner", _SCANNER, brief, "bugs", share=1 / 2)
    sources = evidence.sources
    paths, real = {path: path for path in sources.paths} | {sources.shown(path): path for path in sources.paths}, 0
    for each in _valid(answer, _ReportedBug):
        if (path := paths.get(each.file)) and 1 <= each.line <= len(sources.lines(path)):
            real += 1
            known = [e.pattern for e in evidence.findings if (e.file, e.line) == (path, each.line)]
            if not any(name == each.pattern or share_a_word(name, each.pattern) for name in known):
                advice = each.advice or f"Write a test that shows this, and mend it: {each.description}"
                found = Finding(path, each.line, each.pattern, each.severity, each.description, advice, "model")
                evidence.findings.append(found)
    evidence.notes += _dropped_notes(len(answer) - real, "finding", "a file or line that does not exist")


async def correlate_risks(consultant: Consultant, report: Prediction) -> Prediction:
    """Lets the model move each file's risk, but only a little: the ranking is measured and the model is not."""
    answer = await consultant.ask(
        "risk_correlator", _CORRELATOR, _brief(consultant, report, "files", "bugs"), "files", share=1 / 2
    )
    files = {each.path: each for each in report.files}
    corrections = {each.path: each for each in _valid(answer, _Correction) if each.path in files}
    for path, each in corrections.items():
        file = files[path]
        risk = round(min(max(each.risk, file.risk - _MOST_POINTS_MOVED), file.risk + _MOST_POINTS_MOVED), 2)
        if round(each.risk) == round(file.risk):  # It only repeats what it was told.
            continue
        reason = f"the model moved it from {file.risk:.0f}: {each.reason.rstrip('.')}"
        files[path] = file.model_copy(update={"risk": risk, "reasons": [reason, *file.reasons]})
    notes = report.notes + _dropped_notes(len(answer) - len(corrections), "risk", "a file that was not ranked")
    ranking = sorted(files.values(), key=lambda each: -each.risk)
    return with_summary(report.model_copy(update={"files": ranking, "notes": notes}))


async def advise_prevention(consultant: Consultant, report: Prediction) -> Prediction:
    """Adds the model's advice, ahead of the standard advice on the same finding."""
    if not report.bugs:
        return report
    answer = await consultant.ask(
        "prevention_advisor", _ADVISOR, _brief(consultant, report, "bugs"), "suggestions", share=1
    )
    bugs = {(each.file, each.line): each for each in reversed(report.bugs)}
    risks = {each.path: each.risk for each in report.files}
    advice = [
        advice_on(bug, each.kind, each.description, risks[bug.file]).model_copy(update={"by_model": True})
        for each in _valid(answer, _Suggestion)
        if (bug := bugs.get((each.file, each.line)))
    ]
    notes = report.notes + _dropped_notes(len(answer) - len(advice), "suggestion", "no finding")
    advice = list({(each.file, each.line, each.description): each for each in advice}.values())
    return report.model_copy(update={"suggestions": ranked([*advice, *report.suggestions]), "notes": notes})


def _brief(consultant: Consultant, report: Prediction, *parts: str) -> str:
    """Returns these parts of the report as text. They quote code, so only files that the model may read are kept."""
    readable = consultant.context.workspace.files
    unwanted = {"proof", "source", "advice", "fixes_per_kloc"}
    lines = []
    for part in parts:
        entries = [e for e in getattr(report, part) if (e.path if part == "files" else e.file) in readable]
        lines.append(f"\nThe first {min(len(entries), _MOST_SHOWN)} of {len(entries)} {part}:")
        lines += (json.dumps(each.model_dump(exclude=unwanted), ensure_ascii=False) for each in entries[:_MOST_SHOWN])
    return "\n".join([report.summary, *lines])


def _valid(answer: list[Any], shape: type[Claim]) -> Iterator[Claim]:
    for each in answer[:_MOST_TAKEN]:
        with suppress(ValidationError):
            yield shape.model_validate(each)


def _dropped_notes(count: int, noun: str, fault: str) -> list[str]:
    return [f"Dropped {counted(count, noun)} of the model's, malformed or naming {fault}."] if count else []
