"""Tells a writer how to go about one bug, and where. Left to itself, a model writes the same few again and again."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from bugs_buddy.core.errors import BadInputError, quoted
from bugs_buddy.env.prompts import WRITER_INSTRUCTIONS
from bugs_buddy.factory.projects.targets import MutationTarget

RECIPES = {
    "rewrite": (
        "Rewrite {place} from its purpose, in another way, as someone would who had only its name, its docstring and "
        "its callers. Let the new version miss a case that the old one handled."
    ),
    "feature": (
        "Add a small feature that touches {place}, such as an option, a cache or a shortcut. Let it break something "
        "that worked before. Report that breakage, and not the feature, which a solver may keep or remove."
    ),
    "refactor": (
        "Refactor {place} together with code in another file: share a helper, move a responsibility, or change what "
        "one hands to the other. Let one of the places that depend on it be left slightly wrong."
    ),
}
_LARGE = 12  # In statements.


class Brief(NamedTuple):
    recipe: str
    instructions: str


def recipes_named(names: Sequence[str]) -> list[str]:
    if unknown := [name for name in names if name not in RECIPES]:
        raise BadInputError(f"There is no recipe {quoted(unknown[0])}. The recipes are: {', '.join(RECIPES)}.")
    return list(dict.fromkeys(names or RECIPES))


def brief_for(number: int, recipes: Sequence[str], targets: Sequence[MutationTarget], seed: int) -> Brief:
    """The recipes take turns. Each function comes once before any comes again, and the larger tend to come first."""
    rng, functions = Random(seed), [each for each in targets if each.part.function and each.scripts] or targets
    ordered = sorted(functions, key=lambda each: rng.expovariate(1) / min(each.part.statements, _LARGE) ** 2)
    part, recipe = ordered[number % len(ordered)].part, recipes[number % len(recipes)]
    path, line, _ = part.own[0]
    place = f"`{part.function.name}` in {path}" if part.function else f"the code at {path}:{line}"
    return Brief(recipe, f"{WRITER_INSTRUCTIONS}\n\n{RECIPES[recipe].format(place=place)}")
