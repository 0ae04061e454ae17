"""Collects what a function's body does with a value, as evidence for guessing its type."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from dataclasses import field as with_default

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.nodes import (
    ARITHMETIC,
    EQUALITIES,
    NAMES,
    ORDERINGS,
    declared_names,
    enclosing,
    first_part,
    kind_of,
    operator_of,
    outwards,
    parameters_of,
)
from bugs_buddy.languages.typescript.syntax import (
    CLASSES,
    FUNCTIONS,
    bound_names,
    field,
    has_keyword,
    parts,
    unquoted,
    walk,
)
from bugs_buddy.languages.typescript.types.model import BUILTINS

_MOST_USES = 200
_VISITORS = "map filter forEach some every find findIndex findLast findLastIndex flatMap sort toSorted"
_METHODS = {
    name: kind
    for kind, names in {
        "string": "charAt charCodeAt codePointAt endsWith startsWith localeCompare match matchAll normalize padEnd "
        "padStart repeat replace replaceAll search split substr substring toLowerCase toUpperCase toLocaleLowerCase "
        "toLocaleUpperCase trim trimEnd trimStart",
        "array": f"{_VISITORS} reduce reduceRight push pop shift unshift splice join reverse fill flat toReversed",
        "sequence": "slice concat includes indexOf lastIndexOf at",
        "number": "toFixed toPrecision toExponential",
        "Date": "getTime getFullYear getMonth getDate getDay getHours getMinutes getSeconds toISOString getUTCDate "
        "getUTCMonth getUTCFullYear getUTCDay getTimezoneOffset",
        "RegExp": "test exec",
        "function": "call apply bind",
        "promise": "then catch finally",
        "map": "get set",
        "set": "has add",
    }.items()
    for name in names.split()
}
_TEXT_NAME = re.compile(
    r"s\d?|\w*(str|string|text|name|word|title|message|line|prefix|suffix|url|email|sentence|match)\d?", re.IGNORECASE
)
_ON_EVERYTHING = ("toString", "valueOf", "constructor", "hasOwnProperty", "prototype", "__proto__")
_TAKES = {
    "number": re.compile(
        r"Math\.\w+|(Number\.)?is(Finite|NaN|Integer|SafeInteger)|.*\.(repeat|toFixed|charAt|substring)"
    ),
    "string": re.compile(
        r"(Number\.)?parse(Int|Float)|JSON\.parse|(en|de)codeURI\w*|.*\.(test|exec|startsWith|endsWith)"
    ),
    "record": re.compile(r"Object\.(keys|values|entries)"),
}


@dataclass
class Uses:
    kinds: list[str] = with_default(default_factory=list)
    """What the value must be for one of its uses to work."""
    hints: list[str] = with_default(default_factory=list)
    """What some use merely suggests."""
    tested: list[str] = with_default(default_factory=list)
    """What the code tests it for, with `typeof`, `instanceof` or `Array.isArray`."""
    may_be_missing: bool = False
    is_named_like_text: bool = False
    """This decides whether a value that has a length is a string or an array."""
    others: list[Node] = with_default(default_factory=list)
    """Expressions that it is compared with, or that stand in for it."""
    fields: dict[str, list[Node]] = with_default(default_factory=dict)
    items: list[Node] = with_default(default_factory=list)
    """Like `fields`, these are expressions for the part, or patterns that bind it."""
    passed_to: list[tuple[Node, int]] = with_default(default_factory=list)


def uses_of(nodes: list[Node]) -> Uses:
    """Follows the value through variables and patterns, starting from these nodes."""
    uses, pending, seen = Uses(), list(nodes), set[Node]()
    while pending and len(seen) < _MOST_USES:
        if (node := pending.pop(0)) not in seen:
            seen.add(node)
            pending += _bound(node, uses) if _is_pattern(node) else _used(node, uses)
    names = (text_of(field(each, "property") or each) for each in nodes[:1])
    uses.is_named_like_text = any(map(_TEXT_NAME.fullmatch, names))
    return uses


def _is_pattern(node: Node) -> bool:
    parent = node.parent
    if node.type.endswith("_pattern") or parent is None:
        return True
    if parent.type == "for_in_statement" or parent.type.endswith("assignment_pattern"):
        return field(parent, "left") == node
    is_inside = parent.type in ("array_pattern", "pair_pattern", "rest_pattern")
    return is_inside or any(field(parent, each) == node for each in ("pattern", "parameter", "name"))


def _bound(pattern: Node, uses: Uses) -> Iterator[Node]:
    """Records what a pattern shows about the value. Yields other nodes that stand for the same value."""
    if pattern.type.endswith("assignment_pattern"):
        uses.may_be_missing = True
        uses.others += parts(pattern)[1:]
        yield parts(pattern)[0]
    elif pattern.type == "object_pattern":
        for each in parts(pattern):
            key = field(each, "key") or field(each, "left") or each
            if key.type not in ("rest_pattern", "computed_property_name"):
                uses.fields.setdefault(unquoted(key), []).append(field(each, "value") or each)
    elif pattern.type == "array_pattern":
        uses.kinds.append("array")
        uses.items += [each for each in parts(pattern) if each.type != "rest_pattern"]
    else:
        yield from _references(pattern)


def _used(node: Node, uses: Uses) -> Iterator[Node]:
    """Records what an expression's parent does with the value. Yields other nodes that stand for the same value."""
    parent = node.parent
    if parent is None:
        return
    is_first = parts(parent)[0] == node
    match parent.type:
        case "parenthesized_expression" | "await_expression" | "non_null_expression":
            yield parent
        case "member_expression":
            _member(parent, uses)
        case "subscript_expression" if is_first:
            _subscript(parent, uses)
        case "call_expression" | "new_expression":
            uses.kinds.append("function")
        case "arguments":
            callee = field(parent.parent, "function") or field(parent.parent, "constructor")
            uses.kinds += [kind for kind, pattern in _TAKES.items() if pattern.fullmatch(text_of(callee)[-80:])]
            if text_of(callee) == "Array.isArray":
                uses.tested.append("array")
            uses.passed_to += [(callee, parts(parent).index(node))] if callee else []
        case "binary_expression" | "augmented_assignment_expression":
            yield from _operand(parent, parts(parent)[-1 if is_first else 0], is_first, uses)
        case "unary_expression":
            _unary(parent, uses)
        case "update_expression":
            uses.kinds.append("number")
        case "variable_declarator":
            yield parts(parent)[0]
        case "assignment_expression" if not is_first:
            yield from _same_field(parts(parent)[0])
        case "for_in_statement" if has_keyword(parent, "of"):
            uses.kinds.append("iterable")
            uses.items.append(parts(parent)[0])
        case "for_in_statement":
            uses.kinds.append("record")
        case "spread_element" if parent.parent:
            uses.hints.append("record" if parent.parent.type == "object" else "array")
            if text_of(field(parent.parent.parent, "function")).startswith("Math."):
                uses.kinds += ["array", "numbers"]
        case "template_substitution":
            uses.hints.append("string")
        case "switch_statement":
            uses.others += filter(None, (field(each, "value") for each in parts(field(parent, "body"))))
        case "if_statement" | "ternary_expression" | "while_statement" if is_first:
            uses.hints.append("boolean")
            uses.may_be_missing = True


def _member(access: Node, uses: Uses) -> None:
    name, parent = text_of(field(access, "property")), access.parent
    uses.may_be_missing |= has_keyword(access, "optional_chain")
    if name == "length":
        uses.kinds.append("sequence")
    elif name in _METHODS and parent is not None and field(parent, "function") == access:
        uses.kinds.append(_METHODS[name])
        first = first_part(field(parent, "arguments"))
        if kind_of(first) in FUNCTIONS and _METHODS[name] == "array":
            bound = [field(each, "pattern") or each for each in parameters_of(first)]
            item_count = 2 if name in ("sort", "toSorted") else 1
            uses.items += bound[1:2] if name.startswith("reduce") else bound[:item_count]
        elif kind_of(first) == "string" and _METHODS[name] == "sequence":
            uses.hints.append("string")
        elif name in ("pop", "shift", "at", "get"):
            uses.items.append(parent)
    elif name not in _ON_EVERYTHING:
        uses.fields.setdefault(name, []).append(access)


def _subscript(access: Node, uses: Uses) -> None:
    index = parts(access)[-1]
    if index.type == "string":
        uses.fields.setdefault(unquoted(index), []).append(access)
        return
    is_position = index.type in ("number", "binary_expression", "update_expression")
    uses.hints.append("array" if is_position or re.fullmatch(r"[ijn]|mid|idx|index|pos", text_of(index)) else "record")
    uses.items.append(access)


def _operand(operation: Node, other: Node, is_first: bool, uses: Uses) -> Iterator[Node]:
    operator = operator_of(operation)
    if operator in EQUALITIES:
        uses.may_be_missing |= other.type in ("null", "undefined")
        uses.others.append(other)
    elif operator in ORDERINGS:
        if other.type == "number":
            uses.kinds.append("number")
        uses.hints.append("string" if other.type == "string" else "number")
    elif (operator := operator.removesuffix("=")) in ARITHMETIC:
        uses.kinds.append("bigint" if re.fullmatch(r"\d+n", text_of(other)) else "number")
    elif operator == "+":
        around = (each for each in outwards(operation) if each.type == "binary_expression" or each == operation)
        is_text = any(one.type in ("string", "template_string") for each in around for one in parts(each))
        uses.hints.append("string" if is_text else "number")
    elif operator == "instanceof" and is_first:
        if (name := text_of(other)) in (*BUILTINS, "Array"):
            uses.tested.append("array" if name == "Array" else name)
    elif operator == "in" and not is_first:
        uses.hints.append("record")
    elif operator == "&&" and is_first:
        uses.may_be_missing = True
        uses.hints.append("boolean")
    elif operator in ("||", "??") and is_first:
        uses.may_be_missing = True
        if other.type not in ("binary_expression", "unary_expression"):
            uses.others.append(other)
        yield operation


def _unary(operation: Node, uses: Uses) -> None:
    operator, parent = operator_of(operation), operation.parent
    if operator == "!":
        uses.hints.append("boolean")
        uses.may_be_missing = True
    elif operator in ("-", "+", "~"):
        uses.kinds.append("number")
    elif operator == "typeof" and parent is not None:
        cases = parts(field(parent.parent, "body")) if parent.type == "parenthesized_expression" else []
        compared = [*parts(parent), *(field(each, "value") for each in cases)]
        uses.tested += [unquoted(each) for each in compared if kind_of(each) == "string"]


def _references(binding: Node) -> Iterator[Node]:
    """Yields each mention of a variable, up to the statement that replaces its value for good."""
    name = text_of(binding)
    region = enclosing(binding, {*FUNCTIONS, "statement_block", "for_in_statement"})
    body = field(region, "body") or region
    pending, end = [body] if body else [], body.end_byte if body else 0
    while pending:
        node = pending.pop()
        if node.start_byte >= end or name.encode() not in (node.text or b"") or (node != body and _hides(node, name)):
            continue
        if node.type in NAMES and text_of(node) == name and node != binding:
            yield node
        is_replaced = node.type == "assignment_expression" and text_of(field(node, "left")) == name
        is_defaulted = is_replaced and re.match(rf"{re.escape(name)}\s*(\|\||\?\?|===?)", text_of(field(node, "right")))
        if is_replaced and not is_defaulted and node.parent and node.parent.parent == body:
            end = node.end_byte
        pending += reversed(node.named_children)


def _hides(node: Node, name: str) -> bool:
    if node.type in FUNCTIONS:
        return name in bound_names(field(node, "parameters") or field(node, "parameter"))
    if node.type == "for_in_statement":
        return name in bound_names(field(node, "left"))
    return any(name in declared_names(each) for each in parts(node) if each.type == "lexical_declaration")


def _same_field(target: Node) -> Iterator[Node]:
    """Yields the other mentions of a field. After `this.rate = rate`, they are evidence about `rate`."""
    if text_of(field(target, "object")) == "this":
        owner = enclosing(target, {*CLASSES, "program"}) or target
        yield from (e for e in walk(owner) if e.type == "member_expression" and e.text == target.text and e != target)
