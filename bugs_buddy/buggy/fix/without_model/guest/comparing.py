"""The job that tells patches apart, by what each does on variations of what the tests do."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import warnings
from collections.abc import Iterator
from random import Random
from typing import Any

from .....checks.guest.replay import new_names, run_script
from .....checks.guest.scripts import Check, Script
from .....checks.guest.variation import pool_of, varied
from .....languages.python.guest.swapping import Replacement, Swapper
from .....sandbox.guest import determinism
from .....sandbox.guest.tracer import Meter, OverBudget, backstop
from .messages import Conduct
from .trying import Allowance

_MOST_INPUTS, _MOST_DRAWS, _MOST_LINES, _MOST_SECONDS = 150, 600, 20_000, 0.2


def compare_patches(
    scripts: list[Script], patches: list[Replacement], lines: list[tuple[str, int]], seconds: float
) -> list[Conduct]:
    """What the code does as it is, and then with each patch, on inputs that run one of these lines."""
    warnings.simplefilter("ignore")
    determinism.stop_clocks()
    swapper, variants = Swapper(), patches
    wanted = {(path, line) for path, line in lines}
    allowance = Allowance(seconds / 3)
    reaching = [each for each in scripts if not allowance.is_spent and _reaches(each, wanted)]
    conducts = [Conduct([], []) for _ in range(len(variants) + 1)]
    allowance = Allowance(seconds)
    for script in itertools.islice(_variations(reaching), _MOST_DRAWS):
        if allowance.is_spent or len(conducts[0].digests) >= _MOST_INPUTS:
            break
        if _reaches(script, wanted):
            _note(conducts[0], script)
            for variant, conduct in zip(variants, conducts[1:], strict=True):
                with contextlib.ExitStack() as stack:
                    if not stack.enter_context(swapper.with_defaults(variant)):
                        stack.enter_context(swapper.applied([variant], afresh=True))
                    _note(conduct, script)
    return conducts


def _variations(scripts: list[Script]) -> Iterator[Script]:
    rng, pool = Random(0), pool_of([step for script in scripts for step in script])
    for at in itertools.cycle(range(len(scripts))):
        if changes := varied(scripts[at], rng, pool):
            yield Check(at, len(scripts[at]), changes).steps(scripts)
        else:
            yield scripts[at]


def _reaches(script: Script, wanted: set[tuple[str, int]]) -> bool:
    with Meter(_MOST_LINES) as meter:
        _outcome(script)
    return not wanted.isdisjoint(meter.lines)


def _outcome(script: Script) -> dict[str, Any]:
    determinism.restart(0)
    with contextlib.suppress(OverBudget, MemoryError), backstop(_MOST_SECONDS, 10 * _MOST_SECONDS):
        return run_script(script, new_names())
    return {"steps": [["crashed", "timeout"]]}


def _note(conduct: Conduct, script: Script) -> None:
    outcome = _outcome(script)
    conduct.digests.append(hashlib.sha256(ascii(outcome).encode()).hexdigest()[:12])
    # After a refusal, later steps fail for want of its result.
    conduct.crashes.append(next((step[0] for step in outcome["steps"] if step[0] != "gave"), "") == "crashed")
