"""Operators on assignments, and on calls whose result is thrown away."""

import ast

from bugs_buddy.languages.python.mutations.mutation_site import Edits, MutationSite
from bugs_buddy.languages.python.mutations.operators.arithmetic import SYMBOL_SWAPS
from bugs_buddy.languages.python.mutations.operators.base import bug_operator, in_body, on_own_lines, repair_operator
from bugs_buddy.languages.python.mutations.precedence import ATOM, SUM
from bugs_buddy.languages.python.mutations.syntax import name_of, stored_in
from bugs_buddy.languages.python.mutations.type_inference import are_opposites


@bug_operator("wrong operator", when=in_body)
def break_update(site: MutationSite, node: ast.AugAssign) -> Edits:
    if isinstance(node.op, ast.Add | ast.BitOr) and not isinstance(node.value, ast.Constant):
        yield site.replace_operator(node.target, node.value, "=", cost=1.2)
    if isinstance(node.op, ast.Add | ast.Sub) and site.types.may_be_numbers(node.target, node.value):
        yield site.replace_operator(node.target, node.value, f"{SYMBOL_SWAPS[type(node.op)][0]}=", cost=2)


@bug_operator("missing copy", when=in_body)
def extend_in_place(site: MutationSite, node: ast.Assign) -> Edits:
    match node:
        case ast.Assign([ast.Name(name)], ast.BinOp(ast.Name(same), ast.Add(), ast.List() as more)) if name == same:
            yield site.replace(node, f"{name} += {site.text(more)}", cost=1)


@bug_operator("similar call", when=in_body)
def overwrite_entry(site: MutationSite, node: ast.Expr) -> Edits:
    match node.value:
        case ast.Call(ast.Attribute(table, "setdefault"), [key, value]):
            yield site.replace(node, f"{site.text(table)}[{site.text(key)}] = {site.text(value)}", cost=1.2)


@bug_operator("swapped results", when=on_own_lines)
def swap_results(site: MutationSite, node: ast.Assign | ast.If) -> Edits:
    """Gives two neighbouring assignments, or two branches, each other's value."""
    following = next(iter(site.block[site.block.index(node) + 1 :]), None)
    match node, following:
        case ast.Assign([target], first), ast.Assign([next_target], second):
            name, needs_first = name_of(target), any(name_of(each) in stored_in(node) for each in ast.walk(second))
            if name and are_opposites(name, name_of(next_target)) and not needs_first:
                yield from _swap_values(
                    site, first, second, 2.5 if name_of(first).strip("_") == name.strip("_") else 1.6
                )
        case ast.If(_, [one], [ast.If(_, [other])] | [other]), _:
            yield from _swap_between_branches(site, one, other)
        case ast.If(_, [ast.Return() as one], []), ast.If(_, [other]) | (ast.Return() as other):
            yield from _swap_between_branches(site, one, other)


def _swap_between_branches(site: MutationSite, one: ast.stmt, other: ast.stmt) -> Edits:
    match one, other:
        case ast.Return(ast.expr() as first), ast.Return(ast.expr() as second):
            yield from _swap_values(site, first, second, 1.9)
        case ast.Assign([target], first), ast.Assign([same], second) if site.text(target) == site.text(same):
            yield from _swap_values(site, first, second, 1.9)


def _swap_values(site: MutationSite, first: ast.expr, second: ast.expr, cost: float) -> Edits:
    is_alike = type(first) is type(second) and site.types.of(first) == site.types.of(second)
    if is_alike and "\n" not in site.text(first) + site.text(second):
        yield site.swap(first, second, cost=cost)


@repair_operator("operator", "copy", when=in_body)
def change_update(site: MutationSite, node: ast.AugAssign) -> Edits:
    for symbol in (*SYMBOL_SWAPS.get(type(node.op), ()), ""):
        yield site.replace_operator(node.target, node.value, f"{symbol}=", cost=1.2 if symbol else 2)
    target, value = site.text(node.target), site.text(node.value, SUM + 1)
    rebuilt = ast.unparse(ast.BinOp(ast.Name(target), node.op, ast.Name(value)))
    yield site.replace(node, f"{target} = {rebuilt}", cost=2).of_kind("copy")


@repair_operator("update", when=lambda site, node: site.in_body and len(node.targets) == 1)
def accumulate(site: MutationSite, node: ast.Assign) -> Edits:
    (target,), value = node.targets, node.value
    yield from (site.replace_operator(target, value, each, cost=1.5) for each in ("+=", "-=", "*="))
    if isinstance(target, ast.Subscript):
        earlier = f"{site.text(target.value, ATOM)}.get({site.text(target.slice)}, 0)"
        yield site.replace(value, f"{earlier} + {site.text(value, SUM + 1)}", cost=1.2)
    if site.loops:
        for limit in ("max", "min"):
            yield site.replace(value, f"{limit}({site.text(target)}, {site.text(value)})", cost=2)


@repair_operator("missing return", "update", when=in_body)
def use_result(site: MutationSite, node: ast.Expr) -> Edits:
    if isinstance(call := node.value, ast.Call):
        yield site.replace_start("", "return ", cost=1.8)
        for name in (getattr(call.func, "value", None), *call.args[:1]):
            if isinstance(name, ast.Name) and name.id in site.variables:
                yield site.replace_start("", f"{name.id} = ", cost=1.5).of_kind("update")
