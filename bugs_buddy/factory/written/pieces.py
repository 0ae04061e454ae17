"""Takes a change apart into pieces that a solver could undo one at a time."""

from __future__ import annotations

import itertools
import re
from collections.abc import Awaitable, Callable, Collection
from typing import NamedTuple

from bugs_buddy.core.edits import LineChange, line_changes, spliced
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.writing.assignment import MOST_FUNCTIONS
from bugs_buddy.factory.written.change import Change
from bugs_buddy.languages.python.statements import compile_error
from bugs_buddy.languages.python.units import Unit, graft, text_of

_MOST_SPLIT = 6  # Every subset of the pieces may be tried.


class Piece(NamedTuple):
    """A run of changed lines, or all that changed in one function or constant."""

    unit: Unit
    hunks: tuple[LineChange, ...]
    old: str
    new: str


class Pieces:
    """A helper or an import that a piece needs is no piece: every version has it. The first use parses files."""

    def __init__(self, change: Change) -> None:
        healthy, buggy = change.healthy, change.buggy
        texts = {unit: (text_of(healthy, unit), text_of(buggy, unit)) for unit in change.units}
        units = [unit for unit in texts if all(texts[unit]) or not _is_used(unit, texts)]
        if len(units) > MOST_FUNCTIONS:
            raise BadInputError(
                f"It is too large: it changes {len(units)} functions and constants, and the limit is {MOST_FUNCTIONS}."
            )
        self._base = graft(buggy, healthy, units)
        whole = [self._piece(unit, self._hunks(unit, buggy)) for unit in units]
        split = [self._piece(each.unit, (hunk,)) for each in whole for hunk in each.hunks]
        self.all = [
            each for each in (split if len(split) <= _MOST_SPLIT else whole) if _code(each.old) != _code(each.new)
        ]

    def _hunks(self, unit: Unit, buggy: Workspace) -> tuple[LineChange, ...]:
        old, new = self._base.lines(unit.path), graft(self._base, buggy, [unit]).lines(unit.path)
        return tuple(LineChange(a, b, tuple(new[c:d])) for tag, a, b, c, d in line_changes(old, new) if tag != "equal")

    def _piece(self, unit: Unit, hunks: tuple[LineChange, ...]) -> Piece:
        lines = self._base.lines(unit.path)
        old = "\n".join(line for each in hunks for line in lines[each.start : each.end])
        return Piece(unit, hunks, old, "\n".join(line for each in hunks for line in each.added))

    def version_with(self, pieces: Collection[Piece]) -> Workspace | None:
        """Returns the healthy code with only these pieces of the change, or None if that does not compile."""
        version = self._base
        for path in {each.unit.path for each in pieces}:
            hunks = [hunk for each in pieces if each.unit.path == path for hunk in each.hunks]
            if (lines := spliced(self._base.lines(path), hunks)) is None:
                return None
            version = version.with_text(path, "\n".join([*lines, ""]))
            if compile_error(version, path):
                return None
        return version

    async def most_that_can_stay(
        self, pieces: list[Piece], is_mended: Callable[[Workspace], Awaitable[bool]]
    ) -> list[Piece]:
        """Undoes as few of the pieces as will mend the code, as a solver might, and returns the others."""
        for count in reversed(range(len(pieces))):
            for staying in itertools.combinations(pieces, count):
                if (version := self.version_with(staying)) and await is_mended(version):
                    return list(staying)
        raise BadInputError(
            "The bug remains when each changed function is put back, so it hides in a definition that was added or "
            "removed. Put it in the body of a function, or in a constant."
        )


def _is_used(unit: Unit, texts: dict[Unit, tuple[str, str]]) -> bool:
    name = unit.name.rpartition(".")[2]
    others = "\n".join(text for other, both in texts.items() if other != unit for text in both)
    return not name.startswith("__") and bool(re.search(rf"\b{name}\b", others))


def _code(lines: str) -> list[str]:
    """Drops blank lines, comments and one-line docstrings. To miss one costs only a few more runs."""
    return [line for line in lines.split("\n") if not re.fullmatch(r'\s*(#.*|""".*""")?', line)]
