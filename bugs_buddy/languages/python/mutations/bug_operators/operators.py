"""Slips in arithmetic and logic."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator

from bugs_buddy.languages.python.mutations.bug_operators.facts import name_of
from bugs_buddy.languages.python.mutations.bug_operators.kinship import kinship_of
from bugs_buddy.languages.python.mutations.bug_operators.spot import Spot
from bugs_buddy.languages.python.mutations.expressions import OPERATORS, is_condition, regroupings, swapped
from bugs_buddy.languages.python.mutations.site import COMPARISON, PRODUCT, SUM, Mutation, binding

CACHE = re.compile(r"cache|memo|dirty|stale|invalidat", re.IGNORECASE)
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_NOT = 3


def operator_slips(spot: Spot, node: ast.expr) -> Iterator[Mutation]:
    match node:
        case ast.BinOp():
            yield from _arithmetic(spot, node)
        case ast.Compare():
            yield from _comparison(spot, node)
        case ast.BoolOp():
            yield from _connective(spot, node)
        case ast.UnaryOp(ast.Not(), ast.BoolOp(operator, values) as both):
            if not any(isinstance(each, ast.Compare | ast.UnaryOp) for each in values):
                text = _word(operator).join(f"not {spot.text(each, _NOT)}" for each in values)
                yield spot.rewrite(node, text, "wrong grouping", 1.2, binding(both))
        case ast.UnaryOp(ast.USub(), operand) if not isinstance(operand, ast.Constant):
            yield spot.keep_only(node, operand, "wrong operator", 1.5)
        case ast.IfExp(_, body, orelse):
            for kept in (body, orelse):
                if not isinstance(kept, ast.Constant):
                    yield spot.keep_only(node, kept, "dropped branch", 1.3)
            yield from _default_by_truth(spot, node)
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            yield from _unfiltered(spot, node.generators[-1])
    yield from _one_more_or_less(spot, node)
    if is_condition(spot, node):
        yield from _none_for_empty(spot, node)


def is_textual(spot: Spot, node: ast.expr) -> bool:
    """Whether it is known to be something other than a number."""
    return kinship_of(spot.module, spot.outer).sort_of(node) not in ("", "number")


def _arithmetic(spot: Spot, node: ast.BinOp) -> Iterator[Mutation]:
    left, right, operator = node.left, node.right, node.op
    is_sum, is_text = binding(node) == SUM, is_textual(spot, left) or is_textual(spot, right)
    if isinstance(operator, ast.Pow | ast.MatMult) or (is_text and isinstance(operator, ast.Mod)):
        return
    if isinstance(operator, ast.BitOr) and not spot.function and not name_of(left).isupper():  # A union of types.
        return
    if is_sum and spot.text(right) == "1":
        yield spot.keep_only(node, left, "off by one", 1)
    elif is_sum or isinstance(operator, ast.Mod | ast.BitOr | ast.BitAnd):
        yield spot.keep_only(node, left, "dropped term", 1.4)
    elif not is_text and not isinstance(left, ast.Constant):
        is_scale = isinstance(right, ast.Constant) or name_of(right).isupper()
        yield spot.keep_only(node, left, "wrong unit" if is_scale else "dropped term", 1.5 if is_scale else 1.8)
    if is_text and isinstance(operator, ast.Add):
        if not any(isinstance(each, ast.Constant | ast.BinOp) for each in (left, right)):
            yield _swapped_operands(spot, node, 1.8)
    elif not (is_text and isinstance(operator, ast.Sub | ast.Mult)):
        oddity = {ast.Div: 1.2, ast.FloorDiv: 1.5, ast.Mult: 2.5, ast.Mod: 2.2}.get(type(operator), 1.7)
        yield spot.replace_between(left, right, OPERATORS[type(operator)][0], "wrong operator", oddity)
    if isinstance(operator, ast.Sub | ast.Div) and all(name_of(each) for each in (left, right)):
        yield _swapped_operands(spot, node, 1.6)
    for inner in (left, right) if not is_text else ():
        if isinstance(inner, ast.BinOp) and _grouping_matters(node, inner):
            text, binds = list(regroupings(spot, node))[0 if inner is right else -1]
            is_forgotten = text.count("(") < spot.text(node).count("(")
            yield spot.rewrite(node, text, "wrong grouping", 1 if is_forgotten else 1.6, binds)
    if rounded_up := re.fullmatch(r"\((.+) \+ (.+) - 1\) // \2|-\(-(.+) // (.+)\)", spot.text(node)):
        text = " // ".join(filter(None, rounded_up.groups()))
        yield spot.rewrite(node, text, "off by one", 1, PRODUCT)


def _swapped_operands(spot: Spot, node: ast.BinOp, oddity: float) -> Mutation:
    slip = swapped(spot, node.left, node.right)
    return spot.splice(slip.start, slip.end, slip.text, "swapped arguments", oddity)


def _grouping_matters(node: ast.BinOp, inner: ast.BinOp) -> bool:
    first = inner.op if inner is node.left else node.op
    if isinstance(inner.op, ast.Pow) or isinstance(first, ast.BitOr | ast.BitAnd):
        return False
    is_floor = any(isinstance(each.op, ast.FloorDiv | ast.Mod) for each in (node, inner))
    return binding(inner) != binding(node) or is_floor or not isinstance(first, ast.Add | ast.Mult)


def _comparison(spot: Spot, node: ast.Compare) -> Iterator[Mutation]:
    operands = [node.left, *node.comparators]
    for operator, (left, right) in zip(node.ops, itertools.pairwise(operands), strict=True):
        others = OPERATORS[type(operator)]
        is_size_against_zero = name_of(left) == "len" and spot.text(right) == "0"
        if isinstance(operator, _ORDERINGS) and not is_size_against_zero:
            yield spot.replace_between(left, right, others[0], "boundary", 1)
            if len(operands) == 2:
                yield spot.replace_between(left, right, others[1], "wrong operator", 2.5)
                if isinstance(operator, ast.LtE | ast.GtE):
                    yield spot.replace_between(left, right, "==", "wrong operator", 1.4)
        elif isinstance(operator, ast.Eq | ast.NotEq) and len(operands) == 2:
            sorts = {kinship_of(spot.module, spot.outer).sort_of(each) for each in operands}
            for other in others[1:] if "number" in sorts and not is_size_against_zero else ():
                yield spot.replace_between(left, right, other, "wrong operator", 1.5)
    if len(operands) == 3 and all(isinstance(each, _ORDERINGS) for each in node.ops):
        (start, end), (first, last) = spot.module.span(node), spot.module.span(operands[1])
        for text in (spot.module.text[first:end], spot.module.text[start:last]):
            if not re.match(r"-?\d", text):
                yield spot.rewrite(node, text, "dropped condition", 1.2, COMPARISON)
    if (tested := _tested_for_none(node)) and is_condition(spot, node):
        is_absent = isinstance(node.ops[0], ast.Is)
        text, binds = (f"not {spot.text(tested, _NOT)}", _NOT) if is_absent else (spot.text(tested), binding(tested))
        yield spot.rewrite(node, text, "truthiness", 1, binds)
    elif isinstance(node.ops[0], ast.In | ast.NotIn) and len(operands) == 2 and is_condition(spot, node):
        text = f"{spot.text(operands[1])}.get({spot.text(node.left)})"
        is_absent = isinstance(node.ops[0], ast.NotIn)
        if kinship_of(spot.module, spot.outer).sort_of(operands[1]) == "dict":
            yield spot.rewrite(node, "not " * is_absent + text, "truthiness", 1.3, _NOT if is_absent else PRODUCT)


def _tested_for_none(node: ast.expr) -> ast.expr | None:
    match node:
        case ast.Compare(left, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
            return left
    return None


def _default_by_truth(spot: Spot, node: ast.IfExp) -> Iterator[Mutation]:
    tested = _tested_for_none(node.test)
    for given, default in ((node.body, node.orelse), (node.orelse, node.body)):
        if tested and spot.text(given) == spot.text(tested):
            yield spot.rewrite(node, f"{spot.text(given, 2)} or {spot.text(default, 2)}", "truthiness", 1, 1)


def _none_for_empty(spot: Spot, node: ast.expr) -> Iterator[Mutation]:
    tested = node.operand if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not) else node
    if isinstance(tested, ast.Name) and kinship_of(spot.module, spot.outer).may_be_none(tested.id):
        test = "is not None" if tested is node else "is None"
        yield spot.rewrite(node, f"{tested.id} {test}", "truthiness", 1.4, COMPARISON)


def _word(operator: ast.boolop) -> str:
    return " and " if isinstance(operator, ast.And) else " or "


def _connective(spot: Spot, node: ast.BoolOp) -> Iterator[Mutation]:
    values, level, word = node.values, binding(node), _word(node.op)
    is_test = is_condition(spot, node) or any(isinstance(each, ast.Compare | ast.UnaryOp) for each in values)
    if not is_test:
        if len(values) == 2 and isinstance(node.op, ast.Or):
            yield spot.keep_only(node, values[0], "dropped branch", 1.5)
        return
    other = _word(ast.Or() if isinstance(node.op, ast.And) else ast.And())
    is_nested = isinstance(spot.parents[node], ast.BoolOp) or any(isinstance(each, ast.BoolOp) for each in values)
    if len(values) == 2 and not is_nested:
        subjects = {spot.text(each.left) if isinstance(each, ast.Compare) else each for each in values}
        if len(subjects) == 2:  # `x < 0 and x > 9` can be seen to be wrong.
            yield spot.replace_between(values[0], values[1], other.strip(), "wrong operator", 1.5)
    gaps = [spot.module.text[spot.module.span(a)[1] : spot.module.span(b)[0]] for a, b in itertools.pairwise(values)]
    joint = gaps[0].strip("()") if all("\n" in each and "#" not in each for each in gaps) else word
    for dropped in values:
        kept = [each for each in values if each is not dropped]
        kind = "stale cache" if CACHE.search(spot.text(node)) else "dropped condition"
        if len(kept) == 1:
            yield spot.keep_only(node, kept[0], kind, 1.1)
        else:
            yield spot.rewrite(node, joint.join(_as_written(spot, each, level) for each in kept), kind, 1, level)
    if isinstance(node.op, ast.And) and any(isinstance(each, ast.BoolOp) for each in values):
        yield spot.rewrite(node, word.join(spot.text(each) for each in values), "wrong grouping", 1.3, 1)


def _as_written(spot: Spot, node: ast.expr, least: int) -> str:
    start, end = spot.module.span(node)
    is_wrapped = spot.module.text[start - 1] + spot.module.text[end : end + 1] == "()"
    return f"({spot.text(node)})" if is_wrapped else spot.text(node, least)


def _unfiltered(spot: Spot, loop: ast.comprehension) -> Iterator[Mutation]:
    if len(loop.ifs) == 1:
        yield spot.splice(
            spot.module.span(loop.iter)[1], spot.module.span(loop.ifs[0])[1], "", "dropped condition", 1.1
        )


def _one_more_or_less(spot: Spot, node: ast.expr) -> Iterator[Mutation]:
    """Only where people do write `+ 1` and `- 1`: at the ends of ranges and slices, and after `len`."""
    parent = spot.parents.get(node)
    if not isinstance(node, ast.Name | ast.Attribute | ast.Call) or node is getattr(parent, "func", None):
        return
    is_size = isinstance(node, ast.Call) and name_of(node) == "len"
    if isinstance(parent, ast.Slice) and node is not parent.step:
        signs = "+" if node is parent.lower else "+-"
    elif isinstance(parent, ast.Call) and name_of(parent) == "range" and node in parent.args[:2]:
        signs = "+" if node is not parent.args[:2][-1] else "-" if is_size else "+-"
    elif is_size and isinstance(parent, ast.Compare) and isinstance(parent.ops[0], _ORDERINGS):
        signs = "" if any(isinstance(each, ast.Constant) for each in (parent.left, *parent.comparators)) else "-"
    else:
        return
    yield from (spot.rewrite(node, f"{spot.text(node)} {sign} 1", "off by one", 1.4, SUM) for sign in signs)
