"""Searches for an input that breaks the specification, and confirms it in fresh sandboxes."""

from __future__ import annotations

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass, field, replace

from bugs_buddy.core.errors import BadInputError, SandboxError, shortened
from bugs_buddy.proof.prove.guest.jobs import AskCrossHair, AskHypothesis, SearchInputs
from bugs_buddy.proof.prove.guest.messages import Budget, Case, Failure, Findings, Proposal, Trial
from bugs_buddy.proof.prove.replay import replay_failure, with_earlier_call
from bugs_buddy.proof.prove.specify import SpecifiedFunction
from bugs_buddy.proof.runner import LIMITS, InvestigationRunner
from bugs_buddy.sandbox import Limits

MINED = "mined"
_LARGEST_WHEN_UNSPECIFIED, _LARGEST_WHEN_CAUTIOUS = 10**7, 100
_GRACE_SECONDS = 6  # For imports, and for the input that is running when the time is up.
_LINES_FOR_SLOW_CODE = 5_000_000
_ENGINE_BUDGETS = {"hypothesis": (100, 0.4), "crosshair": (40, 0.4)}  # Inputs and seconds.
_SCALE_UP = 6  # The factor on an engine's budget when some line has never run.
_FEW_ARCS = 12  # More inputs of the same kind tell little about code as simple as this.


@dataclass
class ProveResult:
    """What the search found. With no failure, the function may still be wrong."""

    failure: Failure | None = None
    engine: str = MINED
    trials: list[Trial] = field(default_factory=list)
    valid_inputs: int = 0
    examples: int = 0
    engines: list[str] = field(default_factory=lambda: [MINED])
    notes: list[str] = field(default_factory=list)
    is_slow: bool = False
    """Whether the function runs many lines on small inputs, and yet finishes."""

    def add_trials(self, others: list[Trial]) -> None:
        """Adds those whose calls it does not have yet."""
        calls = {each.call for each in self.trials}
        self.trials = self.trials + [each for each in others if each.call not in calls]


async def prove(
    runner: InvestigationRunner, specified: SpecifiedFunction, budget: Budget, start: list[Case], *, use_engines: bool
) -> ProveResult:
    use_engines &= specified.language.has_engines
    if specified.target.is_unspecified:
        budget = replace(budget, largest=min(budget.largest, _LARGEST_WHEN_UNSPECIFIED))
    first = replace(budget, seconds=budget.seconds / 4) if use_engines else budget
    found, used = await _confirm(runner, specified, first, start)
    outcome = ProveResult(found.failure, MINED, found.trials, found.valid_inputs, found.examples, notes=found.notes)
    outcome.is_slow = not used.report_hangs
    if use_engines and not found.failure:
        await _ask_engines(runner, specified, replace(used, seconds=budget.seconds), found, outcome)
    return outcome


def for_slow_code(budget: Budget) -> Budget:
    return replace(budget, report_hangs=False, lines_an_input=_LINES_FOR_SLOW_CODE, lines=4 * _LINES_FOR_SLOW_CODE)


async def _confirm(
    runner: InvestigationRunner, specified: SpecifiedFunction, budget: Budget, start: list[Case]
) -> tuple[Findings, Budget]:
    """Searches, and keeps a failure only if it replays. Also returns the budget used, which slow code raises."""
    found = await _search(runner, specified, budget, start)
    if not found.failure and runner.plugs.oracles:
        return await _ask_plugs(runner, specified, found), budget
    if not (first := found.failure) or (first.oracle == "timeout" and not budget.gather):
        return found, budget  # To reject a patch, the count of lines is enough.
    found.failure = await replay_failure(runner, specified, first.case)
    if not found.failure and first.oracle == "timeout" and budget.report_hangs:
        return await _confirm(runner, specified, for_slow_code(budget), start)
    if not found.failure and (failure := await with_earlier_call(runner, specified, first.case, found.history)):
        failing = replace(next(each for each in found.trials if each.failed), case=failure.case)
        return replace(found, failure=failure, trials=[failing]), budget  # What the others did depended on order.
    if not found.failure:
        found.notes.append(f"{first.call} {first.observed}, but not in a fresh sandbox, so that is not counted.")
    return found, budget


async def _search(
    runner: InvestigationRunner, specified: SpecifiedFunction, budget: Budget, start: list[Case]
) -> Findings:
    job = SearchInputs(target=specified.target, budget=budget, start=start)
    run = await runner.run(specified.workspace, job, _limits(budget))
    if run.value and run.value.error:
        raise BadInputError(run.value.error)
    if run.value:
        return run.value
    if not budget.announce:  # One input took the whole process down, most likely by its size.
        return await _search(runner, specified, replace(budget, largest=_LARGEST_WHEN_CAUTIOUS, announce=True), start)
    with suppress(ValueError, IndexError, TypeError):
        case = Case(**json.loads([line for line in run.output.splitlines() if line.startswith('{"inputs"')][-1]))
        if failure := await replay_failure(runner, specified, case):
            return Findings(failure=failure, trials=[Trial(failure.case, True, {})], valid_inputs=1)
    if '"imported"' not in run.output:
        last_line = shortened(run.output.strip().rpartition("\n")[2], 200)
        raise BadInputError(f"{specified.target.path} cannot be imported: it {run.complaint}. {last_line}".strip())
    return Findings(notes=[f"The search {run.complaint}. Narrow the inputs with preconditions."])


async def _ask_plugs(runner: InvestigationRunner, specified: SpecifiedFunction, found: Findings) -> Findings:
    trials = [
        replace(each, failed=bool(each.script and runner.plugs.detect(specified.target.name, each)))
        for each in found.trials
    ]
    trials.sort(key=lambda each: (not each.failed, len(each.call), each.call))
    failure = await replay_failure(runner, specified, trials[0].case) if trials and trials[0].failed else None
    return replace(found, failure=failure, trials=trials)


async def _ask_engines(
    runner: InvestigationRunner, specified: SpecifiedFunction, budget: Budget, found: Findings, outcome: ProveResult
) -> None:
    """Asks Hypothesis and CrossHair for inputs. The search then runs those, and gathers what a repair needs."""
    is_unexplored = found.missed_lines or not found.valid_inputs
    scale, slots = _SCALE_UP if is_unexplored else 1, asyncio.Semaphore(2)

    async def ask(engine: str) -> tuple[str, Findings]:
        async with slots:
            if engine == MINED:
                deeper = replace(budget, seed=budget.seed + 2, patience_an_arc=_SCALE_UP * budget.patience_an_arc)
                reached = [each.case for each in found.trials if not (each.case.guessed or each.case.origin)]
                return engine, (await _confirm(runner, specified, deeper, reached))[0]
            proposal = await _proposal(runner, specified, engine, budget, scale, outcome.notes)
            if proposal.used:
                outcome.engines.append(engine)
            outcome.valid_inputs += proposal.valid_inputs
            start = [proposal.case] if proposal.case else proposal.slow
            if not start:
                return engine, Findings()
            return engine, (await _confirm(runner, specified, replace(budget, inputs=len(start)), start))[0]

    wanted = {MINED: found.arcs > _FEW_ARCS, "hypothesis": True, "crosshair": is_unexplored or found.has_numbers}
    asking = [asyncio.create_task(ask(engine)) for engine in wanted if wanted[engine]]
    try:
        for answer in asyncio.as_completed(asking):
            engine, again = await answer
            outcome.valid_inputs += again.valid_inputs
            if again.failure:
                outcome.failure, outcome.engine, outcome.notes = again.failure, engine, again.notes
                outcome.trials = again.trials
                outcome.add_trials(found.trials)
                break
            if engine == MINED and not outcome.notes:
                outcome.notes += again.notes
    finally:
        for task in asking:
            task.cancel()
    outcome.engines.sort(key=list(wanted).index)
    if outcome.valid_inputs and not found.valid_inputs:
        outcome.notes = [note for note in outcome.notes if not note.startswith(("No inputs", "None of"))]


async def _proposal(
    runner: InvestigationRunner, specified: SpecifiedFunction, engine: str, budget: Budget, scale: int, notes: list[str]
) -> Proposal:
    inputs, seconds = _ENGINE_BUDGETS[engine]
    budget = replace(budget, inputs=inputs * scale, seconds=min(seconds * scale, budget.seconds))
    job = (AskHypothesis if engine == "hypothesis" else AskCrossHair)(specified.target, budget)
    try:
        run = await runner.run(specified.workspace, job, _limits(budget))
    except SandboxError as error:
        notes.append(f"The engine {engine} was not used. {error}")
        return Proposal()
    if run.value is None:
        notes.append(f"The engine {engine} {run.complaint}.")
    return run.value or Proposal()


def _limits(budget: Budget) -> Limits:
    seconds = int(2 * budget.seconds + _GRACE_SECONDS)
    return Limits(cpu_seconds=seconds, idle_seconds=seconds) if budget.seconds else LIMITS
