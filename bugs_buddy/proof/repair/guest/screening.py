"""The job that tries many candidate patches on the inputs that are already known. It only sorts them."""

from __future__ import annotations

from time import monotonic

from ....languages.python.guest.swapping import Replacement
from ...prove.guest.describing import trial_of
from ...prove.guest.doctests import run_examples
from ...prove.guest.messages import DOCSTRING, Budget, Case, Screened, Target
from ...prove.guest.oracles import FINE, Judge, Verdict
from ...prove.guest.retrying import judge_case
from ...prove.guest.subject import shown
from ...prove.guest.variants import Variants

_SLOWER = 3  # How many times the search's lines a patch may take.
_MOST_SECONDS_A_CALL = 1


def screen(
    target: Target,
    variants: list[Replacement],
    failing: list[Case],
    passing: list[Case],
    budget: Budget,
    stateful: bool,
    observe: bool,
) -> list[Screened]:
    """One for each variant, until the budget ends. With `observe` the host has an oracle of its own to ask."""
    codebase = Variants(target, stateful=stateful)
    screener = _Screener(codebase.original, failing, passing, budget, stateful, observe)
    deadline, results = monotonic() + (budget.seconds or float("inf")), []
    for variant in variants:
        if screener.lines_left <= 0 or monotonic() > deadline:
            break
        with codebase.applied(variant) as judge:
            results.append(screener.screened(judge, variant.in_body) if judge else Screened(0, "it does not compile"))
    return results


class _Screener:
    def __init__(
        self, judge: Judge, failing: list[Case], passing: list[Case], budget: Budget, stateful: bool, observe: bool
    ) -> None:
        self._failing, self._stateful, self._observe = failing, stateful, observe
        self._most_lines, self.lines_left = _SLOWER * budget.lines_an_input, budget.lines
        self._imports = list(dict.fromkeys(each for case in failing + passing for each in case.imports))
        judge.subject.need(self._imports)
        before = [
            (case, judge_case(judge, case, self._most_lines, repeat=False)) for case in passing if not case.origin
        ]
        self._passing = [(case, verdict.outcome()) for case, verdict in before if verdict.kind in FINE]
        first = None if stateful or failing[0].origin else judge_case(judge, failing[0], self._most_lines, repeat=False)
        self._wrong_result = _result_of(first) if first and first.oracle == "postcondition" else None

    def screened(self, judge: Judge, in_body: bool) -> Screened:
        subject, trials = judge.subject, []
        subject.need(self._imports)
        judge.most_seconds = _MOST_SECONDS_A_CALL
        for cured, case in enumerate(self._failing):
            if case.origin == DOCSTRING:
                if failure := run_examples(subject).failure:
                    return Screened(cured, f"{failure.call} {failure.observed}")
                continue
            verdict = judge_case(judge, case, self._most_lines, repeat=self._stateful)
            self.lines_left -= verdict.meter.count
            if cured and _is_ruled_out(verdict):
                continue
            if self._wrong_result and not (cured or in_body) and _result_of(verdict) == self._wrong_result:
                return Screened(0, "it leaves the wrong result as it was")
            if verdict.kind != "passed" and not (verdict.kind == "refused" and verdict.raised in judge.allowed):
                return Screened(cured, f"{subject.call_text(case.inputs)} {verdict.observed or 'did not finish'}")
            trials += [trial_of(subject, case, verdict, failed=False)] if self._observe else []
        changed = 0
        for case, outcome in self._passing:
            verdict = judge_case(judge, case, self._most_lines, repeat=False)
            self.lines_left -= verdict.meter.count
            if verdict.kind not in FINE and not _is_ruled_out(verdict):
                broke = f"{subject.call_text(case.inputs)} {verdict.observed or 'did not finish'}"
                return Screened(len(self._failing), broke)
            changed += verdict.outcome() != outcome
        return Screened(len(self._failing), changed=changed, trials=trials)


def _is_ruled_out(verdict: Verdict) -> bool:
    """A mended method leaves its object in another state, from which a later call may no longer be fair."""
    return verdict.kind == "invalid" and not verdict.meter.count


def _result_of(verdict: Verdict) -> tuple[str, str] | None:
    """None where the call is made for its effect."""
    return None if verdict.result is None else (verdict.outcome(), shown(verdict.result))
