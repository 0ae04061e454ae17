"""Rewrites valid Python that tree-sitter's grammar can't parse into text of the same length that it can."""

from __future__ import annotations

import re

_LAZY_IMPORT = re.compile(rb"(?m)(^[ \t]*|[:;][ \t]*)lazy (?= *(?:import|from)\b)")
_TYPE_PARAMETERS = re.compile(rb"\b(?:def|class|type) +\w+\[(?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*+\])*+\])*+\]")
_UNPACKING_COMPREHENSION = re.compile(rb"(\{\s*+)\*\*(?=(?:[^,{}()\[\]]|\([^()]*+\)|\[[^\[\]]*+\]){1,200}?\sfor\s)")


def apply_workarounds(data: bytes) -> bytes:
    data = _LAZY_IMPORT.sub(rb"\1pass;", data)  # Spaces would change the indentation.
    data = _TYPE_PARAMETERS.sub(lambda match: match[0].replace(b"=", b","), data)  # `[T = int]`
    return _UNPACKING_COMPREHENSION.sub(rb"\1  ", data)  # `{**each for each in parts}`
