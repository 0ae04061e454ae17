"""Rewrites valid TypeScript that tree-sitter's grammar can't parse into text of the same length that it can."""

from __future__ import annotations

import re

_COMMENTS = rb"(?:\s|//[^\n]*+|/\*(?:[^*]|\*(?!/))*+\*/)"
# Each pattern's group is filled with the byte beside it.
_WORKAROUNDS = [
    # A generic call signature, after a member with no semicolon.
    (rb"(?:[\w\])}\"']|(?<!=)>)" + _COMMENTS + rb"*?\n[ \t]*([ \t])<\w", b";"),
    (rb"\bexport\s+(type)\s*\*", b" "),
    (rb"[<,]\s*((?:in\s+out|in|out)\s)\s*[A-Z]", b" "),
    (rb"\b(import\([^()\n]*\))\.(?!then\b|catch\b|finally\b)\w", b"_"),
    (rb"\bexport\b[^;\"']*\bfrom\s*[\"'][^\n\"']*[\"'][ \t]*(with\s*\{[^{}\n]*\})", b" "),
    (rb"\babstract\s+(override)\s", b" "),
    (rb"\b(abstract)[.\[]", b"_"),
    (rb"\bstatic\s+(accessor)\s+[\w#]", b" "),
    (rb"\bkeyof\s+(readonly)\s", b" "),
]


def apply_workarounds(data: bytes) -> bytes:
    result = bytearray(data)
    for pattern, filler in _WORKAROUNDS:
        for match in re.finditer(pattern, data):
            result[match.start(1) : match.end(1)] = re.sub(rb"[^\r\n]", filler, match[1])
    return bytes(result)
