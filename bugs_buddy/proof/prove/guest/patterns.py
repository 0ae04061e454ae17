"""Generates strings that match a regular expression."""

from __future__ import annotations

import functools
import importlib
import re
import string
from random import Random
from typing import Any

_parser = importlib.import_module("re._parser")
_CATEGORIES = {"DIGIT": "0123456789" + "000199", "SPACE": " \t", "WORD": "abzA_019"}
_ANY = "ab1 -._A0" + string.punctuation
_LONGEST = 200


@functools.lru_cache(512)
def parsed(pattern: str, flags: int = 0) -> Any:
    try:
        return _parser.parse(pattern, flags)
    except (re.error, RecursionError, OverflowError):
        return None


class Sampler:
    """Makes successive strings often begin alike, since code that compares two of them then gets further."""

    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self._choices: list[float] = []
        self._shared: list[float] = []
        self._groups: dict[int, str] = {}
        self._last: Any = None
        self._extreme = 0.0
        """How often the last option is taken. That puts every field at its greatest, as in 23:59:59.9999999."""

    def sample(self, patterns: list[Any]) -> str:
        rng, follows = self._rng, self._last in patterns and self._rng.random() < 0.6
        self._shared = self._choices[: rng.randint(0, len(self._choices))] if follows else []
        self._last = self._last if follows else rng.choice(patterns)
        self._choices, self._extreme = [], rng.choice((0, 0, 0, 0.8))
        return self._text(self._last)[:_LONGEST]

    def _pick(self, options: Any) -> Any:
        at = len(self._choices)
        drawn = 0.999 if self._rng.random() < self._extreme else self._rng.random()
        self._choices.append(self._shared[at] if at < len(self._shared) else drawn)
        return options[int(self._choices[-1] * len(options))]

    def _text(self, items: Any) -> str:
        return "".join(self._item(kind.name, argument) for kind, argument in items)

    def _item(self, kind: str, argument: Any) -> str:
        match kind:
            case "LITERAL":
                return chr(argument)
            case "ANY" | "NOT_LITERAL":
                return str(self._pick(_ANY[:9].replace(chr(argument or 0), "")))
            case "IN":
                return self._member(argument)
            case "BRANCH":
                return self._text(self._pick(argument[1]))
            case "SUBPATTERN":
                self._groups[argument[0]] = self._text(argument[3])
                return self._groups[argument[0]]
            case "ATOMIC_GROUP":
                return self._text(argument)
            case "AT" if argument.name == "AT_END":  # It is often forgotten that `$` matches before a last newline.
                return "\n" if self._rng.random() < 0.08 else ""
            case "GROUPREF":
                return self._groups.get(argument, "")
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT" if len(self._choices) < 10 * _LONGEST:
                least, most, items = argument
                count = self._pick((0, 0, 0, 1, 1, 1, 2, most - least if most < 70 else self._pick((3, 3, 7))))
                if self._pick((True, False, False)):  # Runs such as 000 and 999 are a field's edges.
                    return self._text(items) * min(least + count, most, _LONGEST)
                return "".join(self._text(items) for _ in range(min(least + count, most, _LONGEST)))
        return ""

    def _member(self, items: Any) -> str:
        choices = [_characters(kind.name, argument) for kind, argument in items]
        if items[0][0].name == "NEGATE":
            choices = ["".join(each for each in _ANY if not any(_holds(k.name, a, each) for k, a in items))[:8]]
        return str(self._pick(self._pick(choices) or "a"))


def _characters(kind: str, argument: Any) -> str:
    if kind == "RANGE":
        first, last = argument
        return "".join(map(chr, (first, min(first + 1, last), (first + last) // 2, last)))
    if kind == "CATEGORY":
        own = _CATEGORIES.get(argument.name.rpartition("_")[2], "a")
        return "".join(each for each in "a1 -." if each not in own) if "_NOT_" in argument.name else own
    return chr(argument) if kind == "LITERAL" else ""


def _holds(kind: str, argument: Any, character: str) -> bool:
    return (
        bool(argument[0] <= ord(character) <= argument[1])
        if kind == "RANGE"
        else character in _characters(kind, argument)
    )
