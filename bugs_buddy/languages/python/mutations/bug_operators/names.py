"""The wrong variable, attribute or key: one that is at hand and holds the same sort of value."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from functools import lru_cache

from bugs_buddy.languages.python.mutations.bug_operators.facts import facts_of, name_of
from bugs_buddy.languages.python.mutations.bug_operators.kinship import are_opposites, kinship_of
from bugs_buddy.languages.python.mutations.bug_operators.spot import Spot, stored_in
from bugs_buddy.languages.python.mutations.site import Module, Mutation
from bugs_buddy.languages.python.statements import FUNCTIONS

_MOST_RIVALS = 2


def name_slips(spot: Spot, node: ast.expr) -> Iterator[Mutation]:
    parent = spot.parents.get(node)
    if node is getattr(parent, "func", None):
        return
    match node:
        case ast.Name(name, ast.Load()) if spot.function:
            for oddity, other in _likeliest(spot, name, _variables_like(spot, node)):
                yield spot.rewrite(node, other, "wrong variable", oddity)
        case ast.Attribute(_, name, context):
            is_setup = isinstance(context, ast.Store) and not isinstance(parent, ast.AugAssign)
            if is_setup and getattr(spot.function, "name", "__init__") in ("__init__", "__post_init__", "__new__"):
                return
            end = spot.module.span(node)[1]
            for oddity, other in _likeliest(spot, f".{name}", (f".{each}" for each in _attributes_like(spot, node))):
                yield spot.splice(end - len(name), end, other[1:], "wrong attribute", oddity + 0.3 * is_setup)
        case ast.Subscript(ast.Name() | ast.Attribute() as table, ast.Constant(str(key)) as index, ast.Load()):
            quote = spot.text(index)[-1]
            others = [
                each for each in _keys(spot.module).get(name_of(table), ()) if each != key and each.isidentifier()
            ]
            for other in sorted(others, key=lambda each: not are_opposites(each, key))[:_MOST_RIVALS]:
                yield spot.rewrite(index, quote + other + quote, "wrong key", 1.2 if are_opposites(other, key) else 2)


def _likeliest(spot: Spot, key: str, others: Iterable[str]) -> list[tuple[float, str]]:
    kinship = kinship_of(spot.module, spot.outer)
    rated = [(oddity, each) for each in others if each != key and (oddity := kinship.oddity_of_mixing(key, each))]
    return sorted(rated, key=lambda pair: pair[0])[:_MOST_RIVALS]


def _variables_like(spot: Spot, node: ast.Name) -> list[str]:
    loops = [
        loop for each in spot.facts.ancestors(node) if node is not each for loop in getattr(each, "generators", ())
    ]
    inner = [name for loop in loops if node not in ast.walk(loop) for name in stored_in(loop.target)]
    if node.id in ("self", "other") and {"self", "other"} <= set(spot.bound):
        return ["self", "other"] * isinstance(spot.parents[node], ast.Attribute)
    if node.id in (*inner, *spot.bound) and node.id not in ("self", "cls"):
        return [name for name in dict.fromkeys(inner + spot.bound) if name not in ("self", "cls") and name.strip("_")]
    return [name for name in spot.facts.constants if name.isupper()] if node.id in spot.facts.constants else []


def _attributes_like(spot: Spot, node: ast.Attribute) -> list[str]:
    owner, holder = name_of(node.value), spot.facts.class_around(node)
    if node.attr.startswith("__") and node.attr.endswith("__"):
        return []
    if node.attr.isupper():
        return [each for each in _attributes(spot.module).get(owner, ()) if each.isupper()]
    if owner in spot.facts.imports:
        return []
    groups = _attributes(spot.module)
    if owner == "self" and holder:
        names = groups.get(holder.name, [])
    else:
        classes = [group for name, group in groups.items() if name[:1].isupper() and node.attr in group]
        names = classes[0] if len(classes) == 1 else groups.get(owner, [])
    is_private, own = node.attr.startswith("_"), getattr(spot.function, "name", "")
    return [each for each in names if each != own and not each.isupper() and each.startswith("_") == is_private]


@lru_cache(maxsize=4)
def _attributes(module: Module) -> dict[str, list[str]]:
    """For each class and each variable, the attributes that it is seen to have, less its methods."""
    facts = facts_of(module)
    groups: dict[str, dict[str, None]] = {}
    for node, parent in facts.parents.items():
        if isinstance(node, ast.Attribute) and node is not getattr(parent, "func", None) and name_of(node.value):
            holder = facts.class_around(node) if name_of(node.value) == "self" else None
            groups.setdefault(holder.name if holder else name_of(node.value), {})[node.attr] = None
        elif isinstance(parent, ast.ClassDef):
            is_property = isinstance(node, FUNCTIONS) and "property" in map(name_of, node.decorator_list)
            names = stored_in(node) if isinstance(node, ast.Assign | ast.AnnAssign) else []
            groups.setdefault(parent.name, {}).update(dict.fromkeys([getattr(node, "name", "")] * is_property + names))
    return {owner: [each for each in names if not each.endswith("__")] for owner, names in groups.items()}


@lru_cache(maxsize=4)
def _keys(module: Module) -> dict[str, dict[str, None]]:
    groups: dict[str, dict[str, None]] = {}
    for node in facts_of(module).parents:
        match node:
            case ast.Subscript(table, ast.Constant(str(key))):
                groups.setdefault(name_of(table), {})[key] = None
    return groups
