"""Compares the words of a report with the names in code."""

from __future__ import annotations

import re

_WORD = re.compile(r"[A-Za-z][a-z]{3,}")
_STEM = 5  # So that "counted" meets "counting".


def stems_of(text: str) -> set[str]:
    return {word.lower().removesuffix("s")[:_STEM] for word in _WORD.findall(text)}


def word_overlap(text: str, stems: set[str]) -> float:
    """Returns the share of the text's words whose stems are among these."""
    own = stems_of(text)
    return len(own & stems) / max(len(own), 1)
