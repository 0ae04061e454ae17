"""Combines findings, structure and git history into a risk for each file and function."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from bugs_buddy.buggy.predict.git_history import FileChange, GitHistory
from bugs_buddy.buggy.predict.patterns import Finding
from bugs_buddy.buggy.predict.report import FileRisk, FunctionRisk, Severity, count_by_severity
from bugs_buddy.buggy.predict.signals import (
    CODE_ALONE,
    WITH_HISTORY,
    as_risk,
    severity_weight,
    signals_of,
    weighted_fixes,
)
from bugs_buddy.buggy.predict.structure import Function, Structure
from bugs_buddy.core.errors import counted

_MOST_REASONS, _MOST_HOT_SPOTS = 4, 10
_COMPLEX, _VERY_COMPLEX, _OFTEN_FIXED, _RECENT_YEARS = 15, 30, 3, 2
_UNSHARED_LINES = 100  # Some fixes add code of their own, so the only function of a short file does not get them all.
_TRIVIAL_LINES, _TRIVIAL_COMPLEXITY, _TRIVIAL_SHARE = 5, 2, 0.2


class Correlator:
    """Ranks files and functions by risk. Its paths count from the project's root."""

    def __init__(self, structures: Mapping[str, Structure], history: GitHistory, findings: Sequence[Finding]) -> None:
        self._structures, self._history = structures, history
        self._weights = WITH_HISTORY if history.changes else CODE_ALONE
        self._findings = defaultdict[str, list[Finding]](list)
        for each in findings:
            self._findings[each.file].append(each)
        self.signals = {
            path: signals_of(structure, (each.severity for each in self._findings[path]), history.changes.get(path, ()))
            for path, structure in structures.items()
        }
        self._expected = {
            path: self._weights.expected_fixes(each) if structures[path].lines else 0.0
            for path, each in self.signals.items()
        }

    def files(self) -> list[FileRisk]:
        usual = {
            name: statistics.median([e[name] for e in self.signals.values()] or [0]) for name in self._weights.each
        }
        return [
            FileRisk(
                path=path,
                risk=round(as_risk(self._expected[path]), 2),
                fixes_per_kloc=round(1000 * self._expected[path] / max(self._structures[path].lines, 1), 2),
                lines=self._structures[path].lines,
                reasons=self._reasons(path, usual),
            )
            for path in sorted(self._structures, key=lambda path: (-self._expected[path], path))
        ]

    def functions(self) -> list[FunctionRisk]:
        """Ranks the functions, by sharing out each file's expected fixes among them."""
        risks = []
        for path, structure in self._structures.items():
            found = defaultdict[str, list[Finding]](list)
            for finding in self._findings[path]:
                if function := structure.function_at(finding.line):
                    found[function.name].append(finding)
            shares = [self._share(path, each, found[each.name]) for each in structure.functions]
            total = sum(shares) + structure.outside + _UNSHARED_LINES
            risks += [
                FunctionRisk(
                    file=path,
                    name=each.name,
                    line=each.first,
                    risk=round(as_risk(self._expected[path] * share / total), 2),
                    complexity=each.complexity,
                    reasons=self._function_reasons(path, each, found[each.name]),
                )
                for each, share in zip(structure.functions, shares, strict=True)
            ]
        return sorted(risks, key=lambda each: (-each.risk, each.file, each.line))

    def hot_spots(self, functions: Sequence[FunctionRisk]) -> Iterator[Finding]:
        """Yields findings about whole functions: the riskiest ones that are complex or often fixed."""
        for each in functions[:_MOST_HOT_SPOTS]:
            if (fixes := len(_recent(self._fixes(each.file, each.name)))) >= _OFTEN_FIXED:
                description = f"`{each.name}` was fixed {fixes} times in the last two years."
                advice = f"Pin the rule that those fixes to `{each.name}` share in a property test."
                yield Finding(each.file, each.line, "often_fixed", "LOW", description, advice)
            if each.complexity >= _COMPLEX:
                description = f"`{each.name}` has {each.complexity} paths to test."
                advice = f"Split `{each.name}` into functions of at most 10 paths, and test each."
                severity: Severity = "MEDIUM" if each.complexity >= _VERY_COMPLEX else "LOW"
                yield Finding(each.file, each.line, "complex_function", severity, description, advice)

    def _fixes(self, path: str, name: str) -> list[FileChange]:
        """The history knows only a method's own name. Among namesakes, a fix belongs to the one that has its lines."""
        own = name.rpartition(".")[2]
        if not (fixes := self._history.function_fixes.get((path, own))):
            return []
        namesakes = [each for each in self._structures[path].functions if each.name.rpartition(".")[2] == own]
        ours = {line for each in namesakes if each.name == name for line in each.code}
        theirs = {line for each in namesakes if each.name != name for line in each.code}
        return [each.change for each in fixes if len(namesakes) == 1 or each.added & (ours - theirs)]

    def _share(self, path: str, function: Function, findings: list[Finding]) -> float:
        size = len(function.code) * math.sqrt(function.complexity)
        if len(function.code) <= _TRIVIAL_LINES and function.complexity <= _TRIVIAL_COMPLEXITY and not findings:
            size *= _TRIVIAL_SHARE  # Such as a property, which has little room for a bug however busy its file is.
        signs = severity_weight(each.severity for each in findings) + weighted_fixes(self._fixes(path, function.name))
        return size * (1 + math.log1p(signs)) * (1 + math.log1p(function.callers) / 10)

    def _function_reasons(self, path: str, function: Function, findings: list[Finding]) -> list[str]:
        reasons = [
            _describe_findings(findings),
            _describe_fixes(self._fixes(path, function.name)),
            f"complexity {function.complexity} in {counted(len(function.code), 'line')}",
            counted(function.callers, "caller") if function.callers else "",
        ]
        return list(filter(None, reasons))

    def _reasons(self, path: str, usual: Mapping[str, float]) -> list[str]:
        """Lists the reasons for a file's risk, ordered by how far each lifts it above the project's median."""
        structure, changes = self._structures[path], self._history.changes.get(path, [])
        recent = sum(each.years_ago <= 1 for each in changes)
        coupling = f"calls {counted(structure.uses, 'file')}, called by {structure.used_by}"
        descriptions = {
            "size": counted(structure.lines, "line"),
            "branches": f"complexity {structure.branches + 1}" if structure.branches else "",
            "comments": f"{structure.comments} lines of comment" if structure.comments > 20 else "",
            "findings": _describe_findings(self._findings[path]),
            "coupling": coupling if structure.uses or structure.used_by else "",
            "fixes": _describe_fixes([each for each in changes if each.is_fix]),
            "changes": f"{counted(recent, 'change')} in the last year" if recent else "",
            "youth": "new in the last year" if recent == len(changes) else "",
        }
        lift = {name: weight * (self.signals[path][name] - usual[name]) for name, weight in self._weights.each.items()}
        return [descriptions[name] for name in sorted(lift, key=lambda name: -lift[name]) if descriptions[name]][
            :_MOST_REASONS
        ]


def _recent(changes: Sequence[FileChange]) -> list[FileChange]:
    return [each for each in changes if each.years_ago <= _RECENT_YEARS]


def _describe_fixes(fixes: Sequence[FileChange]) -> str:
    return f"fixed {counted(len(fixes), 'time')}, {len(_recent(fixes))} in the last two years" if fixes else ""


def _describe_findings(findings: Sequence[Finding]) -> str:
    listed = count_by_severity(each.severity for each in findings)
    return f"{counted(len(findings), 'finding')} ({listed})" if findings else ""
