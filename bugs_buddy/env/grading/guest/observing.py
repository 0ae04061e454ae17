"""Runs one script on the reference and on the fix, and says what it did in the studied functions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

from ....checks.guest.comparison import matches, with_either_refusal
from ....checks.guest.literals import PIECE
from ....checks.guest.probes import FLOAT_ERRORS, Site, floats_moved, perturbing_floats
from ....checks.guest.scripts import RESULT, Script
from ....checks.guest.spying import SPY
from ....checks.guest.values import Pool
from ....checks.guest.watching import MOST_LINES, Trial, Watcher
from ....sandbox.guest import codebase
from .messages import CodeVersion, DifferentialRequest, Seed
from .probes import Probes
from .reachability import Feature, SetUps, features_of_call, features_of_run
from .steps import calls_of
from .versions import Version, Versions

_SLACK = 4  # A fix may cost this many times what the reference does, before it is looked at again for a hang.
_WORK_A_THREAD = 20_000  # A request through a test client takes about as long as this many lines.
_LONGEST_SCRIPT, _MOST_KEY_TEXTS = 60, 3
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029]")


class Progress(IntEnum):
    """How near a script has come to showing a difference."""

    NEARBY = 0
    """It gets to a studied function."""
    ON_TARGET = 1
    """It runs a statement that only one version has."""
    INFECTED = 2
    """A studied function returns something else in the fix, whatever its callers make of that."""


@dataclass(frozen=True)
class Observation:
    """What one script did on the reference, and on the fix."""

    seed: Seed
    expected: Trial
    actual: Trial | None
    """None if there is no fix."""
    features: set[Feature]
    """What it gave the studied functions."""
    signals: set[object]
    """All that could make it worth keeping, if no earlier script did the same."""
    gaps: dict[tuple[int, Site], float]
    """How close the two sides of each comparison came, in the reference (0) and the fix (1)."""
    route: object
    progress: Progress
    reaching: list[int]
    """The steps that are on target, or else those that get to a studied function."""
    texts: list[str]
    """The texts that the statements that differ worked on."""


@dataclass(frozen=True)
class _Notes:
    """What the probes said after one version's run."""

    arcs: frozenset[object]
    targets: set[int]
    """The steps that ran a statement that the other version lacks."""
    at_targets: frozenset[object]
    """The ways that those statements went."""
    signals: set[object]
    gaps: dict[Site, float]
    texts: list[str]


class Observer:
    def __init__(self, request: DifferentialRequest) -> None:
        self._request, self._probes = request, Probes()
        self.watcher = Watcher([], request.modules, request.skipped_runs, features_of_call, _WORK_A_THREAD)
        self._set_ups = SetUps(each.steps for each in request.examples)
        self._versions = Versions(self.watcher)
        self._reference = self._with_probes(request.reference)
        self._fix = self._with_probes(request.fix) if request.fix else None
        self._both = [self._reference, *filter(None, [self._fix])]
        self._tried: set[tuple[str, ...]] = set()
        self.fatal: list[Script] = []
        """The scripts that the reference gets through, but on which the fix ended the process on an earlier try."""
        self._ways: set[tuple[Version, Site, bool]] = set()
        self._unseen = {(version, line) for version in self._both for line in version.lines_in_bodies}
        known = "".join(each for each in self._reference.constants if isinstance(each, str))
        own = [each for version in self._both for each in version.own_constants]
        self._key_texts = [each for each in dict.fromkeys(own) if isinstance(each, str) and each][:_MOST_KEY_TEXTS]
        own += [each for code in (request.reference, request.fix) if code for each in code.constants]
        self.own_constants = _pool_from(own, known)
        self.all_constants = _pool_from(own + [each for version in self._both for each in version.constants], known)

    def observe(self, seed: Seed, is_given: bool = False, lines: int = MOST_LINES) -> Observation | None:
        """Runs a script. Returns None if it was tried before, runs over `lines`, or misses the studied functions."""
        if not (sound := self._on_reference(seed.steps, is_given and not seed.is_example, not is_given, lines)):
            return None
        steps, expected = sound
        seed = replace(seed, steps=steps)
        features, actual = features_of_run(expected), None
        notes = [self._notes(self._reference, expected, seed.is_real)]
        if self._fix:
            self._probes.clear()
            actual = self._versions.use(self._fix).watch(steps, budget=_budget_beside(expected))
            self._allow_either_refusal(expected, actual)
            if actual.is_fatal:
                self.fatal.append(steps)
            features |= {("fix", *arc) for arc in actual.arcs}
            notes.append(self._notes(self._fix, actual, seed.is_real))
        targets = sorted({step for each in notes for step in each.targets})
        progress = Progress.ON_TARGET if targets else Progress.NEARBY
        if actual and seed.is_real and _returns_something_else(expected, actual):
            progress = Progress.INFECTED
        is_refused = any(outcome[0] != "gave" for outcome in expected.outcomes)
        route = (seed.is_public, is_refused, progress, *(each.at_targets if targets else each.arcs for each in notes))
        reaching = targets or sorted({step for _, step in expected.steps_at})
        # A script that spells out one more argument is worth keeping, since that can then be varied.
        calls = [found for at in reaching if at < len(steps) for found in calls_of(steps[at])]
        given = {(name, len(call.args), *(each.arg for each in call.keywords[-1:])) for name, call in calls}
        studied = {step for _, step in expected.steps_at}
        return Observation(
            seed=seed,
            expected=expected,
            actual=actual,
            features=features if seed.is_real else features | self._set_ups.unusual_in(steps, studied),
            signals={
                route,
                *features,
                *given,
                *((side, signal) for side, each in enumerate(notes) for signal in each.signals),
            },
            gaps={(side, site): gap for side, each in enumerate(notes) for site, gap in each.gaps.items()},
            route=route,
            progress=progress,
            reaching=reaching,
            texts=list(dict.fromkeys(text for each in notes for text in each.texts)),
        )

    @property
    def has_untried_branch(self) -> bool:
        """Whether a statement that only one version has is yet to run, or a condition in one to go both ways."""
        return bool(self._unseen) or any(
            (version, site, not went) not in self._ways for version, site, went in self._ways
        )

    def differing(self, scripts: list[Script], parent: Trial) -> list[Script]:
        """Returns the scripts on which the versions differ. It traces nothing, so it is quicker than `observe`."""
        scripts = [each for each in scripts if tuple(each) not in self._tried and len(each) <= _LONGEST_SCRIPT]
        watcher = self._versions.use(self._reference)
        sound = ((steps, watcher.run_quickly(steps, parent, is_varied=True)) for steps in scripts)
        found = []
        for steps, expected in [(steps, trial) for steps, trial in sound if trial.behaviour]:
            actual = self._versions.use(self._both[-1]).run_quickly(steps, parent)
            if actual.is_fatal:
                self.fatal.append(steps)
                return []
            self._allow_either_refusal(expected, actual)
            if not expected.agrees_with(actual):
                found.append(steps)
        # Whether a slow script finished depended on the clock, so the count has the last word, and at no charge.
        with self.watcher.free_of_charge():
            found = [steps for steps in found if self._versions.use(self._reference).run(steps).behaviour]
        self._tried.update(tuple(each) for each in scripts if each not in found)
        return found

    def is_on_target(self, side: int, site: Site) -> bool:
        """Whether a comparison is in a statement that only its own version has."""
        return site[0] in self._both[side].lines

    def wrong_result_in(self, steps: Script) -> Script | None:
        """Returns a script that shows the faulty function giving something else for the same arguments, if it does.

        This finds a wrong value that a caller hides or makes up for.
        """
        if not self._request.faulty:
            return None
        script = [f"spy = {SPY}{tuple(self._request.faulty)!r}", *steps]
        spies = [self._versions.use(version).run(script, 2 * MOST_LINES).names.get("spy") for version in self._both]
        calls = zip(*(spy.calls if spy else [] for spy in spies), strict=False)
        for at, ((arguments, result), (other_arguments, other_result)) in enumerate(calls):
            if not matches(arguments, other_arguments):
                break
            if not matches(result, other_result):
                return [*script, f"{RESULT} = spy.result_of({at})"]
        return None

    def without_rounding_risks(self, observations: list[Observation]) -> list[Observation]:
        """Keeps those whose results stay the same when floats move as another right computation would move them."""
        for version in self._perturbed:
            moved = floats_moved()
            observations = [each for each in observations if self._repeats(version, each.seed.steps, each.expected)]
            if floats_moved() == moved and codebase.has_dependencies():  # Runs are slow, and would go the same way.
                break
        return observations

    def is_steady(self, seen: Observation) -> bool:
        """Says whether the reference's result owes nothing to randomness or to rounding."""
        return self._repeats(self._reference, seen.seed.steps, seen.expected, seed=1) and bool(
            self.without_rounding_risks([seen])
        )

    def differs_afresh(self, seen: Observation) -> bool:
        """Whether the versions still differ once they are rid of what earlier scripts left in their modules."""
        self._versions.forget(*self._both)
        expected = self._versions.use(self._reference).run(seen.seed.steps, _budget_beside(seen.expected))
        return bool(self._fix and expected.behaviour and not self._repeats(self._fix, seen.seed.steps, expected))

    def _allow_either_refusal(self, expected: Trial, actual: Trial) -> None:
        if self._request.guards and actual.behaviour:
            actual.behaviour["steps"] = with_either_refusal(expected.outcomes, actual.outcomes, self._request.guards)

    def _with_probes(self, code: CodeVersion) -> Version:
        lines = {line for _, line in code.lines}
        return Version(
            code,
            lambda tree: self.watcher.comparisons.rewrite(self._probes.rewrite(tree, lines)),
            is_fix=code is self._request.fix,
        )

    @cached_property
    def _perturbed(self) -> list[Version]:
        return [Version(self._request.reference, perturbing_floats(error)) for error in FLOAT_ERRORS]

    def _repeats(self, version: Version, steps: Script, expected: Trial, seed: int = 0) -> bool:
        return expected.agrees_with(self._versions.use(version).run(steps, _budget_beside(expected), seed))

    def _on_reference(self, steps: Script, is_given: bool, is_varied: bool, lines: int) -> tuple[Script, Trial] | None:
        """Runs the script without the steps on which the reference fails by accident, since those bind no fix."""
        for _ in range(2):
            if not is_given and (tuple(steps) in self._tried or len(steps) > _LONGEST_SCRIPT):
                return None
            self._tried.add(tuple(steps))
            self._probes.clear()
            trial = self._versions.use(self._reference).watch(steps, budget=lines, is_varied=is_varied)
            crashed = set() if is_given else {at for at, each in enumerate(trial.outcomes) if each[0] == "crashed"}
            if trial.behaviour is None or not {step for _, step in trial.steps_at} - crashed:
                return None
            if not crashed:
                return steps, trial
            steps = [step for at, step in enumerate(steps) if at not in crashed]
        return None

    def _notes(self, version: Version, trial: Trial, is_real: bool) -> _Notes:
        if is_real:
            self._unseen -= {(version, line) for _, line in trial.arcs}
            self._ways |= {(version, site, went) for site, went in self._probes.conditions if site[0] in version.lines}
        lines, probes, constants, texts = version.lines, self._probes, self.own_constants.texts, self._probes.texts
        at_targets: set[object] = {arc for arc in trial.arcs if not lines.isdisjoint(arc)}
        at_targets |= {(site, left < right, left > right) for site, left, right in trial.readings if site[0] in lines}
        at_targets |= {(site, went) for site, went in probes.conditions if site[0] in lines}
        at_targets |= {each for each in self._key_texts if any(each in text for text in texts)}
        return _Notes(
            arcs=frozenset(trial.arcs),
            targets={step for line, step in trial.steps_at if line in lines},
            at_targets=frozenset(at_targets),
            signals={*trial.signals, *probes.conditions, *probes.shapes(constants), frozenset(trial.arcs)},
            gaps=trial.gaps,
            texts=texts,
        )


def _budget_beside(expected: Trial) -> int:
    return MOST_LINES // 2 + _SLACK * expected.cost


def _returns_something_else(expected: Trial, actual: Trial) -> bool:
    shared = {name for name, _ in expected.returned} & {name for name, _ in actual.returned}
    ours, theirs = ([each for each in trial.returned if each[0] in shared] for trial in (expected, actual))
    return any(one[0] == other[0] and not matches(one[1], other[1]) for one, other in zip(ours, theirs, strict=False))


def _pool_from(constants: Sequence[object], known: str) -> Pool:
    """Pools the constants and their pieces. A control character is left out, unless it is among the `known` ones."""
    pool = Pool()
    texts = [each.decode("latin-1") if isinstance(each, bytes) else each for each in constants]
    pieces = [piece for each in texts if isinstance(each, str) and len(each) < 200 for piece in PIECE.findall(each)]
    for each in [*texts, *pieces]:
        if not isinstance(each, str) or (each and set(_CONTROL.findall(each)) <= set(known)):
            pool.add([each])
    return pool
