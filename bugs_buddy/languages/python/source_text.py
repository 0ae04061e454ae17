"""Converts between the positions that `ast` gives and offsets in a file's text."""

from __future__ import annotations

import bisect
import itertools
from typing import Any

Span = tuple[int, int]
"""A start and an end offset, counted in characters."""


class SourceText:
    """The text of one Python file. Lines are numbered from 1."""

    def __init__(self, text: str) -> None:
        self.text, self.lines = text, text.split("\n")
        self._line_starts = [0, *itertools.accumulate(len(line) + 1 for line in self.lines)]

    def offset(self, line: int, column: int = 0) -> int:
        """Takes a column in bytes, as `ast` counts them. A line past the last one gives the end of the text."""
        if line > len(self.lines):
            return len(self.text)
        if not self.lines[line - 1].isascii():
            column = len(self.lines[line - 1].encode()[:column].decode(errors="ignore"))
        return self._line_starts[line - 1] + column

    def span(self, node: Any) -> Span:
        return self.offset(node.lineno, node.col_offset), self.offset(node.end_lineno, node.end_col_offset)

    def text_of(self, node: Any) -> str:
        return self.text[slice(*self.span(node))]

    def lines_span(self, first: int, last: int) -> Span:
        """Returns the span of whole lines, without the last one's newline, which a file may lack."""
        return self._line_starts[first - 1], self._line_starts[last] - 1

    def line_at(self, offset: int) -> int:
        return bisect.bisect_right(self._line_starts, offset)
