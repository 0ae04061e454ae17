"""Lets a script look at the calls that the library makes to one of its own functions."""

from __future__ import annotations

import json
import sys
from types import FrameType
from typing import Any

from ...sandbox.guest import codebase
from .snapshot.take import snapshot

SPY = "__spy__"
"""The name under which a script finds `Spy`."""
_MOST_CALLS = 100


class Spy:
    """Notes the arguments and the result of each call, from when it is made until it is stopped."""

    def __init__(self, path: str, name: str) -> None:
        self._wanted = path, name
        self._arguments: dict[FrameType, dict[str, Any]] = {}
        self.calls: list[tuple[dict[str, Any], Any]] = []
        sys.setprofile(self._notice)

    def result_of(self, call: int) -> str | None:
        """Stops the spy, and returns the result of one of the calls as text."""
        sys.setprofile(None)
        return json.dumps(self.calls[call][1]) if call < len(self.calls) else None

    def _notice(self, frame: FrameType, event: str, result: Any) -> None:
        code = frame.f_code
        if code.co_qualname != self._wanted[1] or codebase.relative(code.co_filename) != self._wanted[0]:
            return
        if event == "call" and len(self.calls) < _MOST_CALLS:
            self._arguments[frame] = {name: snapshot(value) for name, value in frame.f_locals.items()}
        elif event == "return" and frame in self._arguments:
            self.calls.append((self._arguments.pop(frame), snapshot(result)))
