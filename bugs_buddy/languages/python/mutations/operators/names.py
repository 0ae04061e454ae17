"""Operators that put one variable, attribute or key in the place of another."""

import ast
from collections.abc import Iterable
from functools import lru_cache

from bugs_buddy.languages.python.mutations.module import Module
from bugs_buddy.languages.python.mutations.mutation_site import Edits, MutationSite
from bugs_buddy.languages.python.mutations.operators.base import (
    bug_operator,
    is_not_called,
    is_read,
    repair_operator,
    wide_repair_operator,
)
from bugs_buddy.languages.python.mutations.syntax import CONSTRUCTORS, name_of, stored_in
from bugs_buddy.languages.python.mutations.type_inference import are_opposites
from bugs_buddy.languages.python.statements import FUNCTIONS

_MOST_PLANTED, _MOST_TRIED = 2, 12  # Of other names, in one place.


@bug_operator("wrong variable", when=is_read)
def confuse_variables(site: MutationSite, node: ast.Name) -> Edits:
    if site.function:
        for cost, other in _most_confusable(site, node.id, _variables_like(site, node)):
            yield site.rewrite(node, other, cost=cost)


@bug_operator("wrong attribute", when=is_not_called)
def confuse_attributes(site: MutationSite, node: ast.Attribute) -> Edits:
    is_assigned = isinstance(node.ctx, ast.Store) and not isinstance(site.parents[node], ast.AugAssign)
    if is_assigned and (not site.function or site.function.name in CONSTRUCTORS):
        return
    for cost, other in _most_confusable(site, f".{node.attr}", (f".{each}" for each in _attributes_like(site, node))):
        yield site.rename(node, node.attr, other[1:], cost=cost + 0.3 if is_assigned else cost)


@bug_operator("wrong key", when=is_read)
def confuse_keys(site: MutationSite, node: ast.Subscript) -> Edits:
    match node:
        case ast.Subscript(ast.Name() | ast.Attribute() as table, ast.Constant(str(key)) as index):
            quote = site.text(index)[-1]
            others = [each for each in _keys(site.module)[name_of(table)] if each != key and each.isidentifier()]
            for other in sorted(others, key=lambda each: not are_opposites(each, key))[:_MOST_PLANTED]:
                yield site.rewrite(index, quote + other + quote, cost=1.2 if are_opposites(other, key) else 2)


def _most_confusable(site: MutationSite, key: str, others: Iterable[str]) -> list[tuple[float, str]]:
    rated = [(cost, each) for each in others if each != key and (cost := site.types.cost_of_confusing(key, each))]
    return sorted(rated, key=lambda pair: pair[0])[:_MOST_PLANTED]


def _variables_like(site: MutationSite, node: ast.Name) -> list[str]:
    loops = [loop for each in site.module.ancestors(node) for loop in getattr(each, "generators", ())]
    inner = [name for loop in loops if node not in ast.walk(loop) for name in stored_in(loop.target)]
    variables, constants = dict.fromkeys(inner + site.assigned), site.module.constants
    if node.id in ("self", "other") and {"self", "other"} <= set(site.assigned):
        return ["self", "other"] if isinstance(site.parents[node], ast.Attribute) else []
    if node.id in variables and node.id not in ("self", "cls"):
        return [name for name in variables if name not in ("self", "cls") and name.strip("_")]
    return [name for name in constants if name.isupper()] if node.id in constants else []


def _attributes_like(site: MutationSite, node: ast.Attribute) -> list[str]:
    owner, holder, groups = name_of(node.value), site.module.class_around(node), _data_attributes(site.module)
    if node.attr.startswith("__") and node.attr.endswith("__"):
        return []
    if node.attr.isupper():
        return [each for each in groups.get(owner, ()) if each.isupper()]
    if owner in site.module.imports:
        return []
    if owner == "self" and holder:
        names = groups.get(holder.name, [])
    else:
        classes = [group for name, group in groups.items() if name[:1].isupper() and node.attr in group]
        names = classes[0] if len(classes) == 1 else groups.get(owner, [])
    is_private, own = node.attr.startswith("_"), getattr(site.function, "name", "")
    return [each for each in names if each != own and not each.isupper() and each.startswith("_") == is_private]


@lru_cache(maxsize=4)
def _data_attributes(module: Module) -> dict[str, list[str]]:
    """Maps each class and each variable to the attributes that it is seen to have, other than its methods."""
    groups: dict[str, list[str]] = {}
    for node, parent in module.parents.items():
        if isinstance(node, ast.Attribute) and node is not getattr(parent, "func", None) and name_of(node.value):
            holder = module.class_around(node) if name_of(node.value) == "self" else None
            groups.setdefault(holder.name if holder else name_of(node.value), []).append(node.attr)
        elif isinstance(parent, ast.ClassDef):
            if isinstance(node, FUNCTIONS) and "property" in map(name_of, node.decorator_list):
                groups.setdefault(parent.name, []).append(node.name)
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                groups.setdefault(parent.name, []).extend(stored_in(node))
    return {owner: [n for n in dict.fromkeys(names) if not n.endswith("__")] for owner, names in groups.items()}


@lru_cache(maxsize=4)
def _keys(module: Module) -> dict[str, dict[str, None]]:
    """Maps the name of each table to the strings that it is indexed with."""
    groups: dict[str, dict[str, None]] = {}
    for node in module.parents:
        match node:
            case ast.Subscript(table, ast.Constant(str(key))):
                groups.setdefault(name_of(table), {})[key] = None
    return groups


@repair_operator("variable", when=is_not_called)
def change_variable(site: MutationSite, node: ast.Name) -> Edits:
    if node.id in site.variables:
        cost = 1.6 if isinstance(node.ctx, ast.Load) else 2.5
        yield from (site.replace(node, other, cost=cost) for other in site.variables)
    elif node.id.isupper():
        assignments = (each for each in site.module.tree.body if isinstance(each, ast.Assign | ast.AnnAssign))
        names = [n.id for each in assignments for n in ast.walk(each) if isinstance(n, ast.Name) and n.id.isupper()]
        yield from (site.replace(node, name, cost=1.6) for name in names[:_MOST_TRIED])


@repair_operator("attribute", when=is_not_called)
def change_attribute(site: MutationSite, node: ast.Attribute) -> Edits:
    siblings = (each for group in _attribute_groups(site.module) if node.attr in group for each in group)
    others = [each for each in dict.fromkeys(siblings) if each != node.attr]
    yield from (site.rename(node, node.attr, other, cost=1.6) for other in others[:_MOST_TRIED])


@lru_cache(maxsize=4)
def _attribute_groups(module: Module) -> list[dict[str, None]]:
    """Returns the attributes that are used on each variable, methods included, and the fields of each class."""
    groups: dict[object, dict[str, None]] = {}
    for node in module.parents:
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            groups.setdefault(node.value.id, {})[node.attr] = None
        elif isinstance(node, ast.ClassDef):
            targets = [getattr(each, "target", None) or getattr(each, "targets", [None])[0] for each in node.body]
            groups[node] = dict.fromkeys(each.id for each in targets if isinstance(each, ast.Name))
    return list(groups.values())


@wide_repair_operator("variable", when=is_read)
def use_any_value(site: MutationSite, node: ast.Name | ast.Attribute) -> Edits:
    yield from (site.replace(node, other, cost=2.6) for other in site.values)
    if isinstance(node, ast.Name):
        yield from other_constants(site, node)


@wide_repair_operator("variable", when=is_read)
def use_variable(site: MutationSite, node: ast.Call | ast.Subscript) -> Edits:
    """A value may be worked out again, and wrongly, where a variable already holds it."""
    if not isinstance(site.parents[node], ast.Expr):
        yield from (site.replace(node, name, cost=3) for name in site.variables)


@wide_repair_operator("attribute", when=is_not_called)
def name_attribute_after_variable(site: MutationSite, node: ast.Attribute) -> Edits:
    """The right attribute may be named only in another file, and a variable often has the same name."""
    yield from (site.rename(node, node.attr, name, cost=2.6) for name in site.variables)


def other_constants(site: MutationSite, node: ast.Name) -> Edits:
    for name in [each for each in site.module.top_level_names if each.isupper()][:_MOST_TRIED]:
        yield site.replace(node, name, cost=1.6 if node.id.isupper() else 2.8).of_kind("variable")
