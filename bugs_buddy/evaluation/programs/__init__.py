"""Writes calls to `inside.py` as scripts for `run_python`. They are compressed, since a script's length is limited."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from bugs_buddy.languages.python.mutations import Mutation


def program(function: str, arguments: Mapping[str, Any]) -> str:
    call = f"{_inside()}\nanswer({function}, {json.dumps(arguments, separators=(',', ':'))!r})"
    packed = base64.b85encode(zlib.compress(call.encode())).decode()
    return f"import base64, zlib\nexec(zlib.decompress(base64.b85decode({packed!r})))"


def result_in(output: str) -> Any:
    """Decodes a program's answer from its output. Returns None if it did not get that far."""
    try:
        return json.loads(zlib.decompress(base64.b85decode(output.strip().rpartition("\n")[2])))
    except (ValueError, zlib.error):
        return None


def splices(mutations: Iterable[Mutation]) -> list[tuple[str, int, int, str]]:
    return [(each.path, each.start, each.end, each.text) for each in mutations]


@cache
def _inside() -> str:
    return Path(__file__).with_name("inside.py").read_text(encoding="utf-8")
