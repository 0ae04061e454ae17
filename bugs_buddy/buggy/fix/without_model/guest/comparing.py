"""Does the `ComparePatches` job: runs each patch on variations of the calls that the tests make."""

from __future__ import annotations

import bisect
import contextlib
import itertools
import warnings
from collections.abc import Iterator
from random import Random
from time import process_time
from typing import Any, NamedTuple

from .....checks.guest.readable_scripts import pasted
from .....checks.guest.replay import new_names, run_script
from .....checks.guest.scripts import Script, is_import, with_changes
from .....checks.guest.snapshot.data import FAILURES, is_collection, is_crash
from .....checks.guest.variation import at_boundaries, pool_of, varied
from .....languages.python.guest.swapping import Replacement, Swapper
from .....proof.repair.guest.checks import Deadline
from .....sandbox.guest import determinism
from .....sandbox.guest.tracer import LineMeter, OverBudget, backstop
from .messages import Comparison, Difference

_MOST_INPUTS, _MOST_DRAWS, _MOST_LINES = 400, 1500, 20_000
_SECONDS, _SECONDS_TO_IMPORT, _GRACE, _SLOWDOWN = 1.5, 5, 0.04, 3
_CRASHES, _HANGS = "crashes with", "does not finish"
_BRACKETS = {"list": "[]", "tuple": "()", "set": "{}", "dict": "{}"}


class _Run(NamedTuple):
    outcome: dict[str, Any] | None
    """None if it did not finish."""
    names: dict[str, Any]

    @property
    def crashed(self) -> bool:
        """After a refusal, later steps fail for want of its result, so only the first failure counts."""
        return not self.outcome or is_crash(next((step for step in self.outcome["steps"] if step[0] != "gave"), None))

    def result_of(self, part: int | str) -> str:
        """Says what the step with this number did, or what the variable with this name holds in the end."""
        if not self.outcome:
            return _HANGS
        if isinstance(part, str):
            return f"gives {_shown(self.outcome['state'].get(part))}"
        (ending, value, *_), printed = self.outcome["steps"][part], self.outcome["printed"][part]
        result = {"gave": f"gives {_shown(value)}", "raised": f"raises {value}", "crashed": f"{_CRASHES} {value}"}
        return result[ending] + (f" and prints {_shown(printed)}" if printed else "")


def compare_patches(scripts: list[Script], patches: list[Replacement], lines: list[tuple[str, int]]) -> Comparison:
    warnings.simplefilter("ignore")
    determinism.stop_clocks()
    swapper, wanted, shortest = Swapper(), set(lines), dict[tuple[int, ...], tuple[int, Difference]]()
    inputs, new_crashes = 0, [0] * len(patches)
    deadline = Deadline(_SECONDS)
    reaching = [each for script in scripts if not deadline.has_passed for each in _reaching(script, wanted)]
    deadline = Deadline(_SECONDS)
    for script in itertools.islice(_variations(reaching), _MOST_DRAWS):
        if deadline.has_passed or inputs >= _MOST_INPUTS:
            break
        began = process_time()
        before, meter = _traced(script)
        if wanted.isdisjoint(meter.lines):
            continue
        seconds = _GRACE + _SLOWDOWN * (process_time() - began)
        runs = [_patched(swapper, patches[0], script, seconds)]
        if not (runs[0].outcome or before.outcome):  # The input is just too large.
            continue
        runs += [_patched(swapper, patch, script, seconds) for patch in patches[1:]]
        inputs += 1
        for at, run in enumerate(runs):
            new_crashes[at] += run.crashed and not (before.crashed and run.outcome)
        for part, results, sides in _disagreements(script, runs):
            steps = script[: part + 1] if isinstance(part, int) else [*script, part]
            # An input that makes some patch crash may be one that the code was never meant for.
            size = len("".join([*steps, *results])) * (2 if any(run.crashed for run in runs) else 1)
            if sides not in shortest or size < shortest[sides][0]:
                shortest[sides] = size, Difference(_code(steps, runs), results, list(sides))
    return Comparison(inputs, [each for _, each in sorted(shortest.values(), key=lambda pair: pair[0])], new_crashes)


def _reaching(script: Script, wanted: set[tuple[str, int]]) -> list[Script]:
    """If it reaches a wanted line, returns it with its steps up to there, whose few values get more of the changes."""

    def reaches(length: int) -> bool:
        return not wanted.isdisjoint(_traced(script[:length])[1].lines)

    return [script[: bisect.bisect_left(range(len(script)), True, key=reaches)], script] if reaches(len(script)) else []


def _variations(scripts: list[Script]) -> Iterator[Script]:
    """Takes each script in turn: as it is, with a value at a boundary, and with random changes."""
    rng, pool = Random(0), pool_of([step for script in scripts for step in script])
    scripts = sorted({tuple(each): each for each in scripts}.values(), key=len)
    yield from scripts
    for script, boundaries in itertools.cycle([(script, at_boundaries(script)) for script in scripts]):
        changes = (next(boundaries, {}), varied(script, rng, pool), varied(script, rng, pool))
        yield from (with_changes(script, each) for each in changes if each or each is changes[-1])


def _run(script: Script, seconds: float) -> _Run:
    determinism.restart(0)
    names = new_names()
    with contextlib.suppress(OverBudget, MemoryError), backstop(seconds, seconds + 2):
        return _Run(run_script(script, names), names)
    return _Run(None, names)


def _traced(script: Script) -> tuple[_Run, LineMeter]:
    with LineMeter(_MOST_LINES) as meter:
        return _run(script, _SECONDS), meter


def _patched(swapper: Swapper, patch: Replacement, script: Script, seconds: float) -> _Run:
    with contextlib.ExitStack() as stack:
        if not stack.enter_context(swapper.with_defaults(patch)):
            stack.enter_context(swapper.applied([patch], afresh=True))
            return _run(script, _SECONDS_TO_IMPORT)
        run = _run(script, seconds)
        return run if run.outcome else _run(script, seconds)  # It may only have paused to collect garbage.


def _disagreements(script: Script, runs: list[_Run]) -> Iterator[tuple[int | str, list[str], tuple[int, ...]]]:
    """Yields each step or variable that parts two patches which had agreed so far. One crash is as good as another."""
    outcomes = [run.outcome for run in runs if run.outcome]
    if len({repr(run.outcome) for run in runs}) == 1:
        return
    steps = range(len(script)) if len(outcomes) == len(runs) else [len(script) - 1]
    so_far: list[object] = [None] * len(runs)
    for part in (*steps, *dict.fromkeys(name for each in outcomes for name in each["state"])):
        results = [run.result_of(part) for run in runs]
        kinds = [_CRASHES if each.startswith(_CRASHES) else each for each in results]
        sides, earlier = tuple(map(kinds.index, kinds)), len(set(so_far))
        so_far = list(zip(so_far, sides, strict=True))
        if len(set(so_far)) > earlier:
            yield part, results, sides


def _code(steps: Script, runs: list[_Run]) -> str:
    if is_import(steps[-1]):
        return steps[-1]
    outcome, names = next((run.outcome, run.names) for run in runs if run.outcome)
    failing = {at: step[1] for at, step in enumerate(outcome["steps"][: len(steps) - 1]) if step[0] in FAILURES}
    written = pasted(steps, names, failing)
    return written.ending_in(written.last)


def _shown(data: Any) -> str:
    """Writes a snapshot much as Python would write the value."""
    if type(data) is not list or not data:
        return repr(float(f"{data:.12g}") if type(data) is float else data)
    if is_collection(data):
        kind, _, items = data
        shown = ", ".join(": ".join(map(_shown, each)) if kind == "dict" else _shown(each) for each in items)
        return shown.join(_BRACKETS.get(kind, (f"{kind}([", "])")))
    if data[0] == "object" and type(data[-1]) is dict:
        return f"{data[1]}({', '.join(f'{name}={_shown(part)}' for name, part in data[-1].items())})"
    return _shown(data[1]) if data[0] == "items" else f"{data[0]}({', '.join(map(_shown, data[1:]))})"
