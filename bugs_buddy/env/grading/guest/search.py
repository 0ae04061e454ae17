"""The jobs that search around what a fix touches. Both vary scripts, and keep those that do something new."""

from __future__ import annotations

import itertools
from collections import Counter
from dataclasses import replace
from random import Random

from ....checks.guest.gaps import Number, numbers_in, solutions
from ....checks.guest.scripts import Script, with_changes
from ....checks.guest.watching import MOST_LINES, WORK_A_STEP
from .api_usage import ApiUsage
from .corpus import Corpus
from .findings import Findings
from .messages import DifferentialRequest, Explored, Seed
from .observing import Observation, Observer, Progress
from .random_changes import RandomChanges
from .reachability import Feature
from .splicing import Splicer
from .steps import is_added, sliced, tidied
from .systematic_changes import SystematicChanges

_MOST_WORK_ON_TESTS, _MOST_WORK_IN_DOUBT = 4, 3  # Times the budget.
_WORK_A_TURN = 150  # So that the search ends even where it can make nothing new.
_MOST_SLICES, _MOST_ON_A_ROUTE_FOR_A_SLICE = 12, 5
_SCRIPTS_A_BURST, _QUICK_RUNS_A_WATCHED_ONE = 12, 3
_TRIES_PAST_A_LIMIT = 6
_MOST_CORPUS, _MOST_BINDING = 300, 120


def explore_reference(request: DifferentialRequest) -> Explored:
    search = _Search(request)
    search.run()
    return search.explored()


def find_differences(request: DifferentialRequest) -> list[Script]:
    search = _Search(request)
    search.run()
    return search.findings.scripts


class _Search:
    def __init__(self, request: DifferentialRequest) -> None:
        self._request = request
        self._rng = rng = Random(1 if request.fix else 0)
        self._observer = observer = Observer(request)
        examples = [replace(each, steps=tidied(each.steps)) for each in request.examples]
        usage = ApiUsage([each.steps for each in examples], request.withheld)
        self._splicer = Splicer(rng, examples)
        self._random_changes = RandomChanges(rng, usage, observer.own_constants, observer.all_constants)
        self._corpus = Corpus(rng, usage, SystematicChanges(rng, usage, observer.own_constants))
        self.findings = Findings(observer, request.may_change_contract)
        self._signals: dict[bool, set[object]] = {True: set(), False: set()}
        """All that the real scripts have done, and all that the others have."""
        self._features_of_seeds: dict[int, set[Feature]] = {}
        self._met: set[object] = set()
        """The comparisons whose two sides have been equal, each with the route that it was on."""
        self._unsolved: list[Observation] = []
        """Scripts on a new route, whose comparisons are yet to be made to meet."""
        self._usual_sides: set[object] = set()
        """The ways that the tests send the comparisons in the statements that differ."""
        self._past_a_limit: list[Observation] = []
        self._is_solving = False
        self._tries_past: Counter[object] = Counter()

    def run(self) -> None:
        self._try_seeds()
        watcher, findings = self._observer.watcher, self.findings
        shares = {self._by_rule: 32, self._burst: 36, self._at_random: 15, self._splice: 8, self._solve: 9}
        spent = dict.fromkeys(shares, 0)
        findings.settle_doubts()
        while self._corpus.has() and not findings.are_enough and self._has_work(sum(spent.values())):
            way = min(shares, key=lambda each: spent[each] / shares[each])
            work, doubts = watcher.work, len(findings.doubtful)
            way()
            if self._past_a_limit:
                self._is_solving = True  # Its own tries are past the same limit, and must not use up the rest.
                self._close_gaps(self._past_a_limit.pop())
                self._is_solving = False
            spent[way] += watcher.work - work + _WORK_A_TURN
            if len(findings.doubtful) > doubts:
                findings.settle_doubts()
        findings.settle_doubts()

    def explored(self) -> Explored:
        everything, reachable = self._corpus.best_first(), self.findings.reachable
        corpus = everything[:_MOST_CORPUS]
        # The corpus must show all that is reachable, since the next search learns that from it.
        missing = reachable.difference(*(each.features for each in corpus if each.seed.is_real))
        for seen in everything[_MOST_CORPUS:]:
            if seen.seed.is_real and not missing.isdisjoint(seen.features):
                corpus.append(seen)
                missing -= seen.features
        binding = [each for each in corpus if each.features <= reachable][:_MOST_BINDING]
        return Explored(
            corpus=[each.seed for each in corpus],
            binding=[each.seed.steps for each in self._observer.without_rounding_risks(binding)],
            unreachable=[at for at, features in self._features_of_seeds.items() if not features <= reachable],
        )

    def _has_work(self, spent: int) -> bool:
        """The search goes on for longer where there is a sign that the fix differs, or a part of it is untried."""
        budget = self._request.work
        if spent < budget or not self._request.fix or spent >= _MOST_WORK_IN_DOUBT * budget:
            return spent < budget
        return bool(self.findings.doubtful) or self._corpus.has(Progress.INFECTED) or self._observer.has_untried_branch

    def _try_seeds(self) -> None:
        for at, seed in enumerate(self._request.seeds):
            is_spent = self._observer.watcher.work > _MOST_WORK_ON_TESTS * self._request.work
            if self.findings.are_enough or (seed.is_recorded and is_spent):
                continue
            if seen := self._try(replace(seed, steps=tidied(seed.steps)), is_given=True):
                self._features_of_seeds[at] = seen.features
                if seed.is_recorded and seen.progress and not self._request.fix:
                    self._take_apart(seen)

    def _take_apart(self, seen: Observation) -> None:
        """Adds each call of a long test as a script of its own, which is quicker to vary."""
        steps = seen.seed.steps
        parts = [sliced(steps, at) for at in seen.reaching[:_MOST_SLICES] if at < len(steps)]
        for part in (each for each in parts if 2 * len(each) < len(steps)):
            alone = self._observe(Seed(part, seen.seed.is_public))
            if alone and alone.progress and self._corpus.count_on_route_of(alone) < _MOST_ON_A_ROUTE_FOR_A_SLICE:
                self._corpus.add(alone)

    def _by_rule(self) -> None:
        if found := self._corpus.next_by_rule():
            self._try(Seed(found[1], found[0].seen.seed.is_public))
        else:
            self._at_random()

    def _at_random(self) -> None:
        entry = self._corpus.pick()
        self._try(Seed(tidied(self._random_changes.changed(entry.parent)), entry.seen.seed.is_public))

    def _splice(self) -> None:
        entry = self._corpus.pick()
        if splice := self._splicer.spliced(entry.parent, entry.seen.seed.is_public):
            self._try(splice)
        else:
            self._at_random()

    def _burst(self) -> None:
        """Tries many variations of a script for their results alone. Only one that differs is looked at closely."""
        entry = self._corpus.pick()
        if not self._request.fix or not entry.seen.seed.is_public:
            self._at_random()
            return
        scripts = []
        for _ in range(_SCRIPTS_A_BURST):
            splice = self._splicer.spliced(entry.parent, is_public=True) if self._rng.random() < 0.15 else None
            scripts.append(
                splice.steps if splice and splice.is_public else self._random_changes.changed(entry.parent, boldly=True)
            )
        work = sum(entry.seen.expected.cost + WORK_A_STEP * len(each) for each in scripts)
        self._observer.watcher.work += 2 * work // _QUICK_RUNS_A_WATCHED_ONE
        for steps in self._observer.differing(list(map(tidied, scripts)), entry.seen.expected)[:2]:
            self._try(Seed(steps, is_public=True))

    def _solve(self) -> None:
        self._close_gaps(self._unsolved.pop() if self._unsolved else self._corpus.pick().seen)

    def _close_gaps(self, seen: Observation) -> None:
        """Moves a number, sees which comparisons move with it, and solves for where their sides meet."""
        # A script that has grown large to pass one limit needs room to pass the next.
        steps, lines = seen.seed.steps, min(max(MOST_LINES, 4 * seen.expected.cost), 4 * MOST_LINES)

        def moved(number: Number, by: int) -> Observation | None:
            return self._try(Seed(with_changes(steps, number.moved(by)), seen.seed.is_public), lines=lines)

        unmet = [site for site, gap in seen.gaps.items() if gap and (site, seen.route) not in self._met]
        numbers = numbers_in(steps[: max(seen.reaching) + 1]) if unmet else []
        self._rng.shuffle(unmet)
        self._rng.shuffle(numbers)
        unmet.sort(key=lambda site: (not self._observer.is_on_target(*site), -site[0]))
        # Those in the step that gets there most often steer a comparison.
        for number in dict.fromkeys([each for each in numbers if each.at in seen.reaching][:2] + numbers[:2]):
            if probe := moved(number, 1):
                for _, _, distances in itertools.islice(solutions(unmet, seen.gaps, probe.gaps), 2):
                    for distance in distances:
                        moved(number, distance)

    def _try(self, seed: Seed, is_given: bool = False, lines: int = MOST_LINES) -> Observation | None:
        """Runs a script, and keeps it if it does something new."""
        if not (seen := self._observe(seed, is_given, lines)):
            return None
        news = seen.signals - self._signals[seed.is_real]
        self._signals[seed.is_real] |= news
        if news or seed.is_recorded or (is_given and self._request.fix):
            kept = seen if is_given else self._trimmed(seen, news)
            if kept.progress and seed.is_real and not self._corpus.count_on_route_of(kept):
                self._unsolved.append(kept)
            self._corpus.add(kept)
            if seen.progress == Progress.INFECTED:
                self.findings.look_inside(seen)
        if seed.is_real:
            self._follow_up(seen, is_given)
        return seen

    def _follow_up(self, seen: Observation, is_given: bool) -> None:
        """Queues a script that has got past a limit in the fix that no test does. A second limit may lie behind it."""
        sides = [(site, gap > 0) for site, gap in seen.gaps.items() if gap and site[0]]
        sides = [each for each in sides if self._observer.is_on_target(*each[0])]
        if is_given:
            self._usual_sides.update(sides)
            return
        rare = [each for each in sides if each not in self._usual_sides]
        if not self._is_solving and any(self._tries_past[each] < _TRIES_PAST_A_LIMIT for each in rare):
            self._tries_past.update(rare)
            self._past_a_limit.append(seen)

    def _observe(self, seed: Seed, is_given: bool = False, lines: int = MOST_LINES) -> Observation | None:
        if seen := self._observer.observe(seed, is_given, lines):
            self._met.update((site, seen.route) for site, gap in seen.gaps.items() if not gap)
            self.findings.note(seen)
        return seen

    def _trimmed(self, seen: Observation, news: set[object]) -> Observation:
        """Returns the script without the calls that were added to it, if it still does what was new."""
        steps = seen.seed.steps
        kept = [step for at, step in enumerate(steps) if not is_added(step) or at == max(seen.reaching)]
        shorter = self._observe(Seed(kept, seen.seed.is_public)) if len(kept) + 1 < len(steps) else None
        return shorter if shorter and news <= shorter.signals else seen
