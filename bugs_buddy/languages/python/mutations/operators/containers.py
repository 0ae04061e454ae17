"""Operators on indexes, slices, and the items of lists, tuples and sets."""

import ast
import math

from bugs_buddy.languages.python.mutations.mutation_site import Edits, MutationSite
from bugs_buddy.languages.python.mutations.operators.base import bug_operator, repair_operator, wide_repair_operator
from bugs_buddy.languages.python.mutations.precedence import ATOM, COMPARISON, SUM
from bugs_buddy.languages.python.mutations.syntax import CACHE_NAME, name_of

_MOST_ITEMS = 6  # That are dropped from one collection, each on its own.


def _is_loaded(_: MutationSite, node: ast.expr) -> bool:
    return not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)


@bug_operator("dropped call", "missing copy", when=_is_loaded)
def drop_slice(site: MutationSite, node: ast.Subscript) -> Edits:
    if site.text(node.slice) == ":":
        yield site.keep_only(node, node.value, cost=1).of_kind("missing copy")
    elif isinstance(node.slice, ast.Slice):
        yield site.keep_only(node, node.value, cost=1.8)


@bug_operator("dropped item", "stale cache", when=_is_loaded)
def drop_item(site: MutationSite, node: ast.Tuple | ast.List | ast.Set) -> Edits:
    """Drops an item from a table, a cache's key, a sort key or a list of choices."""
    parent, items = site.parents[node], node.elts
    if len(items) < 2 or not any(isinstance(n, ast.Name | ast.Constant | ast.Attribute | ast.Call) for n in items):
        return
    target = site.text(parent.targets[0]) if isinstance(parent, ast.Assign) else ""
    is_key = isinstance(parent, ast.Subscript) and CACHE_NAME.search(site.text(parent.value))
    is_key = is_key or (target.endswith("key") and CACHE_NAME.search(site.text(site.outermost)))
    is_choice = isinstance(parent, ast.Compare) and isinstance(parent.ops[0], ast.In | ast.NotIn)
    is_table = (target.isupper() and not site.function) or name_of(parent) in ("frozenset", "set")
    takes_one_item = name_of(parent) in ("isinstance", "startswith", "endswith", "hash")
    takes_one_item = takes_one_item or bool(is_key) or isinstance(parent, ast.Lambda)
    if not (takes_one_item or is_choice or is_table or isinstance(parent, ast.For)):
        return
    kind = "stale cache" if is_key else "dropped item"
    for at in sorted({*range(0, len(items), math.ceil(len(items) / _MOST_ITEMS)), len(items) - 1}):
        if len(items) > 2:
            yield site.delete_item(items, at, cost=1.3).of_kind(kind)
        elif takes_one_item:
            yield site.keep_only(node, items[1 - at], cost=1.2).of_kind(kind)
        elif isinstance(parent, ast.Compare) and is_choice and node is not parent.left:
            sign = "==" if isinstance(parent.ops[0], ast.In) else "!="
            if site.text(kept := items[1 - at]) not in ("None", "True", "False"):
                text = f"{site.text(parent.left, SUM)} {sign} {site.text(kept, SUM)}"
                yield site.rewrite(parent, text, COMPARISON, cost=1.2)


@repair_operator("boundary", "swap", "term", "call", when=_is_loaded)
def change_subscript(site: MutationSite, node: ast.Subscript) -> Edits:
    whole, index = site.text(node.value, ATOM), node.slice
    if isinstance(index, ast.Slice):
        for bound in (index.lower, index.upper):
            if isinstance(bound, ast.UnaryOp) and not isinstance(bound.operand, ast.Constant):  # -0 is the start.
                yield site.replace(bound, f"len({whole}) - {site.text(bound.operand, SUM + 1)}", SUM, cost=1)
        lower, upper = (site.text(each) if each else "" for each in (index.lower, index.upper))
        yield site.replace(node, f"{whole}[{upper}:{lower}]", cost=2).of_kind("swap")
        yield site.replace(node, whole, cost=3).of_kind("term")
    elif as_slice := {"0": "[:1]", "-1": "[-1:]"}.get(ast.unparse(index)):
        yield site.replace(node, whole + as_slice, cost=1.5)
    else:
        for default in (", 0", ""):
            yield site.replace(node, f"{whole}.get({site.text(index)}{default})", cost=2).of_kind("call")


@repair_operator("nesting", when=_is_loaded)
def unwrap_list(site: MutationSite, node: ast.List) -> Edits:
    if len(node.elts) == 1:
        yield site.unwrap(node, node.elts[0], cost=2.5)


@wide_repair_operator("missing item", when=_is_loaded)
def fill_list(site: MutationSite, node: ast.List) -> Edits:
    if not node.elts:
        yield from (site.replace(node, f"[{item}]", cost=2.4) for item in ("[]", "0", "1", *site.variables))


@repair_operator("swap")
def swap_pair(site: MutationSite, node: ast.Tuple) -> Edits:
    if len(node.elts) == 2:
        yield site.swap(*node.elts, cost=1.5)
