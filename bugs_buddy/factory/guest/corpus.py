"""Keeps the scripts that have been tried on the healthy code, and runs mutants and bugs on them."""

from __future__ import annotations

import contextlib
import linecache
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...checks.guest import commands
from ...checks.guest.comparison import common_part
from ...checks.guest.input_classes import InputClass
from ...checks.guest.scripts import Check, Script
from ...checks.guest.watching import MOST_LINES, Trial, Watcher
from ...languages.python.guest.swapping import Rewrite, Swapper, forget_codebase
from ...sandbox.guest import codebase
from .many_runs import prepare_for_many_runs
from .messages import CheckSearch, Mutant

RECORDER_FAULTS = ("NameError", "UnboundLocalError", "SyntaxError", "ImportError", "ModuleNotFoundError")
_SLACK = 20  # A mutant may cost this many times what the healthy code does.


def budget_for(healthy: Trial) -> int:
    """Returns how many lines a mutant may run on a script before it counts as hanging."""
    return min(_SLACK * (healthy.cost + 100), 2 * MOST_LINES)


@dataclass(eq=False)
class Candidate:
    """A script that may become a hidden check, with its run on the healthy code."""

    check: Check
    steps: Script
    healthy: Trial
    is_direct: bool
    """It calls the studied function itself, and not through the library's public interface."""
    is_systematic: bool
    """It is as recorded, or was varied by a rule and not at random."""
    parent: Candidate | None
    route: int | None
    """Stands for the way that it takes through the studied code. None if it never gets there."""
    lines: set[int]
    is_random: bool = False
    is_novel: bool = False
    """It did something that no earlier candidate did."""
    kills: bool = False
    """It is the check that tells some mutant from the healthy code."""
    shows: set[int] = field(default_factory=set)
    """The bugs that it exposes."""


@dataclass(eq=False)
class MutantState:
    """What the search has learnt of one mutant or bug."""

    spec: Mutant
    tried: set[Candidate] = field(default_factory=set)
    exposed_by: list[Candidate] = field(default_factory=list)
    attempts: Counter[InputClass] = field(default_factory=Counter)
    hangs: bool = False
    afresh: bool = False
    """It leaves state behind in the modules, so they are imported afresh for it."""

    def may_show_in(self, candidate: Candidate) -> bool:
        return not self.spec.lines or not candidate.lines.isdisjoint(self.spec.lines)


class CheckCorpus:
    def __init__(self, request: CheckSearch) -> None:
        prepare_for_many_runs()
        self.request, self.scripts = request, list(request.scripts)
        self.watcher, self._swapper = Watcher(request.spans, request.modules, request.skipped_runs), Swapper()
        lines = (linecache.getlines(f"{codebase.root}/{path}")[first - 1 : last] for path, first, last in request.spans)
        self.studied_code = list(map("".join, lines))
        self.candidates: list[Candidate] = []
        self.needless_steps: set[str] = set()
        """Those that the latest example to start with them could do without."""
        self.too_long: set[tuple[int, str]] = set()
        """The length and last step of each script that needs too much set-up to be an example."""
        self._as_recorded: dict[int, Trial] = {}
        self._seen: set[tuple[str, ...]] = set()
        self._features: set[object] = set()

    def rewritten(self, rewrite: Rewrite) -> contextlib.AbstractContextManager[None]:
        return self._swapper.rewritten([(path, first) for path, first, _ in self.request.spans], rewrite)

    def measuring_gaps(self) -> contextlib.AbstractContextManager[None]:
        return self.rewritten(self.watcher.comparisons.rewrite)

    @contextlib.contextmanager
    def running(self, mutant: MutantState) -> Iterator[None]:
        afresh = mutant.afresh or any(each.path in commands.run_as_main for each in mutant.spec.variants)
        with self._swapper.applied(mutant.spec.variants, afresh=afresh) as swapped:
            if not swapped:
                self.watcher.load()
            yield

    def add_script(self, script: Script) -> Candidate | None:
        self.scripts.append(script)
        return self.add(Check(len(self.scripts) - 1, len(script), {}), None, is_systematic=True)

    def vary(self, parent: Candidate, changes: dict[int, str], *, is_systematic: bool = False) -> Candidate | None:
        return self.add(
            parent.check._replace(changes={**parent.check.changes, **changes}), parent, is_systematic=is_systematic
        )

    def add(self, check: Check, parent: Candidate | None, *, is_systematic: bool) -> Candidate | None:
        """Runs a check, and keeps it if it is of use. It is cut before any step where the healthy code crashes."""
        is_direct = check.script >= len(self.request.scripts)
        for _ in range(2):
            steps = check.steps(self.scripts)
            if tuple(steps) in self._seen:
                return None
            self._seen.add(tuple(steps))
            function = None if parent or is_direct else self.request.function
            trial = self.watcher.watch(steps, self.request.sources, function, is_varied=bool(parent))
            if not parent:
                self._as_recorded.setdefault(check.script, trial)
            length = self._usable_length(trial, [] if is_direct else self._as_recorded[check.script].outcomes)
            if length == check.length:
                return (
                    self._keep(check, steps, trial, is_direct, is_systematic, parent)
                    if trial.arcs or not parent
                    else None
                )
            check = Check(check.script, length, {at: new for at, new in check.changes.items() if at < length})
            if not length or (parent and not (check.changes and trial.arcs)):
                break
        return None

    def _keep(
        self, check: Check, steps: Script, trial: Trial, is_direct: bool, is_systematic: bool, parent: Candidate | None
    ) -> Candidate:
        route, lines = hash(frozenset(trial.arcs)) if trial.arcs else None, {line for _, line in trial.arcs}
        candidate = Candidate(check, steps, trial, is_direct, is_systematic, parent, route, lines)
        if not self.request.examples and (not parent or parent.is_random):  # A given bug can't be swapped for another.
            self._allow_for_randomness(candidate)
        features = {*trial.signals, *trial.input_classes, (route, is_direct)}
        candidate.is_novel = not features <= self._features
        self._features |= features
        self.candidates.append(candidate)
        trial.names = {}
        return candidate

    def _allow_for_randomness(self, candidate: Candidate) -> None:
        first, again = candidate.healthy, self.watcher.run(candidate.steps, seed=1)
        if again.behaviour and not first.agrees_with(again):
            first.behaviour, candidate.is_random = common_part(first.behaviour, again.behaviour), True

    @staticmethod
    def _usable_length(trial: Trial, recorded: list[object]) -> int:
        """Counts the steps before the first crash. A crash binds no fix, unless a test provokes that very crash."""
        for at, outcome in enumerate(trial.outcomes):
            if outcome[0] == "crashed" and (outcome[1] in RECORDER_FAULTS or recorded[at : at + 1] != [outcome]):
                return at
        return len(trial.outcomes)

    def expose(self, mutant: MutantState, candidates: Iterable[Candidate], enough: int) -> list[Candidate]:
        """Tries the mutant on the candidates, and returns those on which it differs, until there are enough."""
        pending = [each for each in candidates if each not in mutant.tried]
        if not pending:
            return []
        found = []
        try:
            with self.running(mutant):
                for each in pending:
                    mutant.tried.add(each)
                    trial = self.watcher.run(each.steps, budget_for(each.healthy))
                    mutant.hangs |= trial.behaviour is None
                    if not each.healthy.agrees_with(trial):
                        found.append(each)
                    if len(found) >= enough or (trial.behaviour is None and self.request.examples):
                        break
        except (SyntaxError, ValueError):  # It doesn't compile, and so any script shows it.
            mutant.hangs, found = True, pending[:1]
        found = [each for each in found[:2] if self._is_steady(each, mutant)] + found[2:]
        mutant.exposed_by += found
        return found

    def _is_steady(self, candidate: Candidate, mutant: MutantState) -> bool:
        """Says whether a difference came from the mutant, and not from randomness or an earlier script."""
        if candidate.healthy.agrees_with(self.watcher.run(candidate.steps, seed=1)):
            return True
        self.start_again()
        if candidate.healthy.agrees_with(self.watcher.run(candidate.steps, seed=1)):
            mutant.afresh = True
            return True
        self.candidates = [each for each in self.candidates if each is not candidate]
        return False

    def start_again(self) -> None:
        forget_codebase()
        self._swapper = Swapper()
        self.watcher.load()
