"""The Repair stage: searches for patches that fix every failing input that the Prove stage found."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, replace
from functools import partial

from bugs_buddy.proof.plugs import RepairRequest
from bugs_buddy.proof.prove.guest.messages import Screened
from bugs_buddy.proof.prove.search import ProveResult
from bugs_buddy.proof.prove.specify import SpecifiedFunction
from bugs_buddy.proof.repair.candidates import Candidate, Scope, as_mutation, propose, replacements_of
from bugs_buddy.proof.repair.guest.jobs import ScreenPatches
from bugs_buddy.proof.repair.validation import validate
from bugs_buddy.proof.report import Proof, Suspect
from bugs_buddy.proof.runner import InvestigationRunner

_MOST_PASSING_INPUTS, _BATCH_SIZE = 40, 800


@dataclass(frozen=True)
class Repairs:
    tried: int
    plausible: list[Candidate]
    """These pass on every known input."""
    partial: list[Candidate]
    """These fix the proof's input, and fail on another."""


async def repair(
    runner: InvestigationRunner,
    specified: SpecifiedFunction,
    outcome: ProveResult,
    proof: Proof,
    suspects: list[Suspect],
) -> Repairs:
    """Tries batches of candidates, until one of them fixes the failing inputs and leaves the passing ones alone."""
    workspace, failure, most = specified.workspace, outcome.failure, runner.effort.screening.inputs
    assert failure
    if runner.plugs.repair:
        sources = {path: workspace.text(path) for path in failure.files}
        texts = runner.plugs.patches(RepairRequest(proof, suspects, sources), most)
        candidates = [Candidate(as_mutation(path, sources[path], text), at) for at, (path, text) in enumerate(texts)]
    else:
        # A guard could be written to fit a single example, so guards are only for a failure that breaks a rule.
        conditions, guards = specified.target.postconditions, not failure.case.origin
        found = await asyncio.to_thread(propose, workspace, suspects, Scope(), conditions, guards=guards)
        candidates = found[:most]
    tried: list[Candidate] = []
    for start in range(0, len(candidates), _BATCH_SIZE):
        batch = candidates[start : start + _BATCH_SIZE]
        results, _ = await validate(batch, partial(_screen, runner, specified, outcome), runs=2)
        tried += [replace(candidate, screened=result) for candidate, result in results]
        if len(results) < len(batch) or any(not (result.broke or result.changed) for _, result in results):
            break
    plausible = [each for each in tried if not each.screened.broke]
    return Repairs(len(tried), plausible, [each for each in tried if each.screened.broke and each.screened.cured])


async def _screen(
    runner: InvestigationRunner, specified: SpecifiedFunction, outcome: ProveResult, candidates: list[Candidate]
) -> list[Screened]:
    failure = outcome.failure
    assert failure
    job = ScreenPatches(
        target=specified.target,
        variants=replacements_of(each.mutation for each in candidates),
        failing=[failure.case, *(each.case for each in outcome.trials if each.failed and each.case != failure.case)],
        passing=[each.case for each in outcome.trials if not each.failed][:_MOST_PASSING_INPUTS],
        budget=runner.effort.screening,
        stateful=failure.is_stateful,
        observe=bool(runner.plugs.oracles),
    )
    results = (await runner.run(specified.workspace, job)).value or []
    for at, result in enumerate(results):
        for fixed, trial in enumerate(result.trials):
            if broken := runner.plugs.detect(specified.target.name, trial):
                results[at] = Screened(fixed, f"{trial.call} breaks `{broken[1]}`")
                break
    return results
