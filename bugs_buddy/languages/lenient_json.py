"""Reads JSON5, which is JSON with comments, trailing commas and JavaScript's strings, as in `tsconfig.json`."""

from __future__ import annotations

import json
from typing import Any

LONGEST = 50_000
"""How many characters of JSON5 can be read in under a second. Plain JSON is read a thousand times as quickly."""


def loads(text: str) -> Any:
    """Returns the text's value. It raises what `json.loads` does: `JSONDecodeError`, or else `ValueError` or
    `RecursionError` for a text that is too large or too deep."""
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        import json5

    value, error, position = json5.parse(text)
    if error:
        found = repr(text[position]) if position < len(text) else "end of the text"
        raise json.JSONDecodeError(f"Unexpected {found}", text, position)
    return value
