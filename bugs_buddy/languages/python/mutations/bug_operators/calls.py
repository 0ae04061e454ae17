"""Slips in calls: a similar one, a forgotten one, and arguments swapped or left out."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator

from bugs_buddy.languages.python.mutations.bug_operators.facts import name_of
from bugs_buddy.languages.python.mutations.bug_operators.kinship import are_opposites, key_of, kinship_of, words_of
from bugs_buddy.languages.python.mutations.bug_operators.spot import Spot
from bugs_buddy.languages.python.mutations.expressions import swapped
from bugs_buddy.languages.python.mutations.site import Function, Mutation
from bugs_buddy.languages.python.statements import FUNCTIONS

# Unlike Repair's guesses, each of these takes the same arguments and gives the same sort of result.
_MISTAKEN_FOR = {
    name: others.split(",")
    for name, _, others in (
        each.partition(">")
        for each in re.split(
            r"\s+",
            """min>max max>min any>all all>any round>int floor>ceil ceil>floor sorted>list reversed>list
            removeprefix>lstrip removesuffix>rstrip strip>lstrip,rstrip lstrip>strip rstrip>strip startswith>endswith
            endswith>startswith casefold>lower lower>upper upper>lower extend>append find>rfind rfind>find index>find
            rindex>index split>rsplit rsplit>split partition>rpartition rpartition>partition ljust>rjust rjust>ljust
            popleft>pop appendleft>append setdefault>get discard>remove fullmatch>match match>search search>match
            bisect_left>bisect_right bisect_right>bisect_left insort_left>insort_right insort_right>insort_left
            isdigit>isalnum isalnum>isalpha isalpha>isalnum title>capitalize capitalize>title union>intersection
            intersection>union issubset>issuperset issuperset>issubset weekday>isoweekday isoweekday>weekday
            values>keys zip_longest>zip""",
        )
    )
}
_BUILT_IN = frozenset({"min", "max", "any", "all", "int", "list", "zip"})
_NORMALISERS = frozenset({"abs", "sorted", "reversed", "round", "int", "float", "str", "bool", "set", "tuple", "bytes"})
_NORMALISING_METHODS = frozenset(
    {
        *("strip", "lstrip", "rstrip", "lower", "upper", "casefold", "title", "capitalize", "replace", "expandtabs"),
        *("removeprefix", "removesuffix", "quantize", "normalize", "resolve", "astimezone", "zfill", "ljust", "rjust"),
    }
)
_NORMALISING = re.compile(r"normali[sz]e|clean|canonical|escape|quote|clamp|round|saniti[sz]e|strip|fold|dedent|trim")
_COPIERS = frozenset({"copy", "deepcopy", "list", "dict", "set", "bytearray"})
_OPTIONAL_AFTER = {"get": 1, "pop": 1, "next": 1, "getattr": 2, "round": 1, "enumerate": 1, "sum": 1, "int": 1}
_OPTIONAL_AFTER |= {"split": 1, "rsplit": 1, "replace": 2, "find": 1, "index": 1, "range": 2, "startswith": 1}
_OPTIONAL_AFTER |= {"strip": 0, "lstrip": 0, "rstrip": 0, "ljust": 1, "rjust": 1, "compile": 1, "match": 2, "search": 2}
_SYMMETRIC = frozenset({"min", "max", "gcd", "hypot", "isinstance", "issubclass", "getattr", "hasattr", "range", "get"})


def call_slips(spot: Spot, node: ast.Call | ast.Subscript) -> Iterator[Mutation]:
    if isinstance(node, ast.Subscript):
        if isinstance(node.slice, ast.Slice) and isinstance(node.ctx, ast.Load):
            is_whole = spot.text(node.slice) == ":"
            yield spot.keep_only(
                node, node.value, "missing copy" if is_whole else "dropped call", 1 if is_whole else 1.8
            )
        return
    yield from _similar(spot, node)
    if not isinstance(spot.parents[node], ast.Expr):
        yield from _forgotten(spot, node)
    yield from _swapped_arguments(spot, node)
    yield from _fewer_arguments(spot, node)


def _definition(spot: Spot, node: ast.Call) -> Function | None:
    """What it calls, if that is surely in this file."""
    name = name_of(node)
    if isinstance(node.func, ast.Name):
        holder = next((each for each in spot.module.tree.body if getattr(each, "name", "") == name), None)
        name, body = ("__init__", holder.body) if isinstance(holder, ast.ClassDef) else (name, spot.module.tree.body)
    else:
        holder = spot.facts.class_around(node)
        body = holder.body if holder and name_of(getattr(node.func, "value", None)) in ("self", "cls") else []
    return next((each for each in reversed(body) if isinstance(each, FUNCTIONS) and each.name == name), None)


def _similar(spot: Spot, node: ast.Call) -> Iterator[Mutation]:
    name, end = name_of(node), spot.module.span(node.func)[1]
    is_method, own = isinstance(node.func, ast.Attribute), _definition(spot, node)
    others: list[str] = []
    if own and own.name == name:
        siblings = [each for each in getattr(spot.facts.parents[own], "body", ()) if isinstance(each, FUNCTIONS)]
        others = [each.name for each in siblings if each not in (own, spot.outer) and _are_alike(spot, own, each)][:2]
    elif name not in spot.facts.functions:
        others = [each for each in _MISTAKEN_FOR.get(name, ()) if is_method or each in _BUILT_IN | spot.facts.imports]
        if name in ("round", "sorted") and len(node.args) + len(node.keywords) > 1:
            others = []
        if name in ("split", "rsplit") and len(node.args) + len(node.keywords) < 2:
            others = []
        if name_of(getattr(node.func, "value", None)) == "re" and name == "split":
            others = []
        if name == "pop" and len(node.args) == 2 and not isinstance(spot.parents[node], ast.Expr):
            others = ["get"]
    yield from (spot.splice(end - len(name), end, other, "similar call", 1.4) for other in others)
    if name == "total_seconds" and is_method:
        yield spot.splice(end - len(name), spot.module.span(node)[1], "seconds", "wrong unit", 1)
    if name == "split" and is_method and not node.args and not node.keywords:
        yield spot.splice(end + 1, end + 1, spot.literal(" "), "similar call", 1.2)


def _are_alike(spot: Spot, one: Function, other: Function) -> bool:
    def shape(function: Function) -> tuple[object, ...]:
        hints = [each.annotation for each in function.args.args] + [function.returns, *function.decorator_list]
        return type(function), len(function.args.defaults), [each and spot.text(each) for each in hints]

    shared = (words_of(one.name) & words_of(other.name)) - {"get", "is", "to", "of"}
    is_named_alike = one.name != other.name and (bool(shared) or are_opposites(one.name, other.name))
    return is_named_alike and not other.name.endswith("__") and shape(one) == shape(other)


def _forgotten(spot: Spot, node: ast.Call) -> Iterator[Mutation]:
    name, arguments = name_of(node), node.args
    receiver = node.func.value if isinstance(node.func, ast.Attribute) else None
    is_function = not receiver or name_of(receiver) in {"self", "cls", *spot.facts.imports}
    if not is_function and receiver:
        if name == "copy" or name in _NORMALISING_METHODS:
            yield spot.keep_only(node, receiver, "missing copy" if name == "copy" else "dropped call", 1.1)
        return
    if not arguments or (
        isinstance(arguments[0], ast.Starred | ast.GeneratorExp | ast.Constant) and len(arguments) < 2
    ):
        return
    first, parent = arguments[0], spot.parents[node]
    if name in ("min", "max") and len(arguments) == 2 and not node.keywords:
        for kept in arguments:
            if not isinstance(kept, ast.Constant | ast.Starred) and not name_of(kept).isupper():
                yield spot.keep_only(node, kept, "dropped call", 1.1)
    elif name in _COPIERS and len(arguments) == 1 and not node.keywords and (key_of(first) or "copy" in name):
        if not isinstance(parent, ast.BinOp | ast.Compare | ast.Subscript):
            yield spot.keep_only(node, first, "missing copy", 1)
        if name == "deepcopy" and receiver:
            yield spot.rewrite(node.func, f"{spot.text(receiver)}.copy", "missing copy", 1)
    elif name in _NORMALISERS or _NORMALISING.search(name) or _keeps_its_sort(spot, node):
        is_cast = name in ("int", "float", "str", "bool", "tuple", "bytes", "set")
        if not isinstance(first, ast.Starred | ast.GeneratorExp | ast.Constant):
            yield spot.keep_only(node, first, "dropped call", 1.9 if is_cast else 1.2)


def _keeps_its_sort(spot: Spot, node: ast.Call) -> bool:
    own = _definition(spot, node)
    hints = [each.annotation for each in own.args.args if each.arg not in ("self", "cls")] if own else []
    if not (own and own.returns and len(hints) == 1 and hints[0]):
        return False
    return spot.text(hints[0]) == spot.text(own.returns)


def _swapped_arguments(spot: Spot, node: ast.Call) -> Iterator[Mutation]:
    kinship = kinship_of(spot.module, spot.outer)
    for one, other in itertools.pairwise(node.args[:5]) if name_of(node) not in _SYMMETRIC else ():
        if any(isinstance(each, ast.Starred | ast.Constant | ast.Lambda) for each in (one, other)):
            continue
        keys, sorts = (key_of(one), key_of(other)), {kinship.sort_of(one), kinship.sort_of(other)}
        oddity = kinship.oddity_of_mixing(*keys) if all(keys) else None
        is_unknown = sorts == {""} and type(one) is type(other) and "self" not in keys
        if oddity := oddity or (1.6 if len(sorts) == 1 and sorts != {""} else 2.4 if is_unknown else None):
            slip = swapped(spot, one, other)
            yield spot.splice(slip.start, slip.end, slip.text, "swapped arguments", oddity)


def _fewer_arguments(spot: Spot, node: ast.Call) -> Iterator[Mutation]:
    own, arguments = _definition(spot, node), list[ast.expr | ast.keyword]([*node.args, *node.keywords])
    required = _OPTIONAL_AFTER.get(name_of(node), len(arguments))
    needed: list[str] = []
    if own:
        names = [each.arg for each in own.args.posonlyargs + own.args.args if each.arg not in ("self", "cls")]
        needed = names[: len(names) - len(own.args.defaults)]
        required = len(needed)
        needed += [
            each.arg for each, default in zip(own.args.kwonlyargs, own.args.kw_defaults, strict=True) if not default
        ]
    for at, each in enumerate(arguments):
        if isinstance(each, ast.keyword):
            is_optional = each.arg not in (*needed, "stacklevel", "strict")
        else:
            is_optional = required <= at == len(node.args) - 1 and not isinstance(each, ast.Starred)
            is_optional &= not (name_of(node) == "get" and spot.text(each) == "None")
        oddity = 1.2 if own or not name_of(node)[:1].isupper() else 1.8  # A constructor may well need it.
        if is_optional and len(arguments) > 1:
            yield spot.without_item(arguments, at, "dropped argument", oddity)
        elif is_optional and name_of(node) not in ("timedelta", "replace", "_replace", "format"):
            yield spot.splice(
                spot.module.span(node.func)[1], spot.module.span(node)[1], "()", "dropped argument", oddity
            )
