"""Takes a change apart into pieces that a solver could undo one at a time."""

from __future__ import annotations

import asyncio
import itertools
import math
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
_GAPS = (6, 16, 40, math.inf)  # In tokens. Changes are split at the smallest gap that leaves few enough pieces.
_TOKEN = re.compile(r"\w+|[^\S\n]+|[<>=!]=|.|\n")


class Piece(NamedTuple):
    """Some changes that lie close together in one function or constant. They count in its file's tokens."""

    unit: Unit
    hunks: tuple[LineChange, ...]
    old: str
    new: str


class Pieces:
    """A helper or an import that a piece needs is no piece: every version has it. Making this parses files."""

    def __init__(self, change: Change) -> None:
        healthy, buggy = change.healthy, change.buggy
        texts = {unit: (text_of(healthy, unit), text_of(buggy, unit)) for unit in change.units}
        units = [unit for unit in texts if all(texts[unit]) or not _is_used(unit, texts)]
        if len(units) > MOST_FUNCTIONS:
            raise BadInputError(
                f"It is too large: it changes {len(units)} functions and constants, and the limit is {MOST_FUNCTIONS}."
            )
        self._base = graft(buggy, healthy, units)
        self._tokens = {path: _TOKEN.findall(self._base.text(path)) for path in change.fault.paths}
        hunks = {unit: self._hunks(unit, buggy) for unit in units}
        for gap in _GAPS:
            pieces = (self._piece(unit, close) for unit in units for close in _grouped(hunks[unit], gap))
            self.all = [each for each in pieces if _code(each.old) != _code(each.new)]
            if len(self.all) <= _MOST_SPLIT:
                break

    def _hunks(self, unit: Unit, buggy: Workspace) -> list[LineChange]:
        new = _TOKEN.findall(graft(self._base, buggy, [unit]).text(unit.path))
        changes = line_changes(self._tokens[unit.path], new)
        return [LineChange(a, b, tuple(new[c:d])) for tag, a, b, c, d in changes if tag != "equal"]

    def _piece(self, unit: Unit, hunks: tuple[LineChange, ...]) -> Piece:
        """Its `old` and `new` are the whole lines that it touches."""
        tokens = self._tokens[unit.path]
        old, new = ("".join(each).split("\n") for each in (tokens, spliced(tokens, hunks) or []))
        changed = [each for each in line_changes(old, new) if each[0] != "equal"]
        return Piece(
            unit,
            hunks,
            "\n".join(line for _, start, end, _, _ in changed for line in old[start:end]),
            "\n".join(line for _, _, _, start, end in changed for line in new[start:end]),
        )

    def version_with(self, pieces: Collection[Piece]) -> Workspace | None:
        """Returns the healthy code with only these pieces of the change, or None if that does not compile."""
        version = self._base
        for path in {each.unit.path for each in pieces}:
            hunks = [hunk for each in pieces if each.unit.path == path for hunk in each.hunks]
            if (tokens := spliced(self._tokens[path], hunks)) is None:
                return None
            version = version.with_text(path, "".join(tokens))
            if compile_error(version, path):
                return None
        return version

    async def most_that_can_stay(
        self, pieces: list[Piece], is_mended: Callable[[Workspace], Awaitable[bool]]
    ) -> list[Piece]:
        """Undoes as few of the pieces as will mend the code, as a solver might, and returns the others."""
        for count in reversed(range(len(pieces))):
            for staying in itertools.combinations(pieces, count):
                if (version := await asyncio.to_thread(self.version_with, staying)) and await is_mended(version):
                    return list(staying)
        raise BadInputError(
            "The bug remains when each changed function is put back, so it hides in a definition that was added or "
            "removed. Put it in the body of a function, or in a constant."
        )


def _grouped(hunks: list[LineChange], gap: float) -> list[tuple[LineChange, ...]]:
    groups: list[tuple[LineChange, ...]] = []
    for hunk in hunks:
        if groups and hunk.start - groups[-1][-1].end < gap:
            groups[-1] += (hunk,)
        else:
            groups.append((hunk,))
    return groups


def _is_used(unit: Unit, texts: dict[Unit, tuple[str, str]]) -> bool:
    name = unit.name.rpartition(".")[2]
    others = "\n".join(text for other, both in texts.items() if other != unit for text in both)
    return not name.startswith("__") and bool(re.search(rf"\b{name}\b", others))


def _code(lines: str) -> list[str]:
    """Drops blank lines, comments and one-line docstrings. To miss one costs only a few more runs."""
    return [line for line in lines.split("\n") if not re.fullmatch(r'\s*(#.*|""".*""")?', line)]
