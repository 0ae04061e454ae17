"""Operators on literal numbers, flags, strings and units."""

import ast
import re

from bugs_buddy.languages.python.mutations.mutation_site import Edit, Edits, MutationSite
from bugs_buddy.languages.python.mutations.operators.base import bug_operator, repair_operator, wide_repair_operator
from bugs_buddy.languages.python.mutations.precedence import ATOM, SUM, UNARY, precedence_of
from bugs_buddy.languages.python.mutations.syntax import name_of

_SIMILAR_FACTORS: dict[float, tuple[int, ...]] = {
    7: (5,),
    12: (10,),
    24: (12, 60),
    30: (31,),
    52: (53,),
    60: (100, 3600),
    100: (1000, 10),
    180: (360,),
    255: (256,),
    256: (255,),
    360: (365, 180),
    365: (360, 366),
    1000: (1024, 100),
    1024: (1000,),
    1440: (3600,),
    3600: (60,),
    10_000: (1000, 100),
    86_400: (3600,),
    1_000_000: (1000,),
    65_535: (65_536,),
}
_SIMILAR_UNITS = {"days": "hours", "hours": "minutes", "minutes": "seconds", "seconds": "minutes", "weeks": "days"}
_SIMILAR_UNITS |= {"milliseconds": "microseconds", "microseconds": "milliseconds"}


@bug_operator("wrong constant")
def flip_flag(site: MutationSite, node: ast.Constant) -> Edits:
    parent = site.parents[node]
    if isinstance(node.value, bool) and not isinstance(parent, ast.While | ast.Compare):
        is_option = isinstance(parent, ast.keyword | ast.arguments)
        yield site.rewrite(node, str(not node.value), cost=1.5 if is_option else 2.2)


@bug_operator("wrong constant", "off by one", "wrong unit")
def break_number(site: MutationSite, node: ast.Constant) -> Edits:
    value, parent, written = node.value, site.parents[node], site.text(node)
    if not isinstance(value, int | float) or not re.fullmatch(r"[\d_]+|\d+\.\d+", written):
        return
    signed = parent if isinstance(parent, ast.UnaryOp) else node
    is_negative, user, places = signed is not node, site.parents[signed], len(written.partition(".")[2])

    def changed(other: float, kind: str, cost: float) -> Edit:
        separator = "_" if "_" in written else ""
        return site.rewrite(node, f"{other:{separator}.{places}f}", cost=cost).of_kind(kind)

    if isinstance(user, ast.Subscript):
        if value == 0 or (value == 1 and is_negative):
            yield site.rewrite(signed, "0" if value else "-1", cost=1.4)
        if value:
            yield changed(value + 1 if is_negative else value - 1, "off by one", 1.6)
    elif value in _SIMILAR_FACTORS and not isinstance(user, ast.Slice):
        yield from (changed(other, "wrong unit", 1.3) for other in _SIMILAR_FACTORS[value])
    elif isinstance(value, float) and value % 1:
        yield changed(value * 10 if value < 0.1 else value + 10**-places, "wrong constant", 1.8)
    elif isinstance(user, ast.AugAssign) or (isinstance(user, ast.BinOp) and precedence_of(user) == SUM and value == 1):
        return  # Nobody writes `count += 2` by mistake.
    elif isinstance(user, ast.Slice | ast.Compare) or name_of(user) in ("range", "enumerate", "max", "min", "round"):
        others = [other for other in (value + 1, value - 1) if other >= (1 if is_negative else 0)]
        is_equality = isinstance(user, ast.Compare) and isinstance(user.ops[0], ast.Eq | ast.NotEq)
        yield from (changed(other, "off by one", 1.9 if is_equality else 1.3) for other in others)
    elif value in (0, 1) and not is_negative:
        yield changed(1 - value, "off by one", 1.7)
    else:
        yield changed(value - 1 if value % 5 else value * 2, "wrong constant", 1.8)


@bug_operator("wrong unit")
def confuse_time_units(site: MutationSite, node: ast.Call) -> Edits:
    if name_of(node) in ("timedelta", "relativedelta"):
        for each in node.keywords:
            other, start = _SIMILAR_UNITS.get(each.arg or ""), site.span(each)[0]
            if each.arg and other and other not in [keyword.arg for keyword in node.keywords]:
                yield Edit(start, start + len(each.arg), other, cost=1.4)
    elif name_of(node) == "total_seconds" and isinstance(node.func, ast.Attribute):
        yield Edit(site.span(node.func)[1] - len("total_seconds"), site.span(node)[1], "seconds", cost=1)


@repair_operator("constant", "variable")
def change_constant(site: MutationSite, node: ast.Constant) -> Edits:
    value, same_type = node.value, type(node.value)
    choices: list[tuple[object, float]] = []
    if isinstance(value, bool):
        choices = [(not value, 1.2)]
    elif isinstance(value, int | float):
        farther = (type(value)(0), type(value)(1), value * 10, type(value)(value / 10))
        choices = [(value + 1, 1.2), (value - 1, 1.2), *((each, 2) for each in farther)]
    if same_type in (int, float, str):
        choices += [(each, 1.6) for each in _nearby_constants(site) if type(each) is same_type][:8]
    for other, cost in choices:
        yield site.replace(node, site.module.literal(other), UNARY if repr(other)[0] == "-" else ATOM, cost=cost)
    if same_type is int:
        yield from (site.replace(node, name, cost=3).of_kind("variable") for name in site.variables)
    if value == 0 and isinstance(site.statement, ast.Assign) and site.statement.value is node:  # Where a search starts.
        yield from (site.replace(node, f"{name}[0]", cost=2) for name in site.parameters)
        yield from (site.replace(node, f"float({site.module.literal(each)})", cost=2) for each in ("inf", "-inf"))


def _nearby_constants(site: MutationSite) -> list[object]:
    """Returns the distinct short constants of the postconditions and of the function."""
    nodes = [*(node for tree in site.hints.conditions for node in ast.walk(tree)), *site.parents]
    values = {repr(node.value): node.value for node in nodes if isinstance(node, ast.Constant)}
    return [value for text, value in values.items() if len(text) < 30]


@wide_repair_operator("variable")
def use_unused_value(site: MutationSite, node: ast.Constant) -> Edits:
    if isinstance(node.value, int | float | str):
        yield from (site.replace(node, other, cost=2.6) for other in site.unused_values)
