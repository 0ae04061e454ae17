"""Repair: propose small patches at the suspect lines, and keep those that cure every failing input that is known."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.guest.swapping import Replacement
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.proof.language import Mutator, language_of
from bugs_buddy.proof.plugs import RepairRequest
from bugs_buddy.proof.prove.guest.messages import Screened
from bugs_buddy.proof.prove.search import ProveResult
from bugs_buddy.proof.prove.specify import Specified
from bugs_buddy.proof.repair.guest.jobs import ScreenPatches
from bugs_buddy.proof.report import Proof, Suspect
from bugs_buddy.proof.runner import InvestigationRunner

_MOST_LINES, _MOST_PASSING = 60, 40
_BATCH = 400
_WEIGHT_OF_PLACE = 2.5  # Against a mutation's oddity: the least suspect line costs about as much as the oddest change.


@dataclass(frozen=True)
class Candidate:
    mutation: Mutation
    cost: float
    """The lower, the likelier."""
    screened: Screened = Screened(0)  # noqa: RUF009


@dataclass(frozen=True)
class Repairs:
    tried: int
    plausible: list[Candidate]
    partial: list[Candidate]
    """They cure the proof's input, and fail on another."""


async def repair(
    runner: InvestigationRunner, specified: Specified, outcome: ProveResult, proof: Proof, suspects: list[Suspect]
) -> Repairs:
    most = runner.effort.screening.inputs
    if runner.plugs.repair and outcome.failure:
        sources = {path: specified.workspace.text(path) for path in outcome.failure.files}
        texts = runner.plugs.patches(RepairRequest(proof, suspects, sources), most)
        candidates = [Candidate(as_mutation(path, sources[path], text), at) for at, (path, text) in enumerate(texts)]
    else:
        candidates = (await asyncio.to_thread(_proposed, specified, outcome, suspects))[:most]
    tried: list[Candidate] = []
    for start in range(0, len(candidates), 2 * _BATCH):
        some = candidates[start : start + 2 * _BATCH]
        halves = await asyncio.gather(
            *(screened(runner, specified, outcome, half) for half in (some[::2], some[1::2]) if half)
        )
        tried += [each for half in halves for each in half]
        if sum(map(len, halves)) < len(some) or any(not (e.screened.broke or e.screened.changed) for e in tried):
            break
    places = {each.mutation: at for at, each in enumerate(candidates)}
    tried.sort(key=lambda each: places[each.mutation])
    plausible = [each for each in tried if not each.screened.broke]
    return Repairs(len(tried), plausible, [each for each in tried if each.screened.broke and each.screened.cured])


async def screened(
    runner: InvestigationRunner, specified: Specified, outcome: ProveResult, candidates: list[Candidate]
) -> list[Candidate]:
    """Those that the budget reached."""
    failure = outcome.failure
    assert failure
    job = ScreenPatches(
        target=specified.target,
        variants=replacements_of(each.mutation for each in candidates),
        failing=[failure.case, *(each.case for each in outcome.trials if each.failed and each.case != failure.case)],
        passing=[each.case for each in outcome.trials if not each.failed][:_MOST_PASSING],
        budget=runner.effort.screening,
        stateful=failure.is_stateful,
        observe=bool(runner.plugs.oracles),
    )
    results = (await runner.run(specified.workspace, job)).value or []
    for at, result in enumerate(results):
        for cured, trial in enumerate(result.trials):
            if broken := runner.plugs.detect(specified.target.name, trial):
                results[at] = Screened(cured, f"{trial.call} breaks `{broken[1]}`")
                break
    return [replace(each, screened=result) for each, result in zip(candidates, results, strict=False)]


def replacements_of(mutations: Iterable[Mutation]) -> list[Replacement]:
    return [Replacement(each.path, each.start, each.end, each.text, each.in_body) for each in mutations]


def as_mutation(path: str, before: str, after: str) -> Mutation:
    start = _common_length(before, after)
    tail = _common_length(before[start:][::-1], after[start:][::-1])
    line = before.count("\n", 0, start) + 1
    return Mutation(path, start, len(before) - tail, after[start : len(after) - tail], line, "patch", 1, in_body=False)


def _common_length(one: str, other: str) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, one, other)))


def _proposed(specified: Specified, outcome: ProveResult, suspects: list[Suspect]) -> list[Candidate]:
    # One example can be met by a guard for that example, so guards need a rule to answer to.
    guards = bool(outcome.failure and not outcome.failure.case.origin)
    return proposed(specified.workspace, suspects, specified.target.postconditions, guards=guards)


def proposed(
    workspace: Workspace,
    suspects: list[Suspect],
    conditions: Sequence[str] = (),
    *,
    guards: bool = False,
    most_lines: int = _MOST_LINES,
    mutator_of: Callable[[str, str], Mutator] = lambda path, text: language_of(path).mutator(path, text),
) -> list[Candidate]:
    """The likeliest first."""
    suspects, found = suspects[:most_lines], dict[object, Candidate]()
    for path in dict.fromkeys(each.file for each in suspects):
        text = workspace.text(path)
        mutator = mutator_of(path, text)
        scores = {each.line: each.score / suspects[0].score for each in suspects if each.file == path}
        scores = dict.fromkeys(mutator.definitions_used_on(list(scores)), 0.8 * max(scores.values())) | scores
        for mutation in mutator.mutations_at(scores, conditions, guards=guards):
            cost = mutation.oddity + _WEIGHT_OF_PLACE * (1 - scores.get(mutation.line, 0.5))
            key = path, mutation.start, mutation.end, mutation.text
            if mutation.text != text[mutation.start : mutation.end] and cost < getattr(found.get(key), "cost", 99):
                found[key] = Candidate(mutation, round(cost, 3))
    return sorted(found.values(), key=lambda each: each.cost)
