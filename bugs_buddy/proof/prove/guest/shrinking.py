"""Makes a failing input as simple as it can be."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ....checks.guest.values import simpler, source
from .oracles import Verdict
from .preconditions import Inputs
from .subject import Subject


def shrunk(
    subject: Subject, inputs: Inputs, verdict: Verdict, attempt: Callable[[Inputs], Verdict | None], most: int
) -> tuple[Inputs, Verdict, bool]:
    """Also says whether nothing simpler fails. `attempt` gives None when there is no budget left."""
    while True:
        for candidate in _simpler(subject, inputs):
            most -= 1
            tried = attempt(candidate) if most >= 0 else None
            if tried is None:
                return inputs, verdict, False
            if (tried.kind, tried.violated) == (verdict.kind, verdict.violated):
                inputs, verdict = candidate, tried
                break
        else:
            return inputs, verdict, True


def _simpler(subject: Subject, inputs: Inputs) -> Iterator[Inputs]:
    parameters = subject.varied.parameters
    for name in inputs:
        if parameters[name].default is not parameters[name].empty:
            yield {other: value for other, value in inputs.items() if other != name}
    for name, value in inputs.items():
        if parameters[name].kind is parameters[name].VAR_POSITIONAL:
            yield from ({**inputs, name: value[:at] + value[at + 1 :]} for at in range(len(value)))
        equal = [other for other in inputs if source(inputs[other]) == source(value)]
        for each in simpler(value):
            yield {**inputs, name: each}
            if len(equal) > 1:
                yield {**inputs, **dict.fromkeys(equal, each)}
