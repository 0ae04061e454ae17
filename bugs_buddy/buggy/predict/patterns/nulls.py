"""Finds values that may be None, null or undefined, and are used without a check."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.findings import Finding
from bugs_buddy.buggy.predict.patterns.guards import (
    dereference,
    first_unchecked,
    is_check,
    is_expected,
    is_known_present,
)
from bugs_buddy.buggy.predict.patterns.nullable import LOOKUPS, admits_null, why_absent
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.returns import Callees, OptionalReturns
from bugs_buddy.buggy.predict.patterns.syntax import (
    BINDINGS,
    CALLS,
    NULLS,
    TYPE_DECLARATIONS,
    callee,
    code,
    last_name,
    target,
)
from bugs_buddy.buggy.predict.report import Severity
from bugs_buddy.languages.parsing import first_line, text_of
from bugs_buddy.languages.typescript.nodes import first_part
from bugs_buddy.languages.typescript.syntax import field, has_keyword, parts, unwrapped

_ABSENT = re.compile(r"([\w$.]+) ?(?:is|===?) ?(?:None|null|undefined)|!([\w$.]+)")
_PRESENT = re.compile(r"([\w$.]+) ?(?:is not|!==?) ?(?:None|null|undefined)")
_FIELDS = frozenset({"public_field_definition"})
_PAGE_LOOKUPS = (".getElementById", ".querySelector")  # Most always find something, so a file gets one finding.
_JOINS = frozenset({"boolean_operator", "binary_expression"})


def nulls(source: ParsedFile, returns: OptionalReturns) -> Iterator[Finding]:
    callees = Callees(source, returns)
    on_the_page: list[Finding] = []
    for name, call in source.calls:
        if name.endswith(_PAGE_LOOKUPS):
            on_the_page = on_the_page or [replace(each, severity="LOW") for each in _result(source, call, callees)]
        elif name.rpartition(".")[2] in LOOKUPS or callees.may_know(name):
            yield from _result(source, call, callees)
    yield from on_the_page
    yield from _inverted_checks(source)
    if source.is_script:  # In Python, ty finds these.
        yield from _declared(source)


def unchecked(source: ParsedFile, failing: Node, subject: str, reason: str, severity: Severity) -> Finding:
    fallback = ", or use `?.`" if source.is_script else ""
    advice = f"Check {subject} for {source.null} first, and handle that case{fallback}."
    return source.finding(failing, "null_reference", severity, f"{code(failing)} fails {reason}.", advice)


def _result(source: ParsedFile, call: Node, callees: Callees) -> Iterator[Finding]:
    use, user = syntax.user_of(call)
    name, failing = target(user) if user.type in BINDINGS else None, dereference(call)
    if failing is not None:
        if is_expected(source, text_of(call), call):
            return
    elif name is not None and name.type == "identifier" and not text_of(use).endswith("!"):
        if use.type == "as_expression" or is_check(user):
            return
        failing = first_unchecked(source, text_of(name), user, source.scope(call))
    if failing is None or call.type == "new_expression" or last_name(failing) in ("then", "catch", "finally"):
        return
    may_return_null = callees.may_return_null(text_of(callee(call)))
    when = "on some paths" if may_return_null else why_absent(source, call, last_name(failing))
    if when and not is_known_present(source, call) and not source.has_type_ignore(first_line(failing)):
        where = "" if first_line(call) == first_line(failing) else f" on line {first_line(call)}"
        reason = f"if {code(call)}{where} gives {source.null}, as it does {when}"
        subject = code(name) if name is not None and name.type == "identifier" else "the result"
        yield unchecked(source, failing, subject, reason, "MEDIUM")


def _inverted_checks(source: ParsedFile) -> Iterator[Finding]:
    """Finds a value that is used exactly where a test has shown that it is null."""
    for branch in source.nodes(syntax.BRANCHES):
        yield from _used_when(source, _ABSENT, syntax.condition(branch), field(branch, "consequence"))
    for join in source.nodes(_JOINS):
        if wrong := {"and": _ABSENT, "&&": _ABSENT, "or": _PRESENT, "||": _PRESENT}.get(syntax.operator(join)):
            yield from _used_when(source, wrong, unwrapped(field(join, "left")), field(join, "right"))


def _used_when(source: ParsedFile, wrong: re.Pattern[str], test: Node | None, then: Node | None) -> Iterator[Finding]:
    if test is None or then is None or not (match := wrong.fullmatch(text_of(test))):
        return
    name = match[match.lastindex or 1]
    if (failing := first_unchecked(source, name, test, then)) is None:
        return
    # A call in between may fill in a field or an outer variable, and `!text` also holds for an empty string.
    is_filled = any(call.end_byte <= failing.start_byte for call in source.nodes(CALLS, then))
    is_local = "." not in name and name in syntax.parameters(source.scope(test))
    if (is_local or not is_filled) and last_name(failing) not in ("length", "toString"):
        yield unchecked(source, failing, f"`{name}`", f"here, since it is reached only when {code(test)}", "HIGH")


def _declared(source: ParsedFile) -> Iterator[Finding]:
    """Finds unchecked uses of parameters and variables whose type or first value allows null."""
    shapes = {
        text_of(field(each, "name")): field(each, "body") or field(each, "value")
        for each in source.nodes(TYPE_DECLARATIONS)
    }
    for function in source.nodes(syntax.FUNCTIONS):
        for name, parameter in syntax.parameters(function).items():
            for optional in _optional_parts(name, parameter, shapes):
                if failing := first_unchecked(source, optional, parameter, function):
                    reason = f"when `{optional}` is {source.null}, which its declaration allows"
                    yield unchecked(source, failing, f"`{optional}`", reason, "MEDIUM")
    for definition in source.nodes(_FIELDS):
        name = f"this.{text_of(target(definition))}"
        for method in parts(definition.parent) if _is_optional(definition) else ():
            if method.type == "method_definition" and (
                failing := first_unchecked(source, name, field(method, "parameters") or method, method)
            ):
                reason = f"when `{name}` is {source.null}, which its declaration allows"
                yield unchecked(source, failing, f"`{name}`", reason, "LOW")
    for write in source.nodes(syntax.DECLARATORS):
        held = syntax.value(write)
        is_unset = held is None and field(write, "type") is None and not text_of(write.parent).startswith("var")
        if is_unset or text_of(held) in NULLS:
            yield from _still_unset(source, write)
    for match in re.finditer(r"process\.env\.\w+(?=\.\w)", source.text):
        for use in list(source.mentions(match[0], source.root))[:1]:
            if failing := dereference(use):
                yield unchecked(source, failing, code(use), "when that variable is not set", "MEDIUM")


def _optional_parts(name: str, parameter: Node, shapes: Mapping[str, Node | None]) -> Iterator[str]:
    """Yields the parameter and each of its members that the file declares as optional."""
    if text_of(field(parameter, "pattern")) != name:
        return
    default = text_of(field(parameter, "value"))
    if default in NULLS or (_is_optional(parameter) and not default):
        yield name
    written = first_part(field(parameter, "type"))
    for member in parts(shapes.get(text_of(written), written)):
        if member.type == "property_signature" and _is_optional(member):
            yield f"{name}.{text_of(field(member, 'name'))}"


def _is_optional(declaration: Node) -> bool:
    return has_keyword(declaration, "?") or admits_null(field(declaration, "type"))


def _still_unset(source: ParsedFile, declared: Node) -> Iterator[Finding]:
    name, scope = text_of(target(declared)), source.scope(declared)
    writes = [write for write in source.writes(name, scope) if write != declared]
    is_looped = any(text_of(field(loop, "left")) == name for loop in source.nodes(syntax.LOOPS, scope))
    if is_looped or any(source.scope(write) != scope for write in writes):
        return
    if not writes:
        origin, reason = declared, f"since `{name}` is never given a value"
    elif len(writes) == 1 and _is_conditional(writes[0], declared):
        origin = next(each for each in syntax.ancestors(writes[0]) if each.parent == syntax.block_of(declared))
        reason = f"when line {first_line(writes[0])} has not run, which leaves `{name}` {source.null}"
    else:
        return
    is_checked = any(
        is_check(use) and use.parent not in writes for use in source.mentions(name, origin, declared.end_byte)
    )
    if not is_checked and (failing := first_unchecked(source, name, origin, syntax.block_of(declared))):
        # After a lone `if`, the use may well be under the same condition.
        severity: Severity = "MEDIUM" if origin.type in syntax.LOOPS else "LOW"
        yield unchecked(source, failing, f"`{name}`", reason, severity if writes else "HIGH")


def _is_conditional(write: Node, declared: Node) -> bool:
    """Whether it is under an `if` that has no `else`."""
    around = [each for each in syntax.surroundings(write) if not syntax.contains(each, declared)]
    branches = [each for each in around if each.type == "if_statement"]
    is_inside = syntax.contains(syntax.block_of(declared), write)
    return is_inside and bool(branches) and all(len(parts(each)) == 2 for each in branches)
