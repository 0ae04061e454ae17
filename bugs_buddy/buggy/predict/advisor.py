"""Turns the predicted bugs into suggestions, ranked by impact."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from bugs_buddy.buggy.predict.patterns import PATTERNS
from bugs_buddy.buggy.predict.report import Advice, AdviceKind, Bug, FileRisk, Severity

MOST_SUGGESTIONS = 20
_MOST_LINES_NAMED = 5
_IMPACT: Mapping[Severity, float] = {"HIGH": 70, "MEDIUM": 35, "LOW": 15}
_PROVED_IMPACT = 100
_OTHER_KINDS: Mapping[str, AdviceKind] = {"complex_function": "refactoring"}


def advise(bugs: Sequence[Bug], files: Sequence[FileRisk]) -> list[Advice]:
    """Makes one suggestion for each pattern in a file, tied to its most severe bug, and one for each proved bug."""
    risks, groups = {each.path: each.risk for each in files}, defaultdict[object, list[Bug]](list)
    for bug in bugs:
        groups[bug.file, bug.pattern, bug.proved and bug.line].append(bug)
    advice = []
    for first, *others in groups.values():
        lines = [str(each.line) for each in others]
        if len(lines) > _MOST_LINES_NAMED:
            lines[_MOST_LINES_NAMED:] = ["..."]
        also = f" The same pattern is on {'lines' if lines[1:] else 'line'} {', '.join(lines)}." if lines else ""
        kind = PATTERNS[first.pattern].kind if first.pattern in PATTERNS else _OTHER_KINDS.get(first.pattern, "test")
        advice.append(advice_on(first, kind, first.advice + also, risks[first.file]))
    return ranked(advice)


def advice_on(bug: Bug, kind: AdviceKind, description: str, file_risk: float) -> Advice:
    """Severity sets the impact. A risky file adds a little, but never lifts it to the next severity's."""
    impact = (_PROVED_IMPACT if bug.proved else _IMPACT[bug.severity]) * (0.75 + file_risk / 400)
    place = bug.model_dump(include={"file", "line", "pattern"})
    return Advice(kind=kind, description=description, impact=round(impact, 1), **place)


def ranked(advice: Sequence[Advice]) -> list[Advice]:
    return sorted(advice, key=lambda each: (-each.impact, each.file, each.line))[:MOST_SUGGESTIONS]
