"""The job that chooses hidden checks. It starts from recorded scripts and direct calls, and varies both.

It first finds an example of each bug that it will use. It then looks for more scripts that expose those bugs, and for
scripts that tell the mutants from the healthy code.
"""

from __future__ import annotations

import functools
import itertools
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable
from random import Random

from ...checks.guest.gaps import numbers_in, solutions
from ...checks.guest.replay import reaches_out
from ...checks.guest.scripts import Check, Script
from ...checks.guest.variation import at_boundaries, at_each_magnitude, interleaved, pool_of, scaled_up, varied
from .aiming import AimedExamples
from .corpus import Candidate, CheckCorpus, MutantState
from .examples import example_of
from .generated_calls import generate_calls
from .messages import CheckSearch, CheckSearchResult, ChosenCheck, Example
from .selection import rarity, selected, without_rounding_risks
from .uncomparable import REFUSAL, uncomparable_result

_GENERATED_A_SCRIPT = 4
_MOST_NUMBERS_PROBED = 10
_MOST_A_STATEMENT = 2
_WANTED_SHOWING, _WAVES = 8, 3
_FEWEST_RUNS_A_ROUND = 24
_USUAL_WORK_A_RUN, _FEWEST_TRIES = 4000, 8
_MOST_WORK = 100_000_000  # About 40 s of CPU. Only a library with very large results gets this far.


def choose_checks(request: CheckSearch) -> CheckSearchResult:
    return _Search(request).run()


class _Search:
    def __init__(self, request: CheckSearch) -> None:
        self._request, self._effort, self._rng = request, request.effort, Random(request.seed)
        self._corpus = CheckCorpus(request)
        self._mutants = [MutantState(each) for each in (*request.mutants, *request.bugs)]
        self._planted = self._mutants[len(request.mutants) :]
        self._wholes = len(request.bugs) - request.remnants
        self._bugs = dict(enumerate(self._planted)) if not request.examples else {}
        self._examples: dict[int, Example] = {}
        self._refused: dict[int, str] = {}
        self._expanded: set[tuple[str, Candidate]] = set()
        self._limit = 0
        aim, corpus = request.aim, self._corpus
        self._example_of = AimedExamples(corpus, aim).example_of if aim else functools.partial(example_of, corpus)
        self._code = [textwrap.dedent(each) for each in self._corpus.studied_code]

    def run(self) -> CheckSearchResult:
        corpus = self._corpus
        with corpus.measuring_gaps():
            for at, script in enumerate(self._request.scripts):
                corpus.add(Check(at, len(script), {}), None, is_systematic=True)
        first_own = len(self._request.scripts) - self._request.own
        known = [each for each in corpus.candidates if not self._request.shown <= each.check.script < first_own]
        for bug in self._planted:  # Or the random order would decide whether they are tried.
            corpus.expose(bug, known, _WANTED_SHOWING)
        self._follow_bugs()
        self._add_direct_scripts()
        if not self._bugs and not any(each.route and not each.is_direct for each in corpus.candidates):
            return CheckSearchResult(corpus.scripts, [], {}, {}, [])
        self._try_to_kill(self._planted, self._tries // 3)
        self._round(self._go_to_boundaries, self._close_gaps, self._vary)
        for _ in range(self._effort.rounds - 2):
            self._round(self._close_gaps, self._vary)
        if what := uncomparable_result(corpus.candidates):
            return CheckSearchResult(
                corpus.scripts, [], {}, dict.fromkeys(range(len(self._planted)), REFUSAL + what), []
            )
        self._try_to_kill(self._planted, self._tries)
        self._pick_bugs()
        if self._bugs:
            self._bugs.update(list(enumerate(self._planted))[self._wholes :])
        chosen = []
        if self._bugs:
            self._follow_bugs()
            self._try_to_kill(self._mutants, self._tries // 2)
            self._round(self._go_to_boundaries, self._grow_numbers)
            for _ in range(self._effort.rounds - 1):
                self._round(self._grow_numbers, self._close_gaps, self._vary)
            self._try_to_kill(self._mutants, self._tries)
            chosen = without_rounding_risks(corpus, selected(corpus.candidates, self._effort, self._bugs, self._rng))
        return CheckSearchResult(
            scripts=corpus.scripts,
            checks=[ChosenCheck(each.check, each.is_direct, sorted(each.shows), each.healthy.cost) for each in chosen],
            examples=self._examples,
            refused=self._refused,
            survivors=[at for at, each in enumerate(self._mutants) if not each.exposed_by],
        )

    def _round(self, *moves: Callable[[], None]) -> None:
        """Runs the moves in order. Each gets an equal share of what is left of the round's work."""
        watcher = self._corpus.watcher
        # A request costs as much as many plain calls, but a bug behind one needs as many checks.
        least = _FEWEST_RUNS_A_ROUND * watcher.work_a_run if any(map(reaches_out, self._request.scripts)) else 0
        end = watcher.work + max(self._effort.work, least)
        with self._corpus.measuring_gaps():
            for at, move in enumerate(moves):
                self._limit = watcher.work + (end - watcher.work) // (len(moves) - at)
                move()
        self._follow_bugs()

    @property
    def _has_work(self) -> bool:
        return self._corpus.watcher.work < self._limit

    @property
    def _tries(self) -> int:
        """How many scripts to try a mutant on. It is fewer where runs are costly, unless the bug was given."""
        relative_cost = max(self._corpus.watcher.work_a_run / _USUAL_WORK_A_RUN, 1) if self._request.examples else 1
        return max(int(self._effort.tries / relative_cost), _FEWEST_TRIES)

    @property
    def _near(self) -> list[Candidate]:
        """The candidates that reach the studied code or show a bug."""
        return [each for each in self._corpus.candidates if each.route is not None or each.shows]

    def _add_direct_scripts(self) -> None:
        corpus, request, most = self._corpus, self._request, self._effort.direct_scripts
        ordered = sorted(corpus.candidates, key=lambda each: not each.shows)
        calls = [(each, each.healthy.calls) for each in ordered]
        for bug in self._bugs.values():  # It may pass the function what the healthy code never does.
            with corpus.running(bug):
                showing = [each for each in ordered[:most] if each.shows]
                calls += [
                    (each, corpus.watcher.watch(each.steps, request.sources, request.function).calls)
                    for each in showing
                ]
        routes: Counter[int | None] = Counter()
        ranked: dict[tuple[str, ...], tuple[int, bool]] = {}
        for each, found in calls:
            for needed, steps in found:
                routes[each.route] += 1
                ranked.setdefault((*each.steps[:needed], *steps), (routes[each.route] + needed // 3, not each.shows))
        recorded = [list(script) for script in sorted(ranked, key=ranked.__getitem__)[:most]]
        generated = generate_calls(request.target, most * _GENERATED_A_SCRIPT) if request.target else []
        with corpus.measuring_gaps():
            for script in request.direct + recorded:
                corpus.add_script(script)
            self._add_generated(generated)

    def _add_generated(self, scripts: list[Script]) -> None:
        """Adds the generated calls that the healthy code accepts: the first of each route, and a few more."""
        corpus, routes = self._corpus, Counter[int | None]()
        for script in scripts:
            candidate = corpus.add_script(script) if routes.total() < self._effort.direct_scripts else None
            if candidate and candidate.route is not None and routes[candidate.route] < self._effort.direct_scripts // 3:
                routes[candidate.route] += 1
            elif candidate:
                corpus.candidates.remove(candidate)

    def _likeliest(self, mutant: MutantState, candidates: Iterable[Candidate]) -> list[Candidate]:
        """Ranks the untried candidates: first those that meet a comparison on the mutant's lines, then novel ones."""
        lines, exposing = mutant.spec.lines, set(mutant.exposed_by)

        def rank(each: Candidate) -> tuple[bool, bool, bool, float]:
            meets = any(abs(gap) <= 1 and site[0] in lines for site, gap in each.healthy.gaps.items())
            shuffled_cost = self._rng.random() * (each.healthy.cost + 200)
            return each.parent not in exposing, not (meets and each.is_novel), not each.is_novel, shuffled_cost

        untried = [each for each in candidates if each not in mutant.tried and mutant.may_show_in(each)]
        return sorted(untried, key=rank)

    def _try_to_kill(self, mutants: list[MutantState], most: int) -> None:
        for mutant in mutants:
            if self._corpus.watcher.work > _MOST_WORK:
                return
            if not mutant.exposed_by and mutant not in self._bugs.values():
                likeliest = self._likeliest(mutant, self._near)
                # A check that is kept anyway costs nothing more.
                tries = [each for each in likeliest if each.kills][:3] + likeliest[:most]
                for each in self._corpus.expose(mutant, dict.fromkeys(tries), enough=1):
                    each.kills = True

    def _follow_bugs(self) -> None:
        for at, bug in self._bugs.items():
            tries = self._likeliest(bug, self._near if self._request.examples else self._corpus.candidates)
            enough = max(self._effort.exposing.checks // self._effort.rounds, _WANTED_SHOWING)
            self._corpus.expose(bug, tries[: self._tries], enough)
            for _ in range(_WAVES):
                if not (wave := self._with_new_inputs(bug)):
                    break
                self._corpus.expose(bug, wave, len(wave))
            for each in bug.exposed_by:
                each.shows.add(at)

    def _with_new_inputs(self, bug: MutantState) -> list[Candidate]:
        """Returns the candidates whose inputs are unlike any on which the bug has shown."""
        settled = {input_class for each in bug.exposed_by for input_class in each.healthy.input_classes}
        settled |= {input_class for input_class, count in bug.attempts.items() if count >= self._tries // 2}
        exposing, routes = set(bug.exposed_by), {each.route for each in bug.exposed_by}
        untried = [each for each in self._near if each not in bug.tried and bug.may_show_in(each)]
        untried.sort(key=lambda each: (each.parent not in exposing, each.route not in routes, each.healthy.cost))
        wave = []
        for each in untried:
            if not each.healthy.input_classes <= settled:
                new = each.healthy.input_classes - settled
                wave.append(each)
                settled |= new
                bug.attempts.update(new)
        return wave

    def _pick_bugs(self) -> None:
        taken: Counter[object] = Counter()
        for at, bug in enumerate(self._planted[: self._wholes]):
            # Looking in vain for a short example is slow, and the next bug is likely to go the same way.
            in_vain = sum(reason == "no_short_example" for reason in self._refused.values())
            if len(self._examples) >= self._request.examples or in_vain > 2 + len(self._examples) // 2:
                return
            variant = bug.spec.variants[0]
            statement = variant.path, min(bug.spec.lines, default=variant.start)
            if taken[statement] >= _MOST_A_STATEMENT:
                continue
            example = self._example_of(bug) if bug.exposed_by else "equivalent"
            if isinstance(example, str):
                self._refused[at] = example
            elif taken[example.code, example.observed]:
                self._refused[at] = "duplicate"
            elif example.crashes and any(each.crashes for each in self._examples.values()):
                continue  # A crash says where it is, so one is enough.
            else:
                taken.update([statement, (example.code, example.observed)])
                self._examples[at], self._bugs[at] = example, bug

    def _not_yet_expanded(self, move: str, candidates: Iterable[Candidate], most: int) -> list[Candidate]:
        fresh = list(itertools.islice((each for each in candidates if (move, each) not in self._expanded), most))
        self._expanded.update((move, each) for each in fresh)
        return fresh

    def _try_in_turns(self, parents: list[Candidate], *ways: Callable[[Script], Iterable[dict[int, str]]]) -> None:
        streams = [zip(itertools.repeat(parent), way(parent.steps)) for parent in parents for way in ways]
        for parent, changes in interleaved(streams):
            if not self._has_work:
                return
            self._corpus.vary(parent, changes, is_systematic=True)

    def _go_to_boundaries(self) -> None:
        """Tries edge cases in the shortest scripts that show each bug, or until there are any, that take each route."""
        shortest = sorted(self._near, key=lambda each: each.check.length)
        parents = [
            each
            for is_direct in (True, False)
            for at in self._bugs
            for each in [each for each in shortest if at in each.shows and each.is_direct == is_direct][:2]
        ]
        routes = {each.route: each for each in sorted(shortest, key=lambda each: not each.is_direct)[::-1]}
        self._try_in_turns(list(dict.fromkeys(parents or routes.values())), at_boundaries, scaled_up)

    def _grow_numbers(self) -> None:
        """Grows numbers in the largest scripts, since two must often grow together, as a count and an index do."""
        largest = sorted((each for each in self._near if each.shows), key=lambda each: -each.healthy.cost)
        rarest = sorted(largest, key=dict(zip(largest, rarity(largest), strict=True)).__getitem__, reverse=True)
        self._try_in_turns(
            self._not_yet_expanded("grow", largest, 1) + self._not_yet_expanded("grow", rarest, 2), at_each_magnitude
        )

    def _close_gaps(self) -> None:
        """Moves one number at a time, sees which comparisons move with it, and solves for where their sides meet."""
        met = Counter(
            (site, each.is_direct) for each in self._near for site, gap in each.healthy.gaps.items() if not gap
        )
        doubted = {line for mutant in self._mutants if not mutant.exposed_by for line in mutant.spec.lines}

        def unmet(candidate: Candidate) -> list[tuple[int, int]]:
            wanted = {site: 4 if site[0] in doubted else 1 for site, gap in candidate.healthy.gaps.items() if gap}
            return [site for site, times in wanted.items() if met[site, candidate.is_direct] < times]

        for parent in sorted(self._near, key=lambda each: self._rng.random() * (each.healthy.cost + 300)):
            if not unmet(parent) or not self._not_yet_expanded("gaps", [parent], 1):
                continue
            numbers, gaps = numbers_in(parent.steps), parent.healthy.gaps
            for number in self._rng.sample(numbers, min(len(numbers), _MOST_NUMBERS_PROBED)):
                if not self._has_work:
                    return
                if not unmet(parent) or not (probe := self._corpus.vary(parent, number.moved(1))):
                    continue
                for site, slope, distances in solutions(unmet(parent), gaps, probe.healthy.gaps):
                    for distance in distances:
                        child = self._corpus.vary(parent, number.moved(distance), is_systematic=True)
                        if not child or abs(gap := child.healthy.gaps.get(site, gaps[site])) > abs(slope):
                            break
                        if not gap:
                            met[site, parent.is_direct] += 1

    def _vary(self) -> None:
        rng, parents = self._rng, self._near
        if not parents:
            return
        others = [step for each in rng.choices(parents, k=12) for step in each.steps]
        pools = pool_of(self._code), pool_of(self._code + others)
        # Rare routes, short scripts and those that show a bug get the most turns.
        kinds = Counter((each.route, bool(each.shows), each.is_direct) for each in parents)
        weights = [
            (3 if each.shows else 1) / kinds[each.route, bool(each.shows), each.is_direct] / (4 + each.check.length)
            for each in parents
        ]
        # Other turns push on from where a bug has shown at a size that is still rare, or toward a surviving mutant.
        exposing = [each for each in parents if each.shows] or parents
        groups = [(parents, weights), (exposing, rarity(exposing))]
        survivors = [each for each in self._mutants if not each.exposed_by and each.spec.lines]
        nearby = [list(filter(each.may_show_in, parents)) for each in survivors]
        if pointed := [(each, 1 / len(group) / (4 + each.check.length)) for group in nearby for each in group]:
            groups.append(([each for each, _ in pointed], [weight for _, weight in pointed]))
        most = self._effort.work // 200
        turns = interleaved([rng.choices(group, chances, k=most) for group, chances in groups])
        for parent in itertools.islice(turns, most):
            if not self._has_work:
                return
            self._corpus.vary(parent, varied(parent.steps, rng, rng.choice(pools)))
