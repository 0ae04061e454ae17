"""The `inverse` policy: try each of Repair's mutations on the lines that the report's example runs."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator

from bugs_buddy.core.edits import edits_between
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.base import MAX_SNIPPET_CHARS
from bugs_buddy.evaluation.play import Play
from bugs_buddy.evaluation.programs import program, splices
from bugs_buddy.evaluation.programs.inside import BUDGET
from bugs_buddy.evaluation.shortcuts.spectrum import Spectrum
from bugs_buddy.evaluation.toolkit import Toolkit
from bugs_buddy.languages.python.mutations import Hints, Module, Mutation, mutations_at

_MOST_STEPS_READING, _FIRST_BATCH, _LARGEST_BATCH, _MOST_TESTED_AT_ONCE = 5, 400, 2000, 8
_WEIGHT_OF_PLACE = 3  # Against a mutation's oddity.
_STARTING_PYTEST = BUDGET // 10


async def inverse(play: Play) -> None:
    tools = Toolkit(play)
    found = await Spectrum.of(tools)
    texts = await tools.fetch([*dict.fromkeys(each.path for each in found.lines)], _MOST_STEPS_READING)
    if tools.example:
        candidates = await asyncio.to_thread(_candidates, found, texts)
        if cure := await _search(tools, found, tools.example.witness, candidates):
            files = Workspace.of_texts(texts)
            edits = [each.model_dump() for each in edits_between(files, cure.applied_to(files))]
            await tools.submit(cure.path, cure.line, edits=edits)
    await tools.submit(*found.likeliest(texts) or (tools.library[0], 1))


def _candidates(found: Spectrum, texts: dict[str, str]) -> list[Mutation]:
    """The likeliest first."""
    costs: dict[Mutation, float] = {}
    for path, text in texts.items():
        module = Module(path, text)
        scores = {each.number: each.suspicion for each in found.lines if each.path == path and each.is_in_example}
        for line in module.definitions_used_on(list(scores)):
            scores.setdefault(line, 0.7 * max(scores.values()))
        for each in mutations_at(module, scores, Hints(guards=True)):
            if each.text != text[each.start : each.end]:
                costs[each] = each.oddity + _WEIGHT_OF_PLACE * (1 - scores.get(each.line, 0.5))
    distinct: dict[object, Mutation] = {}
    for each in sorted(costs, key=costs.__getitem__):
        distinct.setdefault((each.path, each.start, each.end, each.text), each)
    return list(distinct.values())


async def _search(tools: Toolkit, found: Spectrum, witness: str, pending: list[Mutation]) -> Mutation | None:
    """The first that cures the example and passes the tests."""
    size = _FIRST_BATCH
    while pending and tools.can_spend(2):
        batch = _fitting(witness, pending[:size])
        result = await tools.run("curing", witness=witness, splices=splices(batch))
        if result:
            pending, size = pending[max(result["tried"], 1) :], min(3 * size, _LARGEST_BATCH)
        else:  # One of them took the process down.
            pending, size = pending[len(batch) // 2 + 1 :], len(batch) // 2 + 1
        for cures in _affordable(found, [batch[at] for at in result["cures"]] if result else []):
            arguments = {"files": found.files, "failing": found.failing, "binding": found.binding}
            at = await tools.run("first_to_pass", **arguments, splices=splices(cures)) if found.binding else 0
            if at is not None and at >= 0:
                return cures[int(at)]
    return None


def _fitting(witness: str, batch: list[Mutation]) -> list[Mutation]:
    while batch[1:] and len(program("curing", {"witness": witness, "splices": splices(batch)})) > MAX_SNIPPET_CHARS:
        batch = batch[: len(batch) * 4 // 5]
    return batch


def _affordable(found: Spectrum, cures: list[Mutation]) -> Iterator[list[Mutation]]:
    size = max(1, min(BUDGET // (found.cost + _STARTING_PYTEST), _MOST_TESTED_AT_ONCE))
    return (cures[at : at + size] for at in range(0, len(cures), size))
