"""Rewrites that nest, applied to a file's text so that comments and layout stay and each line can be followed."""

from __future__ import annotations

import ast
import bisect
import hashlib
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

Span = tuple[int, int]
Parts = tuple[str | Span, ...]


class Rewrite(NamedTuple):
    start: int
    end: int
    parts: Parts
    """New text, and stretches of the old in which other rewrites still apply."""


def draw(*key: object) -> int:
    """A random number that depends on nothing but its key, so that one choice never shifts another."""
    return int.from_bytes(hashlib.blake2b(ascii(key).encode(), digest_size=8).digest())


class Text:
    def __init__(self, text: str) -> None:
        self.text, self.lines = text, text.split("\n")
        self.starts = [0, *itertools.accumulate(len(line) + 1 for line in self.lines)]

    def span(self, node: Any) -> Span:
        return self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno, node.end_col_offset)

    def of(self, node: ast.AST) -> str:
        return self.text[slice(*self.span(node))]

    def whole_lines(self, first: int, last: int) -> Span:
        """Without the last one's ending, which a file may lack."""
        return self.starts[first - 1], self.starts[last] - 1

    def line_at(self, offset: int) -> int:
        return bisect.bisect_right(self.starts, offset)

    def _offset(self, number: int, column: int) -> int:
        line = self.lines[number - 1]
        characters = column if line.isascii() else len(line.encode()[:column].decode(errors="ignore"))
        return self.starts[number - 1] + characters


class Spliced:
    """Of two rewrites that overlap without nesting, the later is left out."""

    def __init__(self, old: str, rewrites: Iterable[Rewrite]) -> None:
        self._old = old
        self._rewrites = sorted(rewrites, key=lambda each: (each.start, -each.end, len(each.parts) == 1))
        self._starts = [each.start for each in self._rewrites]
        self._pieces = list(self._rendered(0, len(old), 0))
        self.text = "".join(text for text, _ in self._pieces)

    def moves(self) -> dict[int, list[int]]:
        """For each old line with something on it, the new lines that hold its parts."""
        old, line, moves = Text(self._old), 1, dict[int, list[int]]()
        for text, origin in self._pieces:
            for below, part in enumerate(text.split("\n")):
                if origin is not None and part.strip():
                    moves.setdefault(old.line_at(origin) + below, []).append(line + below)
            line += text.count("\n")
        return {number: sorted(set(lines)) for number, lines in moves.items()}

    def _rendered(self, start: int, end: int, first: int) -> Iterator[tuple[str, int | None]]:
        """Each piece of text, with the offset that it came from."""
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
