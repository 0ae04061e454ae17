"""Finds where each hunk belongs in a file, and makes its changes."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from bugs_buddy.core.edits import LineChange, spliced
from bugs_buddy.core.errors import BadInputError, closest, counted, first_few, shortened
from bugs_buddy.core.patching.parsing import Hunk
from bugs_buddy.core.workspace import numbered, split_lines

_MOST_MATCHES = 100  # Listing them all is quadratic in a file of repeated lines.
_SLIGHTLY_OFF, _FAR_OFF = 3, 15
_LINES_BEFORE, _LINES_AFTER, _LONGEST_LINE_SHOWN = 5, 7, 200
_MOST_LINES_COMPARED = 2000


class HunkError(BadInputError):
    """The message says what is wrong with a hunk, and leaves it to the caller to name the diff and the file."""

    def __init__(self, problem: str, excerpt: str = "") -> None:
        super().__init__(problem)
        self.excerpt = excerpt


def apply_hunks(text: str, hunks: Sequence[Hunk], *, take_nearest: bool = False) -> str:
    """Every hunk is looked for in `text` as it is, so they may come in any order and share their context.

    Of several matches, `take_nearest` takes the nearest to the stated line, as `patch` does, however far that is.
    """
    file = _File(split_lines(text), take_nearest)
    changes: list[LineChange] = []
    ends_in_newline = text.endswith("\n") or not text
    for number, hunk in enumerate(hunks, 1):
        at = file.place(hunk, f"hunk {number}")
        changes += _changes(hunk, at)
        if hunk.unended and at + len(hunk.old) == len(file.lines):
            ends_in_newline = hunk.unended == {"-"}
    lines = spliced(file.lines, changes)
    if lines is None:
        raise HunkError("two of its hunks change the same lines. Make them one.")
    return "\n".join([*lines, ""] if ends_in_newline else lines)


def _changes(hunk: Hunk, at: int) -> Iterator[LineChange]:
    for is_change, group in itertools.groupby(hunk.lines, key=lambda line: line.mark in ("+", "-")):
        lines = list(group)
        added = tuple(line.text for line in lines if line.mark == "+")
        end = at + len(lines) - len(added)
        if is_change:
            yield LineChange(at, end, added)
        at = end


class _File:
    """Places hunks in one file. Spaces at the end of a line don't count, since editors trim and pad a diff's."""

    def __init__(self, lines: list[str], take_nearest: bool) -> None:
        self.lines, self._take_nearest = lines, take_nearest
        self._trimmed = [line.rstrip() for line in lines]
        self._joined = "\n".join(["", *self._trimmed, ""])
        self._last_place = -1
        self._drift = 0  # How far the last hunk was from its stated line.

    def place(self, hunk: Hunk, name: str) -> int:
        """Returns the index of the line where the hunk begins."""
        self._last_place = self._place_by_text(hunk, name) if hunk.old else self._place_by_number(hunk, name)
        if hunk.old and hunk.start:
            self._drift = self._last_place - (hunk.start - 1)
        return self._last_place

    def _place_by_number(self, hunk: Hunk, name: str) -> int:
        if not self.lines:
            return 0
        if hunk.start is None or hunk.old_count or hunk.start > len(self.lines):
            problem = f"{name} only adds lines, and does not say where. Give it some lines of context."
            raise HunkError(problem, self._excerpt(hunk.start or 0))
        return hunk.start

    def _place_by_text(self, hunk: Hunk, name: str) -> int:
        stated = None if hunk.start is None else max(hunk.start - 1, 0)
        # Models also leave out the space before each line of context, which then seems to be indented by one less.
        unspaced = [(" " if line.mark == " " else "") + line.text for line in hunk.lines if line.mark != "+"]
        for reading in (hunk.old, unspaced):
            old = [line.rstrip() for line in reading]
            if stated is not None and self._trimmed[stated : stated + len(old)] == old:
                return stated
            if matches := self._matches(old):
                return self._chosen(matches, hunk, stated, name)
        raise self._mismatch(hunk, stated or 0, name)

    def _matches(self, old: list[str]) -> list[int]:
        wanted, matches = "\n".join(["", *old, ""]), list[int]()
        index = counted_to = 0
        found = self._joined.find(wanted)
        while found >= 0 and len(matches) <= _MOST_MATCHES:
            index += self._joined.count("\n", counted_to, found)
            matches.append(index)
            counted_to, found = found, self._joined.find(wanted, found + 1)
        return matches

    def _chosen(self, matches: list[int], hunk: Hunk, stated: int | None, name: str) -> int:
        if len(matches) == 1:
            return matches[0]
        if len(matches) <= _MOST_MATCHES:
            if stated is not None and stated + self._drift in matches and not self._take_nearest:
                return stated + self._drift
            if stated is not None:
                nearest, second = sorted(matches, key=lambda at: abs(at - stated))[:2]
                is_clear = abs(nearest - stated) <= _SLIGHTLY_OFF and abs(second - stated) >= _FAR_OFF
                if is_clear or self._take_nearest:
                    return nearest
            left = self._under(hunk.heading, matches) or matches
            if stated is None and len(left) > 1:
                left = [at for at in left if at > self._last_place]
            if len(left) == 1:
                return left[0]
        numbers = first_few([str(at + 1) for at in matches])
        raise HunkError(
            f"{name} is ambiguous, since it matches at lines {numbers}. Give it more context, or the right line "
            "number in its `@@` line.",
            self._excerpt(min(matches, key=lambda at: abs(at - (stated or 0)))),
        )

    def _under(self, heading: str, matches: list[int]) -> list[int]:
        """Keeps the matches that are in the function or class that the `@@` line names."""
        if not heading.startswith(("def ", "async def ", "class ")) or self._joined.count(heading) != 1:
            return []
        first = self._joined.count("\n", 0, self._joined.find(heading)) - 1
        depth = _indent(self._trimmed[first])
        for end in range(first + 1, matches[-1] + 1):
            line = self._trimmed[end]
            if line and _indent(line) <= depth and not line.lstrip().startswith((")", "#")):
                return [at for at in matches if first <= at < end]
        return [at for at in matches if first <= at]

    def _mismatch(self, hunk: Hunk, stated: int, name: str) -> HunkError:
        old, new = ([line.rstrip() for line in side] for side in (hunk.old, hunk.new))
        start = self._likeliest_start(old, stated)
        real = self._trimmed[start : start + len(old)]
        offset = next(at for at, line in enumerate(old) if at >= len(real) or real[at] != line)
        expected, at = repr(shortened(old[offset], _LONGEST_LINE_SHOWN)), start + offset
        if at < len(self.lines):
            problem = f"{name} expects {expected} at line {at + 1}, where the file differs."
        else:
            problem = f"{name} expects {expected}, but the file ends after {counted(len(self.lines), 'line')}."
        if any(new) and self._matches(new):
            problem += " It looks reversed, or already applied."
        return HunkError(problem, self._excerpt(at))

    def _likeliest_start(self, old: list[str], stated: int) -> int:
        """Finds where most of the hunk's lines agree with the file's, or else the line most like its longest."""
        places = defaultdict[str, list[int]](list)
        for at, line in enumerate(self._trimmed):
            places[line.strip()].append(at)
        votes = Counter[int]()
        for offset, line in enumerate(old[:_MOST_LINES_COMPARED]):
            if line and len(found := places.get(line.strip(), ())) <= _MOST_MATCHES:
                votes.update(max(at - offset, 0) for at in found)
        if not votes:
            longest = max(old, key=len)
            near = [line for line in places if len(line) <= _LONGEST_LINE_SHOWN][:_MOST_LINES_COMPARED]
            if (close := closest(longest.strip(), near)) is not None:
                votes.update(max(at - old.index(longest), 0) for at in places[close])
        last = max(len(self.lines) - 1, 0)
        return max(votes, key=lambda at: (votes[at], -abs(at - stated)), default=min(stated, last))

    def _excerpt(self, at: int) -> str:
        first = max(min(at, len(self.lines)) - _LINES_BEFORE, 0)
        shown = [shortened(line, _LONGEST_LINE_SHOWN) for line in self.lines[first : at + _LINES_AFTER]]
        return numbered(shown, first + 1)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
