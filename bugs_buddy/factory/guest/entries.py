"""Notes the calls to instrumented functions in a file, so that those made in a child process are seen too.

This file is copied into the codebase, beside the library. It must import nothing but the standard library.
"""

from __future__ import annotations

import os
import zlib
from os import close, write
from os import open as open_file  # A test may replace those in `os`.

_VARIABLE = "BUGS_BUDDY_ENTRIES"
_SCALARS = (type(None), bool, int, float, str, bytes)
_DEEPEST, _MOST_ITEMS, _MOST_NOTED = 3, 20, 100_000
_noted: set[tuple[str, str]] = set()


def note(place: int, arguments: dict[str, object] | None = None, attributes: tuple[str, ...] = ()) -> None:
    """Writes the function's number, with a checksum of its arguments and of those attributes of them that it uses."""
    if not (path := os.environ.get(_VARIABLE)):
        return
    try:
        line = f"{place} {zlib.crc32(ascii(_data(arguments, attributes, 0)).encode())}\n"
        if (path, line) not in _noted and len(_noted) < _MOST_NOTED:
            _noted.add((path, line))
            write(file := open_file(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), line.encode())
            close(file)
    except (OSError, RuntimeError, ValueError):
        pass


def _data(value: object, attributes: tuple[str, ...], depth: int) -> object:
    """Reads plain data without running any of the codebase. A temporary path is no input, since it is always new."""
    if type(value) in _SCALARS:
        return "a path" if type(value) is str and "/pytest/" in value else value
    if depth > _DEEPEST:
        return None
    if isinstance(value, dict):
        return [_data(each, attributes, depth + 1) for pair in list(dict.items(value))[:_MOST_ITEMS] for each in pair]
    if type(value) is list or type(value) is tuple:
        return [_data(each, attributes, depth + 1) for each in value[:_MOST_ITEMS]]
    try:
        state = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return repr(value) if type(value).__module__ in ("datetime", "decimal") else type(value).__name__
    return type(value).__name__, [_data(state[name], attributes, depth + 1) for name in attributes if name in state]
