"""Offers postconditions for a function that has none. They are guesses, and never confirm a bug."""

from __future__ import annotations

import asyncio
from dataclasses import replace

from bugs_buddy.languages.callgraph import Symbol, call_graph
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.proof.prove.guest import messages
from bugs_buddy.proof.prove.guest.jobs import SuggestProperties
from bugs_buddy.proof.prove.specify import SpecifiedFunction
from bugs_buddy.proof.repair.candidates import replacements_of
from bugs_buddy.proof.report import Suggestion
from bugs_buddy.proof.runner import InvestigationRunner

_MOST_MUTANTS, _MOST_SECONDS = 40, 1


async def suggest(
    runner: InvestigationRunner, specified: SpecifiedFunction, trials: list[messages.Trial]
) -> list[Suggestion]:
    job = SuggestProperties(
        target=specified.target,
        variants=replacements_of(await asyncio.to_thread(_mutants, specified)),
        passing=[each.case for each in trials if not each.failed],
        budget=replace(runner.effort.recheck, seconds=_MOST_SECONDS),
        most_properties=runner.effort.most_properties,
        most_rounds=runner.effort.most_refinements,
    )
    found = (await runner.run(specified.workspace, job)).value or []
    reason = "It held on the inputs tried, and rules out {0.catches} of {0.variants} wrong variants of the function."
    return [Suggestion(condition=each.condition, reason=reason.format(each)) for each in found]


def _mutants(specified: SpecifiedFunction) -> list[Mutation]:
    workspace, target = specified.workspace, specified.target
    function = call_graph(workspace).definition(Symbol(target.path, target.name))
    mutator = specified.language.mutator(target.path, workspace.text(target.path))
    mutations = mutator.mutations_at(range(function.first, function.last + 1), (), guards=False)
    return sorted((each for each in mutations if each.in_body), key=lambda each: each.cost)[:_MOST_MUTANTS]
