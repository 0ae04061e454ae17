"""Makes a failing input as simple as it can be."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from inspect import Signature

from ....checks.guest.values import simpler, source
from .oracles import ILL_TYPED, Verdict
from .preconditions import Inputs


def shrink_input(
    signature: Signature, inputs: Inputs, verdict: Verdict, attempt: Callable[[Inputs], Verdict | None], most: int
) -> tuple[Inputs, Verdict, bool]:
    """Returns the simplest input found that fails in the same way, its verdict, and whether nothing simpler does.

    `attempt` judges one input, at most `most` times, not counting those that break their types. It gives None when
    its own budget has run out.
    """
    while True:
        for candidate in _simpler(signature, inputs):
            tried = attempt(candidate) if most > 0 else None
            if tried is None:
                return inputs, verdict, False
            most -= tried.oracle != ILL_TYPED
            if (tried.kind, tried.violated) == (verdict.kind, verdict.violated):
                inputs, verdict = candidate, tried
                break
        else:
            return inputs, verdict, True


def _simpler(signature: Signature, inputs: Inputs) -> Iterator[Inputs]:
    parameters = signature.parameters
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
