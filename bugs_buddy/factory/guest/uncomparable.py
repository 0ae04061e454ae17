"""Tells whether the code under study gives something that no check could compare."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ...checks.guest.scripts import last_line
from ...checks.guest.snapshot.data import TOO_LARGE, uncomparable_in
from .corpus import Candidate

REFUSAL = "uncomparable: "
"""It comes before the type, as the reason why a bug is refused."""
_ASSIGNED = re.compile(r"(_\d+) = (?:\(?(_\d+)\)?\.\w+$)?")


def uncomparable_result(candidates: Sequence[Candidate]) -> str | None:
    """Names the result that cannot be compared, if any. Direct calls don't count: callers show a private result."""
    public = [each for each in candidates if not each.is_direct and each.healthy.positions]
    found = [set(_obstacles(each)) for each in public]
    if classes := {what for each in found for what in each} - {TOO_LARGE}:
        return min(classes)
    # Some inputs are too large for any function, so size counts only if no call was small enough.
    return TOO_LARGE if found and all(found) else None


def _obstacles(candidate: Candidate) -> Iterator[str]:
    """Looks at the result of each step that ran the studied code, and at the attributes that were read from it."""
    trial, results = candidate.healthy, set()
    for at, (step, outcome) in enumerate(zip(candidate.steps, trial.outcomes, strict=False)):
        assigned = _ASSIGNED.match(last_line(step))
        if trial.behaviour and assigned and outcome[0] == "gave" and (at in trial.positions or assigned[2] in results):
            results.add(assigned[1])
            if what := uncomparable_in(outcome[1]) or uncomparable_in(trial.behaviour["state"].get(assigned[1])):
                yield what
