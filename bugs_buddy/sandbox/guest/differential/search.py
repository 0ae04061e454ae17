"""The jobs that search around what a fix touches. Both vary scripts, and keep those that do something new."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any

from ..checking.messages import Script
from ..checking.probes import NUDGES, Site, nudging
from ..checking.variation import Number, numbers_in
from ..checking.watching import MOST_LINES, Trial, Watcher
from ..comparison import matches
from .messages import Code, Explored, Request, Seed
from .moves import Moves, Parent, is_added, pool_from
from .probes import Probes
from .reachability import Feature, features_of_call, features_of_run
from .repertoire import Repertoire
from .versions import Version, Versions

_MOST_WORK_ON_SEEDS = 4  # Times the budget for new scripts.
_WORK_A_TRY = 150  # So that the search ends even where it can make nothing new.
_SLACK = 4  # A fix may cost this many times what the reference does, before it is looked at again for a hang.
_MOST_CORPUS, _MOST_BINDING = 300, 120
_ENOUGH_DIFFERENCES, _MOST_FRESH_STARTS, _MOST_SLOW = 3, 6, 2
_SHARES = (1, 6, 5)  # Of the turns, by promise.
_SHARE_FOR_GAPS, _SHARE_BY_RULE = 0.03, 0.4
_LONGEST_SCRIPT = 60
_INFECTED = 2
_MOST_TAKEN_APART, _MOST_DIRECT_CALLS = 4, 24


@dataclass(frozen=True)
class Notes:
    """What one script did in one version's studied functions."""

    arcs: frozenset[object]
    targets: set[int]
    """The steps that ran a statement that the other version lacks."""
    at_targets: frozenset[object]
    """The ways that those statements went."""
    marks: set[object]
    gaps: dict[Site, float]
    texts: list[str]


@dataclass(frozen=True)
class Observation:
    """What one script did, on the reference and on the fix if there is one."""

    seed: Seed
    expected: Trial
    features: set[Feature]
    """What it gave the studied functions."""
    marks: set[object]
    """Those, and the sizes of their variables and the way that each condition went."""
    gaps: dict[tuple[int, Site], float]
    """How close the two sides of each comparison came."""
    route: object
    promise: int
    """1 if it runs a statement that differs between the versions, and 2 if a function then gives something else."""
    reaching: list[int]
    texts: list[str]


@dataclass(eq=False)
class Entry:
    """A script that is kept to be varied."""

    seen: Observation
    parent: Parent
    by_rule: Iterator[Script]
    picks: int = 0

    @property
    def cost(self) -> int:
        return self.seen.expected.cost + 3 * sum(map(len, self.parent.steps))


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


class _Search:
    def __init__(self, request: Request) -> None:
        self._request, self._rng = request, Random(int(request.fix is not None))
        self._watcher = Watcher([], request.modules, request.shunned, features_of_call)
        self._versions = Versions(self._watcher)
        self._probes = Probes()
        self._reference = self._with_probes(request.reference)
        self._fix = request.fix and self._with_probes(request.fix)
        self._repertoire = Repertoire(request.examples, request.withheld)
        both = self._versions_by_side = [self._reference, *filter(None, [self._fix])]
        known = "".join(each for each in self._reference.constants if isinstance(each, str))
        own = pool_from([each for version in both for each in version.own_constants], known)
        around = pool_from([each for version in both for each in version.own_constants + version.constants], known)
        self._constants = own.texts
        self._moves = Moves(self._rng, self._repertoire, own, around)

        self._entries: list[Entry] = []
        self._routes: list[dict[object, list[Entry]]] = [{} for _ in _SHARES]
        """The entries, by their promise and then by their route."""
        self._tried: set[tuple[str, ...]] = set()
        self._seen: dict[bool, set[object]] = {True: set(), False: set()}
        """All that the public scripts have done, and all that the others have."""
        self._reachable: set[Feature] = set()
        self._features_of_seeds: dict[int, set[Feature]] = {}
        self._met: Counter[object] = Counter()
        self._solved: set[object] = set()
        self._found: list[Script] = []
        self._doubtful: list[tuple[Script, set[Feature]]] = []
        """Differences in calls to helpers. They count once public calls are seen to bring such inputs."""
        self._fresh_starts = self._slow = self._taken_apart = 0

    def run(self) -> None:
        watcher, budget = self._watcher, self._request.work
        for at, seed in enumerate(self._request.seeds):
            if self._is_done or (seed.is_recorded and watcher.work > _MOST_WORK_ON_SEEDS * budget):
                continue
            if seen := self._try(seed, is_given=True):
                self._features_of_seeds[at] = seen.features
        end = watcher.work + budget
        while self._entries and watcher.work < end and not self._is_done:
            watcher.work += _WORK_A_TRY
            self._vary(self._pick())

    def _with_probes(self, code: Code) -> Version:
        lines = {line for _, line in code.lines}
        return Version(code, lambda tree: self._watcher.gauge.rewrite(self._probes.rewrite(tree, lines)))

    def _vary(self, entry: Entry) -> None:
        entry.picks += 1
        luck = self._rng.random()
        is_new_route = entry.seen.promise and entry.seen.route not in self._solved
        self._solved.add(entry.seen.route)
        if entry.picks == 3 and entry.parent.operations:
            steps = self._moves.observed(entry.parent)
        elif (luck < _SHARE_FOR_GAPS or is_new_route) and self._close_gap(entry.seen):
            return
        else:
            steps = (luck > 1 - _SHARE_BY_RULE and next(entry.by_rule, None)) or self._moves.changed(entry.parent)
        self._try(Seed(steps, entry.seen.seed.is_public))

    def explored(self) -> Explored:
        groups = [sorted(group, key=lambda each: each.cost) for routes in self._routes for group in routes.values()]
        turns = itertools.chain.from_iterable(itertools.zip_longest(*reversed(groups)))
        corpus = [each.seen for each in turns if each][:_MOST_CORPUS]
        # The corpus must show all that is reachable, since the next search learns that from it.
        missing = self._reachable.difference(*(each.features for each in corpus if _is_real(each.seed)))
        for seen in (each.seen for each in self._entries):
            if _is_real(seen.seed) and not missing.isdisjoint(seen.features):
                corpus.append(seen)
                missing -= seen.features
        binding = [at for at, each in enumerate(corpus) if each.features <= self._reachable][:_MOST_BINDING]
        for version in self._nudged:
            binding = [at for at in binding if self._repeats(version, corpus[at].seed.steps, corpus[at].expected)]
        unreachable = [at for at, features in self._features_of_seeds.items() if not features <= self._reachable]
        return Explored([each.seed for each in corpus], binding, unreachable)

    def differences(self) -> list[Script]:
        for steps, features in self._doubtful:
            if not self._is_done and features <= self._reachable:
                self._confirm(steps)
        return self._found

    @property
    def _is_done(self) -> bool:
        return len(self._found) >= _ENOUGH_DIFFERENCES or self._fresh_starts >= _MOST_FRESH_STARTS

    def _pick(self) -> Entry:
        """Promising scripts get most turns. Each route has its share, which goes mostly to its cheapest scripts."""
        shares = [share if routes else 0 for share, routes in zip(_SHARES, self._routes, strict=True)]
        groups = list(self._rng.choices(self._routes, shares)[0].values())
        (group,) = self._rng.choices(groups, [3 if each[0].seen.seed.is_public else 1 for each in groups])
        return self._rng.choices(group, [1 / each.cost**2 / (each.picks + 20) for each in group])[0]

    def _try(self, seed: Seed, is_given: bool = False) -> Observation | None:
        """Keeps the script if it does something new."""
        if not (seen := self._observe(seed, is_given)):
            return None
        known = self._seen[_is_real(seed)]
        news = {*seen.marks, seen.route} - known
        known |= news
        if news or seed.is_recorded:
            self._keep(seen if is_given else self._trimmed(seen, news))
            if seen.promise == _INFECTED:
                self._call_directly(seen.seed.steps)
        return seen

    def _call_directly(self, steps: Script) -> None:
        """A wrong value that a caller hides or makes up for shows when the faulty function is called by itself."""
        request = self._request
        if request.faulty and self._taken_apart < _MOST_TAKEN_APART and not self._is_done:
            self._taken_apart += 1
            function = {**request.faulty, "most": _MOST_DIRECT_CALLS}
            for script in self._versions.direct_calls(self._reference, steps, request.library, function):
                self._observe(Seed(script, is_public=False), is_given=False)

    def _keep(self, seen: Observation) -> None:
        steps, names = seen.seed.steps, seen.expected.names
        parent = Parent(
            steps,
            seen.reaching,
            seen.texts,
            self._repertoire.signatures(steps, names),
            self._repertoire.operations(names),
        )
        seen.expected.names = {}
        self._entries.append(entry := Entry(seen, parent, self._moves.by_rule(parent)))
        self._routes[seen.promise].setdefault(seen.route, []).append(entry)

    def _trimmed(self, seen: Observation, news: set[object]) -> Observation:
        """The script without the calls that were added to it, as far as it still does what was new."""
        added = [step for step in seen.seed.steps if is_added(step)]
        last = max(seen.reaching, default=0)
        useful = seen.seed.steps[last] if last < len(seen.seed.steps) else ""
        if len(added) > 2:
            steps = [step for step in seen.seed.steps if step not in added or step == useful]
            shorter = self._observe(Seed(steps, seen.seed.is_public), is_given=False)
            if shorter and news <= {*shorter.marks, shorter.route}:
                return shorter
        return seen

    def _observe(self, seed: Seed, is_given: bool) -> Observation | None:
        """Runs a script on each version, and notes any difference."""
        if not (sound := self._on_reference(seed.steps, is_given)):
            return None
        steps, expected = sound
        seed = Seed(steps, seed.is_public, seed.is_recorded)
        features = features_of_run(expected)
        notes = [self._notes(self._reference, expected)]
        is_infected = False
        if self._fix:
            self._probes.clear()
            actual = self._versions.watch(self._fix, steps, MOST_LINES // 2 + _SLACK * expected.cost)
            features |= {("fix", *arc) for arc in actual.arcs}
            notes.append(self._notes(self._fix, actual))
            is_infected = _gives_something_else(expected, actual)
            if not expected.agrees_with(actual):
                self._note_difference(seed, features, actual)
        if _is_real(seed):
            self._reachable |= features
        targets = sorted({step for each in notes for step in each.targets})
        promise = _INFECTED if is_infected and _is_real(seed) else int(bool(targets))
        # Far from the statements that differ, the route through the function is enough to tell scripts apart.
        route = (seed.is_public, promise, *(each.at_targets if targets else each.arcs for each in notes))
        gaps = {(side, site): gap for side, each in enumerate(notes) for site, gap in each.gaps.items()}
        self._met.update((site, route) for site, gap in gaps.items() if not gap)
        return Observation(
            seed=seed,
            expected=expected,
            features=features,
            marks={*features, *((side, mark) for side, each in enumerate(notes) for mark in each.marks)},
            gaps=gaps,
            route=route,
            promise=promise,
            reaching=targets or sorted({step for _, step in expected.steps_at}),
            texts=list(dict.fromkeys(text for each in notes for text in each.texts)),
        )

    def _notes(self, version: Version, trial: Trial) -> Notes:
        """Reads the probes after a run."""
        lines, probes = version.lines, self._probes
        sides = {(site, left < right, left > right) for site, left, right in trial.readings if site[0] in lines}
        shapes = set(probes.shapes(self._constants))
        return Notes(
            arcs=frozenset(trial.arcs),
            targets={step for line, step in trial.steps_at if line in lines},
            at_targets=frozenset(
                {*(arc for arc in trial.arcs if not lines.isdisjoint(arc)), *sides}
                | {each for each in probes.conditions if each[0][0] in lines}
                | {each for each in self._constants if any(each in text for text in probes.texts)}
            ),
            marks={*trial.marks, *probes.conditions, *shapes, frozenset(trial.arcs)},
            gaps=trial.gaps,
            texts=probes.texts,
        )

    def _on_reference(self, steps: Script, is_given: bool) -> tuple[Script, Trial] | None:
        """The script without the steps on which the reference fails by accident, if it gets to the studied code."""
        for _ in range(2):
            if not is_given and (tuple(steps) in self._tried or len(steps) > _LONGEST_SCRIPT):
                return None
            self._tried.add(tuple(steps))
            self._probes.clear()
            trial = self._versions.watch(self._reference, steps)
            reaching = {step for _, step in trial.steps_at}
            crashed = {at for at, outcome in enumerate(trial.outcomes) if outcome[0] == "crashed"}
            if trial.behaviour is None or not (reaching - crashed or (reaching and is_given)):
                return None
            if is_given or not crashed:
                return steps, trial
            steps = [step for at, step in enumerate(steps) if at not in crashed]
        return None

    def _close_gap(self, seen: Observation) -> bool:
        """Moves one number, sees which comparison moves with it, and solves for where its sides meet."""
        steps, is_public = seen.seed.steps, seen.seed.is_public

        def moved(number: Number, by: int) -> Observation | None:
            changes = number.moved(by)
            return self._try(Seed([changes.get(at, step) for at, step in enumerate(steps)], is_public))

        unmet = [site for site, gap in seen.gaps.items() if gap and not self._met[site, seen.route]]
        numbers = numbers_in(steps[: max(seen.reaching) + 1]) if unmet else []
        self._rng.shuffle(unmet)
        self._rng.shuffle(numbers)
        unmet.sort(key=lambda site: site[1][0] not in self._versions_by_side[site[0]].lines)
        # One from the step that gets there, which most often steers a comparison, and then any.
        probed = [each for each in numbers if each.at in seen.reaching][:2] + numbers[:2]
        for number in dict.fromkeys(probed):
            probe = moved(number, 1)
            slopes = {site: probe.gaps.get(site, seen.gaps[site]) - seen.gaps[site] for site in unmet} if probe else {}
            for site in [site for site, slope in slopes.items() if slope][:2]:
                for side in (0, 1, -1):
                    moved(number, round(-seen.gaps[site] / slopes[site]) + side)
        return bool(numbers)

    def _note_difference(self, seed: Seed, features: set[Feature], actual: Trial) -> None:
        if actual.behaviour is None:
            self._slow += 1
            if self._slow > _MOST_SLOW:
                return
        if _is_real(seed) or features <= self._reachable:
            self._confirm(seed.steps)
        else:
            self._doubtful.append((seed.steps, features))

    def _confirm(self, steps: Script) -> None:
        """Keeps a difference unless it comes of luck, of rounding, or of what earlier scripts left behind."""
        assert self._fix
        expected = self._versions.run(self._reference, steps)
        if not self._repeats(self._reference, steps, expected, seed=1):
            return
        if not all(self._repeats(version, steps, expected) for version in self._nudged):
            return
        self._fresh_starts += 1
        self._versions.forget(self._reference, self._fix)
        expected = self._versions.run(self._reference, steps)
        if expected.behaviour and not self._repeats(self._fix, steps, expected):
            self._found.append(steps)

    def _repeats(self, version: Version, steps: Script, expected: Trial, seed: int = 0) -> bool:
        budget = MOST_LINES // 2 + _SLACK * expected.cost
        return expected.agrees_with(self._versions.run(version, steps, budget, seed))

    @cached_property
    def _nudged(self) -> list[Version]:
        """The reference with its floats moved as another right way of writing it would move them."""
        return [Version(self._request.reference, nudging(error)) for error in NUDGES]


def _is_real(seed: Seed) -> bool:
    """Whether its calls are known to be ones that the library must take."""
    return seed.is_public or seed.is_recorded


def _gives_something_else(expected: Trial, actual: Trial) -> bool:
    """Whether a function that both versions have returned different values, whatever came of that."""
    shared = {name for name, _ in expected.returned} & {name for name, _ in actual.returned}
    ours, theirs = ([each for each in trial.returned if each[0] in shared] for trial in (expected, actual))
    return any(one[0] == other[0] and not matches(one[1], other[1]) for one, other in zip(ours, theirs, strict=False))
