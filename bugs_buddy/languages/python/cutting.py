"""Finds the comments and blank lines that should go with deleted lines, so that no gap shows."""

from __future__ import annotations

from collections.abc import Sequence


def is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def with_comments(lines: Sequence[str], first: int, last: int, floor: int = 0) -> tuple[int, int]:
    """Widens a range of lines by the comments just above it, but not as far as `floor`, and those indented below it."""
    depth = len(indent_of(lines[first - 1]))
    while first - 1 > floor and is_comment(lines[first - 2]) and len(indent_of(lines[first - 2])) <= depth:
        first -= 1
    for below in range(last, len(lines)):
        if is_comment(lines[below]) and len(indent_of(lines[below])) > depth:
            last = below + 1
        elif lines[below].strip():
            break
    return first, last


def with_blanks(lines: Sequence[str], first: int, last: int, *, opens: bool, closes: bool) -> tuple[int, int]:
    """Widens a range by the blank lines on one side. `opens` and `closes` say if it starts or ends its block."""
    above, below = first, last
    while above > 1 and not lines[above - 2].strip():
        above -= 1
    while below < len(lines) and not lines[below].strip():
        below += 1
    keeps_below = closes or (not opens and below - last > first - above)
    return (above, last) if keeps_below else (first, below)
