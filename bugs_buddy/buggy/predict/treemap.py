"""Lays files out as rectangles, each as large as the file is long, and those of one folder together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from bugs_buddy.buggy.predict.report import FileRisk


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float


def tiles(files: Sequence[FileRisk], box: Box, depth: int = 0) -> Iterator[tuple[FileRisk, Box]]:
    """Yields each file with its part of the box. No file may be empty."""
    if len(files) < 2:
        yield from ((each, box) for each in files)
        return
    ordered = sorted(files, key=lambda each: each.path.split("/"))
    groups = [list(group) for _, group in groupby(ordered, key=lambda each: each.path.split("/")[depth])]
    groups.sort(key=lambda group: -_lines(group))
    for group, part in _halved(groups, box):
        yield from tiles(group, part, depth + 1)


def _halved(groups: list[list[FileRisk]], box: Box) -> Iterator[tuple[list[FileRisk], Box]]:
    """Cutting the longer side where the lines are most even keeps the parts near to square."""
    if len(groups) == 1:
        yield groups[0], box
        return
    sums = list(accumulate(map(_lines, groups)))
    cut = min(range(1, len(groups)), key=lambda at: abs(2 * sums[at - 1] - sums[-1]))
    share = sums[cut - 1] / sums[-1]
    if box.width >= box.height:
        first = box._replace(width=box.width * share)
        second = box._replace(left=box.left + first.width, width=box.width - first.width)
    else:
        first = box._replace(height=box.height * share)
        second = box._replace(top=box.top + first.height, height=box.height - first.height)
    yield from _halved(groups[:cut], first)
    yield from _halved(groups[cut:], second)


def _lines(files: Sequence[FileRisk]) -> int:
    return sum(each.lines for each in files)
