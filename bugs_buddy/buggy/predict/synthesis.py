"""Holds the evidence that the stages gather, and builds the report from it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bugs_buddy.buggy.predict.advisor import advise
from bugs_buddy.buggy.predict.correlator import Correlator
from bugs_buddy.buggy.predict.git_history import GitHistory
from bugs_buddy.buggy.predict.patterns import Finding
from bugs_buddy.buggy.predict.report import SEVERITIES, Bug, FileRisk, LeftOut, Prediction, Severity, count_by_severity
from bugs_buddy.buggy.predict.source_files import SourceFiles
from bugs_buddy.buggy.predict.structure import Structure
from bugs_buddy.core.errors import counted, shortened
from bugs_buddy.proof.report import Proof

_MOST_FUNCTIONS, _LONGEST_CODE = 200, 200
# The share of what is left below 100 that a bug takes. Each later one counts for less, so size alone can't fill it.
_SHARE: Mapping[Severity, float] = {"HIGH": 0.35, "MEDIUM": 0.12, "LOW": 0.03}
_PROVED_SHARE, _FADING, _FILES_SHARE = 0.6, 0.75, 0.25
_BANDS = ((60, "high"), (30, "moderate"), (0, "low"))


@dataclass
class Evidence:
    """All that is known about the files so far. Its paths count from the project's root."""

    sources: SourceFiles
    structures: dict[str, Structure]
    history: GitHistory
    findings: list[Finding]
    leads: list[Finding]
    """What is reported only if a proof confirms it."""
    notes: list[str]
    proofs: dict[Finding, Proof] = field(default_factory=dict)
    is_partial: bool = False

    def correlator(self) -> Correlator:
        return Correlator(self.structures, self.history, self.findings)


def synthesize(evidence: Evidence) -> Prediction:
    """Builds the report, and blocks."""
    correlator, shown = evidence.correlator(), evidence.sources.shown
    files = [each.model_copy(update={"path": shown(each.path)}) for each in correlator.files()]
    functions = correlator.functions()[:_MOST_FUNCTIONS]
    ranks = {each.path: at for at, each in enumerate(files)}
    bugs = [_bug(evidence, each) for each in (*evidence.findings, *correlator.hot_spots(functions))]
    bugs.sort(key=lambda each: (not each.proved, SEVERITIES.index(each.severity), ranks[each.file], each.line))
    left_out = evidence.sources.left_out
    prediction = Prediction(
        risk_score=0,
        summary="",
        files=files,
        functions=[each.model_copy(update={"file": shown(each.file)}) for each in functions],
        bugs=bugs,
        suggestions=advise(bugs, files),
        left_out=[LeftOut(path=shown(path), reason=reason) for path, reason in left_out.items()],
        notes=[*evidence.notes, *_omissions({shown(path): reason for path, reason in left_out.items()})],
        is_partial=evidence.is_partial,
    )
    return with_summary(prediction)


def with_summary(prediction: Prediction) -> Prediction:
    """Returns a copy with the score and the summary that its files and bugs give."""
    score = _score(prediction.files, prediction.bugs)
    return prediction.model_copy(update={"risk_score": score, "summary": _summary(score, prediction)})


def band_of(score: int) -> str:
    return next(name for least, name in _BANDS if score >= least)


def _bug(evidence: Evidence, finding: Finding) -> Bug:
    function, proof = evidence.structures[finding.file].function_at(finding.line), evidence.proofs.get(finding)
    line = "".join(evidence.sources.lines(finding.file)[finding.line - 1 : finding.line])
    return Bug(
        **{name: getattr(finding, name) for name in ("line", "pattern", "severity", "description", "advice", "source")},
        file=evidence.sources.shown(finding.file),
        proved=bool(proof),
        proof=proof,
        function=function.name if function else None,
        code=shortened(line.strip(), _LONGEST_CODE),
    )


def _score(files: Sequence[FileRisk], bugs: Sequence[Bug]) -> int:
    usual = sum(each.risk * each.lines for each in files) / (100 * sum(each.lines for each in files) or 1)
    shares = (_PROVED_SHARE if each.proved else _SHARE[each.severity] for each in bugs)
    left = math.prod(1 - share * _FADING**at for at, share in enumerate(shares)) * (1 - _FILES_SHARE * usual)
    return round(100 * (1 - left))


def _summary(score: int, prediction: Prediction) -> str:
    files, bugs = prediction.files, prediction.bugs
    if not files:
        return "No source file was left to rank, so the score of 0 says nothing. The notes say what was left out."
    size = f"{counted(len(files), 'file')} of {sum(each.lines for each in files):,} lines"
    listed = count_by_severity(each.severity for each in bugs)
    if proved := sum(each.proved for each in bugs):
        listed += f"; {proved} proved"
    found = f"{counted(len(bugs), 'finding')} ({listed})" if bugs else "no finding"
    sentences = [
        f"The risk is {band_of(score)}, at {score} of 100, with {found} in {size}.",
        f"The riskiest file is {files[0].path}: {'; '.join(files[0].reasons[:2])}.",
        *(f"Start at {each.file}:{each.line} ({each.pattern.replace('_', ' ')})." for each in bugs[:1]),
    ]
    return " ".join(sentences)


def _omissions(left_out: dict[str, str]) -> list[str]:
    reasons = Counter(left_out.values())
    first = {reason: path for path, reason in reversed(left_out.items())}
    return [
        f"Left out {first[reason]}{f' and {count - 1} more' if count > 1 else ''}: {reason.rstrip('.')}."
        for reason, count in reasons.items()
    ]
