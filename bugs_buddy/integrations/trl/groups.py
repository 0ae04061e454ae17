"""Gives each group of rollouts a seed of its own, although TRL never says which rollouts make a group."""

from __future__ import annotations

import json
import random
from typing import Any


class GroupSeeds:
    """Works out the groups from the order of the calls.

    TRL resets a group's rollouts one after another with the same row, and scores them only after that. A seed is
    made from the row and the number of the batch. Every process counts the same batches, so they agree on a group
    that spans them. Equal rows in one batch get the same seed.
    """

    def __init__(self) -> None:
        self._batch = 0
        self._has_any_ended = False
        self._row: str | None = None
        """What the newest group plays, until one of its rollouts ends."""
        self._members: set[object] = set()

    def seed_for(self, rollout: object, options: dict[str, Any]) -> int:
        row = json.dumps(options, sort_keys=True, default=str)
        if row != self._row:
            if self._has_any_ended:
                self._batch += 1
            self._row, self._members, self._has_any_ended = row, set(), False
        self._members.add(rollout)
        return random.Random(f"{self._batch}/{row}").getrandbits(31)

    def ended(self, rollout: object) -> None:
        """Notes that a rollout was scored or abandoned. The async trainer does that while it begins another group."""
        self._has_any_ended = True
        if rollout in self._members:
            self._row = None
