"""Edits to a workspace, and the way back from an edited file's line numbers to the original's."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from bugs_buddy.core.errors import BadInputError, closest, shortened
from bugs_buddy.core.layout import is_code
from bugs_buddy.core.workspace import File, Workspace, split_lines

MAX_EDIT_CHARS = 50_000
MAX_EDITS = 50
_MOST_LINES_PAIRED = 50  # Pairing by likeness is quadratic.
_MOST_LINES_EXACT, _MOST_PAIRS_EXACT = 2000, 200_000  # Past either, very common lines start no match.
_MOST_OCCURRENCES = 100  # Finding each takes as long as the text is.
_MOST_WORK = 3_000_000  # In pairs of lines compared.


class Edit(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    filename: str = Field(max_length=1000, description="A path in the codebase.")
    old: str = Field(min_length=1, max_length=MAX_EDIT_CHARS, description="The exact text to replace.")
    new: str = Field(max_length=MAX_EDIT_CHARS, description="The text to put in its place.")
    line: PositiveInt | None = Field(default=None, description="Where `old` starts, if it occurs more than once.")


class _Splice(NamedTuple):
    start: int
    end: int
    added: int


class LineChange(NamedTuple):
    """The lines that take the place of `lines[start:end]`."""

    start: int
    end: int
    added: tuple[str, ...]


def apply_edits(seen: Workspace, edits: Sequence[Edit]) -> Workspace:
    """Applies edits in order. Their line numbers all count in `seen`, whatever the earlier ones moved."""
    edited = seen
    splices: dict[str, list[_Splice]] = {}
    for edit in edits:
        path = seen.find_file(edit.filename)
        old, new = edit.old.replace("\r\n", "\n"), edit.new.replace("\r\n", "\n")
        earlier, text = splices.setdefault(path, []), edited.text(path)
        try:
            start = _follow(_locate(path, seen.text(path), old, edit.line), len(old), earlier)
        except BadInputError:
            if not earlier:
                raise
            start = None
        if start is None:  # It builds on what an earlier edit wrote.
            start = _locate(path, text, old, edit.line)
        earlier.append(_Splice(start, start + len(old), len(new)))
        edited = edited.with_text(path, text[:start] + new + text[start + len(old) :])
    return edited


def _follow(start: int, length: int, splices: Sequence[_Splice]) -> int | None:
    """Returns where a stretch of text starts after the splices, or None if one of them touched it."""
    for splice in splices:
        if start >= splice.end:
            start += splice.added - (splice.end - splice.start)
        elif start + length > splice.start:
            return None
    return start


def _locate(path: str, text: str, old: str, line: int | None) -> int:
    on_line = _starts_on_line(text, old, line) if line else []
    if len(on_line) == 1:
        return on_line[0]
    if on_line:
        raise BadInputError(f"`old` occurs {_times(on_line)} on line {line} of {path}. Include more of the line.")
    starts = _starts(text, old, 0, len(text))
    if len(starts) == 1:
        return starts[0]
    if starts:
        numbers = shortened(", ".join(str(text.count("\n", 0, start) + 1) for start in starts))
        raise BadInputError(
            f"`old` occurs {_times(starts)} in {path}, on lines {numbers}. Give one as `line`, or include more text."
        )
    raise BadInputError(f"`old` does not occur in {path}. Copy it exactly, with its spaces.{_nearest(text, old, line)}")


def _starts_on_line(text: str, old: str, line: int) -> list[int]:
    lines = text.split("\n")
    if line > len(lines):
        return []
    first = sum(map(len, lines[: line - 1])) + line - 1
    return _starts(text, old, first, first + len(lines[line - 1]))


def _starts(text: str, old: str, first: int, last: int) -> list[int]:
    """Returns the offsets from `first` to `last` at which `old` starts. It stops at one more than are counted."""
    starts: list[int] = []
    while len(starts) <= _MOST_OCCURRENCES and (found := text.find(old, first, last + len(old))) >= 0:
        starts.append(found)
        first = found + 1
    return starts


def _times(starts: Sequence[int]) -> str:
    return f"{len(starts)} times" if len(starts) <= _MOST_OCCURRENCES else f"over {_MOST_OCCURRENCES} times"


def _nearest(text: str, old: str, line: int | None) -> str:
    lines = split_lines(text)
    if line is None or line > len(lines):
        stripped = [each.strip() for each in lines]
        if (close := closest(old.strip().partition("\n")[0], stripped)) is None:
            return ""
        line = stripped.index(close) + 1
    return f" Line {line} is: {shortened(lines[line - 1], 200)!r}"


def original_line(before: Sequence[str], after: Sequence[str], line: int) -> int:
    """Finds the line of `before` that became `line` of `after`. An added line belongs to the one above it."""
    index = line - 1
    for tag, old_start, old_end, new_start, new_end in line_changes(before, after):
        if not new_start <= index < new_end:
            continue
        if tag == "insert":
            return max(old_start, 1)
        in_place = min(old_start + index - new_start, old_end - 1)
        if tag == "equal" or old_end - old_start > _MOST_LINES_PAIRED:
            return in_place + 1
        wanted = shortened(after[index].strip(), 200)
        likeness = {
            old: difflib.SequenceMatcher(None, shortened(before[old].strip(), 200), wanted).ratio()
            for old in range(old_start, old_end)
        }
        return max(likeness, key=lambda old: (likeness[old], old == in_place)) + 1
    raise ValueError(f"there is no line {line}")


class _BoundedMatcher(difflib.SequenceMatcher[Hashable]):
    """On repeated lines difflib takes cubic time. This counts its work, and treats what is left over as replaced."""

    def __init__(self, before: Sequence[Hashable], after: Sequence[Hashable]) -> None:
        counts = Counter(after)
        is_large = max(len(before), len(after)) > _MOST_LINES_EXACT
        super().__init__(None, before, after, is_large or sum(counts[each] for each in before) > _MOST_PAIRS_EXACT)
        places = vars(self)["b2j"]
        self._work_before = [0, *accumulate(1 + len(places.get(each, ())) for each in before)]
        self._work_left = _MOST_WORK

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        work = self._work_before[-1 if ahi is None else ahi] - self._work_before[alo]
        if work > self._work_left:
            return difflib.Match(alo, blo, 0)
        self._work_left -= work
        return super().find_longest_match(alo, ahi, blo, bhi)


def line_changes(before: Sequence[Hashable], after: Sequence[Hashable]) -> list[tuple[str, int, int, int, int]]:
    """Returns difflib's opcodes. The common ends are set aside first, which is usually nearly all."""
    most = min(len(before), len(after))
    head = next((at for at in range(most) if before[at] != after[at]), most)
    tail = next((at for at in range(most - head) if before[-1 - at] != after[-1 - at]), most - head)
    old_end, new_end = len(before) - tail, len(after) - tail
    middle = _BoundedMatcher(before[head:old_end], after[head:new_end])
    return [
        ("equal", 0, head, 0, head),
        *((tag, a + head, b + head, c + head, d + head) for tag, a, b, c, d in middle.get_opcodes()),
        ("equal", old_end, len(before), new_end, len(after)),
    ]


def spliced(lines: Sequence[str], changes: Iterable[LineChange]) -> list[str] | None:
    """Returns the lines after the changes, or None if two changes overlap. One that is given twice is made once."""
    result, done = list[str](), 0
    for start, end, added in sorted(dict.fromkeys(changes), key=lambda change: change[:2]):
        if start < done:
            return None
        result += [*lines[done:start], *added]
        done = end
    return [*result, *lines[done:]]


def merged(seen: Workspace, edited: Workspace, patched: Workspace) -> Workspace:
    """Combines a submission's edits and its patch, both of which were made to `seen`."""
    files: dict[str, File | None] = {}
    for path in edited.changed_since(seen):
        if patched.files.get(path) is seen.files[path]:
            files[path] = edited.files[path]
            continue
        old, lines = seen.text(path).split("\n"), None
        if path in patched.files:
            sides = [each.text(path).split("\n") for each in (edited, patched)]
            opcodes = [(new, *each) for new in sides for each in line_changes(old, new) if each[0] != "equal"]
            changes = {LineChange(a, b, tuple(new[c:d])) for new, _, a, b, c, d in opcodes}
            # Of two additions at one place, neither says which comes first.
            if len({change[:2] for change in changes}) == len(changes):
                lines = spliced(old, changes)
        if lines is None:
            raise BadInputError(f"`edits` and `patch` change the same lines of {path}. Give the fix in one of them.")
        files[path] = seen.files[path].rewritten("\n".join(lines))
    return patched.with_files(files)


def first_changed_line(before: Workspace, after: Workspace) -> tuple[str, int] | None:
    """Picks the line of `before` to accuse, for a fix that names none. It prefers code, and is never in a test."""
    layout = before.layout
    paths = [path for path in after.changed_since(before) if path in before.files and not layout.is_test(path)]
    kept = [path for path in paths if path in after.files]
    if not (path := min(kept, key=lambda path: (not is_code(path), not layout.is_library(path)), default=None)):
        return None
    old, new = (split_lines(each.files[path].text or "") for each in (before, after))
    changes = [(tag == "insert", at) for tag, at, *_ in line_changes(old, new) if tag != "equal"]
    _, at = min(changes, default=(False, 0))  # What is only added is often an import.
    return path, max(min(at + 1, len(old)), 1)


def edits_between(before: Workspace, after: Workspace) -> list[Edit]:
    """Returns whole-line edits that turn `before` into `after`."""
    edits = []
    for path in after.changed_since(before):
        old, new = (re.findall(r"[^\n]*\n|[^\n]+", each.text(path)) for each in (before, after))
        hunks: list[list[int]] = []
        for tag, old_start, old_end, new_start, new_end in line_changes(old, new):
            if tag == "equal":
                continue
            # An addition needs some old text to hold on to.
            above, below = (old_start == old_end and old_start > 0), (old_end == 0)
            hunk = [old_start - above, old_end + below, new_start - above, new_end + below]
            if hunks and hunk[0] < hunks[-1][1]:
                hunk[0], _, hunk[2], _ = hunks.pop()
            hunks.append(hunk)
        edits += [Edit(filename=path, old="".join(old[a:b]), new="".join(new[c:d]), line=a + 1) for a, b, c, d in hunks]
    return edits


def unified_diff(path: str, before: File, after: File) -> str:
    """Writes a diff for `git apply`. It has the file's own line endings, and must be saved in its encoding."""
    encoding = before.encoding.removesuffix("-sig")  # To git, a byte-order mark is part of the first line.
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", each.data.decode(encoding)) for each in (before, after))
    end = "\t" if " " in path else ""  # As git marks where such a name ends.
    for context in (3, 2, 1):
        lines = difflib.unified_diff(old, new, f"a/{path}{end}", f"b/{path}{end}", n=context)
        diff = "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
        if encoding == "utf-8" or diff.isascii():  # Then it is the same however it is saved.
            break
    return diff
