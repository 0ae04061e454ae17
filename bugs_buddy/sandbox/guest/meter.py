"""Counts the lines that the codebase runs, as a budget that is the same on every machine."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, Self

from . import codebase


class OverBudget(BaseException):
    """Not an Exception, so that the code's own handlers don't swallow it."""


class Meter:
    def __init__(self, budget: int, on_call: Callable[[FrameType], None] | None = None) -> None:
        self.budget, self._on_call = budget, on_call
        self.count = 0
        self.lines: set[tuple[str, int]] = set()
        self.arcs: set[tuple[str, int, int]] = set()
        """Which line followed which: it tells branches apart where lines alone don't."""

    def __enter__(self) -> Self:
        sys.settrace(self._enter)
        return self

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)
        self.lines = {(path, line) for path, _, line in self.arcs}

    def _enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        filename = frame.f_code.co_filename
        path = codebase.relative(filename) or ("" if filename == codebase.SCRIPT_FILE else None)
        if path is None:
            return None
        if self._on_call:
            self._on_call(frame)
        previous = 0

        def line(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal previous
            if event == "line":
                self.count += 1
                if self.count > self.budget:
                    raise OverBudget
                self.arcs.add((path, previous, frame.f_lineno))
                previous = frame.f_lineno
            return line

        return line
