"""Supplies bugs by mutating one function or constant."""

from __future__ import annotations

from collections import Counter
from random import Random

from bugs_buddy.core.models import Split
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.factory.candidate import Candidate, PlantedBug
from bugs_buddy.factory.naming import project_of, task_id_of
from bugs_buddy.factory.projects.parts import module_of
from bugs_buddy.factory.projects.targets import MutationTarget
from bugs_buddy.languages.python.mutations import Module, Mutation
from bugs_buddy.languages.python.mutations.planting import TEST_ONLY_KINDS, bugs_at, can_be_undone
from bugs_buddy.packs.task import Codebase

_MOST_CANDIDATES = 24
_PENALTY_IF_REVERSIBLE = 2  # For a bug that the patch search can undo with one change.


def planted_candidates(codebase: Codebase, target: MutationTarget, split: Split, rng: Random) -> list[Candidate]:
    """Returns the target's candidates, the most wanted first. It blocks."""
    ((path, first, last),) = target.part.own
    healthy, candidates = codebase.healthy, []
    for mutation in _best_mutations(module_of(healthy, path), range(first, last + 1), split, rng):
        buggy = mutation.applied_to(healthy)
        task_id, planted = task_id_of(project_of(codebase.name), healthy, buggy), PlantedBug(mutation, target)
        fault = FaultDiff(buggy, healthy)
        candidates.append(Candidate(task_id, "mutation", fault, seed=task_id, is_generated=True, planted=planted))
    return candidates


def _best_mutations(module: Module, lines: range, split: Split, rng: Random) -> list[Mutation]:
    """Draws a random order that favours natural mistakes, rare kinds, and bugs that are hard to undo."""
    mutations = [each for each in bugs_at(module, lines) if split == "test" or each.kind not in TEST_ONLY_KINDS]
    kinds = Counter(each.kind for each in mutations)
    mutations.sort(key=lambda each: rng.expovariate(1) * each.cost**2 * kinds[each.kind] ** 0.7)
    ranks = {
        each: rank * _PENALTY_IF_REVERSIBLE if can_be_undone(module, each) else rank
        for rank, each in enumerate(mutations[: 2 * _MOST_CANDIDATES], 1)
    }
    return sorted(ranks, key=ranks.__getitem__)[:_MOST_CANDIDATES]
