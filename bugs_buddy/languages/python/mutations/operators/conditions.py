"""Operators on comparisons, `and`, `or`, `not`, conditional expressions and tests for None."""

import ast
import itertools
import re

from bugs_buddy.languages.python.mutations.mutation_site import Edit, Edits, MutationSite
from bugs_buddy.languages.python.mutations.operators.arithmetic import ORDERINGS, SYMBOL_SWAPS, other_symbols
from bugs_buddy.languages.python.mutations.operators.base import (
    bug_operator,
    is_condition,
    repair_operator,
    wide_repair_operator,
)
from bugs_buddy.languages.python.mutations.precedence import AND, COMPARISON, LOWEST, NOT, OR, PRODUCT, precedence_of
from bugs_buddy.languages.python.mutations.syntax import CACHE_NAME, name_of


@bug_operator("wrong operator", "boundary", "dropped condition")
def break_comparison(site: MutationSite, node: ast.Compare) -> Edits:
    operands, is_chain = [node.left, *node.comparators], len(node.ops) > 1
    for operator, (left, right) in zip(node.ops, itertools.pairwise(operands), strict=True):
        others = SYMBOL_SWAPS[type(operator)]
        if name_of(left) == "len" and site.text(right) == "0":
            continue
        if isinstance(operator, ORDERINGS):
            yield site.replace_operator(left, right, others[0], cost=1).of_kind("boundary")
            if not is_chain:
                yield site.replace_operator(left, right, others[1], cost=2.5)
                if isinstance(operator, ast.LtE | ast.GtE):
                    yield site.replace_operator(left, right, "==", cost=1.4)
        elif isinstance(operator, ast.Eq | ast.NotEq) and not is_chain and "number" in map(site.types.of, operands):
            yield from (site.replace_operator(left, right, other, cost=1.5) for other in others[1:])
    if len(operands) == 3 and all(isinstance(each, ORDERINGS) for each in node.ops):
        (start, end), (first, last) = site.span(node), site.span(operands[1])
        for half in (site.module.text[first:end], site.module.text[start:last]):
            if not re.match(r"-?\d", half):
                yield site.rewrite(node, half, COMPARISON, cost=1.2).of_kind("dropped condition")


@bug_operator("truthiness", when=is_condition)
def confuse_none_with_empty(site: MutationSite, node: ast.expr) -> Edits:
    match node:
        case ast.Compare(tested, [ast.Is()], [ast.Constant(None)]):
            yield site.rewrite(node, f"not {site.text(tested, NOT)}", NOT, cost=1)
        case ast.Compare(tested, [ast.IsNot()], [ast.Constant(None)]):
            yield site.keep_only(node, tested, cost=1)
        case ast.Compare(key, [ast.In()], [table]) if site.types.of(table) == "dict":
            yield site.rewrite(node, f"{site.text(table)}.get({site.text(key)})", PRODUCT, cost=1.3)
        case ast.Compare(key, [ast.NotIn()], [table]) if site.types.of(table) == "dict":
            yield site.rewrite(node, f"not {site.text(table)}.get({site.text(key)})", NOT, cost=1.3)
        case ast.Name(name) if site.types.may_be_none(name):
            yield site.rewrite(node, f"{name} is not None", COMPARISON, cost=1.4)
        case ast.UnaryOp(ast.Not(), ast.Name(name)) if site.types.may_be_none(name):
            yield site.rewrite(node, f"{name} is None", COMPARISON, cost=1.4)


@bug_operator("dropped condition", "stale cache", "dropped branch", "wrong operator", "wrong grouping")
def break_and_or(site: MutationSite, node: ast.BoolOp) -> Edits:
    values, level, word = node.values, precedence_of(node), _word(node)
    if not is_condition(site, node) and not any(isinstance(each, ast.Compare | ast.UnaryOp) for each in values):
        if len(values) == 2 and isinstance(node.op, ast.Or):  # It gives a default.
            yield site.keep_only(node, values[0], cost=1.5).of_kind("dropped branch")
        return
    has_nested = any(isinstance(each, ast.BoolOp) for each in values)
    if len(values) == 2 and not has_nested and not isinstance(site.parents[node], ast.BoolOp):
        subjects = {site.text(each.left) if isinstance(each, ast.Compare) else each for each in values}
        if len(subjects) == 2:  # `x < 0 and x > 9` can be seen to be wrong.
            other = SYMBOL_SWAPS[type(node.op)][0]
            yield site.replace_operator(values[0], values[1], other, cost=1.5).of_kind("wrong operator")
    gaps = [site.module.text[site.span(a)[1] : site.span(b)[0]] for a, b in itertools.pairwise(values)]
    separator = gaps[0].strip("()") if all("\n" in each and "#" not in each for each in gaps) else word
    kind = "stale cache" if CACHE_NAME.search(site.text(node)) else "dropped condition"
    for dropped in values:
        kept = [each for each in values if each is not dropped]
        if len(kept) == 1:
            yield site.keep_only(node, kept[0], cost=1.1).of_kind(kind)
        else:
            texts = [f"({site.text(each)})" if site.is_parenthesized(each) else site.text(each, level) for each in kept]
            yield site.rewrite(node, separator.join(texts), level, cost=1).of_kind(kind)
    if isinstance(node.op, ast.And) and has_nested:
        yield site.rewrite(node, word.join(map(site.text, values)), OR, cost=1.3).of_kind("wrong grouping")


@bug_operator("wrong grouping")
def distribute_not(site: MutationSite, node: ast.UnaryOp) -> Edits:
    """Turns `not (a and b)` into `not a and not b`."""
    match node:
        case ast.UnaryOp(ast.Not(), ast.BoolOp(_, values) as inner):
            if not any(isinstance(each, ast.Compare | ast.UnaryOp) for each in values):
                text = _word(inner).join(f"not {site.text(each, NOT)}" for each in values)
                yield site.rewrite(node, text, precedence_of(inner), cost=1.2)


@bug_operator("dropped branch", "truthiness")
def break_conditional(site: MutationSite, node: ast.IfExp) -> Edits:
    for kept in (node.body, node.orelse):
        if not isinstance(kept, ast.Constant):
            yield site.keep_only(node, kept, cost=1.3)
    match node.test:
        case ast.Compare(tested, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
            for given, default in ((node.body, node.orelse), (node.orelse, node.body)):
                if site.text(given) == site.text(tested):
                    text = f"{site.text(given, AND)} or {site.text(default, AND)}"
                    yield site.rewrite(node, text, OR, cost=1).of_kind("truthiness")


@bug_operator("dropped condition")
def drop_filter(site: MutationSite, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> Edits:
    loop = node.generators[-1]
    if len(loop.ifs) == 1:
        yield Edit(site.span(loop.iter)[1], site.span(loop.ifs[0])[1], "", cost=1.1)


@repair_operator("operator", "boundary", "swap", "truthiness")
def change_comparison(site: MutationSite, node: ast.Compare) -> Edits:
    for operator, (left, right) in zip(node.ops, itertools.pairwise([node.left, *node.comparators]), strict=True):
        yield from other_symbols(site, operator, left, right)
    match node.ops[0], node.comparators[0]:
        case ast.In() | ast.NotIn(), right:
            yield site.swap(node.left, right, cost=1.5).of_kind("swap")
        case ast.Is() | ast.IsNot(), ast.Constant(None):
            prefix = "not " if isinstance(node.ops[0], ast.Is) else ""
            yield site.replace(node, prefix + site.text(node.left), NOT, cost=2).of_kind("truthiness")


@repair_operator("operator", "swap", "term", "truthiness")
def change_and_or(site: MutationSite, node: ast.BoolOp) -> Edits:
    for left, right in itertools.pairwise(node.values):
        yield from other_symbols(site, node.op, left, right)
        yield site.swap(left, right, cost=1.5).of_kind("swap")
    level = precedence_of(node)
    for dropped in node.values:
        text = _word(node).join(site.text(each, level) for each in node.values if each is not dropped)
        yield site.replace(node, text, level, cost=3).of_kind("term")
    if isinstance(node.op, ast.Or) and len(node.values) == 2 and not is_condition(site, node):
        given, default = (site.text(each, COMPARISON + 1) for each in node.values)
        yield site.replace(node, f"{given} if {given} is not None else {default}", LOWEST, cost=1).of_kind("truthiness")


@repair_operator("swap")
def swap_branches(site: MutationSite, node: ast.IfExp) -> Edits:
    text = f"{site.text(node.orelse, OR)} if {site.text(node.test, OR)} else {site.text(node.body)}"
    yield site.replace(node, text, LOWEST, cost=2)


@wide_repair_operator("operator")
def try_every_comparison(site: MutationSite, node: ast.Compare) -> Edits:
    if len(node.ops) == 1 and isinstance(node.ops[0], (ast.Eq, ast.NotEq, *ORDERINGS)):
        for symbol in ("==", "!=", "<", "<=", ">", ">="):
            yield site.replace_operator(node.left, node.comparators[0], symbol, cost=2.2)
    match node:
        case ast.Compare(left, [ast.Eq()], [ast.Constant(int(limit))]):  # A special case may cover its neighbour too.
            for test in (f"<= {limit + 1}", f">= {limit - 1}"):
                yield site.replace(node, f"{site.text(left, COMPARISON + 1)} {test}", COMPARISON, cost=2.4)


def _word(node: ast.BoolOp) -> str:
    return " and " if isinstance(node.op, ast.And) else " or "
