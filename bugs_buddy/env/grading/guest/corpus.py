"""Keeps the scripts that a search varies, and picks which of them gets the next turn."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from ....checks.guest.scripts import RESULT, Script
from ....checks.guest.variation import interleaved
from .api_usage import ApiUsage
from .observing import Observation, Progress
from .parents import Parent
from .systematic_changes import SystematicChanges

_SHARES = {Progress.NEARBY: 1, Progress.ON_TARGET: 6, Progress.INFECTED: 5}


@dataclass(eq=False)
class Entry:
    seen: Observation
    parent: Parent
    weight: float
    """How good it is to start from."""
    by_rule: Iterator[Script]
    has_rules_left: bool = True
    picks: int = 0


class Corpus:
    """Groups scripts by their progress and then by their route, so that a common route cannot take every turn."""

    def __init__(self, rng: Random, usage: ApiUsage, rules: SystematicChanges) -> None:
        self._rng, self._usage, self._rules = rng, usage, rules
        self._routes: dict[Progress, dict[object, list[Entry]]] = {progress: {} for progress in Progress}

    def has(self, progress: Progress | None = None) -> bool:
        """Says whether it has a script with that progress, or with None any script."""
        return any(self._routes.values()) if progress is None else bool(self._routes[progress])

    def count_on_route_of(self, seen: Observation) -> int:
        return len(self._routes[seen.progress].get(seen.route, ()))

    def add(self, seen: Observation) -> None:
        steps, names = seen.seed.steps, seen.expected.names
        signatures, operations = self._usage.signatures(steps, names), self._usage.operations(steps, names)
        for trial in filter(None, (seen.expected, seen.actual)):
            trial.names = {}  # The script's objects are no longer needed, and can be large.
        parent = Parent(steps, seen.reaching, seen.texts, signatures, operations)
        entry = Entry(seen, parent, _weight_of(seen), self._rules.changes(parent))
        self._routes[seen.progress].setdefault(seen.route, []).append(entry)

    def best_first(self) -> list[Observation]:
        """Returns the best script of each route, then the second best of each, and so on."""
        groups = [group for progress in reversed(Progress) for group in self._routes[progress].values()]
        return [each.seen for each in interleaved(sorted(group, key=lambda each: -each.weight) for group in groups)]

    def pick(self) -> Entry:
        groups = self._groups()
        (group,) = self._rng.choices(groups, [max(each.weight for each in group) ** 0.5 for group in groups])
        (entry,) = self._rng.choices(group, [each.weight / (each.picks + 30) for each in group])
        entry.picks += 1
        return entry

    def next_by_rule(self) -> tuple[Entry, Script] | None:
        """Returns the next systematic change. A route's best script gets all of its own before the next gets any."""
        waiting = ([each for each in group if each.has_rules_left] for group in self._groups())
        if not (best := [max(group, key=lambda each: each.weight) for group in waiting if group]):
            return None
        (entry,) = self._rng.choices(best, [each.weight for each in best])
        if steps := next(entry.by_rule, None):
            return entry, steps
        entry.has_rules_left = False
        return None

    def _groups(self) -> list[list[Entry]]:
        """Picks one level of progress, most often a high one, and returns its routes."""
        levels = [progress for progress in Progress if self._routes[progress]]
        (progress,) = self._rng.choices(levels, [_SHARES[each] for each in levels])
        return list(self._routes[progress].values())


def _weight_of(seen: Observation) -> float:
    """A good script is cheap and plainly written, does what a user would, and has no call that is refused."""
    steps = seen.seed.steps
    weight = 1e4 / (3000 + seen.expected.cost + 2 * sum(map(len, steps)) + 10 * max(map(len, steps)))
    refused = [at for at, outcome in enumerate(seen.expected.outcomes) if outcome[0] != "gave"]
    if refused:
        weight /= 20 if refused[0] <= min(seen.reaching) else 4
    if seen.seed.is_recorded:
        weight *= 4
    if seen.seed.is_example:
        weight *= 10
    if any(step.startswith(RESULT) for step in steps):  # A direct call has objects that were made up for it.
        weight /= 8
    return weight if seen.seed.is_public else weight / 4
