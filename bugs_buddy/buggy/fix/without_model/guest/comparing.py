"""Does the `ComparePatches` job: runs each patch on variations of the calls that the tests make."""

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
from .....languages.python.guest.swapping import Swapper
from .....proof.repair.guest.checks import Deadline
from .....sandbox.guest import determinism
from .....sandbox.guest.tracer import LineMeter, OverBudget, backstop
from .messages import Behaviour, CompareRequest

_MOST_INPUTS, _MOST_DRAWS, _MOST_LINES, _MOST_SECONDS = 150, 600, 20_000, 0.2


def compare_patches(request: CompareRequest) -> list[Behaviour]:
    warnings.simplefilter("ignore")
    determinism.stop_clocks()
    swapper, wanted, deadline = Swapper(), set(request.lines), Deadline(request.seconds / 3)
    reaching = [each for each in request.scripts if not deadline.has_passed and _reaches(each, wanted)]
    unpatched, patched = Behaviour([], []), [Behaviour([], []) for _ in request.patches]
    deadline = Deadline(request.seconds)
    for script in itertools.islice(_variations(reaching), _MOST_DRAWS):
        if deadline.has_passed or len(unpatched.digests) >= _MOST_INPUTS:
            break
        if _reaches(script, wanted):
            _record(unpatched, script)
            for patch, behaviour in zip(request.patches, patched, strict=True):
                with contextlib.ExitStack() as stack:
                    if not stack.enter_context(swapper.with_defaults(patch)):
                        stack.enter_context(swapper.applied([patch], afresh=True))
                    _record(behaviour, script)
    return [unpatched, *patched]


def _variations(scripts: list[Script]) -> Iterator[Script]:
    rng, pool = Random(0), pool_of([step for script in scripts for step in script])
    for at in itertools.cycle(range(len(scripts))):
        if changes := varied(scripts[at], rng, pool):
            yield Check(at, len(scripts[at]), changes).steps(scripts)
        else:
            yield scripts[at]


def _reaches(script: Script, wanted: set[tuple[str, int]]) -> bool:
    with LineMeter(_MOST_LINES) as meter:
        _outcome(script)
    return not wanted.isdisjoint(meter.lines)


def _outcome(script: Script) -> dict[str, Any]:
    determinism.restart(0)
    with contextlib.suppress(OverBudget, MemoryError), backstop(_MOST_SECONDS, 10 * _MOST_SECONDS):
        return run_script(script, new_names())
    return {"steps": [["crashed", "timeout"]]}


def _record(behaviour: Behaviour, script: Script) -> None:
    outcome = _outcome(script)
    behaviour.digests.append(hashlib.sha256(ascii(outcome).encode()).hexdigest()[:12])
    # After a refusal, later steps fail for want of its result.
    behaviour.crashes.append(next((step[0] for step in outcome["steps"] if step[0] != "gave"), "") == "crashed")
