"""The jobs that replay known cases in a fresh process."""

from __future__ import annotations

from dataclasses import replace

from .describing import failure_of, trial_of
from .doctests import run_examples
from .messages import DOCSTRING, Budget, Case, Findings, Target, UsersError
from .oracles import FINE, Judge, Verdict
from .search import PATIENCE
from .subject import Subject

MOST_LINES = PATIENCE * 10_000


def try_again(target: Target, case: Case, dry: bool = False) -> Findings:
    """With `dry`, nothing is called: it only describes a case that ends the process."""
    try:
        judge, given = Judge(Subject(target)), case
    except UsersError as error:
        return Findings(error=str(error))
    subject, seconds = judge.subject, judge.subject.target.seconds
    if given.origin == DOCSTRING:
        return Findings(failure=run_examples(subject).failure)
    subject.need(given.imports)
    if dry:
        return Findings(failure=failure_of(judge, given, Verdict("failed")))
    verdict = judge_case(judge, given, MOST_LINES)
    if verdict.kind == "too_long" and verdict.oracle == "timeout":
        observed = f"was still running after {f'{seconds} s' if seconds else f'{MOST_LINES:,} lines'}"
        judge.most_seconds, traced = seconds, verdict.meter
        verdict = judge.judge(given.inputs, 0, guessed=given.guessed) if seconds else verdict
        if verdict.kind == "too_long":  # A loop that never ends may run out of memory first.
            verdict = Verdict(
                "too_long", "timeout", "it finishes", observed if not verdict.raised else "ran out of memory"
            )
        verdict.meter = traced
    if verdict.kind == "failed" or (verdict.kind == "too_long" and verdict.oracle):
        return Findings(failure=failure_of(judge, given, verdict), valid_inputs=1)
    if verdict.kind not in FINE:
        return Findings()
    described = failure_of(judge, given, replace(verdict, oracle=""))
    return Findings(trials=[trial_of(subject, given, verdict, failed=False)], described=described, valid_inputs=1)


def passes(target: Target, cases: list[Case], budget: Budget) -> list[bool]:
    """The job that says which inputs pass, until its budget ends."""
    judge, results = Judge(Subject(target)), []
    lines_left = budget.lines
    for case in cases:
        if lines_left <= 0:
            break
        judge.subject.need(case.imports)
        verdict = judge_case(judge, case, budget.lines_an_input, repeat=False)
        lines_left -= verdict.meter.count if verdict.kind != "too_long" else max(verdict.meter.count, budget.lines // 8)
        results.append(verdict.kind in FINE)
    return results


def judge_case(judge: Judge, case: Case, most_lines: int, *, repeat: bool = True) -> Verdict:
    for inputs in case.earlier:
        judge.judge(inputs, most_lines)
    verdict = judge.judge(case.inputs, most_lines, guessed=case.guessed, expects=case.expects)
    return judge.repeated(case.inputs, verdict, guessed=case.guessed, expects=case.expects) if repeat else verdict
