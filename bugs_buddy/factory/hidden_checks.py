"""Chooses a task's hidden checks: recorded scripts, direct calls to the faulty function, and variations of both."""

from __future__ import annotations

import asyncio
import itertools
import statistics
import textwrap
from collections import Counter
from dataclasses import dataclass, replace
from random import Random

from bugs_buddy.errors import BadInputError
from bugs_buddy.factory.recording import Surveyed, Surveyor, record
from bugs_buddy.factory.rounding import NUDGES, nudged
from bugs_buddy.factory.validation import Bench
from bugs_buddy.factory.variation import at_boundaries, pool_of, scaled_up, up_the_ladder, varied
from bugs_buddy.grading.fault import Fault
from bugs_buddy.packs.format import Check, HiddenChecks, Script
from bugs_buddy.proof.behaviour import disagreements, expected_behaviour, replay
from bugs_buddy.sandbox import Limits

_ROUNDS, _STEPS_A_ROUND, _SCRIPTS_A_ROUND = 6, 3000, 240
_SWEEPS = 3
_MOST_LINES = 6_000_000  # Code that is costly to run gets fewer rounds.
_MOST_DIRECT_SCRIPTS, _GENERATED, _BOUNDARIES_A_SCRIPT = 24, 150, 60
_MOST_SETTLING_ROUNDS = 6
# Each is (checks, steps). Together they keep a grade within a few tenths of a second.
_EXPOSING, _NEARBY, _ELSEWHERE = (260, 2200), (200, 1400), (120, 900)
_SETTLING = Limits(cpu_seconds=3, idle_seconds=1)  # A fifth of what a fix gets, so that a slower right one passes.
_RECORDER_FAULTS = ("NameError", "UnboundLocalError", "SyntaxError", "ImportError", "ModuleNotFoundError")


@dataclass
class _Candidate:
    check: Check
    reference: Surveyed
    is_key: bool
    """It is as recorded, or was varied by rule and not by chance."""
    exposes: bool = False


async def hidden_checks(bench: Bench, fault: Fault, recorded: list[Script], witness: str) -> HiddenChecks:
    own = await record(bench.sandbox, fault.reference, witness)
    return await _Chooser(bench, fault, recorded, own).choose()


def _rarity(candidates: list[_Candidate]) -> list[float]:
    sizes = Counter(size for each in candidates for size in each.reference.sizes)
    exits = Counter(size.partition(" ")[0] for size in sizes)  # Or a way out that takes any size gets every turn.
    return [
        max((1 / sizes[size] / exits[size.partition(" ")[0]] ** 2 for size in each.reference.sizes), default=1e-9)
        for each in candidates
    ]


class _Chooser:
    def __init__(self, bench: Bench, fault: Fault, recorded: list[Script], own: list[Script]) -> None:
        self._bench, self._fault, self._rng = bench, fault, Random(0)
        self._surveyor = Surveyor(bench.sandbox, fault)
        self._scripts = recorded + own
        self._first_own, self._first_direct = len(recorded), len(self._scripts)
        self._as_recorded: dict[int, Surveyed] = {}
        self._lines_spent = 0
        self._swept: set[str] = set()
        self._seen: set[tuple[str, ...]] = set()

    async def choose(self) -> HiddenChecks:
        candidates = await self._tried(self._whole(0))
        self._scripts += self._direct_scripts(candidates) + await self._generated_scripts()
        self._scripts += self._surveyor.constant_reads()
        candidates += await self._tried(self._whole(self._first_direct))
        candidates += [replace(each, is_key=True) for each in await self._tried(self._boundaries(candidates))]
        for _ in range(_SWEEPS):
            checks = await asyncio.to_thread(self._sweep, candidates)
            candidates += [replace(each, is_key=True) for each in await self._tried(checks)]
        self._lines_spent = 0
        for _ in range(_ROUNDS):
            if self._lines_spent < _MOST_LINES:
                candidates += await self._tried(await asyncio.to_thread(self._variations, candidates))
        chosen = await self._settled(await self._off_cliffs(self._selected(candidates)))
        if not any(each.exposes for each in chosen):
            raise BadInputError(
                "No hidden check could be made that shows this bug, so a fix could not be judged. Checks compare "
                "results, public attributes, printed output and classes of exception, but never an exception's "
                "message or private state. Have the witness call the library with plain values and assert on a result."
            )
        return HiddenChecks(
            scripts=self._scripts[self._first_own :],
            public=[each.check for each in chosen if not self._is_direct(each)],
            direct=[each.check for each in chosen if self._is_direct(each)],
        )

    def _whole(self, start: int) -> list[Check]:
        return [Check(at, len(self._scripts[at]), {}) for at in range(start, len(self._scripts))]

    def _is_direct(self, candidate: _Candidate) -> bool:
        return candidate.check.script >= self._first_direct

    def _steps(self, candidates: list[_Candidate]) -> list[Script]:
        return [each.check.steps(self._scripts) for each in candidates]

    async def _tried(self, checks: list[Check], *, cutting: bool = True) -> list[_Candidate]:
        """The checks on which the reference behaves, each cut before the step where it stops behaving."""
        results = await self._surveyor.on_reference([check.steps(self._scripts) for check in checks])
        self._lines_spent += sum(result.cost for result in results)
        kept, cut = [], []
        for check, result in zip(checks, results, strict=True):
            if not check.changes:
                self._as_recorded.setdefault(check.script, result)
            length = self._sound_length(check, result)
            if length == check.length:
                kept.append(_Candidate(check, result, is_key=not check.changes))
            elif length and cutting and (not check.changes or min(check.changes) < length):
                cut.append(Check(check.script, length, {at: new for at, new in check.changes.items() if at < length}))
        near = [each for each in kept if each.reference.route is not None or not each.check.changes]
        for each, buggy in zip(near, await self._surveyor.on(self._fault.served, self._steps(near)), strict=True):
            each.exposes = not each.reference.agrees_with(buggy)
            each.reference.calls += buggy.calls  # The bug may pass the function what the reference never does.
            self._lines_spent += buggy.cost
        return near + (await self._tried(cut, cutting=False) if cut else [])

    def _sound_length(self, check: Check, result: Surveyed) -> int:
        """An accident on the reference binds no fix, unless a test provokes that very accident."""
        recorded = self._as_recorded[check.script].steps if check.script < self._first_direct else []
        for at, outcome in enumerate(result.steps):
            if outcome[0] == "crashed" and (outcome[1] in _RECORDER_FAULTS or recorded[at : at + 1] != [outcome]):
                return at
        return len(result.steps)

    def _direct_scripts(self, candidates: list[_Candidate]) -> list[Script]:
        ordered = sorted(candidates, key=lambda each: (not each.exposes, each.check.script < self._first_own))
        routes: Counter[int | None] = Counter()
        ranked: dict[tuple[str, ...], tuple[int, int]] = {}
        for each in ordered:
            for needed, steps in each.reference.calls:
                routes[each.reference.route] += 1
                script = (*self._scripts[each.check.script][:needed], *steps)
                ranked.setdefault(script, (routes[each.reference.route] + needed // 5, not each.exposes))
        return [list(script) for script in sorted(ranked, key=ranked.__getitem__)[:_MOST_DIRECT_SCRIPTS]]

    async def _generated_scripts(self) -> list[Script]:
        """Those that the reference accepts, the first of each route before any second."""
        scripts = [list(each) for each in dict.fromkeys(map(tuple, await self._surveyor.generated_calls(_GENERATED)))]
        routes: Counter[int | None] = Counter()
        ranked = []
        for script, result in zip(scripts, await self._surveyor.on_reference(scripts), strict=True):
            if result.route is not None and all(outcome[0] != "crashed" for outcome in result.steps):
                routes[result.route] += 1
                ranked.append((routes[result.route], script))
        return [script for _, script in sorted(ranked, key=lambda pair: pair[0])[:_MOST_DIRECT_SCRIPTS]]

    def _boundaries(self, candidates: list[_Candidate]) -> list[Check]:
        """Around the shortest scripts that show the bug, of those that enter from outside and of the direct ones."""
        exposing = sorted((each for each in candidates if each.exposes), key=lambda each: each.check.length)
        public, direct = ([each.check for each in exposing if self._is_direct(each) == kind] for kind in (False, True))
        return [
            check._replace(changes=changes)
            for check in public[:2] + direct[:2]
            for variations in (at_boundaries, scaled_up)
            for changes in itertools.islice(variations(check.steps(self._scripts)), _BOUNDARIES_A_SCRIPT)
        ]

    def _sweep(self, candidates: list[_Candidate]) -> list[Check]:
        """Two numbers often have to grow together, as a count and a position in it do. So climb from the largest."""
        exposing = [each for each in candidates if each.exposes and repr(each.check) not in self._swept]
        rarity = dict(zip(map(id, exposing), _rarity(exposing), strict=True))
        largest = sorted(exposing, key=lambda each: -each.reference.cost)
        rarest = sorted(largest, key=lambda each: -rarity[id(each)])
        checks = []
        for check in {repr(each.check): each.check for each in largest[:1] + rarest[:2]}.values():
            self._swept.add(repr(check))
            ladder = itertools.islice(up_the_ladder(check.steps(self._scripts)), _BOUNDARIES_A_SCRIPT)
            checks += [check._replace(changes={**check.changes, **changes}) for changes in ladder]
        return checks

    def _variations(self, candidates: list[_Candidate]) -> list[Check]:
        rng, reference = self._rng, self._fault.reference
        parents = [each for each in candidates if each.reference.route is not None or each.exposes]
        if not parents:
            return []
        scopes = sorted(self._surveyor.scopes, key=repr)
        code = [textwrap.dedent("\n".join(reference.lines(path)[each.first - 1 : each.last])) for path, each in scopes]
        others = [step for script in self._steps(rng.choices(parents, k=12)) for step in script]
        pools = pool_of(code), pool_of(code + others)
        # Rare routes, short scripts and those that show the bug get the most turns.
        kinds = Counter((each.reference.route, each.exposes, self._is_direct(each)) for each in parents)
        weights = [
            (1 + 2 * each.exposes)
            / kinds[each.reference.route, each.exposes, self._is_direct(each)]
            / (4 + each.check.length)
            for each in parents
        ]
        # Half of the turns push on from where the bug has shown at a size that is still rare.
        exposing = [each for each in parents if each.exposes] or parents
        rarity = _rarity(exposing)
        half = _SCRIPTS_A_ROUND // 2
        turns = zip(rng.choices(parents, weights, k=half), rng.choices(exposing, rarity, k=half), strict=True)
        checks, steps = [], 0
        for parent in itertools.chain.from_iterable(turns):
            changes = varied(parent.check.steps(self._scripts), rng, rng.choice(pools))
            check = parent.check._replace(changes={**parent.check.changes, **changes})
            script = tuple(check.steps(self._scripts))
            if changes and script not in self._seen and steps < _STEPS_A_ROUND:
                self._seen.add(script)
                checks.append(check)
                steps += check.length
        return checks

    def _selected(self, candidates: list[_Candidate]) -> list[_Candidate]:
        self._rng.shuffle(candidates)
        candidates.sort(key=lambda each: (not each.is_key, each.check.script < self._first_own))
        exposing = [each for each in candidates if each.exposes]
        nearby = [each for each in candidates if not each.exposes and each.reference.route is not None]
        elsewhere = [each for each in candidates if not each.exposes and each.reference.route is None]
        groups = (exposing, _EXPOSING), (nearby, _NEARBY), (elsewhere, _ELSEWHERE)
        chosen = [each for group, budget in groups for each in self._spread(group, *budget)]
        return sorted(chosen, key=lambda each: (each.check.script, bool(each.check.changes)))

    def _spread(self, group: list[_Candidate], most: int, steps: int) -> list[_Candidate]:
        """Takes turns among the kinds of check, so that a common one can't crowd out a rare one. New sizes go first."""
        taken: Counter[object] = Counter()
        turns, sizes = [], set[str]()
        for each in group:
            kind = each.reference.route, self._is_direct(each), each.is_key, each.reference.cost.bit_length() // 2
            taken[kind] += 1 + each.check.length // 10
            share = 1 if not each.check.changes else 12 if each.is_key else 4
            turns.append(0 if each.reference.sizes - sizes else taken[kind] / share)
            sizes |= each.reference.sizes
        chosen = []
        for _, each in sorted(zip(turns, group, strict=True), key=lambda pair: pair[0])[:most]:
            if (price := each.check.length + each.reference.cost // 500) <= steps:
                steps -= price
                chosen.append(each)
        return chosen

    async def _off_cliffs(self, chosen: list[_Candidate]) -> list[_Candidate]:
        references = [nudged(self._fault.reference, self._surveyor.scopes, error) for error in (0.0, *NUDGES)]
        plain, *others = await asyncio.gather(*(self._surveyor.on(each, self._steps(chosen)) for each in references))
        shaky = {at for other in others for at in disagreements(list(plain), list(other))}
        firm = [each for at, each in enumerate(chosen) if at not in shaky]
        # If the bug shows only on cliffs, then it is about rounding, and they are the point.
        return firm if 4 * sum(each.exposes for each in firm) >= sum(each.exposes for each in chosen) else chosen

    async def _settled(self, chosen: list[_Candidate]) -> list[_Candidate]:
        """Drops checks until the rest are quick, and give the same results in their final order whatever the luck."""
        bench, reference = self._bench, self._fault.reference
        for _ in range(_MOST_SETTLING_ROUNDS):
            scripts = self._steps(chosen)
            runs = await asyncio.gather(
                *(replay(each, reference, scripts, chance.seed + 2, _SETTLING) for each, chance in bench.fortunes(3))
            )
            finished = all(run.value is not None for run in runs)
            expected = await expected_behaviour(bench.sandbox, reference, scripts) if finished else None
            if expected is None:
                median = statistics.median(each.reference.seconds for each in chosen)
                chosen = [each for each in chosen if each.reference.seconds <= median]
                continue
            unstable = {at for run in runs for at in disagreements(expected, run.value or [])}
            if not unstable:
                buggy = await self._surveyor.on(self._fault.served, scripts)
                showing = set(disagreements(expected, list(buggy)))
                return [replace(each, exposes=at in showing) for at, each in enumerate(chosen)]
            chosen = [each for at, each in enumerate(chosen) if at not in unstable]
        raise BadInputError("The library's results vary between runs, so no hidden checks could be made for it.")
