"""Supplies bugs by mutating one function or constant. A deep bug may change other functions too."""

from __future__ import annotations

import asyncio
import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from random import Random

from bugs_buddy.checks.guest.variation import interleaved
from bugs_buddy.core.errors import BadInputError, did_you_mean, quoted
from bugs_buddy.core.models import Split
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.factory.bug_sources.deep import DeepBugs
from bugs_buddy.factory.bug_sources.old_code import OldCode
from bugs_buddy.factory.candidate import Candidate, PlantedBug
from bugs_buddy.factory.guest.messages import Rule, ScreenedDraft
from bugs_buddy.factory.naming import project_of, task_id_of
from bugs_buddy.factory.projects.parts import module_of
from bugs_buddy.factory.projects.targets import MutationTarget, joined
from bugs_buddy.factory.steps.check_search import mutant_of
from bugs_buddy.factory.steps.screening import screened
from bugs_buddy.factory.steps.served_tests import resists_repair
from bugs_buddy.languages.python.mutations import Module, Mutation
from bugs_buddy.languages.python.mutations.deep_bugs.draft import (
    CANCELLING_PAIR,
    DEEP_KINDS,
    OLDER_VERSION,
    SEPARABLE_KINDS,
    SHARED_ASSUMPTION,
    SPOILED_STATE,
    Draft,
)
from bugs_buddy.languages.python.mutations.planting import KINDS, TEST_ONLY_KINDS, bugs_at, can_be_undone, has_tell
from bugs_buddy.packs.task import Codebase
from bugs_buddy.proof.repair.candidates import replacements_of
from bugs_buddy.sandbox import Runner

_MOST_CANDIDATES = 24
_MOST_DEEP_AMONG_OTHERS = 2  # For one function. A deep bug can cost as much as all its ordinary ones.
_SCRIPTS_FOR_DEEP, _SCRIPTS_FOR_ORDINARY = 48, 10
_PENALTY_IF_REVERSIBLE = 2  # For a bug that the patch search can undo with one change.
_RULES: dict[str, Rule] = {SHARED_ASSUMPTION: "each alone", CANCELLING_PAIR: "cancelling", SPOILED_STATE: "delayed"}
_RAREST_FIRST = (OLDER_VERSION, CANCELLING_PAIR)


def kinds_named(names: Iterable[str]) -> frozenset[str]:
    """Reads the values of `--kind`, in which hyphens may stand for spaces. With none, it returns every kind."""
    known, found = KINDS.union(DEEP_KINDS), set[str]()
    for name in names:
        kind = name.lower().replace("-", " ").replace("_", " ")
        if kind != "deep" and kind not in known:
            choices = sorted(each.replace(" ", "-") for each in known)
            hint = did_you_mean(name, choices, f"Give deep, or any of: {', '.join(choices)}.")
            raise BadInputError(f"There is no kind of bug {quoted(name)}. {hint}")
        found.update(DEEP_KINDS if kind == "deep" else [kind])
    return frozenset(found or known)


class Planter:
    """Chooses the bugs of some kinds to plant in one codebase."""

    def __init__(
        self,
        codebase: Codebase,
        targets: Sequence[MutationTarget],
        split: Split,
        kinds: Collection[str],
        old_code: OldCode,
        *,
        must_resist_repair: bool = False,
    ) -> None:
        self._codebase, self._kinds, self._must_resist_repair = codebase, kinds, must_resist_repair
        self._held_out = frozenset() if split == "test" else TEST_ONLY_KINDS
        self._ordinary_kinds = KINDS.intersection(kinds) - self._held_out
        self._deep = DeepBugs(codebase.healthy, targets, old_code)

    async def candidates(self, sandbox: Runner, target: MutationTarget, wanted: int, rng: Random) -> list[Candidate]:
        """Returns the target's candidates, the most wanted first: deep bugs, then those that survive ordinary use."""
        ordinary = await asyncio.to_thread(self._ordinary_drafts, target, rng)
        deep = await asyncio.to_thread(self._deep_drafts, target, rng)
        if self._must_resist_repair:
            ordinary, deep = [await asyncio.to_thread(self._resisting_repair, each) for each in (ordinary, deep)]
        requests = {each: self._to_screen(each, target) for each in (*deep, *ordinary)}
        outcomes = await screened(sandbox, self._codebase, target, list(requests.values()))
        results = dict(zip(requests, outcomes, strict=True))

        fit = {draft: results[draft].showing for draft in deep if results[draft].verdict == "fit"}
        most = min(wanted, _MOST_DEEP_AMONG_OTHERS) if self._ordinary_kinds else wanted
        chosen = await asyncio.to_thread(self._varied, list(fit), most, rng)
        chosen += sorted(ordinary, key=lambda draft: results[draft].verdict == "blatant")

        distinct: dict[str, Candidate] = {}
        for candidate in (self._candidate(draft, target, fit.get(draft, [])) for draft in chosen):
            distinct.setdefault(candidate.id, candidate)
        return list(distinct.values())

    def _ordinary_drafts(self, target: MutationTarget, rng: Random) -> list[Draft]:
        if not self._ordinary_kinds:
            return []
        ((path, first, last),) = target.part.own
        module = module_of(self._codebase.healthy, path)
        mutations = [each for each in bugs_at(module, range(first, last + 1)) if each.kind in self._ordinary_kinds]
        return [Draft(each.kind, (each,)) for each in _best_mutations(module, mutations, rng)]

    def _deep_drafts(self, target: MutationTarget, rng: Random) -> list[Draft]:
        kinds = set(self._kinds)
        # Each of these needs a search of its own. Where that is slow, only some functions get them unasked.
        is_optional = self._ordinary_kinds == KINDS - self._held_out and not self._must_resist_repair
        if is_optional and target.slowness > 1 and rng.random() * target.slowness**2 > 1:
            kinds.difference_update(SEPARABLE_KINDS)
        drafts = self._deep.drafts(target, kinds, rng)
        return [draft for draft in drafts if self._held_out.isdisjoint(each.kind for each in draft.mutations)]

    def _resisting_repair(self, drafts: list[Draft]) -> list[Draft]:
        return [each for each in drafts if resists_repair(self._codebase.healthy, each.mutations)]

    def _targets_of(self, draft: Draft, target: MutationTarget) -> list[MutationTarget]:
        """Returns the target of each fault. The other mutations of a bug that is one fault only serve the first."""
        others = draft.mutations[1:] if draft.kind in SEPARABLE_KINDS else ()
        return [target, *(self._deep.target_at(each.path, each.line) for each in others)]

    def _to_screen(self, draft: Draft, target: MutationTarget) -> ScreenedDraft:
        most = _SCRIPTS_FOR_DEEP
        if draft.kind not in DEEP_KINDS:  # To try one outside a body means importing the project again.
            most = _SCRIPTS_FOR_ORDINARY if draft.mutations[0].in_body else 0
        rule = "indirect" if draft.is_in_callee else _RULES.get(draft.kind, "shown")
        scripts = [each.scripts[:most] for each in self._targets_of(draft, target)]
        first = draft.mutations[0]
        lines = mutant_of(module_of(self._codebase.healthy, first.path), first).lines
        if not target.part.holds(first.path, first.line):  # Only the target's lines are watched.
            lines = []
        return ScreenedDraft(rule, replacements_of(draft.mutations), scripts, lines)

    def _varied(self, drafts: list[Draft], most: int, rng: Random) -> list[Draft]:
        """Takes turns among the kinds, with the rare ones first. No two bugs of a kind start at the same statement."""
        kinds = rng.sample(DEEP_KINDS, len(DEEP_KINDS))
        kinds.sort(key=lambda kind: kind not in _RAREST_FIRST)
        drafts = rng.sample(drafts, len(drafts))
        drafts.sort(key=lambda draft: -len(draft.mutations))
        chosen: dict[tuple[str, int], Draft] = {}
        for draft in interleaved([[each for each in drafts if each.kind == kind] for kind in kinds]):
            place = draft.kind, draft.mutations[0].line
            if len(chosen) < most and place not in chosen and not self._has_tell(draft):
                chosen[place] = draft
        return list(chosen.values())

    def _has_tell(self, draft: Draft) -> bool:
        return any(
            has_tell(module_of(self._codebase.healthy, path), [each for each in draft.mutations if each.path == path])
            for path in {each.path for each in draft.mutations}
        )

    def _candidate(self, draft: Draft, target: MutationTarget, showing: list[int]) -> Candidate:
        if draft.kind in SEPARABLE_KINDS:
            target = joined(self._targets_of(draft, target))
        healthy, planted = self._codebase.healthy, PlantedBug(draft.kind, draft.mutations, target, showing)
        buggy = planted.applied_to(healthy)
        task_id = task_id_of(project_of(self._codebase.name), healthy, buggy)
        fault = FaultDiff(buggy, healthy)
        return Candidate(task_id, "mutation", fault, seed=task_id, is_generated=True, planted=planted)


def _best_mutations(module: Module, mutations: list[Mutation], rng: Random) -> list[Mutation]:
    """Draws a random order that favours natural mistakes, rare kinds, and bugs that are hard to undo."""
    kinds = Counter(each.kind for each in mutations)
    mutations.sort(key=lambda each: rng.expovariate(1) * each.cost**2 * kinds[each.kind] ** 0.7)
    ranks = {
        each: rank * _PENALTY_IF_REVERSIBLE if can_be_undone(module, each) else rank
        for rank, each in enumerate(mutations[: 2 * _MOST_CANDIDATES], 1)
    }
    without_tells = (each for each in sorted(ranks, key=ranks.__getitem__) if not has_tell(module, [each]))
    return list(itertools.islice(without_tells, _MOST_CANDIDATES))
