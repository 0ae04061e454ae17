"""The risk correlator: findings, structure and history, as a risk for each file and function."""

from __future__ import annotations

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from bugs_buddy.buggy.predict.past import Change, Past
from bugs_buddy.buggy.predict.patterns import Finding
from bugs_buddy.buggy.predict.report import SEVERITIES, FileRisk, FunctionRisk
from bugs_buddy.buggy.predict.signals import CODE_ALONE, WITH_HISTORY, as_risk, gravity, signals_of, weighed_fixes
from bugs_buddy.buggy.predict.structure import Function, Structure
from bugs_buddy.core.errors import counted

_MOST_REASONS, _MOST_HOT_SPOTS = 4, 10
_COMPLEX, _VERY_COMPLEX, _OFTEN_FIXED, _RECENT_YEARS = 15, 30, 3, 2


class Correlator:
    """Its paths count from the project's root."""

    def __init__(self, structures: Mapping[str, Structure], past: Past, findings: Sequence[Finding]) -> None:
        self._structures, self._past = structures, past
        self._weights = WITH_HISTORY if past.changes else CODE_ALONE
        self._findings = defaultdict[str, list[Finding]](list)
        for each in findings:
            self._findings[each.file].append(each)
        self.signals = {
            path: signals_of(structure, (each.severity for each in self._findings[path]), past.changes.get(path, ()))
            for path, structure in structures.items()
        }
        self._expected = {
            path: self._weights.expected_fixes(each) * bool(structures[path].lines)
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
        """A file's expected fixes are shared out among its functions."""
        risks = []
        for path, structure in self._structures.items():
            found = defaultdict[str, list[Finding]](list)
            for finding in self._findings[path]:
                if function := structure.function_at(finding.line):
                    found[function.name].append(finding)
            shares = [self._share(path, each, found[each.name]) for each in structure.functions]
            total = sum(shares)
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
        """Among the riskiest functions, those whose trouble is no one line."""
        for each in functions[:_MOST_HOT_SPOTS]:
            if (fixes := len(_recent(self._fixes(each.file, each.name)))) >= _OFTEN_FIXED:
                description = f"`{each.name}` was fixed {fixes} times in the last two years."
                advice = f"Pin the rule that those fixes to `{each.name}` share in a property test."
                yield Finding(each.file, each.line, "often_fixed", "LOW", description, advice)
            if each.complexity >= _COMPLEX:
                description = f"`{each.name}` has {each.complexity} paths to test."
                advice = f"Split `{each.name}` into functions of at most 10 paths, and test each."
                is_grave = each.complexity >= _VERY_COMPLEX
                yield Finding(
                    each.file, each.line, "complex_function", "MEDIUM" if is_grave else "LOW", description, advice
                )

    def _fixes(self, path: str, name: str) -> list[Change]:
        return self._past.function_fixes.get((path, name.rpartition(".")[2]), [])

    def _share(self, path: str, function: Function, findings: list[Finding]) -> float:
        signs = gravity(each.severity for each in findings) + weighed_fixes(self._fixes(path, function.name))
        return math.sqrt(function.lines * function.complexity) * (1 + signs) * (1 + math.log1p(function.callers) / 10)

    def _function_reasons(self, path: str, function: Function, findings: list[Finding]) -> list[str]:
        reasons = [
            _told_findings(findings),
            _told_fixes(self._fixes(path, function.name)),
            f"complexity {function.complexity} in {counted(function.lines, 'line')}",
            f"{counted(function.callers, 'caller')}" * bool(function.callers),
        ]
        return list(filter(None, reasons))

    def _reasons(self, path: str, usual: Mapping[str, float]) -> list[str]:
        """In the order of how far each lifts this file above the project's usual one."""
        structure, changes = self._structures[path], self._past.changes.get(path, [])
        recent = sum(each.years_ago <= 1 for each in changes)
        told = {
            "size": counted(structure.lines, "line"),
            "branches": f"complexity {structure.branches + 1}" * bool(structure.branches),
            "comments": f"{structure.comments} lines of comment" * (structure.comments > 20),
            "findings": _told_findings(self._findings[path]),
            "coupling": f"calls {counted(structure.uses, 'file')}, called by {structure.used_by}"
            * bool(structure.uses + structure.used_by),
            "fixes": _told_fixes([each for each in changes if each.is_fix]),
            "changes": f"{counted(recent, 'change')} in the last year" * bool(recent),
            "youth": "new in the last year" * all(each.years_ago <= 1 for each in changes),
        }
        lift = {name: weight * (self.signals[path][name] - usual[name]) for name, weight in self._weights.each.items()}
        return [told[name] for name in sorted(lift, key=lambda name: -lift[name]) if told[name]][:_MOST_REASONS]


def _recent(changes: Sequence[Change]) -> list[Change]:
    return [each for each in changes if each.years_ago <= _RECENT_YEARS]


def _told_fixes(fixes: Sequence[Change]) -> str:
    return f"fixed {counted(len(fixes), 'time')}, {len(_recent(fixes))} in the last two years" * bool(fixes)


def _told_findings(findings: Sequence[Finding]) -> str:
    counts = Counter(each.severity for each in findings)
    listed = ", ".join(f"{counts[each]} {each}" for each in SEVERITIES if counts[each])
    return f"{counted(len(findings), 'finding')} ({listed})" * bool(findings)
