"""Replays a failure. It counts only once it has happened again, alone, in fresh sandboxes."""

from __future__ import annotations

import asyncio
from dataclasses import replace

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.proof.prove.guest.jobs import RetryCase
from bugs_buddy.proof.prove.guest.messages import Case, Failure, Texts
from bugs_buddy.proof.prove.specify import SpecifiedFunction
from bugs_buddy.proof.runner import InvestigationRunner
from bugs_buddy.sandbox import Limits

REPLAYS = 2
_SECONDS_TO_START = 15
_MOST_EARLIER_CALLS = 3


async def replay_failure(runner: InvestigationRunner, specified: SpecifiedFunction, case: Case) -> Failure | None:
    first, *others = await asyncio.gather(*(_replay(runner, specified, case) for _ in range(REPLAYS)))
    agree = first and all(each and (each.oracle, each.violated) == (first.oracle, first.violated) for each in others)
    return first if agree else None


async def with_earlier_call(
    runner: InvestigationRunner, specified: SpecifiedFunction, case: Case, history: list[Texts]
) -> Failure | None:
    """Finds the few earlier calls that leave the state, such as a stale cache, in which this one fails."""

    async def fails_after(calls: list[Texts]) -> bool:
        return bool(await _replay(runner, specified, replace(case, earlier=calls)))

    needed: list[Texts] = []
    if not history or not await fails_after(history):
        return None
    for _ in range(_MOST_EARLIER_CALLS):
        too_few, enough = 0, len(history)
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            too_few, enough = (too_few, middle) if await fails_after(history[:middle] + needed) else (middle, enough)
        needed, history = history[too_few:enough] + needed, history[:too_few]
        if failure := await replay_failure(runner, specified, replace(case, earlier=needed)):
            return failure
    return None


async def _replay(runner: InvestigationRunner, specified: SpecifiedFunction, case: Case) -> Failure | None:
    workspace, target = specified.workspace, specified.target
    seconds = target.seconds + _SECONDS_TO_START
    run = await runner.run(workspace, RetryCase(target, case), Limits(cpu_seconds=seconds, idle_seconds=seconds))
    if run.value is None:
        dry = (await runner.run(workspace, RetryCase(target, case, dry=True))).value
        oracle, violated = ("timeout", "it finishes") if run.ending == "time" else ("crash", "it returns")
        is_wanted = run.ending == "time" or (run.ending == "exited" and target.detect_crashes)
        if not (is_wanted and dry and dry.failure):
            return None
        return replace(dry.failure, oracle=oracle, violated=violated, observed=run.complaint)
    found = run.value
    if found.error:
        raise BadInputError(found.error)
    if found.described and (broken := runner.plugs.detect(target.name, trial := found.trials[0])):
        observed = f"raised {trial.raised}" if trial.raised else f"returned {trial.result}"
        test = [*found.described.test, f"assert repr(result) != {trial.result!r}, {broken[1]!r}"]
        return replace(found.described, oracle=broken[0], violated=broken[1], observed=observed, test=test)
    return found.failure
