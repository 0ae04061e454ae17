"""Does the jobs `RetryCase` and `CheckCases`, which replay known cases in a fresh process."""

from __future__ import annotations

from dataclasses import replace

from .doctests import run_examples
from .messages import DOCSTRING, Budget, Case, Findings, RequestError, Target
from .oracles import FINISHES, PASSING, Oracles, Verdict
from .reporting import failure_of, trial_of
from .search import PATIENCE

_MOST_LINES = PATIENCE * 10_000


def try_again(target: Target, case: Case, dry: bool = False) -> Findings:
    try:
        oracles = Oracles(target)
    except RequestError as error:
        return Findings(error=str(error))
    subject, seconds = oracles.subject, target.seconds
    if case.origin == DOCSTRING:
        return Findings(failure=run_examples(subject).failure)
    subject.need(case.imports)
    if dry:
        return Findings(failure=failure_of(oracles, case, Verdict("failed")))
    verdict = judge_case(oracles, case, _MOST_LINES)
    if verdict.kind == "too_long" and verdict.oracle == "timeout":
        observed = f"was still running after {f'{seconds} s' if seconds else f'{_MOST_LINES:,} lines'}"
        oracles.most_seconds, traced = seconds, verdict.meter
        verdict = oracles.judge(case.inputs, 0, guessed=case.guessed) if seconds else verdict
        if verdict.kind == "too_long":  # A loop that never ends may run out of memory first.
            verdict = Verdict("too_long", "timeout", FINISHES, "ran out of memory" if verdict.raised else observed)
        verdict.meter = traced
    if verdict.kind == "failed" or (verdict.kind == "too_long" and verdict.oracle):
        return Findings(failure=failure_of(oracles, case, verdict), valid_inputs=1)
    if verdict.kind not in PASSING:
        return Findings()
    described = failure_of(oracles, case, replace(verdict, oracle=""))
    return Findings(trials=[trial_of(subject, case, verdict, failed=False)], described=described, valid_inputs=1)


def passes(target: Target, cases: list[Case], budget: Budget) -> list[bool]:
    oracles, results = Oracles(target), []
    lines_left = budget.lines
    for case in cases:
        if lines_left <= 0:
            break
        oracles.subject.need(case.imports)
        verdict = judge_case(oracles, case, budget.lines_an_input, repeat=False)
        lines_left -= verdict.meter.count if verdict.kind != "too_long" else max(verdict.meter.count, budget.lines // 8)
        results.append(verdict.kind in PASSING)
    return results


def judge_case(oracles: Oracles, case: Case, most_lines: int, *, repeat: bool = True) -> Verdict:
    for inputs in case.earlier:
        oracles.judge(inputs, most_lines)
    verdict = oracles.judge(case.inputs, most_lines, guessed=case.guessed, expects=case.expects)
    return oracles.repeated(case.inputs, verdict, guessed=case.guessed, expects=case.expects) if repeat else verdict
