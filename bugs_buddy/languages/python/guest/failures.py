"""Shows a failed test in pytest's short style, without parsing every file in the traceback as pytest does."""

from __future__ import annotations

import linecache
import textwrap
import traceback
from types import SimpleNamespace
from typing import Any

import pytest
from _pytest._code.code import TerminalRepr

from ....sandbox.guest import codebase

_MOST_FRAMES = 10
_MOST_STATEMENT_LINES = 8
_MOST_MESSAGE_LINES = 40


class ShortFailure(TerminalRepr):
    def __init__(self, failure: pytest.ExceptionInfo[BaseException]) -> None:
        message = codebase.stable(failure.exconly(tryshort=True)).splitlines()[:_MOST_MESSAGE_LINES]
        self.reprcrash = SimpleNamespace(message="\n".join(message))
        self._lines = [*_frames(failure.value), *(f"E   {line}" for line in message)]
        if cause := failure.value.__cause__ or (not failure.value.__suppress_context__ and failure.value.__context__):
            self._lines[:0] = [*_frames(cause), f"E   {codebase.describe(cause)}", "", "That led to:"]

    def toterminal(self, tw: Any) -> None:
        tw.line("\n".join(self._lines))


def _frames(error: BaseException) -> list[str]:
    """Shows the frames that are in the codebase: the first, which is the test, and the last few."""
    frames, entry = [], error.__traceback__
    while entry:
        if path := codebase.relative(entry.tb_frame.f_code.co_filename):
            frames.append((path, entry))
        entry = entry.tb_next
    lines = []
    for position, (path, entry) in enumerate(frames):
        if 0 < position <= len(frames) - _MOST_FRAMES:
            if position == 1:
                lines.append("...")
            continue
        (frame,) = traceback.extract_tb(entry, limit=1)
        first = frame.lineno or 1
        last = min(frame.end_lineno or first, first + _MOST_STATEMENT_LINES)
        statement = textwrap.dedent("".join(linecache.getlines(frame.filename)[first - 1 : last])).rstrip()
        lines += [f"{path}:{first}: in {frame.name}", textwrap.indent(statement, "    ")]
    return lines
