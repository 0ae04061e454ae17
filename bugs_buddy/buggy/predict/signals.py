"""Defines the signals that predict a file's future fixes, and the weight of each."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from bugs_buddy.buggy.predict.git_history import FileChange
from bugs_buddy.buggy.predict.report import Severity
from bugs_buddy.buggy.predict.structure import Structure

_FIX_HALF_LIFE, _CHANGE_HALF_LIFE, _YOUTH_HALF_LIFE = 2, 1, 1  # In years.
_SEVERITY_WEIGHTS: Mapping[Severity, float] = {"HIGH": 3, "MEDIUM": 1, "LOW": 0.3}


@dataclass(frozen=True)
class Weights:
    base: float
    each: Mapping[str, float]

    def expected_fixes(self, signals: Mapping[str, float]) -> float:
        return math.exp(self.base + sum(weight * signals[name] for name, weight in self.each.items()))


# `benchmarks/predicting.py --fit` fits these.
WITH_HISTORY = Weights(
    -2.68,
    {
        "size": 0.29,
        "branches": 0.05,
        "comments": 0.08,
        "findings": 0.2,
        "coupling": 0.18,
        "fixes": 0.3,
        "changes": 0.32,
        "youth": 0.92,
    },
)
CODE_ALONE = Weights(-2.89, {"size": 0.47, "branches": 0.05, "comments": 0.18, "findings": 0.2, "coupling": 0.25})


def signals_of(structure: Structure, severities: Iterable[Severity], changes: Sequence[FileChange]) -> dict[str, float]:
    """Counts are taken by their logarithms, so that each doubling multiplies the expected fixes alike."""
    counts = {
        "size": structure.lines,
        "branches": structure.branches,
        "comments": structure.comments,
        "findings": severity_weight(severities),
        "coupling": structure.uses + structure.used_by,
        "fixes": weighted_fixes(changes),
        "changes": 3 * sum(0.5 ** (each.years_ago / _CHANGE_HALF_LIFE) / each.files for each in changes),
    }
    youth = 0.5 ** (max((each.years_ago for each in changes), default=0) / _YOUTH_HALF_LIFE)
    return {name: math.log1p(count) for name, count in counts.items()} | {"youth": youth}


def severity_weight(severities: Iterable[Severity]) -> float:
    return sum(_SEVERITY_WEIGHTS[each] for each in severities)


def weighted_fixes(changes: Iterable[FileChange]) -> float:
    return sum(0.5 ** (each.years_ago / _FIX_HALF_LIFE) / math.sqrt(each.files) for each in changes if each.is_fix)


def as_risk(expected_fixes: float) -> float:
    """Returns the chance of at least one fix, from 0 to 100. Fixes come in runs, so their number is geometric."""
    return 100 * expected_fixes / (1 + expected_fixes)
