"""Other names that a person might have chosen. Each line of `synonyms.txt` is a word and what can stand for it."""

from __future__ import annotations

import builtins
import keyword
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Literal

from bugs_buddy.packs.variants.splicing import draw

Role = Literal["item", "value", "function", "state"]
WORD = re.compile(r"\w+")
PRIVATE_WORD = re.compile(r"(?<!\w)_\w+")
_RESERVED = frozenset({*keyword.kwlist, *keyword.softkwlist, *dir(builtins), "self", "cls"})
_QUALIFIED: dict[Role, tuple[str, ...]] = {
    "item": ("each_{}", "this_{}", "cur_{}"),
    "value": ("this_{}", "cur_{}"),
    "function": ("{}_impl", "{}_helper"),
    "state": ("own_{}",),
}
_ONE_KEPT_IN = 6  # So that a name which has to stay says nothing.
_NOUN = re.compile(r"(?!this|cur)[a-z]{3,12}(?<!ed)")


@cache
def _synonyms() -> dict[str, list[str]]:
    rows = [line.split() for line in Path(__file__).with_name("synonyms.txt").read_text("utf-8").splitlines()]
    table = {word: others for word, *others in rows}
    for word, *others in rows:
        for other in others if len(word) > 1 else ():
            table.setdefault(other, [word])
    plurals = {_plural(word): [*map(_plural, others)] for word, others in table.items() if len(word) > 2}
    return plurals | table


def _plural(word: str) -> str:
    if re.search("[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")


def _alternatives(name: str, role: Role) -> Iterator[list[str]]:
    """The more natural first."""
    words = name.lower().split("_")
    yield [
        "_".join([*words[:at], other, *words[at + 1 :]])
        for at, word in enumerate(words)
        if len(word) > 1 or len(words) == 1
        for other in _synonyms().get(word, ())
        if other not in words
    ]
    if _NOUN.fullmatch(name):
        yield [each.format(name) for each in _QUALIFIED[role] if not name.endswith("s") or "{}_" in each]


def another_name(name: str, role: Role, is_taken: Callable[[str], bool], *key: object) -> str:
    """It has the same leading underscores and case, and may be `name` itself."""
    bare = name.lstrip("_")
    if not (bare.islower() or bare.isupper()) or draw(*key, name) % _ONE_KEPT_IN == 0:
        return name
    for rank, choices in enumerate(_alternatives(bare, role)):
        spelled = [name.removesuffix(bare) + (each.upper() if bare.isupper() else each) for each in choices]
        free = [each for each in spelled if each not in _RESERVED and not is_taken(each)]
        if free and (rank == 0 or draw(*key, name, "qualified") % 2):
            return min(free, key=lambda each: draw(*key, name, each))
    return name
