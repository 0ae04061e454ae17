"""Mutates a value that is read, in case it is the wrong one, off by one, absent, shared, or not yet awaited."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.typescript.mutations.inference import NUMBER, UNKNOWN, RoughType
from bugs_buddy.languages.typescript.mutations.precedence import (
    ATOM,
    COALESCE,
    LEVEL,
    PRODUCT,
    SUM,
    UNARY,
    operand,
    precedence,
    source_of,
    with_brackets,
)
from bugs_buddy.languages.typescript.mutations.site import (
    ASSIGNABLE,
    Site,
    can_await,
    is_called,
    is_condition,
    is_written,
)
from bugs_buddy.languages.typescript.nodes import NAMES, call_parts, kind_of, names_in, operator_of, outwards
from bugs_buddy.languages.typescript.syntax import field, has_keyword, parts

_VALUES = (*ASSIGNABLE, *NAMES, "call_expression", "binary_expression", "non_null_expression", "await_expression")
_GLOBALS = ("Math", "Object", "Number", "String", "Array", "JSON", "Date", "Promise", "console", "module", "exports")
_OF_SEQUENCES = ("", "length", "slice", "includes", "indexOf", "concat", "at", "forEach", "find")
_MISTAKEN_FOR = {"length": "size", "size": "length", "MIN_VALUE": "NEGATIVE_INFINITY"}
_RESULTS = ("return_statement", "variable_declarator", "assignment_expression", "arrow_function", "pair")


def value_mutations(site: Site, node: Node) -> Iterator[Mutation]:
    if node.type in NAMES and not is_called(node):
        yield from _variable(site, node)
    elif node.type in ASSIGNABLE[1:]:
        yield from _member(site, node)
    elif node.type == "object":  # What is spread last wins.
        if not (entries := parts(node)):  # A table that inherits `constructor` and `toString`.
            yield site.replace(node, "Object.create(null)", "inherited keys", 1.8)
        for at, spread in enumerate(entries):
            if spread.type == "spread_element":
                yield from (site.swapped(each, spread, 1.3) for each in entries[:at][:1] + entries[:at][-1:])
                yield from (site.swapped(spread, each, 1.3) for each in entries[at + 1 :][-1:])
    elif node.type == "array" and len(items := parts(node)) == 2 and site.is_compatible(*items):
        yield site.swapped(items[0], items[1])
    if node.type not in _VALUES or is_written(node) or is_called(node) or text_of(node) in _GLOBALS:
        return
    parent = with_brackets(node).parent or node
    type_ = site.type_of(node)
    is_promise = type_.name == "Promise" or (not type_.name and node.type == "call_expression")
    if is_promise and can_await(node) and parent.type != "await_expression":
        yield site.replace(node, f"await {text_of(node)}", "missing await", 1 if type_.name else 1.6, UNARY)
    if parent.type == "expression_statement" or (is_condition(node) and not type_.is_optional):
        return
    is_owner = with_brackets(node) == field(parent, "object")
    if parent.type in ("switch_case", "parenthesized_expression") and not type_.name:
        return
    if is_owner and not type_.name and text_of(field(parent, "property")) not in _OF_SEQUENCES:
        return  # Some object, to which nothing below applies.
    yield from _absent(site, node, parent, type_)
    if type_.may_be("number") and not (is_owner or type_.is_optional) and parent.type != "spread_element":
        yield from _number(site, node, parent, type_)
    is_unknown_operand = not type_.name and parent.type == "binary_expression" and operator_of(parent) != "==="
    if node.type != "binary_expression" and not is_unknown_operand:
        yield from _conversions(site, node, type_, is_owner=is_owner)


def _variable(site: Site, node: Node) -> Iterator[Mutation]:
    if declared := site.file.scopes.at(node).get(text_of(node)):
        others = site.variables(node, site.type_of(node), is_local=declared.is_local)
        others = [each for each in others if not (is_written(node) and each.is_constant) and each != declared]
        yield from (site.replace(node, each.name, "variable", 2.5 if is_written(node) else 1.6) for each in others)


def _member(site: Site, node: Node) -> Iterator[Mutation]:
    owner, key, types = parts(node)[0], field(node, "property"), site.file.types
    if owner.type in ("as_expression", "satisfies_expression"):  # The grammar ends the type `a.b.c` too soon.
        return
    if key and not is_called(node):
        name, whole = text_of(key), site.type_of(owner)
        others = list(types.fields.get(whole.name, ()))
        if not others and not whole.name:
            others = site.file.sibling_properties.get(name, [])
        fitting = [
            each
            for each in others
            if each.lstrip("#").isidentifier()
            and each != "constructor"
            and site.type_of(node).accepts(types.member(whole, each))
        ]
        yield from (site.rewrite(key, each, "attribute", 1.6) for each in fitting[:12])
        if not whole.name and name in _MISTAKEN_FOR:
            yield site.rewrite(key, _MISTAKEN_FOR[name], "attribute", 1.6)
    yield from _indexed(site, node, owner)
    is_assigned = any(is_written(each) for each in outwards(node) if each.type in ASSIGNABLE)
    is_built = any(field(each.parent, "constructor") == each for each in outwards(node))
    if field(node, "optional_chain") or is_assigned or is_built or owner.type in ("this", "super"):
        return
    subject = parts(owner)[0] if owner.type == "non_null_expression" else owner
    may_be_absent = site.type_of(subject).may_be_absent or subject.type == "subscript_expression"
    if may_be_absent and text_of(owner) not in _GLOBALS:
        cost = 1 if site.type_of(subject).is_optional else 1.7
        chain = node
        while chain.parent and chain in (field(chain.parent, "object"), field(chain.parent, "function")):
            chain = chain.parent
        rest = site.file.text[site.file.span(owner)[1] : site.file.span(chain)[1]]
        text = text_of(subject) + (rest.replace(".", "?.", 1) if key else f"?.{rest}")
        yield site.replace(chain, text, "missing ?.", cost + 0.3 if site.file.is_typed else cost)
        has_default = operator_of(chain.parent) in ("??", "||")
        for empty in () if is_condition(chain) or has_default else site.empty_values(site.expected_type(chain)):
            yield site.replace(chain, f"{text} ?? {empty}", "missing default", cost + 0.2, COALESCE)


def _indexed(site: Site, node: Node, owner: Node) -> Iterator[Mutation]:
    index, (source, name, arguments) = text_of(field(node, "index")), call_parts(owner)
    if index == "-1":
        yield site.replace(node, f"{text_of(owner)}[{text_of(owner)}.length - 1]", "boundary", 1)
    if index == "1" and source and name == "split" and [each.type for each in arguments] == ["string"]:
        yield site.replace(node, f"{text_of(owner)}.slice(1).join({text_of(arguments[0])})", "call", 1.5)
        yield site.replace(node, text_of(owner) + (".pop()!" if site.file.is_typed else ".pop()"), "call", 1.6)


def _absent(site: Site, node: Node, parent: Node, type_: RoughType) -> Iterator[Mutation]:
    subject = parts(node)[0] if node.type == "non_null_expression" else node
    is_lookup = subject.type == "subscript_expression" or site.type_of(subject).is_optional
    if operator_of(parent) in ("??", "||") or parent.type == "non_null_expression" or node.type == "binary_expression":
        return
    if is_lookup or not type_.name:
        numbers = [*site.literals("number")[:3], "1"] if type_.name == "number" else []
        words = site.literals("string")[:3] if type_.name == "string" else []
        variables = site.variables(node, RoughType(type_.name, type_.item)) if type_.name else []
        names = [each.name for each in variables[:3]]
        for at, each in enumerate([*site.empty_values(type_), *numbers, *words, *names]):
            cost = (1.3 if is_lookup else 2.6) + min(at, 3) / 5
            yield site.replace(node, f"{operand(subject, '??')} ?? {each}", "missing default", cost, COALESCE)


def _number(site: Site, node: Node, parent: Node, type_: RoughType) -> Iterator[Mutation]:
    text, penalty = text_of(node), 0 if type_.name else 0.3
    is_term = parent.type == "binary_expression" and LEVEL[operator_of(parent)] == SUM
    if not text.endswith(("+ 1", "- 1")):
        cost = 2.6 if is_term else 2.2 if parent.type == "binary_expression" or text.isupper() else 1.4
        for sign in "+-":
            yield site.replace(node, f"{source_of(node, SUM)} {sign} 1", "off by one", cost + penalty, SUM)
    if parent.type in (*_RESULTS, "arguments", "subscript_expression") or is_condition(parent):
        for term in _terms(site, node):
            for sign in "-+":
                yield site.replace(node, f"{source_of(node, SUM)} {sign} {term}", "missing term", 3 + penalty, SUM)
    forms = [("Math.abs({})", 2.8), ("Math.max({}, 0)", 3.0)]
    is_result = parent.type in (*_RESULTS, "augmented_assignment_expression")
    is_product = node.type == "binary_expression" and precedence(node) == PRODUCT
    if is_result or is_product:
        cost = 3 - 0.7 if is_product else 3
        if is_product and is_result:
            cost -= 0.7
        forms += [(f"Math.{name}({{}})", cost) for name in ("round", "floor", "ceil")]
    if is_result:
        limits = [each.name for each in site.variables(node, NUMBER) if each.name != text][:4]
        limits += [each.name for each in site.variables(node, NUMBER, is_local=False)][:3]
        limits += [each for each in site.literals("number") if each != "0"][:3]
        forms += [(f"Math.{name}({{}}, {limit})", 3.2) for name in ("min", "max") for limit in limits]
        cents = f"Math.round({source_of(node, PRODUCT)} * 100) / 100"
        yield site.replace(node, cents, "rounding", 2.8 + penalty, PRODUCT)
    yield from (site.replace(node, form.replace("{}", text), "missing call", odd + penalty) for form, odd in forms)
    if node.type in ASSIGNABLE and parent.type == "binary_expression" and operator_of(parent) in ("/", "*"):
        for factor in (each for each in site.literals("number") if each in ("100", "1000", "60")):  # Another unit.
            yield from (site.replace(node, f"{text} {sign} {factor}", "unit", 2.8, PRODUCT) for sign in "/*")


def _terms(site: Site, node: Node) -> list[str]:
    """Returns the numbers and lengths in scope that the expression doesn't use."""
    unused = [each for each in site.variables(node, UNKNOWN) if each.name not in names_in(node)]
    types = {each.name: site.file.types.of_binding(each) for each in unused}
    known = {name: type_.name for name, type_ in types.items() if not type_.is_optional}
    numbers = [name for name, type_ in known.items() if type_ in ("number", "")]
    return numbers[:4] + [f"{name}.length" for name, type_ in known.items() if type_ in ("string", "Array")][:3]


def _is_object(site: Site, type_: RoughType) -> bool:
    """Says whether the type is that of a plain object, which spreading copies."""
    members = site.file.types.fields.get(type_.name, {}).values()
    return bool(members) and all(each.type == "property_signature" for each in members)


def _conversions(site: Site, node: Node, type_: RoughType, *, is_owner: bool) -> Iterator[Mutation]:
    """Adds a copy or a conversion that may have been left out."""
    text, head, penalty = text_of(node), source_of(node, ATOM), 0 if type_.name else 0.6
    forms: list[tuple[str, str, float]] = []
    is_shared = node.type in (*ASSIGNABLE, *NAMES) and not is_owner and operator_of(node.parent) == ""
    is_in_template = kind_of(node.parent) == "template_substitution"
    if type_.may_be("Array"):
        if is_shared:
            forms.append((f"[...{text}]", "copy", 1.5))
        forms += [(f"[...{text}].reverse()", "missing call", 3), (f"[...new Set({text})]", "missing call", 3)]
        if type_.inner.may_be("number"):
            forms.append((f"[...{text}].sort((a, b) => a - b)", "missing call", 2.8))
        forms += [(f"{head}.slice(1)", "off by one", 3), (f"{head}.slice(0, -1)", "off by one", 3)]
    if type_.may_be("string"):
        forms += [(f"{head}.{name}()", "missing call", 2.5) for name in ("trim", "toLowerCase", "toUpperCase")]
        if operator_of(node.parent) in ("+", "+=", "<", ">", "==="):
            forms.append((f"Number({text})", "missing call", 2.5))
        if is_in_template:
            forms.append((f"encodeURIComponent({text})", "missing call", 2.8))
    if type_.name == "number" and is_in_template:
        forms.append((f"String({text}).padStart(2, {site.quoted(repr('0'))})", "missing call", 2))
        forms.append((f"{head}.toFixed(2)", "missing call", 2.5))
    if is_shared and type_.name in ("Map", "Set", "Date"):
        forms.append((f"new {type_.name}({text})", "copy", 1.5))
    elif is_shared and (type_.may_be("Record") or _is_object(site, type_)):
        forms += [(f"{{ ...{text} }}", "copy", 1.5), (f"structuredClone({text})", "copy", 2.5)]
    if call_parts(node.parent and node.parent.parent)[1] == "assign" and node.prev_named_sibling is None:
        forms.append((f"{{}}, {text}", "copy", 1))
    if not has_keyword(node.parent or node, "typeof") and not type_.is_optional:
        yield from (site.replace(node, form, kind, cost + penalty) for form, kind, cost in forms)
