"""Applies nested rewrites to a file's text. Comments and layout are kept, and each old line can be found again."""

from __future__ import annotations

import bisect
import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bugs_buddy.languages.python.source_text import SourceText, Span

Parts = tuple[str | Span, ...]


class Rewrite(NamedTuple):
    start: int
    end: int
    parts: Parts
    """The replacement, made of new text and of spans of the old text. Other rewrites still apply inside those spans."""


def stable_hash(*key: object) -> int:
    """Returns a pseudo-random number that depends only on its key, so that one choice never shifts another."""
    return int.from_bytes(hashlib.blake2b(ascii(key).encode(), digest_size=8).digest())


class RewrittenText:
    """A text with rewrites applied. If two of them overlap without nesting, the later one is left out."""

    def __init__(self, old: str, rewrites: Iterable[Rewrite]) -> None:
        self._old = old
        self._rewrites = sorted(rewrites, key=lambda each: (each.start, -each.end, len(each.parts) == 1))
        self._starts = [each.start for each in self._rewrites]
        self._pieces = list(self._rendered(0, len(old), 0))
        self.text = "".join(text for text, _ in self._pieces)

    def line_map(self) -> dict[int, list[int]]:
        """Maps each old line that is not blank to the new lines that hold its parts."""
        old, line, line_map = SourceText(self._old), 1, dict[int, list[int]]()
        for text, origin in self._pieces:
            for below, part in enumerate(text.split("\n")):
                if origin is not None and part.strip():
                    line_map.setdefault(old.line_at(origin) + below, []).append(line + below)
            line += text.count("\n")
        return {number: sorted(set(lines)) for number, lines in line_map.items()}

    def _rendered(self, start: int, end: int, first: int) -> Iterator[tuple[str, int | None]]:
        """Yields each piece of the new text, with the old offset that it came from."""
        for at in range(max(first, bisect.bisect_left(self._starts, start)), bisect.bisect_left(self._starts, end)):
            rewrite = self._rewrites[at]
            if rewrite.start < start or rewrite.end > end:
                continue
            yield self._old[start : rewrite.start], start
            for part in rewrite.parts:
                if isinstance(part, str):
                    yield part, rewrite.start if len(rewrite.parts) == 1 else None
                else:
                    yield from self._rendered(*part, at + 1)
            start = rewrite.end
        yield self._old[start:end], start
