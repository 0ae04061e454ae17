"""Mutates calls: tries a similar function or other arguments, and repairs common misuses of the standard library."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.typescript.mutations.inference import UNKNOWN
from bugs_buddy.languages.typescript.mutations.precedence import ATOM, SUM, TERNARY, operands, source_of, with_brackets
from bugs_buddy.languages.typescript.mutations.site import Site, can_await
from bugs_buddy.languages.typescript.nodes import ORDERINGS, call_parts, operator_of, parameters_of
from bugs_buddy.languages.typescript.syntax import FUNCTIONS, field, has_keyword, parts

# Groups of functions that are mistaken for each other, each with the type that has them as methods.
_SIMILAR = [
    (type_, group.split())
    for type_, groups in {
        "": "min max, round floor ceil trunc, log log2 log10, sin cos, keys values entries, all allSettled, race any, "
        "parseFloat parseInt Number, isInteger isFinite isSafeInteger isNaN, encodeURIComponent encodeURI, "
        "decodeURIComponent decodeURI, indexOf lastIndexOf, toFixed toPrecision, has delete",
        "string": "slice substring substr, replace replaceAll, startsWith endsWith includes, trim trimStart trimEnd, "
        "toLowerCase toUpperCase, padStart padEnd, charCodeAt codePointAt",
        "Array": "some every, slice splice, push unshift, pop shift, find findLast, findIndex findLastIndex, "
        "map flatMap, map filter, reduce reduceRight",
        "Date": "getDate getDay, getFullYear getYear, getHours getMinutes, getUTCDate getUTCDay, setDate setMonth",
    }.items()
    for group in groups.split(", ")
]
_LAST_ARGUMENTS = {"parseInt": ["10", "16"], "toString": ["16", "2"], "toFixed": ["2"], "flat": ["Infinity"]}
_LAST_ARGUMENTS |= {"splice": ["1"], "split": ["2"], "slice": ["-1", "1"], "join": ["''", "' '", "', '"]}
_LAST_ARGUMENTS |= {"padStart": ["'0'"], "padEnd": ["'0'"], "max": ["0", "1"], "min": ["0"]}
_COMPARATORS = (("number", "a - b"), ("number", "b - a"), ("string", "a.localeCompare(b)"))
_NEED_TWO = ("set", "replace", "replaceAll", "pow", "min", "max")
_MOST_ARGUMENTS = {"parseInt": 2, "splice": 2, "split": 2, "slice": 2, "padStart": 2, "padEnd": 2, "max": 3, "min": 3}


def call_mutations(site: Site, node: Node) -> Iterator[Mutation]:
    owner, name, arguments = call_parts(node)
    if not name or name in ("require", "import") or text_of(owner) == "console":
        return
    yield from _another_function(site, node, owner, name)
    yield from _other_arguments(site, node, name, arguments)
    if owner and name != "Date":
        yield from _of_arrays(site, node, owner, name, arguments)
        yield from _of_text(site, node, owner, name, arguments)
    kept = [each for each in arguments if len(arguments) == 1 and each.type not in ("spread_element", *FUNCTIONS)]
    if owner and not text_of(owner)[0].isupper() and owner.type != "super":
        kept.append(owner)
    yield from (site.keep(node, each, "call", 3) for each in kept if site.is_compatible(node, each))
    for at, inner in enumerate(arguments if name in ("min", "max") and len(arguments) == 2 else ()):
        if {name, call_parts(inner)[1]} == {"min", "max"}:  # A clamp with its limits the wrong way round.
            pairs = (sorted((each, arguments[1 - at]), key=lambda one: one.start_byte) for each in call_parts(inner)[2])
            yield from (site.swapped(one, other) for one, other in pairs)
    if text_of(owner) == "Math" and name in ("round", "floor", "ceil", "trunc"):
        yield from _rounded_later(site, node, name, arguments)


def _another_function(site: Site, node: Node, owner: Node | None, name: str) -> Iterator[Mutation]:
    called = field(node, "function")
    if not (word := field(called, "property") or called):
        return
    declared, types = site.file.types.callee(node), site.file.types
    if declared is None:
        groups = [
            group for type_, group in _SIMILAR if name in group and (not type_ or site.type_of(owner).may_be(type_))
        ]
        others = [(other, 1.2 + at / 20) for group in groups for at, other in enumerate(group)]
        others = [each for each in others if not (owner and each[0] == "Number") and (owner or each[0][:2] != "is")]
        if zoned := re.fullmatch(r"([gs]et)(UTC)?(FullYear|Month|Date|Day|Hours)", name):
            others.append((zoned[1] + ("" if zoned[2] else "UTC") + zoned[3], 2))
    else:
        visible = {name: each.node for name, each in site.file.scopes.at(node).items()}
        peers = types.fields.get(site.type_of(owner).name, {}) if owner else visible
        functions = ((other, field(each, "value") or each) for other, each in peers.items() if other != "constructor")
        others = [
            (other, 2.2)
            for other, each in functions
            if each.type in FUNCTIONS and each != site.function and other.lstrip("#").isidentifier()
            if len(parameters_of(each)) == len(parameters_of(declared))
            if types.returned_by(declared).accepts(types.returned_by(each))
        ][:8]
    yield from (site.rewrite(word, other, "call", cost) for other, cost in others)


def _other_arguments(site: Site, node: Node, name: str, arguments: list[Node]) -> Iterator[Mutation]:
    for one, other in itertools.combinations(arguments[:4], 2):
        if site.is_compatible(one, other):
            yield site.swapped(one, other)
    close = site.file.span(arguments[-1])[1] if arguments else site.file.span(node)[1] - 1
    declared = parameters_of(site.file.types.callee(node))
    last = text_of(declared[len(arguments) - 1]) if 0 < len(arguments) <= len(declared) else ""
    is_needed = bool(last) and site.file.is_typed and not re.search(r"[?=]", last)
    if len(arguments) > 1 and not is_needed and name not in _NEED_TWO:
        yield site.splice(site.file.span(arguments[-2])[1], close, "", "argument", 2)
    added = [(site.quoted(each) if each[0] == "'" else each, 1.6) for each in _LAST_ARGUMENTS.get(name, ())]
    added = added if len(arguments) < _MOST_ARGUMENTS.get(name, 1) else []
    if name in ("reduce", "reduceRight") and len(arguments) == 1:
        start = site.type_of(call_parts(node)[0]).inner
        added = [(each, 1) for each in site.empty_values(start)]
        if start.may_be("number"):
            added.append(("1", 1))
    for parameter in declared[len(arguments) :][:1]:
        added += [(each.name, 1.8) for each in site.variables(node, site.type_of(parameter))]
    for text, cost in added:
        yield site.splice(close, close, f", {text}" if arguments else text, "argument", cost)
    is_single = len(arguments) == 1 and arguments[0].type != "spread_element"
    if name in ("push", "unshift", "max", "min") and is_single and site.type_of(arguments[0]).may_be("Array"):
        yield site.rewrite(arguments[0], f"...{text_of(arguments[0])}", "nesting", 2)


def _of_arrays(site: Site, node: Node, owner: Node, name: str, arguments: list[Node]) -> Iterator[Mutation]:
    whole, item = source_of(owner, ATOM), site.type_of(owner).inner
    after = site.file.span(owner)[1], site.file.span(node)[1]
    if name in ("sort", "toSorted") and not arguments:  # With no comparator, numbers are sorted as text.
        orders = [order for type_name, order in _COMPARATORS if item.may_be(type_name)]
        if item.name == "Date":
            orders.append("a.getTime() - b.getTime()")
        for at, order in enumerate(orders):
            yield site.splice(after[1] - 1, after[1] - 1, f"(a, b) => {order}", "argument", 1 + at / 5)
    if name in ("sort", "reverse", "splice") and owner.type not in ("array", "call_expression"):
        yield site.replace(owner, f"[...{text_of(owner)}]", "copy", 1.2)
    body = field(arguments[0], "body") if arguments else None
    if name in ("sort", "toSorted") and body and operator_of(body) in ORDERINGS:
        left, right = operands(body)
        for one, other in ((left, right), (right, left)):
            yield site.replace(body, f"{source_of(one, SUM)} - {source_of(other, SUM + 1)}", "operator", 1, SUM)
    if (
        name in ("slice", "substr")
        and arguments
        and operator_of(arguments[-1]) == "-"
        and len(parts(arguments[-1])) == 1
    ):
        count = parts(arguments[-1])[0]
        if count.type != "number":  # -0 is the start.
            rest = f"{whole}.length - {source_of(count, SUM + 1)}"
            yield site.replace(arguments[-1], rest, "boundary", 1, SUM)
            yield site.replace(arguments[-1], f"Math.max({rest}, 0)", "boundary", 1.1)
            empty = site.empty_values(site.type_of(owner))[-1:] if len(arguments) == 1 else [whole]
            for each in empty:
                text = f"{source_of(count, SUM)} === 0 ? {each} : {text_of(node)}"
                yield site.replace(node, text, "boundary", 2, TERNARY)
    if name == "slice" and len(arguments) == 2 and text_of(arguments[0]) != "0":  # A length, where the end belongs.
        text = f"{source_of(arguments[0], SUM)} + {source_of(arguments[1], SUM)}"
        yield site.replace(arguments[1], text, "argument", 1.5, SUM)
    if name == "map" and arguments and text_of(arguments[0]) == "parseInt":  # It takes the index for a base.
        yield site.replace(arguments[0], "Number", "call", 1)
    if name == "fill" and arguments and site.type_of(arguments[0]).may_be("Array", "Map", "Set"):
        # Every item would be the same object.
        text = f"({text_of(arguments[0])})" if arguments[0].type == "object" else text_of(arguments[0])
        yield site.splice(*after, f".fill(null).map(() => {text})", "copy", 1.2)
    if name in ("map", "forEach") and arguments and can_await(node):
        method = field(field(node, "function"), "property") or node
        waited = site.file.text[site.file.span(node)[0] : site.file.span(method)[0]]
        text = f"await Promise.all({waited}map{text_of(field(node, 'arguments'))})"
        yield site.replace(node, text, "missing await", 1 if has_keyword(arguments[0], "async") else 2, ATOM - 2)
    if name == "filter" and arguments and text_of(arguments[0]) == "Boolean":
        yield site.replace(arguments[0], "(each) => each != null", "truthiness", 1.2)


def _of_text(site: Site, node: Node, owner: Node, name: str, arguments: list[Node]) -> Iterator[Mutation]:
    first, end = arguments[0] if arguments else None, site.file.span(node)[1]
    if name in ("replace", "replaceAll") and first and first.type == "string":
        plain = re.sub(r"\\.|[.*+?^${}()|[\]/]", lambda each: each[0].rjust(2, "\\"), text_of(first)[1:-1])
        forms = ("/^{}/", "/{}$/", "/{}+/g") if name == "replace" else ("/{}+/g",)
        yield from (site.rewrite(first, each.replace("{}", plain), "pattern", 1.8) for each in forms if plain)
    if name == "split" and first and text_of(first)[1:-1] in (" ", r"\n"):
        yield site.rewrite(first, r"/\s+/" if " " in text_of(first) else r"/\r?\n/", "pattern", 1.8)
    if name == "split":  # "" splits into one empty part.
        yield site.splice(end, end, ".filter(Boolean)", "missing call", 2)
    if name == "toString" and site.type_of(owner).may_be("number"):
        yield site.splice(end, end, f".padStart(2, {site.quoted(repr('0'))})", "missing call", 2)
    if name in ("getMonth", "getUTCMonth"):
        yield site.replace(node, f"{text_of(node)} + 1", "off by one", 1, SUM)
    if name == "toFixed" and site.type_of(with_brackets(node).parent) == UNKNOWN:
        yield site.replace(node, f"Number({text_of(node)})", "missing call", 2)


def _rounded_later(site: Site, node: Node, name: str, arguments: list[Node]) -> Iterator[Mutation]:
    """Turns `Math.round(a) * b` into `Math.round(a * b)`."""
    above = node.parent
    if above and above.type == "binary_expression" and operator_of(above) in ("*", "/") and len(arguments) == 1:
        left, right = (source_of(arguments[0] if each == node else each, SUM + 1) for each in operands(above))
        yield site.replace(above, f"Math.{name}({left} {operator_of(above)} {right})", "grouping", 1.5)
