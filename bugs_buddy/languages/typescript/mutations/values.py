"""Mutations of a value that is read: the wrong one, one off, absent, shared, or not yet there."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.typescript.mutations.binding import (
    ATOM,
    COALESCE,
    LEVEL,
    PRODUCT,
    SUM,
    UNARY,
    binding,
    operand,
    outermost,
    symbol_of,
    written,
)
from bugs_buddy.languages.typescript.mutations.scopes import ancestors, names_in
from bugs_buddy.languages.typescript.mutations.site import (
    PLACES,
    Site,
    call_parts,
    can_await,
    is_called,
    is_condition,
    is_written,
)
from bugs_buddy.languages.typescript.mutations.sorts import NUMBER, UNKNOWN, Sort
from bugs_buddy.languages.typescript.syntax import field, has_keyword, parts

_NAMES = ("identifier", "shorthand_property_identifier")
_VALUES = (*PLACES, *_NAMES, "call_expression", "binary_expression", "non_null_expression", "await_expression")
_GLOBALS = ("Math", "Object", "Number", "String", "Array", "JSON", "Date", "Promise", "console", "module", "exports")
_OF_SEQUENCES = ("", "length", "slice", "includes", "indexOf", "concat", "at", "forEach", "find")
_RESULTS = ("return_statement", "variable_declarator", "assignment_expression", "arrow_function", "pair")


def value_mutations(site: Site, node: Node) -> Iterator[Mutation]:
    if node.type in _NAMES and not is_called(node):
        yield from _variable(site, node)
    elif node.type in PLACES[1:]:
        yield from _member(site, node)
    elif node.type == "object":  # What is spread last wins.
        if not (entries := parts(node)):  # A table that inherits `constructor` and `toString`.
            yield site.replace(node, "Object.create(null)", "inherited keys", 1.8)
        for at, spread in enumerate(entries):
            if spread.type == "spread_element":
                yield from (site.swapped(each, spread, 1.3) for each in entries[:at][:1] + entries[:at][-1:])
                yield from (site.swapped(spread, each, 1.3) for each in entries[at + 1 :][-1:])
    elif node.type == "array" and len(items := parts(node)) == 2:
        yield from [site.swapped(items[0], items[1])] * site.sort(items[0]).accepts(site.sort(items[1]))
    if node.type not in _VALUES or is_written(node) or is_called(node) or text_of(node) in _GLOBALS:
        return
    parent = outermost(node).parent or node
    sort = site.sort(node)
    is_promise = sort.name == "Promise" or (not sort.name and node.type == "call_expression")
    if is_promise and can_await(node) and parent.type != "await_expression":
        yield site.replace(node, f"await {text_of(node)}", "missing await", 1 if sort.name else 1.6, UNARY)
    if parent.type == "expression_statement" or (is_condition(node) and not sort.is_optional):
        return
    is_owner = outermost(node) == field(parent, "object")
    if parent.type in ("switch_case", "parenthesized_expression") and not sort.name:
        return
    if is_owner and not sort.name and text_of(field(parent, "property")) not in _OF_SEQUENCES:
        return  # Some object, to which nothing below applies.
    yield from _absent(site, node, parent, sort)
    if sort.may_be("number") and not (is_owner or sort.is_optional) and parent.type != "spread_element":
        yield from _number(site, node, parent, sort)
    if node.type != "binary_expression" and (
        sort.name or parent.type != "binary_expression" or symbol_of(parent) == "==="
    ):
        yield from _prepared(site, node, sort, is_owner=is_owner)


def _variable(site: Site, node: Node) -> Iterator[Mutation]:
    if declared := site.module.scopes.at(node).get(text_of(node)):
        others = site.variables(node, site.sort(node), is_local=declared.is_local)
        others = [each for each in others if not (is_written(node) and each.is_constant) and each != declared]
        yield from (site.replace(node, each.name, "variable", 2.5 if is_written(node) else 1.6) for each in others)


def _member(site: Site, node: Node) -> Iterator[Mutation]:
    owner, key, sorts = parts(node)[0], field(node, "property"), site.module.sorts
    if owner.type in ("as_expression", "satisfies_expression"):  # The grammar ends the type `a.b.c` too soon.
        return
    if key and not is_called(node):
        name, whole = text_of(key), site.sort(owner)
        others = list(sorts.fields.get(whole.name, ())) or site.module.neighbours.get(name, []) * (not whole.name)
        fitting = [
            each
            for each in others
            if each.lstrip("#").isidentifier()
            and each != "constructor"
            and site.sort(node).accepts(sorts.member(whole, each))
        ]
        yield from (site.rewrite(key, each, "attribute", 1.6) for each in fitting[:12])
        if other := {"length": "size", "size": "length", "MIN_VALUE": "NEGATIVE_INFINITY"}.get(name):
            yield from [site.rewrite(key, other, "attribute", 1.6)] * (not whole.name)
    yield from _indexed(site, node, owner)
    is_assigned = any(is_written(each) for each in (node, *ancestors(node)) if each.type in PLACES)
    is_built = any(field(each.parent, "constructor") == each for each in (node, *ancestors(node)))
    if field(node, "optional_chain") or is_assigned or is_built or owner.type in ("this", "super"):
        return
    subject = parts(owner)[0] if owner.type == "non_null_expression" else owner
    if (site.sort(subject).may_be_absent or subject.type == "subscript_expression") and text_of(owner) not in _GLOBALS:
        oddity = 1 if site.sort(subject).is_optional else 1.7
        chain = node
        while chain.parent and chain in (field(chain.parent, "object"), field(chain.parent, "function")):
            chain = chain.parent
        rest = site.module.text[site.module.span(owner)[1] : site.module.span(chain)[1]]
        text = text_of(subject) + (rest.replace(".", "?.", 1) if key else f"?.{rest}")
        yield site.replace(chain, text, "missing ?.", oddity + 0.3 * site.module.is_typed)
        has_default = symbol_of(chain.parent) in ("??", "||")
        for empty in () if is_condition(chain) or has_default else site.empties(site.needed(chain)):
            yield site.replace(chain, f"{text} ?? {empty}", "missing default", oddity + 0.2, COALESCE)


def _indexed(site: Site, node: Node, owner: Node) -> Iterator[Mutation]:
    index, (source, name, arguments) = text_of(field(node, "index")), call_parts(owner)
    if index == "-1":
        yield site.replace(node, f"{text_of(owner)}[{text_of(owner)}.length - 1]", "boundary", 1)
    if index == "1" and source and name == "split" and [each.type for each in arguments] == ["string"]:
        yield site.replace(node, f"{text_of(owner)}.slice(1).join({text_of(arguments[0])})", "call", 1.5)
        yield site.replace(node, f"{text_of(owner)}.pop(){'!' * site.module.is_typed}", "call", 1.6)


def _absent(site: Site, node: Node, parent: Node, sort: Sort) -> Iterator[Mutation]:
    subject = parts(node)[0] if node.type == "non_null_expression" else node
    is_lookup = subject.type == "subscript_expression" or site.sort(subject).is_optional
    if symbol_of(parent) in ("??", "||") or parent.type == "non_null_expression" or node.type == "binary_expression":
        return
    if is_lookup or not sort.name:
        numbers = [*site.literals("number")[:3], "1"] if sort.name == "number" else []
        words = site.literals("string")[:3] if sort.name == "string" else []
        names = [each.name for each in site.variables(node, Sort(sort.name, sort.item))][:3] * bool(sort.name)
        for at, each in enumerate([*site.empties(sort), *numbers, *words, *names]):
            oddity = (1.3 if is_lookup else 2.6) + min(at, 3) / 5
            yield site.replace(node, f"{operand(subject, '??')} ?? {each}", "missing default", oddity, COALESCE)


def _number(site: Site, node: Node, parent: Node, sort: Sort) -> Iterator[Mutation]:
    text, doubt = text_of(node), 0 if sort.name else 0.3
    is_term = parent.type == "binary_expression" and LEVEL[symbol_of(parent)] == SUM
    if not text.endswith(("+ 1", "- 1")):
        oddity = 2.6 if is_term else 2.2 if parent.type == "binary_expression" or text.isupper() else 1.4
        for sign in "+-":
            yield site.replace(node, f"{written(node, SUM)} {sign} 1", "off by one", oddity + doubt, SUM)
    if parent.type in (*_RESULTS, "arguments", "subscript_expression") or is_condition(parent):
        for term in _terms(site, node):
            for sign in "-+":
                yield site.replace(node, f"{written(node, SUM)} {sign} {term}", "missing term", 3 + doubt, SUM)
    forms = [("Math.abs({})", 2.8), ("Math.max({}, 0)", 3.0)]
    is_result = parent.type in (*_RESULTS, "augmented_assignment_expression")
    is_product = node.type == "binary_expression" and binding(node) == PRODUCT
    if is_result or is_product:
        oddity = 3 - 0.7 * is_product - 0.7 * (is_product and is_result)
        forms += [(f"Math.{name}({{}})", oddity) for name in ("round", "floor", "ceil")]
    if is_result:
        limits = [each.name for each in site.variables(node, NUMBER) if each.name != text][:4]
        limits += [each.name for each in site.variables(node, NUMBER, is_local=False)][:3]
        limits += [each for each in site.literals("number") if each != "0"][:3]
        forms += [(f"Math.{name}({{}}, {limit})", 3.2) for name in ("min", "max") for limit in limits]
        cents = f"Math.round({written(node, PRODUCT)} * 100) / 100"
        yield site.replace(node, cents, "rounding", 2.8 + doubt, PRODUCT)
    yield from (site.replace(node, form.replace("{}", text), "missing call", odd + doubt) for form, odd in forms)
    if node.type in PLACES and parent.type == "binary_expression" and symbol_of(parent) in ("/", "*"):
        for factor in (each for each in site.literals("number") if each in ("100", "1000", "60")):  # Another unit.
            yield from (site.replace(node, f"{text} {sign} {factor}", "unit", 2.8, PRODUCT) for sign in "/*")


def _terms(site: Site, node: Node) -> list[str]:
    """The numbers and lengths at hand that it doesn't use."""
    unused = [each for each in site.variables(node, UNKNOWN) if each.name not in names_in(node)]
    sorts = {each.name: site.module.sorts.of_binding(each) for each in unused}
    known = {name: sort.name for name, sort in sorts.items() if not sort.is_optional}
    numbers = [name for name, sort in known.items() if sort in ("number", "")]
    return numbers[:4] + [f"{name}.length" for name, sort in known.items() if sort in ("string", "Array")][:3]


def _is_object(site: Site, sort: Sort) -> bool:
    """A plain one, which spreading copies."""
    members = site.module.sorts.fields.get(sort.name, {}).values()
    return bool(members) and all(each.type == "property_signature" for each in members)


def _prepared(site: Site, node: Node, sort: Sort, *, is_owner: bool) -> Iterator[Mutation]:
    """A copy or a conversion that was left out."""
    text, head, doubt = text_of(node), written(node, ATOM), 0 if sort.name else 0.6
    forms: list[tuple[str, str, float]] = []
    is_shared = node.type in (*PLACES, *_NAMES) and not is_owner and symbol_of(node.parent) == ""
    if sort.may_be("Array"):
        forms += [(f"[...{text}]", "copy", 1.5)] * is_shared
        forms += [(f"[...{text}].reverse()", "missing call", 3), (f"[...new Set({text})]", "missing call", 3)]
        forms += [(f"[...{text}].sort((a, b) => a - b)", "missing call", 2.8)] * sort.inner.may_be("number")
        forms += [(f"{head}.slice(1)", "off by one", 3), (f"{head}.slice(0, -1)", "off by one", 3)]
    if sort.may_be("string"):
        forms += [(f"{head}.{name}()", "missing call", 2.5) for name in ("trim", "toLowerCase", "toUpperCase")]
        forms += [(f"Number({text})", "missing call", 2.5)] * (symbol_of(node.parent) in ("+", "+=", "<", ">", "==="))
        is_in_text = node.parent is not None and node.parent.type == "template_substitution"
        forms += [(f"encodeURIComponent({text})", "missing call", 2.8)] * is_in_text
    if sort.name == "number" and node.parent and node.parent.type == "template_substitution":
        forms += [
            (f"String({text}).padStart(2, {site.quoted(repr('0'))})", "missing call", 2),
            (f"{head}.toFixed(2)", "missing call", 2.5),
        ]
    if is_shared and sort.name in ("Map", "Set", "Date"):
        forms.append((f"new {sort.name}({text})", "copy", 1.5))
    elif is_shared and (sort.may_be("Record") or _is_object(site, sort)):
        forms += [(f"{{ ...{text} }}", "copy", 1.5), (f"structuredClone({text})", "copy", 2.5)]
    if call_parts(node.parent and node.parent.parent)[1] == "assign" and node.prev_named_sibling is None:
        forms.append((f"{{}}, {text}", "copy", 1))
    if not has_keyword(node.parent or node, "typeof") and not sort.is_optional:
        yield from (site.replace(node, form, kind, oddity + doubt) for form, kind, oddity in forms)
