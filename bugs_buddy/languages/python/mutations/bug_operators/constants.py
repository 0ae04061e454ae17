"""Slips in literals: numbers, units, flags, patterns and tables."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator

from bugs_buddy.languages.python.mutations.bug_operators.facts import name_of
from bugs_buddy.languages.python.mutations.bug_operators.operators import CACHE
from bugs_buddy.languages.python.mutations.bug_operators.spot import Spot
from bugs_buddy.languages.python.mutations.site import SUM, Mutation, binding

_UNITS: dict[float, tuple[int, ...]] = {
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
_REGEX_CALLS = frozenset({"compile", "match", "fullmatch", "search", "sub", "subn", "split", "findall", "finditer"})
_REGEX_SLIPS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        *((r"(?<=[\])dws.])\+(?![?+])", "*"), (r"(?<=[\])dws.])\*(?![?+])", "+"), (r"(?<=[\]dws])\+(?![?+])", "")),
        *((r"(?<=[\])\w*+])\?", ""), (r"(?<!\\)\$(?=['\"]+$)", ""), (r"(?<=['\"])\^", ""), (r"\\b", "")),
        *((r"(?<=a-z)A-Z|A-Z(?=a-z)|(?<=a-f)A-F", ""), (r"(?<=[zZ])(0-9|\\d)", ""), (r"(?<=\[)0(?=-9\])", "1")),
        *((r"(?<=\[)1(?=-9\])", "0"), (r"(?<=-[9zZ])[_.-](?=[_.-]*\])", ""), (r"(?<=\{\d),\d*(?=\})", "")),
    )
]
_MOST_ITEMS = 6


def constant_slips(spot: Spot, node: ast.expr) -> Iterator[Mutation]:
    match node:
        case ast.Constant(bool(value)):
            if not isinstance(spot.parents[node], ast.While | ast.Compare):
                is_setting = isinstance(spot.parents[node], ast.keyword | ast.arguments)
                yield spot.rewrite(node, str(not value), "wrong constant", 1.5 if is_setting else 2.2)
        case ast.Constant(int() | float() as value):
            yield from _number(spot, node, value)
        case ast.Constant(str() | bytes()) if _is_pattern(spot, node):
            yield from _pattern(spot, node)
        case ast.Call(keywords=keywords) if name_of(node) in ("timedelta", "relativedelta"):
            for each in keywords:
                other, start = _SIMILAR_UNITS.get(each.arg or ""), spot.module.span(each)[0]
                if each.arg and other and other not in [keyword.arg for keyword in keywords]:
                    yield spot.splice(start, start + len(each.arg), other, "wrong unit", 1.4)
        case ast.Tuple(items, ast.Load()) | ast.List(items, ast.Load()) | ast.Set(items) if len(items) > 1:
            yield from _fewer_items(spot, node, items)


def _number(spot: Spot, node: ast.Constant, value: float) -> Iterator[Mutation]:
    parent, written = spot.parents[node], spot.text(node)
    if not re.fullmatch(r"[\d_]+|\d+\.\d+", written):
        return
    is_negative = isinstance(parent, ast.UnaryOp)
    user = spot.parents[parent] if is_negative else parent

    def changed(other: float, kind: str, oddity: float) -> Mutation:
        places = len(written.partition(".")[2])
        return spot.rewrite(node, f"{other:{'_' * ('_' in written)}.{places}f}", kind, oddity)

    if isinstance(user, ast.Subscript):
        if value in (0, 1) and (is_negative or not value):
            yield spot.rewrite(
                parent if isinstance(parent, ast.UnaryOp) else node, "0" if value else "-1", "wrong constant", 1.4
            )
        if value:
            yield changed(value + 1 if is_negative else value - 1, "off by one", 1.6)
    elif value in _UNITS and not isinstance(user, ast.Slice):
        yield from (changed(other, "wrong unit", 1.3) for other in _UNITS[value])
    elif isinstance(value, float) and value % 1:
        step = 10 ** -len(written.partition(".")[2])
        yield changed(value * 10 if value < 0.1 else value + step, "wrong constant", 1.8)
    elif isinstance(user, ast.AugAssign) or (isinstance(user, ast.BinOp) and binding(user) == SUM and value == 1):
        return  # Nobody writes `count += 2` by mistake.
    elif isinstance(user, ast.Slice | ast.Compare) or name_of(user) in ("range", "enumerate", "max", "min", "round"):
        others = [other for other in (value + 1, value - 1) if other >= is_negative]
        is_equality = isinstance(user, ast.Compare) and isinstance(user.ops[0], ast.Eq | ast.NotEq)
        yield from (changed(other, "off by one", 1.9 if is_equality else 1.3) for other in others)
    elif value in (0, 1) and not is_negative:
        yield changed(1 - value, "off by one", 1.7)
    elif value % 5:
        yield changed(value - 1, "wrong constant", 1.8)
    else:
        yield changed(value * 2, "wrong constant", 1.8)


def _is_pattern(spot: Spot, node: ast.expr) -> bool:
    match spot.parents[node]:
        case ast.Call(ast.Attribute(ast.Name("re" | "regex"), name), [first, *_]):
            return first is node and name in _REGEX_CALLS
    return False


def _pattern(spot: Spot, node: ast.Constant) -> Iterator[Mutation]:
    written, start = spot.text(node), spot.module.span(node)[0]
    hidden = re.sub(r"\s#.*", lambda comment: " " * len(comment[0]), written)
    for mistake, replacement in _REGEX_SLIPS:
        for found in list(mistake.finditer(hidden))[:3]:
            if _compiles(written[: found.start()] + replacement + written[found.end() :]):
                yield spot.splice(start + found.start(), start + found.end(), replacement, "wrong pattern", 1.3)


def _compiles(literal: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(ast.literal_eval(f"({literal})"))
    except (re.error, SyntaxError, ValueError):
        return False
    return True


def _fewer_items(spot: Spot, node: ast.expr, items: list[ast.expr]) -> Iterator[Mutation]:
    parent = spot.parents[node]
    if not any(isinstance(each, ast.Name | ast.Constant | ast.Attribute | ast.Call) for each in items):
        return
    target = spot.text(parent.targets[0]) if isinstance(parent, ast.Assign) else ""
    is_key = isinstance(parent, ast.Subscript) and CACHE.search(spot.text(parent.value))
    is_key = is_key or (target.endswith("key") and CACHE.search(spot.text(spot.outer)))
    is_choice = isinstance(parent, ast.Compare) and isinstance(parent.ops[0], ast.In | ast.NotIn)
    is_alternatives = name_of(parent) in ("isinstance", "startswith", "endswith")
    is_table = (target.isupper() and not spot.function) or name_of(parent) in ("frozenset", "set")
    is_ranking = isinstance(parent, ast.Lambda) or name_of(parent) == "hash"
    if not (is_key or is_choice or is_alternatives or is_table or is_ranking or isinstance(parent, ast.For)):
        return
    kind = "stale cache" if is_key else "dropped item"
    for at in sorted({*range(0, len(items), -(-len(items) // _MOST_ITEMS)), len(items) - 1}):
        if len(items) > 2:
            yield spot.without_item(items, at, kind, 1.3)
        elif is_key or is_alternatives or is_ranking:
            yield spot.keep_only(node, items[1 - at], kind, 1.2)
        elif isinstance(parent, ast.Compare) and is_choice and node is not parent.left:
            sign = "==" if isinstance(parent.ops[0], ast.In) else "!="
            if spot.text(kept := items[1 - at]) not in ("None", "True", "False"):
                text = f"{spot.text(parent.left, SUM)} {sign} {spot.text(kept, SUM)}"
                yield spot.rewrite(parent, text, kind, 1.2, binding(parent))
