"""Does the `ScreenPatches` request. A patch that passes here has still to be checked for overfitting."""

from __future__ import annotations

from time import monotonic

from ...prove.guest.doctests import run_examples
from ...prove.guest.function_under_test import short_repr
from ...prove.guest.messages import DOCSTRING, Case, Screened
from ...prove.guest.oracles import PASSING, Oracles, Verdict
from ...prove.guest.patcher import Patcher
from ...prove.guest.reporting import trial_of
from ...prove.guest.retrying import judge_case
from .messages import ScreenRequest

_SLOWDOWN = 3  # With a patch, a call may run this many times as many lines as the search allowed it.
_MOST_SECONDS_PER_CALL = 1


def screen(request: ScreenRequest) -> list[Screened]:
    variants = Patcher(request.target, stateful=request.stateful)
    screener = _Screener(variants.original, request)
    deadline, results = monotonic() + (request.budget.seconds or float("inf")), []
    for variant in request.variants:
        if screener.lines_left <= 0 or monotonic() > deadline:
            break
        with variants.applied(variant) as judge:
            results.append(screener.screened(judge, variant.in_body) if judge else Screened(0, "it does not compile"))
    return results


class _Screener:
    def __init__(self, judge: Oracles, request: ScreenRequest) -> None:
        self._request, self._most_lines, self.lines_left = (
            request,
            _SLOWDOWN * request.budget.lines_an_input,
            request.budget.lines,
        )
        self._imports = list(dict.fromkeys(each for case in request.failing + request.passing for each in case.imports))
        judge.subject.need(self._imports)
        before = [(case, self._judged(judge, case)) for case in request.passing if not case.origin]
        self._passing = [(case, verdict.outcome()) for case, verdict in before if verdict.kind in PASSING]
        first = None if request.stateful or request.failing[0].origin else self._judged(judge, request.failing[0])
        self._wrong_result = _result_of(first) if first and first.oracle == "postcondition" else None

    def _judged(self, judge: Oracles, case: Case, *, repeat: bool = False) -> Verdict:
        return judge_case(judge, case, self._most_lines, repeat=repeat)

    def screened(self, judge: Oracles, in_body: bool) -> Screened:
        subject, trials = judge.subject, []
        subject.need(self._imports)
        judge.most_seconds = _MOST_SECONDS_PER_CALL
        for fixed, case in enumerate(self._request.failing):
            if case.origin == DOCSTRING:
                if failure := run_examples(subject).failure:
                    return Screened(fixed, f"{failure.call} {failure.observed}")
                continue
            verdict = self._judged(judge, case, repeat=self._request.stateful)
            self.lines_left -= verdict.meter.count
            if fixed and _is_ruled_out(verdict):
                continue
            if self._wrong_result and not (fixed or in_body) and _result_of(verdict) == self._wrong_result:
                return Screened(0, "it leaves the wrong result as it was")
            if verdict.kind != "passed" and not (verdict.kind == "refused" and verdict.raised in judge.allowed):
                return Screened(fixed, f"{subject.call_text(case.inputs)} {verdict.observed or 'did not finish'}")
            if self._request.observe:
                trials.append(trial_of(subject, case, verdict, failed=False))
        changed = 0
        for case, outcome in self._passing:
            verdict = self._judged(judge, case)
            self.lines_left -= verdict.meter.count
            if verdict.kind not in PASSING and not _is_ruled_out(verdict):
                broke = f"{subject.call_text(case.inputs)} {verdict.observed or 'did not finish'}"
                return Screened(len(self._request.failing), broke)
            changed += verdict.outcome() != outcome
        return Screened(len(self._request.failing), changed=changed, trials=trials)


def _is_ruled_out(verdict: Verdict) -> bool:
    """A fixed method leaves its object in another state, in which a later call may break a precondition."""
    return verdict.kind == "invalid" and not verdict.meter.count


def _result_of(verdict: Verdict) -> tuple[str, str] | None:
    """Returns None where the call is made for its effect."""
    return None if verdict.result is None else (verdict.outcome(), short_repr(verdict.result))
