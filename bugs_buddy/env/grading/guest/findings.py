"""Decides which of the differences that a search sees can be held against a fix."""

from __future__ import annotations

from dataclasses import replace

from ....checks.guest.scripts import Script
from .messages import Seed
from .observing import Observation, Observer
from .reachability import Feature

_ENOUGH = 2
_MOST_FRESH_STARTS, _MOST_SLOW, _MOST_LOOKS_INSIDE, _MOST_DOUBTS = 6, 2, 12, 200


class Findings:
    def __init__(self, observer: Observer, may_change_contract: bool) -> None:
        self._observer, self._may_change_contract = observer, may_change_contract
        self.reachable: set[Feature] = set()
        """The features that real scripts have been seen to bring to the studied functions."""
        self.doubtful: list[Observation] = []
        """Differences inside the library. They count once real scripts are seen to bring such inputs."""
        self._found: list[Script] = []
        self._too_slow: list[Script] = []
        self._fresh_starts = self._looks = 0
        self._has_new_contract = False

    @property
    def are_enough(self) -> bool:
        return bool(self._observer.fatal) or len(self._found) >= _ENOUGH or self._fresh_starts >= _MOST_FRESH_STARTS

    @property
    def scripts(self) -> list[Script]:
        """The scripts for the grader to run. A slow one may still give the right result, so it comes last."""
        return self._observer.fatal or self._found or self._too_slow

    def note(self, seen: Observation) -> None:
        if seen.seed.is_real:
            self.reachable |= seen.features
        if not seen.actual or seen.expected.agrees_with(seen.actual):
            return
        if seen.seed.is_real:
            self._confirm(seen)
        elif len(self.doubtful) < _MOST_DOUBTS:
            self.doubtful.append(seen)

    def look_inside(self, seen: Observation) -> None:
        """Checks the faulty function's own results, on a script where some function returned something else."""
        if self._looks >= _MOST_LOOKS_INSIDE or self._has_new_contract:
            return
        self._looks += 1
        if not (script := self._observer.wrong_result_in(seen.seed.steps)):
            return
        if seen.seed.is_recorded and self._may_change_contract:
            self._has_new_contract = True  # The tests pass all the same, so its callers were changed to suit.
        elif inside := self._observer.observe(Seed(script, is_public=False), is_given=True):
            self.doubtful.insert(0, replace(inside, features=set()))

    def settle_doubts(self) -> None:
        """Confirms the doubtful differences whose inputs are by now known to be reachable."""
        if self._has_new_contract:
            self.doubtful.clear()
        due = [each for each in self.doubtful if each.features <= self.reachable]
        self.doubtful = [each for each in self.doubtful if not each.features <= self.reachable]
        for seen in due:
            self._confirm(seen)

    def _confirm(self, seen: Observation) -> None:
        """Keeps a difference unless it comes of randomness, of rounding, or of what earlier scripts left behind."""
        is_slow = seen.actual is not None and seen.actual.behaviour is None
        if self.are_enough or (is_slow and len(self._too_slow) >= _MOST_SLOW) or not self._observer.is_steady(seen):
            return
        if is_slow:
            self._too_slow.append(seen.seed.steps)
            return
        self._fresh_starts += 1
        if self._observer.differs_afresh(seen):
            self._found.append(seen.seed.steps)
