"""Finds type mismatches in TypeScript and JavaScript, where literals, annotations or built-ins make types certain."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.findings import Finding
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.syntax import FUNCTIONS, callee, code, last_name, operator, owner
from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.nodes import first_part
from bugs_buddy.languages.typescript.syntax import field, parts, unquoted

_PRIMITIVES = ("string", "number", "boolean")
_LITERALS = {"string": "string", "template_string": "string", "number": "number", "true": "boolean", "false": "boolean"}
_TYPEOF = (*_PRIMITIVES, "undefined", "object", "function", "symbol", "bigint", "unknown")
_GIVES_A_NUMBER = re.compile(r"(Number\.)?parse(Int|Float)|Number|Math\.\w+|Date\.now")
# Text that is easily taken for a number.
_INPUT = re.compile(
    r"(window\.)?prompt\(.*\)|process\.(env\.\w+|argv\[\d+\])|req(uest)?\.(query|params)\.\w+|.*\.toFixed\(\d*\)"
    r"|(local|session)Storage\.getItem\([^()]*\)|(document\.\w+\(.*\)|e(vent)?\.target)\.value|[\"']-?\d+(\.\d+)?[\"']"
)
_ARITHMETIC, _STRICT = ("-", "*", "/", "%", "**"), ("===", "!==")
_ONLY_ON = {
    **dict.fromkeys(("toUpperCase", "toLowerCase", "trim", "split", "charAt", "substring", "startsWith"), "string"),
    **dict.fromkeys(("length", "slice", "replace", "includes", "indexOf", "endsWith", "padStart"), "string"),
    **dict.fromkeys(("toFixed", "toPrecision"), "number"),
    **dict.fromkeys(("push", "pop", "map", "filter", "forEach", "join", "reduce", "reverse"), "array"),
}
_MAX_DEPTH = 8


def mismatches(source: ParsedFile) -> Iterator[Finding]:
    for each in source.nodes(syntax.COMPARISONS):
        yield from _operation(source, each)
    for write in source.nodes(syntax.WRITES):
        yield from _assignment(source, write)
    functions: dict[str, Node | None] = {}
    for function in source.nodes(FUNCTIONS):
        name = syntax.name_of(function)
        functions[name] = None if name in functions or function.type == "method_definition" else function
        for result in source.own(syntax.RETURNS, function) if _annotated(function, "return_type") else ():
            for given in parts(result):
                yield from _misfit(source, given, _annotated(function, "return_type"), f"`{name}` must return")
    for name, call in source.calls:
        if name in functions or name.rpartition(".")[2] in _ONLY_ON:
            yield from _call(source, call, functions.get(name))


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
        case "call_expression" | "member_expression" | "subscript_expression":
            is_text = _INPUT.fullmatch(text_of(node)) or text_of(callee(node)) in ("String", "JSON.stringify")
            return "string" if is_text else "number" if last_name(node) == "length" else None
    return _LITERALS.get(node.type)


def _operation(source: ParsedFile, node: Node) -> Iterator[Finding]:
    sign, left, right = operator(node), field(node, "left"), field(node, "right")
    if left is None or right is None or sign not in (*_ARITHMETIC, *_STRICT, "==", "!=", "+"):
        return
    if "=" in sign and "NaN" in (text_of(left), text_of(right)):
        description = f"{code(node)} always has the same result, since NaN equals nothing."
        yield source.finding(node, "logic_error", "HIGH", description, "Use Number.isNaN.")
    elif "=" in sign and operator(left) == "typeof" and right.type == "string" and unquoted(right) not in _TYPEOF:
        description = f"`typeof` never gives {text_of(right)}, so {code(node)} always has the same result."
        yield source.finding(
            node, "type_mismatch", "HIGH", description, f"Compare with one of: {', '.join(_TYPEOF[:-1])}."
        )
    if (second := _type(source, right)) is None:
        return
    types = {_type(source, left), second}
    text, other = (right, left) if second == "string" else (left, right)
    advice = f"Convert {code(text)} with Number(), or {code(other)} with String()."
    is_input = bool(_INPUT.fullmatch(text_of(source.constant(text))))
    if (
        sign in _STRICT
        and None not in types
        and len(types) == 2
        and not ("boolean" in types and ".length" in text_of(node))
    ):
        description = f"{code(node)} compares a {' with a '.join(sorted(map(str, types)))}, which are never equal."
        yield source.finding(node, "type_mismatch", "HIGH", description, "Convert one side to the other's type.")
    elif sign in ("==", "!=") and types == {"string", "number"} and text.type == "string":
        description = f"{code(node)} compares a number with a string, and relies on coercion."
        yield source.finding(node, "type_mismatch", "LOW", description, "Compare with a number, using `===`.")
    elif sign in _ARITHMETIC and "string" in types and not (is_input and text.type != "string"):
        description = f"{code(node)} does arithmetic on the string {code(text)}."
        yield source.finding(node, "type_mismatch", "MEDIUM", description, f"Convert {code(text)} with Number().")
    elif sign == "+" and types == {"string", "number"} and operator(node.parent or node) != "+":
        # Joining a label to a number is how scripts make messages.
        is_sum = other == right and other.type == "number" and text.type in ("string", "identifier")
        if (is_input and text_of(text)[1:-1] != "0") or is_sum:
            description = f"{code(node)} joins a string to a number, and does not add them."
            yield source.finding(node, "type_mismatch", "MEDIUM", description, advice)


def _assignment(source: ParsedFile, write: Node) -> Iterator[Finding]:
    name, given = syntax.target(write), syntax.value(write)
    if name is None or given is None or name.type not in ("identifier", "property_identifier"):
        return
    if operator(write) == "+=":
        declared = source.declaration(name)
        is_total = _annotated(declared) == "number" or (declared and text_of(syntax.value(declared)) == "0")
        if is_total and _type(source, given) == "string":
            description = f"{code(write)} turns the number {code(name)} into a string."
            yield source.finding(write, "type_mismatch", "MEDIUM", description, f"Convert {code(given)} with Number().")
    elif write.type in syntax.BINDINGS and source.path.rpartition(".")[2].strip("mcx") == "ts":
        declared = source.declaration(name) if write.type == "assignment_expression" else write
        first = None if field(declared, "type") or declared is None else syntax.value(declared)
        wanted = _annotated(declared) or (_LITERALS.get(first.type) if first else None)
        yield from _misfit(source, given, wanted, f"{code(name)} must be")


def _call(source: ParsedFile, call: Node, function: Node | None) -> Iterator[Finding]:
    called = callee(call)
    is_typed = function is not None and ":" in text_of(field(function, "parameters"))
    if function and is_typed and called and source.declaration(called) in (None, function.parent):
        listed = [each for each in parts(field(function, "parameters")) if text_of(field(each, "pattern")) != "this"]
        for parameter, given in zip(listed, syntax.arguments(call), strict=False):
            demand = f"{code(field(parameter, 'pattern'))} of {code(called)} must be"
            yield from _misfit(source, given, _annotated(parameter), demand)
    elif (needed := _ONLY_ON.get(last_name(called))) and (found := _type(source, owner(called))) not in (None, needed):
        description = f"{code(owner(called))} is a {found}, which has no `{last_name(called)}`."
        advice = f"Convert {code(owner(called))} to the {needed} that `{last_name(called)}` needs."
        yield source.finding(call, "type_mismatch", "HIGH", description, advice)


def _misfit(source: ParsedFile, given: Node, wanted: str | None, demand: str) -> Iterator[Finding]:
    if wanted and (found := _type(source, given)) not in (None, wanted):
        description = f"{demand} a {wanted}, but {code(given)} is a {found}."
        advice = f"Convert {code(given)} to a {wanted}, or correct the annotation."
        yield source.finding(given, "type_mismatch", "MEDIUM", description, advice)
