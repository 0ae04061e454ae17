"""Finds type mismatches in TypeScript and JavaScript, where literals or annotations make types certain."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.findings import Finding
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.syntax import FUNCTIONS, callee, code, last_name, operator
from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.nodes import first_part
from bugs_buddy.languages.typescript.syntax import field, parts, unquoted

_PRIMITIVES = ("string", "number", "boolean")
_LITERALS = {"string": "string", "template_string": "string", "number": "number", "true": "boolean", "false": "boolean"}
_TYPEOF = (*_PRIMITIVES, "undefined", "object", "function", "symbol", "bigint", "unknown")
_GIVES_A_NUMBER = re.compile(r"(Number\.)?parse(Int|Float)|Number|Math\.\w+|Date\.now")
_ARITHMETIC, _STRICT = ("-", "*", "/", "%", "**"), ("===", "!==")
_MAX_DEPTH = 8


def mismatches(source: ParsedFile) -> Iterator[Finding]:
    if not source.is_script:  # In Python, ty finds these.
        return
    for each in source.nodes(syntax.COMPARISONS):
        yield from _operation(source, each)
    for write in source.nodes(syntax.BINDINGS) if source.path.endswith(("ts", "tsx")) else ():
        yield from _assignment(source, write)
    functions: dict[str, Node | None] = {}
    for function in source.nodes(FUNCTIONS):
        name = syntax.name_of(function)
        functions[name] = None if name in functions or function.type == "method_definition" else function
        for result in source.own(syntax.RETURNS, function) if _annotated(function, "return_type") else ():
            for given in parts(result):
                yield from _misfit(source, given, _annotated(function, "return_type"), f"`{name}` must return")
    for name, call in source.calls:
        called = functions.get(name)
        if called and source.declaration(callee(call) or call) in (None, called.parent):
            yield from _call(source, call, called)


def _annotated(declaration: Node | None, name: str = "type") -> str | None:
    written = text_of(field(declaration, name)).removeprefix(":").strip()
    return written if written in _PRIMITIVES else None


def _type(source: ParsedFile, node: Node | None, depth: int = 0) -> str | None:
    if node is None or depth > _MAX_DEPTH:
        return None
    match node.type:
        case "parenthesized_expression":
            return _type(source, first_part(node), depth + 1)
        case "identifier":
            declared, held = source.declaration(node), source.constant(node)
            if field(declared, "type") is not None:
                return _annotated(declared)
            is_cast = declared is not None and syntax.value(declared) != held
            return None if held == node or is_cast else _type(source, held, depth + 1)
        case "binary_expression" if operator(node) == "+":
            sides = {_type(source, field(node, side), depth + 1) for side in ("right", "left")}
            return "string" if "string" in sides else "number" if sides == {"number"} else None
        case "binary_expression":
            return "number" if operator(node) in _ARITHMETIC else None
        case "call_expression" if _GIVES_A_NUMBER.fullmatch(text_of(callee(node))):
            return "number"
        case "member_expression" if last_name(node) == "length":
            return "number"
    return _LITERALS.get(node.type)


def _operation(source: ParsedFile, node: Node) -> Iterator[Finding]:
    sign, left, right = operator(node), field(node, "left"), field(node, "right")
    if left is None or right is None or sign not in (*_ARITHMETIC, *_STRICT, "==", "!="):
        return
    if "=" in sign and "NaN" in (text_of(left), text_of(right)):
        description = f"{code(node)} always has the same result, since NaN equals nothing."
        yield source.finding(node, "logic_error", "HIGH", description, "Use Number.isNaN.")
    elif "=" in sign and operator(left) == "typeof" and right.type == "string" and unquoted(right) not in _TYPEOF:
        description = f"`typeof` never gives {text_of(right)}, so {code(node)} always has the same result."
        yield source.finding(
            node, "type_mismatch", "HIGH", description, f"Compare with one of: {', '.join(_TYPEOF[:-1])}."
        )
    types = {_type(source, left), _type(source, right)}
    if sign in _STRICT and types == {"string", "number"}:
        description = f"{code(node)} compares a number with a string, which are never equal."
        yield source.finding(node, "type_mismatch", "HIGH", description, "Convert one side to the other's type.")
    elif sign in _ARITHMETIC and "string" in types and not re.search(r"[\"'][\d.]+[\"']", text_of(node)):
        description = f"{code(node)} does arithmetic on a string."
        yield source.finding(node, "type_mismatch", "MEDIUM", description, "Convert it with Number().")


def _assignment(source: ParsedFile, write: Node) -> Iterator[Finding]:
    name, given = syntax.target(write), syntax.value(write)
    if name is not None and given is not None and name.type in ("identifier", "property_identifier"):
        declared = source.declaration(name) if write.type == "assignment_expression" else write
        first = None if field(declared, "type") or declared is None else syntax.value(declared)
        wanted = _annotated(declared) or (_LITERALS.get(first.type) if first else None)
        yield from _misfit(source, given, wanted, f"{code(name)} must be")


def _call(source: ParsedFile, call: Node, function: Node) -> Iterator[Finding]:
    listed = [each for each in parts(field(function, "parameters")) if text_of(field(each, "pattern")) != "this"]
    for parameter, given in zip(listed, syntax.arguments(call), strict=False):
        demand = f"{code(field(parameter, 'pattern'))} of {code(callee(call))} must be"
        yield from _misfit(source, given, _annotated(parameter), demand)


def _misfit(source: ParsedFile, given: Node, wanted: str | None, demand: str) -> Iterator[Finding]:
    if wanted and (found := _type(source, given)) not in (None, wanted):
        description = f"{demand} a {wanted}, but {code(given)} is a {found}."
        advice = f"Convert {code(given)} to a {wanted}, or correct the annotation."
        yield source.finding(given, "type_mismatch", "MEDIUM", description, advice)
