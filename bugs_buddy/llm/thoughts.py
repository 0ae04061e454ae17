"""Separates what a model says from what it only thinks, where a server leaves both in the reply's text."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import NamedTuple

DECODER = json.JSONDecoder(strict=False)  # Models put raw line breaks in strings.
OBJECT_START = r'\{\s*"'
MOST_OBJECTS_TRIED = 200

# Seed and MiniMax put a name before the colon, and Hunyuan puts one after it.
_TAGS = r"(?i:think|thinking|thought|reasoning|longcat_think|\w{1,20}:think|think:\w{1,20})"
# Each model's patterns for the marks that open and close a thought.
_MARKS = {
    "most models": (f"<{_TAGS}>", f"</{_TAGS}>"),
    "Apertus": (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),
    "Apriel": (r"\AHere are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]"),
    "Command": (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),
    "Gemma": (r"<\|channel>thought", r"<channel\|>"),
    "gpt-oss": (r"<\|channel\|>analysis<\|message\|>", r"<\|channel\|>(?:final|commentary)"),
    "gpt-oss, decoded with no special tokens": (r"\Aanalysis(?=[A-Z])", r"assistant(?:final|commentary)"),
    "Kimi-VL": ("◁think▷", "◁/think▷"),
    "Kimi K3": (r"<\|open\|>think<\|sep\|>", r"<\|close\|>think<\|sep\|>"),
    "Magistral": (r"\[THINK\]", r"\[/THINK\]"),
    "OpenThinker": (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
}
_OPENS = "|".join(opens for opens, _ in _MARKS.values())
_CLOSES = "|".join(closes for _, closes in _MARKS.values())
# A tag in backticks is only being talked about, unless they belong to the code on either side of it.
_QUOTED = rf"(?<![^\s(\[*/])`(?:{_OPENS}|{_CLOSES})`(?!`)"
_MARK = re.compile(rf"(?P<quoted>{_QUOTED})|(?P<opens>{_OPENS})|(?P<closes>{_CLOSES})|{OBJECT_START}")


class Spoken(NamedTuple):
    text: str
    """The text outside the thoughts."""
    has_thought: bool
    is_still_thinking: bool
    """Whether the last thought was never closed."""


def spoken_in(text: str) -> Spoken:
    """Takes the thoughts out. A tag inside a JSON object, such as a search for `</think>`, is left as it is."""
    said, start, position = "", 0, 0
    has_thought = is_thinking = False
    objects_tried = 0
    while mark := _MARK.search(text, position):
        position = mark.end()
        if mark["opens"] and not is_thinking:
            said += text[start : mark.start()]
            has_thought = is_thinking = True
        elif mark["closes"]:
            if not is_thinking:  # The chat template opened this thought, so it began with the reply.
                said = ""
            start, has_thought, is_thinking = position, True, False
        elif mark.lastgroup is None and objects_tried < MOST_OBJECTS_TRIED:
            objects_tried += 1
            with suppress(ValueError, RecursionError):
                position = DECODER.raw_decode(text, mark.start())[1]
    return Spoken(said if is_thinking else said + text[start:], has_thought, is_thinking)
