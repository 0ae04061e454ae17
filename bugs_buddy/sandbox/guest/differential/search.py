"""The jobs that search around what a fix touches. Both vary scripts, and keep those that do something new."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from ..checking.messages import Script
from ..checking.variation import Number, numbers_in
from ..checking.watching import WORK_A_STEP
from ..proving.subject import RESULT
from .grafting import Grafts
from .messages import Explored, Request, Seed
from .moves import Moves, Parent
from .observing import Observation, Observer, Promise
from .reachability import Feature
from .repertoire import Repertoire
from .rules import Rules
from .tidying import is_added, sliced, tidied

_MOST_WORK_ON_TESTS = 4  # Times the budget for new scripts.
_MOST_WORK_IN_DOUBT, _MOST_DOUBTS = 3, 200
_MOST_SLICES, _MOST_SLICES_A_ROUTE = 12, 3
_WORK_A_TRY = 150  # So that the search ends even where it can make nothing new.
_SHARES = {Promise.NEARBY: 1, Promise.ON_TARGET: 6, Promise.INFECTED: 5}
_WAYS = {"rule": 32, "burst": 36, "random": 15, "graft": 8, "gaps": 9}  # Shares of the work.
_SCRIPTS_A_BURST, _QUICK_RUNS_A_WATCHED_ONE = 12, 3
_MOST_CORPUS, _MOST_BINDING = 300, 120
_ENOUGH_DIFFERENCES, _MOST_FRESH_STARTS, _MOST_SLOW, _MOST_LOOKS_INSIDE = 2, 6, 2, 12


def explore_reference(order: dict[str, Any]) -> Explored:
    """The job that runs none of a fix's code, so that what it finds can be trusted."""
    search = _Search(Request.decode(order))
    search.run()
    return search.explored()


def find_differences(order: dict[str, Any]) -> list[Script]:
    """The job that runs both versions. The fix could forge its result, so the grader runs each script again."""
    search = _Search(Request.decode(order))
    search.run()
    return search.differences()


@dataclass(eq=False)
class _Entry:
    """A script that is kept to be varied."""

    seen: Observation
    parent: Parent
    weight: float
    """How good it is to start from."""
    by_rule: Iterator[Script]
    has_rules_left: bool = True
    picks: int = 0


class _Search:
    def __init__(self, request: Request) -> None:
        self._request, self._rng = request, Random(int(request.fix is not None))
        self._observer = observer = Observer(request)
        examples = [replace(each, steps=tidied(each.steps)) for each in request.examples]
        self._repertoire = Repertoire([each.steps for each in examples], request.withheld)
        self._grafts = Grafts(self._rng, examples)
        self._moves = Moves(self._rng, self._repertoire, observer.own_constants, observer.all_constants)
        self._rules = Rules(self._rng, self._repertoire, observer.own_constants)
        self._entries: dict[Promise, dict[object, list[_Entry]]] = {promise: {} for promise in Promise}
        """By their promise, and then by their route."""
        self._marks: dict[bool, set[object]] = {True: set(), False: set()}
        """All that the real scripts have done, and all that the others have."""
        self._reachable: set[Feature] = set()
        self._features_of_seeds: dict[int, set[Feature]] = {}
        self._met: set[object] = set()
        """The comparisons whose two sides have been equal, each with the route that it was on."""
        self._unsolved: list[Observation] = []
        """Scripts on a new route, whose comparisons are yet to be made to meet."""
        self._slices: Counter[object] = Counter()
        self._found: list[Script] = []
        self._too_slow: list[Script] = []
        self._doubtful: list[Observation] = []
        """Differences in calls to helpers. They count once public calls are seen to bring such inputs."""
        self._fresh_starts = self._looks = self._doubts_weighed = 0
        self._has_new_contract = False

    def run(self) -> None:
        watcher, budget = self._observer.watcher, self._request.work
        for at, seed in enumerate(self._request.seeds):
            if self._is_done or (seed.is_recorded and watcher.work > _MOST_WORK_ON_TESTS * budget):
                continue
            if seen := self._try(replace(seed, steps=tidied(seed.steps)), is_given=True):
                self._features_of_seeds[at] = seen.features
                if seed.is_recorded and seen.promise and not self._request.fix:
                    self._take_apart(seen)
        spent = Counter[str]()
        self._settle_doubts()
        while any(self._entries.values()) and not self._is_done and self._has_work(spent.total()):
            way, before = min(_WAYS, key=lambda each: spent[each] / _WAYS[each]), watcher.work
            watcher.work += _WORK_A_TRY
            self._vary(way)
            spent[way] += watcher.work - before
            if len(self._doubtful) > self._doubts_weighed:
                self._settle_doubts()

    def _take_apart(self, seen: Observation) -> None:
        """A long test often makes many calls that don't depend on each other. Each is quicker to vary by itself."""
        steps = seen.seed.steps
        for at in [each for each in seen.reaching if each < len(steps)][:_MOST_SLICES]:
            part = sliced(steps, at)
            alone = (
                self._observe(replace(seen.seed, steps=part, is_recorded=False)) if 2 * len(part) < len(steps) else None
            )
            if alone and alone.promise and self._slices[alone.route] < _MOST_SLICES_A_ROUTE:
                self._slices[alone.route] += 1
                self._keep(alone)

    def _has_work(self, spent: int) -> bool:
        """The search goes on for longer where there is a sign that the fix differs, or a part of it is untried."""
        budget = self._request.work
        if spent < budget or not self._request.fix or spent >= _MOST_WORK_IN_DOUBT * budget:
            return spent < budget
        return bool(self._doubtful or self._entries[Promise.INFECTED] or self._observer.has_untried_branch)

    def explored(self) -> Explored:
        groups = [group for promise in reversed(Promise) for group in self._entries[promise].values()]
        turns = itertools.zip_longest(*(sorted(group, key=lambda each: -each.weight) for group in groups))
        everything = [each.seen for turn in turns for each in turn if each]
        corpus = everything[:_MOST_CORPUS]
        # The corpus must show all that is reachable, since the next search learns that from it.
        missing = self._reachable.difference(*(each.features for each in corpus if each.seed.is_real))
        for seen in everything[_MOST_CORPUS:]:
            if seen.seed.is_real and not missing.isdisjoint(seen.features):
                corpus.append(seen)
                missing -= seen.features
        binding = [each for each in corpus if each.features <= self._reachable][:_MOST_BINDING]
        return Explored(
            corpus=[each.seed for each in corpus],
            binding=[each.seed.steps for each in self._observer.off_cliffs(binding)],
            unreachable=[at for at, features in self._features_of_seeds.items() if not features <= self._reachable],
        )

    def differences(self) -> list[Script]:
        self._settle_doubts()
        return self._found or self._too_slow

    @property
    def _is_done(self) -> bool:
        return len(self._found) >= _ENOUGH_DIFFERENCES or self._fresh_starts >= _MOST_FRESH_STARTS

    def _pick(self, way: str) -> list[_Entry]:
        """The scripts of one route. Promising routes get most turns, and so do those that have a good script."""
        promises = [promise for promise in Promise if self._entries[promise]]
        (promise,) = self._rng.choices(promises, [_SHARES[each] for each in promises])
        groups = list(self._entries[promise].values())
        if way != "rule":
            weights = [max(each.weight for each in group) ** 0.5 for group in groups]
        else:  # The rules go through the best scripts first, whichever routes those are on.
            weights = [max((each.weight for each in group if each.has_rules_left), default=1e-9) for group in groups]
        return self._rng.choices(groups, weights)[0]

    def _vary(self, way: str) -> None:
        group = self._pick(way)
        (entry,) = self._rng.choices(group, [each.weight / (each.picks + 30) for each in group])
        entry.picks += 1
        is_public = entry.seen.seed.is_public
        if way == "gaps":
            self._close_gaps(self._unsolved.pop() if self._unsolved else entry.seen)
        elif way == "burst" and self._request.fix and is_public:
            self._burst(entry)
        elif way == "rule" and (steps := self._next_by_rule(group)):
            self._try(Seed(steps, is_public))
        elif way == "graft" and (graft := self._grafts.grafted(entry.parent, is_public)):
            self._try(graft)
        else:
            self._try(Seed(tidied(self._moves.changed(entry.parent)), is_public))

    def _burst(self, entry: _Entry) -> None:
        """Tries many variations of a script for their results alone. Only one that differs is looked at closely."""
        scripts = []
        for _ in range(_SCRIPTS_A_BURST):
            graft = self._grafts.grafted(entry.parent, is_public=True) if self._rng.random() < 0.15 else None
            scripts.append(graft.steps if graft and graft.is_public else self._moves.changed(entry.parent, boldly=True))
        work = sum(entry.seen.expected.cost + WORK_A_STEP * len(each) for each in scripts)
        self._observer.watcher.work += 2 * work // _QUICK_RUNS_A_WATCHED_ONE
        for steps in self._observer.sifted(list(map(tidied, scripts)))[:2]:
            self._try(Seed(steps, is_public=True))

    def _next_by_rule(self, group: list[_Entry]) -> Script | None:
        """A route's best script gets all of its changes before the next best gets any."""
        for entry in sorted(group, key=lambda each: -each.weight):
            if steps := next(entry.by_rule, None):
                return steps
            entry.has_rules_left = False
        return None

    def _close_gaps(self, seen: Observation) -> None:
        """Moves a number, sees which comparisons move with it, and solves for where their sides meet."""
        steps = seen.seed.steps

        def moved(number: Number, by: int) -> Observation | None:
            changes = number.moved(by)
            return self._try(Seed([changes.get(at, step) for at, step in enumerate(steps)], seen.seed.is_public))

        unmet = [site for site, gap in seen.gaps.items() if gap and (site, seen.route) not in self._met]
        numbers = numbers_in(steps[: max(seen.reaching) + 1]) if unmet else []
        self._rng.shuffle(unmet)
        self._rng.shuffle(numbers)
        unmet.sort(key=lambda site: not self._observer.is_on_target(*site))
        # Those in the step that gets there most often steer a comparison.
        for number in dict.fromkeys([each for each in numbers if each.at in seen.reaching][:2] + numbers[:2]):
            probe = moved(number, 1)
            slopes = {site: probe.gaps.get(site, seen.gaps[site]) - seen.gaps[site] for site in unmet} if probe else {}
            for site in [site for site, slope in slopes.items() if slope][:2]:
                for side in (0, 1, -1):
                    moved(number, round(-seen.gaps[site] / slopes[site]) + side)

    def _try(self, seed: Seed, is_given: bool = False) -> Observation | None:
        """Runs a script, and keeps it if it does something new."""
        if not (seen := self._observe(seed, is_given)):
            return None
        news = seen.marks - self._marks[seed.is_real]
        self._marks[seed.is_real] |= news
        if news or seed.is_recorded or (is_given and self._request.fix):
            self._keep(seen if is_given else self._trimmed(seen, news))
            if seen.promise == Promise.INFECTED:
                self._look_inside(seen)
        return seen

    def _observe(self, seed: Seed, is_given: bool = False) -> Observation | None:
        if not (seen := self._observer.observe(seed, is_given)):
            return None
        if seed.is_real:
            self._reachable |= seen.features
        self._met.update((site, seen.route) for site, gap in seen.gaps.items() if not gap)
        if seen.actual and not seen.expected.agrees_with(seen.actual):
            if seed.is_real:
                self._confirm(seen)
            else:
                self._doubtful.append(seen)
        return seen

    def _keep(self, seen: Observation) -> None:
        steps, names = seen.seed.steps, seen.expected.names
        signatures, operations = self._repertoire.signatures(steps, names), self._repertoire.operations(steps, names)
        for trial in filter(None, (seen.expected, seen.actual)):
            trial.names = {}
        parent = Parent(steps, seen.reaching, seen.texts, signatures, operations)
        routes = self._entries[seen.promise]
        if seen.promise and seen.seed.is_real and seen.route not in routes:
            self._unsolved.append(seen)
        routes.setdefault(seen.route, []).append(_Entry(seen, parent, _weight_of(seen), self._rules.changes(parent)))

    def _trimmed(self, seen: Observation, news: set[object]) -> Observation:
        """The script without the calls that were added to it, if it still does what was new."""
        steps = seen.seed.steps
        kept = [step for at, step in enumerate(steps) if not is_added(step) or at == max(seen.reaching)]
        shorter = self._observe(Seed(kept, seen.seed.is_public)) if len(kept) + 1 < len(steps) else None
        return shorter if shorter and news <= shorter.marks else seen

    def _look_inside(self, seen: Observation) -> None:
        """Checks the faulty function's own results on a script where some function returned something else."""
        if self._looks >= _MOST_LOOKS_INSIDE or self._has_new_contract:
            return
        self._looks += 1
        if not (script := self._observer.wrong_result_in(seen.seed.steps)):
            return
        if seen.seed.is_recorded and self._request.may_change_contract:
            self._has_new_contract = True  # The tests pass all the same, so its callers were changed to suit.
        elif inside := self._observer.observe(Seed(script, is_public=False), is_given=True):
            self._doubtful.insert(0, replace(inside, features=set()))

    def _settle_doubts(self) -> None:
        """Confirms the differences inside the library whose inputs a public call has by now been seen to bring."""
        if self._has_new_contract:
            self._doubtful.clear()
        due = [each for each in self._doubtful if each.features <= self._reachable]
        self._doubtful = [each for each in self._doubtful if not each.features <= self._reachable][:_MOST_DOUBTS]
        self._doubts_weighed = len(self._doubtful)
        for seen in due:
            self._confirm(seen)

    def _confirm(self, seen: Observation) -> None:
        """Keeps a difference unless it comes of luck, of rounding, or of what earlier scripts left behind."""
        is_slow = seen.actual is not None and seen.actual.behaviour is None
        if self._is_done or (is_slow and len(self._too_slow) >= _MOST_SLOW) or not self._observer.is_steady(seen):
            return
        if is_slow:  # It may only be a slower way to the same result, so the search goes on.
            self._too_slow.append(seen.seed.steps)
            return
        self._fresh_starts += 1
        if self._observer.differs_afresh(seen.seed.steps):
            self._found.append(seen.seed.steps)


def _weight_of(seen: Observation) -> float:
    """A good script is cheap and plainly written, does what a user would, and has no call that is refused."""
    steps = seen.seed.steps
    longest = max(map(len, steps))
    weight = 1e4 / (3000 + seen.expected.cost + 2 * sum(map(len, steps)) + 10 * longest)
    refused = [at for at, outcome in enumerate(seen.expected.outcomes) if outcome[0] != "gave"]
    if refused:
        weight /= 20 if refused[0] <= min(seen.reaching) else 4
    if seen.seed.is_recorded or seen.seed.is_example:
        weight *= 4
    if any(step.startswith(RESULT) for step in steps):  # A direct call has objects that were made up for it.
        weight /= 8
    return weight if seen.seed.is_public else weight / 4
