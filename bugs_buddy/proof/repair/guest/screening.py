"""Does the `ScreenPatches` job. A patch that passes here has still to be checked for overfitting."""

from __future__ import annotations

from time import monotonic
from typing import TYPE_CHECKING

from ...prove.guest.describing import trial_of
from ...prove.guest.doctests import run_examples
from ...prove.guest.messages import DOCSTRING, Case, Screened
from ...prove.guest.oracles import FINE, Judge, Verdict
from ...prove.guest.retrying import judge_case
from ...prove.guest.subject import shown
from ...prove.guest.variants import Variants

if TYPE_CHECKING:
    from .jobs import ScreenPatches

_SLOWDOWN = 3  # With a patch, a call may run this many times as many lines as the search allowed it.
_MOST_SECONDS_PER_CALL = 1


def screen(job: ScreenPatches) -> list[Screened]:
    variants = Variants(job.target, stateful=job.stateful)
    screener = _Screener(variants.original, job)
    deadline, results = monotonic() + (job.budget.seconds or float("inf")), []
    for variant in job.variants:
        if screener.lines_left <= 0 or monotonic() > deadline:
            break
        with variants.applied(variant) as judge:
            results.append(screener.screened(judge, variant.in_body) if judge else Screened(0, "it does not compile"))
    return results


class _Screener:
    def __init__(self, judge: Judge, job: ScreenPatches) -> None:
        self._job, self._most_lines, self.lines_left = job, _SLOWDOWN * job.budget.lines_an_input, job.budget.lines
        self._imports = list(dict.fromkeys(each for case in job.failing + job.passing for each in case.imports))
        judge.subject.need(self._imports)
        before = [(case, self._judged(judge, case)) for case in job.passing if not case.origin]
        self._passing = [(case, verdict.outcome()) for case, verdict in before if verdict.kind in FINE]
        first = None if job.stateful or job.failing[0].origin else self._judged(judge, job.failing[0])
        self._wrong_result = _result_of(first) if first and first.oracle == "postcondition" else None

    def _judged(self, judge: Judge, case: Case, *, repeat: bool = False) -> Verdict:
        return judge_case(judge, case, self._most_lines, repeat=repeat)

    def screened(self, judge: Judge, in_body: bool) -> Screened:
        subject, trials = judge.subject, []
        subject.need(self._imports)
        judge.most_seconds = _MOST_SECONDS_PER_CALL
        for fixed, case in enumerate(self._job.failing):
            if case.origin == DOCSTRING:
                if failure := run_examples(subject).failure:
                    return Screened(fixed, f"{failure.call} {failure.observed}")
                continue
            verdict = self._judged(judge, case, repeat=self._job.stateful)
            self.lines_left -= verdict.meter.count
            if fixed and _is_ruled_out(verdict):
                continue
            if self._wrong_result and not (fixed or in_body) and _result_of(verdict) == self._wrong_result:
                return Screened(0, "it leaves the wrong result as it was")
            if verdict.kind != "passed" and not (verdict.kind == "refused" and verdict.raised in judge.allowed):
                return Screened(fixed, f"{subject.call_text(case.inputs)} {verdict.observed or 'did not finish'}")
            if self._job.observe:
                trials.append(trial_of(subject, case, verdict, failed=False))
        changed = 0
        for case, outcome in self._passing:
            verdict = self._judged(judge, case)
            self.lines_left -= verdict.meter.count
            if verdict.kind not in FINE and not _is_ruled_out(verdict):
                broke = f"{subject.call_text(case.inputs)} {verdict.observed or 'did not finish'}"
                return Screened(len(self._job.failing), broke)
            changed += verdict.outcome() != outcome
        return Screened(len(self._job.failing), changed=changed, trials=trials)


def _is_ruled_out(verdict: Verdict) -> bool:
    """A fixed method leaves its object in another state, in which a later call may break a precondition."""
    return verdict.kind == "invalid" and not verdict.meter.count


def _result_of(verdict: Verdict) -> tuple[str, str] | None:
    """Returns None where the call is made for its effect."""
    return None if verdict.result is None else (verdict.outcome(), shown(verdict.result))
