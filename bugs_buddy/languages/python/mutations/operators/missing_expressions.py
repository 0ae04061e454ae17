"""Repairs that add something around an expression: a negation, a test, a term or a call."""

import ast

from bugs_buddy.languages.python.mutations.mutation_site import Edits, MutationSite
from bugs_buddy.languages.python.mutations.operators.base import (
    is_condition,
    is_read,
    repair_operator,
    wide_repair_operator,
)
from bugs_buddy.languages.python.mutations.precedence import ATOM, COMPARISON, NOT, PRODUCT, SUM, precedence_of
from bugs_buddy.languages.python.mutations.syntax import name_of

_Value = ast.Name | ast.Attribute | ast.Call | ast.BinOp | ast.Subscript
_SYMBOLS = (("+", SUM), ("-", SUM), ("*", PRODUCT), ("//", PRODUCT), ("/", PRODUCT), ("%", PRODUCT))


def _is_used_value(site: MutationSite, node: ast.expr) -> bool:
    return is_read(site, node) and not is_condition(site, node) and not isinstance(site.parents[node], ast.Expr)


@repair_operator("operator", "truthiness", when=is_condition)
def negate_or_test_for_none(site: MutationSite, node: ast.expr) -> Edits:
    operand = node.operand if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not) else node
    if operand is node and not isinstance(node, ast.Compare | ast.Constant):
        yield site.replace(node, f"not {site.text(node, NOT)}", NOT, cost=1.5)
    if isinstance(operand, ast.Name | ast.Attribute | ast.Subscript | ast.Call):
        test = "is not None" if operand is node else "is None"
        yield site.replace(node, f"{site.text(operand)} {test}", COMPARISON, cost=1).of_kind("truthiness")


@repair_operator("missing call", "off by one", "copy", when=_is_used_value)
def adjust_value(site: MutationSite, node: _Value) -> Edits:
    parent, text = site.parents[node], site.text(node)
    if isinstance(parent, ast.Attribute | ast.Subscript) and node is parent.value:
        return
    if not (isinstance(parent, ast.BinOp) and precedence_of(parent) == SUM) and not text.endswith(("+ 1", "- 1")):
        cost = 2.2 if isinstance(parent, ast.BinOp | ast.Compare) or text.isupper() else 1.4
        for sign in "+-":
            yield site.replace(node, f"{site.text(node, SUM)} {sign} 1", SUM, cost=cost).of_kind("off by one")
    calls = [] if isinstance(node, ast.Attribute) else ["abs({})", "max({}, 0)"]
    if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
        yield site.replace(node, f"{text}.copy()", cost=1.5).of_kind("copy")
        calls += ["list({})", "sorted({})", "{}.lower()", "{}.strip()", "{}[::-1]", "len({})"]
    if isinstance(parent, ast.Return | ast.Assign):
        calls += ["round({})", "int({})"]
        calls += [f"{limit}({{}}, {name})" for limit in ("min", "max") for name in site.parameters]
    yield from (site.replace(node, each.replace("{}", text), cost=3) for each in calls)


@wide_repair_operator("missing call", when=lambda site, node: site.in_body and _is_used_value(site, node))
def add_call(site: MutationSite, node: _Value) -> Edits:
    whole, text, parent = site.text(node, ATOM), site.text(node), site.parents[node]
    choices = [(f"{whole}.{method}()", 2.6) for method in ("lower", "strip", "upper")]
    choices += [(f"{name}({text})", 2.6) for name in sorted(site.module.unused_names)]
    if node is getattr(parent, "iter", None):
        choices += [(f"{call}({text})", 2.4) for call in ("sorted", "reversed", "list")]
        choices += [(whole + ending, 2.4) for ending in ("[1:]", "[:-1]", ".items()", ".values()")]
        choices += [(whole + form.format(name), 2.8) for name in site.variables for form in ("[{}:]", "[:{}]")]
    elif isinstance(node, ast.Name) and isinstance(parent, ast.Call) and name_of(parent) != "len":
        choices += [(whole + ending, 2.6) for ending in ("[1:]", "[:-1]")]
    elif isinstance(node, ast.Call):
        choices.append((f"sorted({text})", 3))
    if node is getattr(site.statement, "value", None):
        choices += [(f"{limit}({other}, {text})", 2.8) for limit in ("min", "max") for other in site.variables]
    yield from (site.replace(node, each, cost=cost) for each, cost in choices)


@wide_repair_operator("missing term", when=lambda site, node: site.in_body and _is_used_value(site, node))
def add_term(site: MutationSite, node: _Value | ast.List | ast.ListComp) -> Edits:
    if isinstance(site.parents[node], ast.Attribute):
        return
    converted = [f"int({name})" for name in site.variables if name in site.unused]
    choices = [(term, symbol, 2.6) for term in (*site.unused_values, *converted) for symbol in _SYMBOLS]
    if node is getattr(site.statement, "value", None):
        choices += [(term, symbol, 3.2) for term in site.values for symbol in _SYMBOLS[:3]]
        # Order matters to lists and texts.
        yield from (
            site.replace(node, f"{name} + {site.text(node, PRODUCT)}", SUM, cost=3.2) for name in site.variables
        )
    elif isinstance(node, ast.Name):
        choices += [(name, symbol, 3.3) for name in site.variables for symbol in _SYMBOLS[:3]]
    for term, (symbol, precedence), cost in choices:
        yield site.replace(node, f"{site.text(node, precedence)} {symbol} {term}", precedence, cost=cost)
