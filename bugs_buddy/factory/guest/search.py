"""The job that chooses hidden checks: recorded scripts, direct calls to the function, and variations of both."""

from __future__ import annotations

import itertools
import linecache
import textwrap
from collections import Counter
from collections.abc import Iterable
from random import Random
from typing import Any

from ...checks.guest.scripts import Check, Script
from ...checks.guest.variation import at_boundaries, numbers_in, pool_of, scaled_up, up_the_ladder, varied
from ...sandbox.guest import codebase
from .corpus import Candidate, CheckCorpus, MutantState
from .examples import example_of
from .generated_calls import generate_calls
from .messages import CheckSearch, Chosen, Example, Found
from .selection import rarity, selected
from .unchecked import REFUSAL, uncomparable_result

_GENERATED_A_SCRIPT = 4
_MOST_NUMBERS_PROBED = 10
_MOST_A_STATEMENT = 2
_WANTED_SHOWING, _WAVES = 8, 3
_USUAL_WORK_A_RUN, _FEWEST_TRIES = 4000, 8


def choose_checks(order: CheckSearch) -> Found:
    return _Search(order).run()


class _Search:
    def __init__(self, order: CheckSearch) -> None:
        self._order, self._effort, self._rng = order, order.effort, Random(order.seed)
        self._field = CheckCorpus(order)
        self._mutants = [MutantState(each) for each in (*order.mutants, *order.bugs)]
        self._planted = self._mutants[len(order.mutants) :]
        self._bugs = dict(enumerate(self._planted)) if not order.examples else {}
        self._examples: dict[int, Example] = {}
        self._refused: dict[int, str] = {}
        self._expanded: set[tuple[str, Candidate]] = set()
        self._limit = 0
        lines = (linecache.getlines(f"{codebase.root}/{path}")[first - 1 : last] for path, first, last in order.spans)
        self._code = [textwrap.dedent("".join(each)) for each in lines]

    def run(self) -> Found:
        field = self._field
        with field.gauged():
            for at, script in enumerate(self._order.scripts):
                field.add(Check(at, len(script), {}), None, is_key=True)
        own = [each for each in field.candidates if each.check.script >= len(self._order.scripts) - self._order.own]
        for bug in self._planted:  # Or luck would decide whether they are tried.
            field.expose(bug, own, _WANTED_SHOWING)
        self._follow_bugs()
        self._add_direct_scripts()
        if not self._bugs and not any(each.route and not each.is_direct for each in field.candidates):
            return Found(field.scripts, [], {}, {}, [])
        self._hunt(self._planted, self._tries // 3)
        self._round(self._go_to_boundaries, self._close_gaps, self._vary)
        for _ in range(self._effort.rounds - 2):
            self._round(self._close_gaps, self._vary)
        if what := uncomparable_result(field.candidates):
            return Found(field.scripts, [], {}, dict.fromkeys(range(len(self._planted)), REFUSAL + what), [])
        self._hunt(self._planted, self._tries)
        self._pick_bugs()
        if self._bugs:
            self._follow_bugs()
            self._hunt(self._mutants, self._tries // 2)
            self._round(self._go_to_boundaries, self._climb)
            for _ in range(self._effort.rounds - 1):
                self._round(self._climb, self._close_gaps, self._vary)
            self._hunt(self._mutants, self._tries)
        chosen = selected(field, self._bugs, self._rng) if self._bugs else []
        return Found(
            scripts=field.scripts,
            checks=[Chosen(each.check, each.is_direct, sorted(each.shows), each.healthy.cost) for each in chosen],
            examples=self._examples,
            refused=self._refused,
            survivors=[at for at, each in enumerate(self._mutants) if not each.exposed_by],
        )

    def _round(self, *moves: Any) -> None:
        """Each move gets an equal share of what is left of the work."""
        watcher = self._field.watcher
        end = watcher.work + self._effort.work
        with self._field.gauged():
            for at, move in enumerate(moves):
                self._limit = watcher.work + (end - watcher.work) // (len(moves) - at)
                move()
        self._follow_bugs()

    @property
    def _has_work(self) -> bool:
        return self._field.watcher.work < self._limit

    @property
    def _tries(self) -> int:
        """Fewer where runs are dear, unless the bug was given and no other can take its place."""
        dearness = max(self._field.watcher.work_a_run / _USUAL_WORK_A_RUN, 1) if self._order.examples else 1
        return max(int(self._effort.tries / dearness), _FEWEST_TRIES)

    @property
    def _near(self) -> list[Candidate]:
        return [each for each in self._field.candidates if each.route is not None or each.shows]

    def _add_direct_scripts(self) -> None:
        field, order, most = self._field, self._order, self._effort.direct_scripts
        ordered = sorted(field.candidates, key=lambda each: not each.shows)
        calls = [(each, each.healthy.calls) for each in ordered]
        for bug in self._bugs.values():  # It may pass the function what the healthy code never does.
            with field.under(bug):
                showing = [each for each in ordered[:most] if each.shows]
                calls += [
                    (each, field.watcher.watch(each.steps, order.sources, order.function).calls) for each in showing
                ]
        routes: Counter[int | None] = Counter()
        ranked: dict[tuple[str, ...], tuple[int, bool]] = {}
        for each, found in calls:
            for needed, steps in found:
                routes[each.route] += 1
                ranked.setdefault((*each.steps[:needed], *steps), (routes[each.route] + needed // 3, not each.shows))
        recorded = [list(script) for script in sorted(ranked, key=ranked.__getitem__)[:most]]
        generated = generate_calls(order.target, most * _GENERATED_A_SCRIPT) if order.target else []
        with field.gauged():
            for script in order.direct + recorded:
                field.add_script(script)
            self._add_generated(generated)

    def _add_generated(self, scripts: list[Script]) -> None:
        """Those that the healthy code accepts: the first of each route, and a few more."""
        field, routes = self._field, Counter[int | None]()
        for script in scripts:
            candidate = field.add_script(script) if routes.total() < self._effort.direct_scripts else None
            if candidate and candidate.route is not None and routes[candidate.route] < self._effort.direct_scripts // 3:
                routes[candidate.route] += 1
            elif candidate:
                field.candidates.remove(candidate)

    def _likeliest(self, quarry: MutantState, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Untried ones: first where a comparison on its lines is met, then those that did something new."""
        lines, exposing = quarry.mutant.lines, set(quarry.exposed_by)

        def rank(each: Candidate) -> tuple[bool, bool, bool, float]:
            meets = any(abs(gap) <= 1 and site[0] in lines for site, gap in each.healthy.gaps.items())
            luck = self._rng.random() * (each.healthy.cost + 200)
            return each.parent not in exposing, not (meets and each.is_novel), not each.is_novel, luck

        untried = [each for each in candidates if each not in quarry.tried and quarry.may_show_in(each)]
        return sorted(untried, key=rank)

    def _hunt(self, quarries: list[MutantState], most: int) -> None:
        for quarry in quarries:
            if not quarry.exposed_by and quarry not in self._bugs.values():
                likeliest = self._likeliest(quarry, self._near)
                # A check that is kept anyway costs nothing more.
                tries = [each for each in likeliest if each.kills][:3] + likeliest[:most]
                for each in self._field.expose(quarry, dict.fromkeys(tries), enough=1):
                    each.kills = True

    def _follow_bugs(self) -> None:
        for at, bug in self._bugs.items():
            tries = self._likeliest(bug, self._near if self._order.examples else self._field.candidates)
            enough = max(self._effort.exposing.checks // self._effort.rounds, _WANTED_SHOWING)
            self._field.expose(bug, tries[: self._tries], enough)
            for _ in range(_WAVES):
                self._field.expose(bug, wave := self._with_new_traits(bug), len(wave))
            for each in bug.exposed_by:
                each.shows.add(at)

    def _with_new_traits(self, bug: MutantState) -> list[Candidate]:
        """Those with inputs unlike any on which the bug has shown."""
        settled = {trait for each in bug.exposed_by for trait in each.healthy.traits}
        settled |= {trait for trait, count in bug.attempts.items() if count >= self._tries // 2}
        exposing, routes = set(bug.exposed_by), {each.route for each in bug.exposed_by}
        untried = [each for each in self._near if each not in bug.tried and bug.may_show_in(each)]
        untried.sort(key=lambda each: (each.parent not in exposing, each.route not in routes, each.healthy.cost))
        wave = []
        for each in untried:
            if new := each.healthy.traits - settled:
                wave.append(each)
                settled |= new
                bug.attempts.update(new)
        return wave

    def _pick_bugs(self) -> None:
        taken: Counter[object] = Counter()
        for at, bug in enumerate(self._planted):
            # Looking in vain for a short example is slow, and the next bug is likely to go the same way.
            in_vain = sum(reason == "no_short_example" for reason in self._refused.values())
            if len(self._examples) >= self._order.examples or in_vain > 2 + len(self._examples) // 2:
                return
            variant = bug.mutant.variants[0]
            statement = variant.path, min(bug.mutant.lines, default=variant.start)
            if taken[statement] >= _MOST_A_STATEMENT:
                continue
            example = example_of(self._field, bug) if bug.exposed_by else "equivalent"
            if isinstance(example, str):
                self._refused[at] = example
            elif taken[example.code, example.observed]:
                self._refused[at] = "duplicate"
            elif example.crashes and taken["crashes"]:  # A crash says where it is, so one is enough.
                continue
            else:
                taken.update([statement, (example.code, example.observed), *["crashes"] * example.crashes])
                self._examples[at], self._bugs[at] = example, bug

    def _unexpanded(self, move: str, candidates: Iterable[Candidate], most: int) -> list[Candidate]:
        fresh = list(itertools.islice((each for each in candidates if (move, each) not in self._expanded), most))
        self._expanded.update((move, each) for each in fresh)
        return fresh

    def _in_turns(self, parents: list[Candidate], *ways: Any) -> None:
        streams = [zip(itertools.repeat(parent), way(parent.steps)) for parent in parents for way in ways]
        for parent, changes in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*streams))):
            if not self._has_work:
                return
            self._field.vary(parent, changes, is_key=True)

    def _go_to_boundaries(self) -> None:
        """Around the shortest scripts that show each bug, or before there are any, that take each route."""
        shortest = sorted(self._near, key=lambda each: each.check.length)
        parents = [
            each
            for is_direct in (True, False)
            for at in self._bugs
            for each in [each for each in shortest if at in each.shows and each.is_direct == is_direct][:2]
        ]
        routes = {each.route: each for each in sorted(shortest, key=lambda each: not each.is_direct)[::-1]}
        self._in_turns(list(dict.fromkeys(parents or routes.values())), at_boundaries, scaled_up)

    def _climb(self) -> None:
        """Two numbers often have to grow together, as a count and a position in it do. So climb from the largest."""
        largest = sorted((each for each in self._near if each.shows), key=lambda each: -each.healthy.cost)
        rarest = sorted(largest, key=dict(zip(largest, rarity(largest), strict=True)).__getitem__, reverse=True)
        self._in_turns(self._unexpanded("climb", largest, 1) + self._unexpanded("climb", rarest, 2), up_the_ladder)

    def _close_gaps(self) -> None:
        """Moves one number at a time, sees which comparisons move with it, and solves for where their sides meet."""
        met = Counter(
            (site, each.is_direct) for each in self._near for site, gap in each.healthy.gaps.items() if not gap
        )
        doubted = {line for quarry in self._mutants if not quarry.exposed_by for line in quarry.mutant.lines}

        def unmet(candidate: Candidate) -> list[tuple[int, int]]:
            gaps = candidate.healthy.gaps.items()
            return [site for site, gap in gaps if gap and met[site, candidate.is_direct] < 1 + 3 * (site[0] in doubted)]

        for parent in sorted(self._near, key=lambda each: self._rng.random() * (each.healthy.cost + 300)):
            if not unmet(parent) or not self._unexpanded("gaps", [parent], 1):
                continue
            numbers = numbers_in(parent.steps)
            for number in self._rng.sample(numbers, min(len(numbers), _MOST_NUMBERS_PROBED)):
                if not self._has_work:
                    return
                probe = self._field.vary(parent, number.moved(1)) if unmet(parent) else None
                for site in unmet(parent) if probe else ():
                    gap = parent.healthy.gaps[site]
                    if probe and (slope := probe.healthy.gaps.get(site, gap) - gap):
                        for by in (round(-gap / slope) + side for side in (0, 1, -1)):
                            child = self._field.vary(parent, number.moved(by), is_key=True)
                            if not child or abs(child.healthy.gaps.get(site, gap)) > abs(slope):
                                break
                            met[site, parent.is_direct] += not child.healthy.gaps.get(site, gap)

    def _vary(self) -> None:
        rng, parents = self._rng, self._near
        if not parents:
            return
        others = [step for each in rng.choices(parents, k=12) for step in each.steps]
        pools = pool_of(self._code), pool_of(self._code + others)
        # Rare routes, short scripts and those that show a bug get the most turns.
        kinds = Counter((each.route, bool(each.shows), each.is_direct) for each in parents)
        weights = [
            (1 + 2 * bool(each.shows)) / kinds[each.route, bool(each.shows), each.is_direct] / (4 + each.check.length)
            for each in parents
        ]
        # Other turns push on from where a bug has shown at a size that is still rare, or toward a surviving mutant.
        exposing = [each for each in parents if each.shows] or parents
        groups = [(parents, weights), (exposing, rarity(exposing))]
        survivors = [each for each in self._mutants if not each.exposed_by and each.mutant.lines]
        nearby = [list(filter(each.may_show_in, parents)) for each in survivors]
        if pointed := [(each, 1 / len(group) / (4 + each.check.length)) for group in nearby for each in group]:
            groups.append(([each for each, _ in pointed], [weight for _, weight in pointed]))
        most = self._effort.work // 200
        turns = zip(*(rng.choices(group, chances, k=most) for group, chances in groups), strict=True)
        for parent in itertools.islice(itertools.chain.from_iterable(turns), most):
            if not self._has_work:
                return
            self._field.vary(parent, varied(parent.steps, rng, rng.choice(pools)))
