"""Operators on calls: a similar function, a forgotten call, and arguments that are swapped, dropped or added."""

import ast
import itertools
import re

from bugs_buddy.languages.python.mutations.mutation_site import Edit, Edits, MutationSite
from bugs_buddy.languages.python.mutations.operators.base import (
    bug_operator,
    in_body,
    is_not_called,
    repair_operator,
    wide_repair_operator,
)
from bugs_buddy.languages.python.mutations.syntax import Function, key_of, name_of
from bugs_buddy.languages.python.mutations.type_inference import are_opposites, words_of
from bugs_buddy.languages.python.statements import FUNCTIONS

# A repair tries each member of a group in the place of the others.
_SIMILAR_CALLS = [
    group.split()
    for group in (
        *("min max", "any all", "len sum", "int round float", "floor ceil trunc", "sorted list reversed set"),
        *("removeprefix lstrip strip rstrip removesuffix", "startswith endswith", "lower upper casefold"),
        *("append extend", "add update", "find rfind index", "split rsplit", "partition rpartition", "ljust rjust"),
        *("keys values items", "pop popleft", "pop get setdefault", "append appendleft", "remove discard"),
        *("match fullmatch search", "bisect_left bisect_right", "isdigit isdecimal isalnum isalpha", "copy deepcopy"),
        *("title capitalize", "union intersection difference", "issubset issuperset", "weekday isoweekday"),
    )
]
# Each is `right>wrong`. A bug needs a closer match, which takes the same arguments and returns the same type.
_MISTAKEN_CALLS = re.findall(
    r"(\w+)>(\w+)",
    """min>max max>min any>all all>any round>int floor>ceil ceil>floor sorted>list reversed>list
    removeprefix>lstrip removesuffix>rstrip strip>lstrip strip>rstrip lstrip>strip rstrip>strip startswith>endswith
    endswith>startswith casefold>lower lower>upper upper>lower extend>append find>rfind rfind>find index>find
    rindex>index split>rsplit rsplit>split partition>rpartition rpartition>partition ljust>rjust rjust>ljust
    popleft>pop appendleft>append setdefault>get discard>remove fullmatch>match match>search search>match
    bisect_left>bisect_right bisect_right>bisect_left insort_left>insort_right insort_right>insort_left
    isdigit>isalnum isalnum>isalpha isalpha>isalnum title>capitalize capitalize>title union>intersection
    intersection>union issubset>issuperset issuperset>issubset weekday>isoweekday isoweekday>weekday
    values>keys zip_longest>zip""",
)
_BUILT_IN = frozenset({"min", "max", "any", "all", "int", "list", "zip"})
_CASTS = frozenset({"int", "float", "str", "bool", "tuple", "bytes", "set"})
_NORMALISERS = _CASTS | {"abs", "sorted", "reversed", "round"}
_NORMALISING_METHODS = {
    *("strip", "lstrip", "rstrip", "lower", "upper", "casefold", "title", "capitalize", "replace", "expandtabs"),
    *("removeprefix", "removesuffix", "quantize", "normalize", "resolve", "astimezone", "zfill", "ljust", "rjust"),
}
_NORMALISING = re.compile(r"normali[sz]e|clean|canonical|escape|quote|clamp|round|saniti[sz]e|strip|fold|dedent|trim")
_COPIERS = frozenset({"copy", "deepcopy", "list", "dict", "set", "bytearray"})
# How many positional arguments each standard function requires.
_REQUIRED = {"get": 1, "pop": 1, "next": 1, "getattr": 2, "round": 1, "enumerate": 1, "sum": 1, "int": 1}
_REQUIRED |= {"split": 1, "rsplit": 1, "replace": 2, "find": 1, "index": 1, "range": 2, "startswith": 1}
_REQUIRED |= {"strip": 0, "lstrip": 0, "rstrip": 0, "ljust": 1, "rjust": 1, "compile": 1, "match": 2, "search": 2}
_FORGOTTEN = {"sorted": ["reverse=True"], "sort": ["reverse=True"], "split": ["1"], "replace": ["1"], "get": ["0"]}
_FORGOTTEN |= {"enumerate": ["1"], "pop": ["0", "None"], "next": ["None"], "min": ["default=0"], "max": ["default=0"]}
_NEVER_SWAPPED = {"min", "max", "gcd", "hypot", "isinstance", "issubclass", "getattr", "hasattr", "range", "get"}


@bug_operator("similar call")
def confuse_functions(site: MutationSite, node: ast.Call) -> Edits:
    name, is_method, own = name_of(node), isinstance(node.func, ast.Attribute), _definition(site, node)
    count, others = len(_arguments(node)), []
    if own and own.name == name:
        siblings = [each for each in getattr(site.module.parents[own], "body", ()) if isinstance(each, FUNCTIONS)]
        alike = (each.name for each in siblings if each is not site.outermost and _are_alike(site, own, each))
        others = list(itertools.islice(alike, 2))
    elif name not in site.module.functions:
        others = [wrong for right, wrong in _MISTAKEN_CALLS if right == name]
        others = [each for each in others if is_method or each in _BUILT_IN or each in site.module.imports]
        if (name in ("round", "sorted") and count > 1) or (name in ("split", "rsplit") and count < 2):
            others = []
        if name == "split" and name_of(getattr(node.func, "value", None)) == "re":
            others = []
        if name == "pop" and len(node.args) == 2 and not isinstance(site.parents[node], ast.Expr):
            others = ["get"]
    yield from (site.rename(node.func, name, other, cost=1.4) for other in others)
    if name == "split" and is_method and not count:
        at = site.span(node.func)[1] + 1
        yield Edit(at, at, site.module.literal(" "), cost=1.2)


@bug_operator("dropped call", "missing copy")
def forget_call(site: MutationSite, node: ast.Call) -> Edits:
    """Drops a call that only copies, limits or normalises a value."""
    name, arguments, parent = name_of(node), node.args, site.parents[node]
    receiver = node.func.value if isinstance(node.func, ast.Attribute) else None
    if isinstance(parent, ast.Expr):
        return
    if receiver and name_of(receiver) not in {"self", "cls", *site.module.imports}:
        if name == "copy" or name in _NORMALISING_METHODS:
            yield site.keep_only(node, receiver, cost=1.1).of_kind("missing copy" if name == "copy" else "dropped call")
    elif name in ("min", "max") and len(arguments) == 2 and not node.keywords:
        for kept in arguments:
            if not isinstance(kept, ast.Constant | ast.Starred) and not name_of(kept).isupper():
                yield site.keep_only(node, kept, cost=1.1)
    elif arguments and not isinstance(first := arguments[0], ast.Starred | ast.GeneratorExp | ast.Constant):
        if name in _COPIERS and len(_arguments(node)) == 1 and (key_of(first) or "copy" in name):
            if not isinstance(parent, ast.BinOp | ast.Compare | ast.Subscript):
                yield site.keep_only(node, first, cost=1).of_kind("missing copy")
            if name == "deepcopy" and receiver:
                yield site.rewrite(node.func, f"{site.text(receiver)}.copy", cost=1).of_kind("missing copy")
        elif name in _NORMALISERS or _NORMALISING.search(name) or _returns_its_argument_type(site, node):
            yield site.keep_only(node, first, cost=1.9 if name in _CASTS else 1.2)


@bug_operator("swapped arguments", when=lambda site, node: name_of(node) not in _NEVER_SWAPPED)
def swap_arguments(site: MutationSite, node: ast.Call) -> Edits:
    for one, other in itertools.pairwise(node.args[:5]):
        if any(isinstance(each, ast.Starred | ast.Constant | ast.Lambda) for each in (one, other)):
            continue
        keys, types = (key_of(one), key_of(other)), {site.types.of(one), site.types.of(other)}
        if all(keys) and (cost := site.types.cost_of_confusing(*keys)):
            yield site.swap(one, other, cost=cost)
        elif len(types) == 1 and types != {""}:
            yield site.swap(one, other, cost=1.6)
        elif types == {""} and type(one) is type(other) and "self" not in keys:
            yield site.swap(one, other, cost=2.4)


@bug_operator("dropped argument")
def drop_optional_argument(site: MutationSite, node: ast.Call) -> Edits:
    name, own, arguments = name_of(node), _definition(site, node), _arguments(node)
    required, required_names = _REQUIRED.get(name, len(arguments)), ["stacklevel", "strict"]
    if own:
        names = [each.arg for each in own.args.posonlyargs + own.args.args if each.arg not in ("self", "cls")]
        positional = names[: len(names) - len(own.args.defaults)]
        keyword_only = zip(own.args.kwonlyargs, own.args.kw_defaults, strict=True)
        required = len(positional)
        required_names += [*positional, *(each.arg for each, default in keyword_only if not default)]
    cost = 1.2 if own or not name[:1].isupper() else 1.8  # A constructor may well need it.
    for at, each in enumerate(arguments):
        if isinstance(each, ast.keyword):
            is_optional = each.arg not in required_names
        else:
            is_optional = required <= at == len(node.args) - 1 and not isinstance(each, ast.Starred)
            is_optional &= not (name == "get" and site.text(each) == "None")
        if is_optional and len(arguments) > 1:
            yield site.delete_item(arguments, at, cost=cost)
        elif is_optional and name not in ("timedelta", "replace", "_replace", "format"):
            yield Edit(site.span(node.func)[1], site.span(node)[1], "()", cost)


@repair_operator("call", "swap", "argument")
def change_call(site: MutationSite, node: ast.Call) -> Edits:
    name, arguments = getattr(node.func, "id", None) or getattr(node.func, "attr", ""), _arguments(node)
    similar = [(other, 1.2 + at / 20) for group in _SIMILAR_CALLS if name in group for at, other in enumerate(group)]
    defined = [each for each, function in site.module.statements if each is function and each is not site.function]
    arities = {len(each.args.args) for each in defined if each.name == name}
    similar += [(each.name, 2.2) for each in defined if len(each.args.args) in arities][:8]
    yield from (site.rename(node.func, name, other, cost=cost) for other, cost in similar)
    yield from (site.swap(*pair, cost=1.5).of_kind("swap") for pair in itertools.combinations(node.args[:4], 2))
    if len(node.args) == 1 and not isinstance(node.args[0], ast.Starred | ast.GeneratorExp):
        yield site.unwrap(node, node.args[0], cost=3)
    if isinstance(node.func, ast.Attribute) and not node.args:
        yield site.unwrap(node, node.func.value, cost=3)
    end = site.span(arguments[-1])[1] if arguments else site.span(node)[1] - 1
    if len(arguments) > 1:
        yield Edit(site.span(arguments[-2])[1], end, "", 2, "argument")
    for added in _FORGOTTEN.get(name, site.parameters if arities else []):
        yield Edit(end, end, f", {added}" if arguments else added, 1.8, "argument")


@wide_repair_operator("call", when=is_not_called)
def call_unused_function(site: MutationSite, node: ast.Call) -> Edits:
    if isinstance(node.func, ast.Name):
        yield from (site.replace(node.func, name, cost=2.2) for name in sorted(site.module.unused_names))


@wide_repair_operator("argument", when=lambda site, node: in_body(site, node) and is_not_called(site, node))
def add_argument(site: MutationSite, node: ast.Call) -> Edits:
    arguments = _arguments(node)
    end = max((site.span(each)[1] for each in arguments), default=site.span(node)[1] - 1)
    if end == site.span(node)[1]:  # A generator shares the call's parentheses.
        return
    choices = [(f"{name}={name}", 2.4) for name in site.parameters]
    if not node.keywords:
        choices += [(name, 2.4) for name in (*site.variables, *site.unused_values)]
        choices += [(site.module.literal(value), 2.6) for value in ("", None, 0, 1, 2, True)]
    yield from (Edit(end, end, f", {added}" if arguments else added, cost) for added, cost in choices)


def _arguments(node: ast.Call) -> list[ast.expr | ast.keyword]:
    return [*node.args, *node.keywords]


def _definition(site: MutationSite, node: ast.Call) -> Function | None:
    """Returns the function that is called, if it is surely in this file."""
    name = name_of(node)
    if isinstance(node.func, ast.Name):
        holder = next((each for each in site.module.tree.body if getattr(each, "name", "") == name), None)
        name, body = ("__init__", holder.body) if isinstance(holder, ast.ClassDef) else (name, site.module.tree.body)
    else:
        holder = site.module.class_around(node)
        body = holder.body if holder and name_of(getattr(node.func, "value", None)) in ("self", "cls") else []
    return next((each for each in reversed(body) if isinstance(each, FUNCTIONS) and each.name == name), None)


def _are_alike(site: MutationSite, one: Function, other: Function) -> bool:
    """Whether two functions have similar names and the same signature."""

    def signature(function: Function) -> tuple[object, ...]:
        hints = [each.annotation for each in function.args.args] + [function.returns, *function.decorator_list]
        return type(function), len(function.args.defaults), [each and site.text(each) for each in hints]

    shared = (words_of(one.name) & words_of(other.name)) - {"get", "is", "to", "of"}
    is_named_alike = one.name != other.name and (bool(shared) or are_opposites(one.name, other.name))
    return is_named_alike and not other.name.endswith("__") and signature(one) == signature(other)


def _returns_its_argument_type(site: MutationSite, node: ast.Call) -> bool:
    own = _definition(site, node)
    hints = [each.annotation for each in own.args.args if each.arg not in ("self", "cls")] if own else []
    if not (own and own.returns and len(hints) == 1 and hints[0]):
        return False
    return site.text(hints[0]) == site.text(own.returns)
