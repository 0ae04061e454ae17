"""Operators on arithmetic: its symbols, terms, grouping and rounding."""

import ast
import re

from bugs_buddy.languages.python.mutations.mutation_site import Edits, MutationSite
from bugs_buddy.languages.python.mutations.operators.base import bug_operator, is_not_called, repair_operator
from bugs_buddy.languages.python.mutations.precedence import PRODUCT, SUM, precedence_of
from bugs_buddy.languages.python.mutations.syntax import name_of

ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
# What each symbol is mistaken for, the likeliest first.
SYMBOL_SWAPS: dict[type, tuple[str, ...]] = {
    ast.Add: ("-", "*"),
    ast.Sub: ("+",),
    ast.Mult: ("/", "+", "//"),
    ast.Div: ("//", "*"),
    ast.FloorDiv: ("/", "%", "*"),
    ast.Mod: ("//",),
    ast.Pow: ("*",),
    ast.LShift: (">>",),
    ast.RShift: ("<<",),
    ast.BitAnd: ("|", "^"),
    ast.BitOr: ("&", "^"),
    ast.BitXor: ("|", "&"),
    ast.And: ("or",),
    ast.Or: ("and",),
    ast.Lt: ("<=", ">", ">=", "!="),
    ast.LtE: ("<", ">=", ">", "=="),
    ast.Gt: (">=", "<", "<=", "!="),
    ast.GtE: (">", "<=", "<", "=="),
    ast.Eq: ("!=", "<=", ">="),
    ast.NotEq: ("==", "<", ">"),
    ast.Is: ("is not", "=="),
    ast.IsNot: ("is", "!="),
    ast.In: ("not in",),
    ast.NotIn: ("in",),
}


@bug_operator("wrong operator", "off by one", "dropped term", "wrong unit", "swapped arguments", "wrong grouping")
def break_arithmetic(site: MutationSite, node: ast.BinOp) -> Edits:
    left, right, operator = node.left, node.right, node.op
    is_sum, is_numeric = precedence_of(node) == SUM, site.types.may_be_numbers(left, right)
    if isinstance(operator, ast.Pow | ast.MatMult) or (not is_numeric and isinstance(operator, ast.Mod)):
        return
    if isinstance(operator, ast.BitOr) and not site.function and not name_of(left).isupper():  # A union of types.
        return
    if is_sum and site.text(right) == "1":
        yield site.keep_only(node, left, cost=1).of_kind("off by one")
    elif is_sum or isinstance(operator, ast.Mod | ast.BitOr | ast.BitAnd):
        yield site.keep_only(node, left, cost=1.4).of_kind("dropped term")
    elif is_numeric and not isinstance(left, ast.Constant):
        is_scale = isinstance(right, ast.Constant) or name_of(right).isupper()
        kind, cost = ("wrong unit", 1.5) if is_scale else ("dropped term", 1.8)
        yield site.keep_only(node, left, cost=cost).of_kind(kind)
    if not is_numeric and isinstance(operator, ast.Add):
        if not any(isinstance(each, ast.Constant | ast.BinOp) for each in (left, right)):
            yield site.swap(left, right, cost=1.8).of_kind("swapped arguments")
    elif is_numeric or not isinstance(operator, ast.Sub | ast.Mult):
        cost = {ast.Div: 1.2, ast.FloorDiv: 1.5, ast.Mult: 2.5, ast.Mod: 2.2}.get(type(operator), 1.7)
        yield site.replace_operator(left, right, SYMBOL_SWAPS[type(operator)][0], cost=cost)
    if isinstance(operator, ast.Sub | ast.Div) and name_of(left) and name_of(right):
        yield site.swap(left, right, cost=1.6).of_kind("swapped arguments")
    for inner in (left, right):
        if is_numeric and isinstance(inner, ast.BinOp) and _grouping_matters(node, inner):
            text, precedence = _regrouped(site, node, inner)
            cost = 1 if text.count("(") < site.text(node).count("(") else 1.6
            yield site.rewrite(node, text, precedence, cost=cost).of_kind("wrong grouping")
    if rounded_up := re.fullmatch(r"\((.+) \+ (.+) - 1\) // \2|-\(-(.+) // (.+)\)", site.text(node)):
        yield site.rewrite(node, " // ".join(filter(None, rounded_up.groups())), PRODUCT, cost=1).of_kind("off by one")


def _grouping_matters(node: ast.BinOp, inner: ast.BinOp) -> bool:
    first = inner.op if inner is node.left else node.op
    if isinstance(inner.op, ast.Pow) or isinstance(first, ast.BitOr | ast.BitAnd):
        return False
    is_floor = any(isinstance(each.op, ast.FloorDiv | ast.Mod) for each in (node, inner))
    return precedence_of(inner) != precedence_of(node) or is_floor or not isinstance(first, ast.Add | ast.Mult)


@bug_operator("wrong operator")
def drop_minus(site: MutationSite, node: ast.UnaryOp) -> Edits:
    if isinstance(node.op, ast.USub) and not isinstance(node.operand, ast.Constant):
        yield site.keep_only(node, node.operand, cost=1.5)


@bug_operator("off by one", when=is_not_called)
def shift_by_one(site: MutationSite, node: ast.Name | ast.Attribute | ast.Call) -> Edits:
    """Adds `+ 1` or `- 1` only where people do write them: at the ends of ranges and slices, and after `len`."""
    parent, signs = site.parents.get(node), ""
    is_length = isinstance(node, ast.Call) and name_of(node) == "len"
    if isinstance(parent, ast.Slice) and node is not parent.step:
        signs = "+" if node is parent.lower else "+-"
    elif isinstance(parent, ast.Call) and name_of(parent) == "range" and node in parent.args[:2]:
        signs = "+" if node is not parent.args[:2][-1] else "-" if is_length else "+-"
    elif is_length and isinstance(parent, ast.Compare) and isinstance(parent.ops[0], ORDERINGS):
        signs = "" if any(isinstance(each, ast.Constant) for each in (parent.left, *parent.comparators)) else "-"
    yield from (site.rewrite(node, f"{site.text(node)} {sign} 1", SUM, cost=1.4) for sign in signs)


@repair_operator("operator", "term", "swap", "grouping", "rounding")
def change_arithmetic(site: MutationSite, node: ast.BinOp) -> Edits:
    left, right, level = node.left, node.right, precedence_of(node)
    yield from other_symbols(site, node.op, left, right)
    for kept, dropped in ((left, right), (right, left)):
        yield site.unwrap(node, kept, cost=1.2 if isinstance(dropped, ast.Constant) else 3.5).of_kind("term")
    if not isinstance(node.op, ast.Mult):
        text = f"{site.text(right, level)} {_symbol(node)} {site.text(left, level + 1)}"
        yield site.replace(node, text, level, cost=1.5).of_kind("swap")
    for inner in (right, left):
        if isinstance(inner, ast.BinOp):
            yield site.replace(node, *_regrouped(site, node, inner), cost=1.3).of_kind("grouping")
    division = left if isinstance(node.op, ast.Add) and ast.unparse(right) == "1" else node
    if isinstance(division, ast.BinOp) and isinstance(division.op, ast.FloorDiv):
        dividend, divisor = site.text(division.left, SUM), site.text(division.right, PRODUCT + 1)
        yield site.replace(node, f"({dividend} + {divisor} - 1) // {divisor}", PRODUCT, cost=1).of_kind("rounding")


@repair_operator("operator")
def drop_unary_operator(site: MutationSite, node: ast.UnaryOp) -> Edits:
    yield site.unwrap(node, node.operand, cost=1.5)


def other_symbols(site: MutationSite, operator: ast.AST, left: ast.expr, right: ast.expr) -> Edits:
    for rank, symbol in enumerate(SYMBOL_SWAPS.get(type(operator), ())):
        edit = site.replace_operator(left, right, symbol, cost=1 + min(rank, 2) / 2)
        yield edit.of_kind("boundary") if rank == 0 and isinstance(operator, ORDERINGS) else edit


def _regrouped(site: MutationSite, node: ast.BinOp, inner: ast.BinOp) -> tuple[str, int]:
    """Turns `a * (b + c)` into `a * b + c`, and `(a + b) * c` into `a + b * c`. Returns the text and its precedence."""
    level, inner_level = precedence_of(node), precedence_of(inner)
    if inner is node.right:
        first = f"{site.text(node.left, level)} {_symbol(node)} {site.text(inner.left, level + 1)}"
        first = f"({first})" if level < inner_level else first
        return f"{first} {_symbol(inner)} {site.text(inner.right, inner_level + 1)}", inner_level
    last = f"{site.text(inner.right, level)} {_symbol(node)} {site.text(node.right, level + 1)}"
    last = f"({last})" if level <= inner_level else last
    return f"{site.text(inner.left, inner_level)} {_symbol(inner)} {last}", inner_level


def _symbol(node: ast.BinOp) -> str:
    return ast.unparse(ast.BinOp(ast.Name("a"), node.op, ast.Name("b")))[2:-2]
