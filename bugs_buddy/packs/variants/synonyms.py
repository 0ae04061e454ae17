"""Picks other names that a person might have chosen. Each line of `synonyms.txt` is a word and its synonyms."""

from __future__ import annotations

import builtins
import keyword
import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

from bugs_buddy.packs.variants.rewriting import stable_hash

Role = Literal["item", "value", "function", "state"]
"""What a name stands for: a loop's variable, another local, a function, or an attribute or global."""
WORD = re.compile(r"\w+")
PRIVATE_WORD = re.compile(r"(?<!\w)_\w+")
_RESERVED = frozenset({*keyword.kwlist, *keyword.softkwlist, *dir(builtins), "self", "cls"})
_QUALIFIED: dict[Role, tuple[str, ...]] = {
    "item": ("each_{}", "this_{}", "cur_{}"),
    "value": ("this_{}", "cur_{}"),
    "function": ("{}_impl", "{}_helper"),
    "state": ("own_{}",),
}
_ONE_KEPT_IN = 6  # Some names stay by chance, so that one which has to stay gives nothing away.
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
    """Yields groups of other names, the most natural group first."""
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


@lru_cache(4096)
def _spellings(name: str, role: Role) -> list[list[str]]:
    """Returns those groups with the name's leading underscores and case."""
    bare = name.lstrip("_")
    if not (bare.islower() or bare.isupper()):
        return []
    groups = (
        [name.removesuffix(bare) + (each.upper() if bare.isupper() else each) for each in choices]
        for choices in _alternatives(bare, role)
    )
    return [[each for each in group if each not in _RESERVED] for group in groups]


def another_name(name: str, role: Role, is_taken: Callable[[str], bool], *key: object) -> str:
    """Returns a free name with the same leading underscores and case, or `name` itself. `key` seeds the choice."""
    groups = _spellings(name, role)
    if not any(groups) or stable_hash(*key, name) % _ONE_KEPT_IN == 0:
        return name
    for rank, choices in enumerate(groups):
        free = [each for each in choices if not is_taken(each)]
        if free and (rank == 0 or stable_hash(*key, name, "qualified") % 2):
            return min(free, key=lambda each: stable_hash(*key, name, each))
    return name
