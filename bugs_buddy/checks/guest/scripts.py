"""A script is a list of steps that call the library, and a check is a script that a fix is compared on."""

from __future__ import annotations

from typing import NamedTuple

RESULT = "_9000"  # Beyond the names in any recorded script.
Script = list[str]
Span = tuple[str, int, int]
"""A file, with a first and a last line."""


class Check(NamedTuple):
    """The first `length` steps of a script, with some replaced."""

    script: int
    length: int
    changes: dict[int, str]

    def steps(self, scripts: list[Script]) -> Script:
        return [self.changes.get(at, step) for at, step in enumerate(scripts[self.script][: self.length])]
