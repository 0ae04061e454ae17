"""Finds values that may be None, null or undefined, and are used without a check, where no type checker tells us."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.findings import Finding
from bugs_buddy.buggy.predict.patterns.guards import dereference, first_unchecked, is_check, may_find_nothing
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.syntax import CALLS, arguments, callee, code, last_name, owner
from bugs_buddy.buggy.predict.report import Severity
from bugs_buddy.languages.parsing import first_line, text_of
from bugs_buddy.languages.typescript.syntax import field, has_keyword, unwrapped

_LOOKUPS = (".match", ".fullmatch", ".search", ".exec", ".find", ".findLast", ".get")
_OF_A_MATCH = ("group", "groups", "groupdict", "span", "start", "end")
# Their `get` fetches something, and raises if it cannot.
_FETCHERS = re.compile(r"(?i)request|client|session|conn|http|queue|api|^(app|self|cls|db)$|pool|manager")
_OF_A_RESPONSE = ("json", "text", "content", "status_code", "raise_for_status", "ok")
_ABSENT = re.compile(r"([\w$.]+) ?(?:is|===?) ?(?:None|null|undefined)|!([\w$.]+)")
_PRESENT = re.compile(r"([\w$.]+) ?(?:is not|!==?) ?(?:None|null|undefined)")
_JOINS = frozenset({"boolean_operator", "binary_expression"})


def nulls(source: ParsedFile) -> Iterator[Finding]:
    finders = _finders(source)
    for name, call in source.calls:
        is_finder = name.removeprefix("self.").removeprefix("this.") in finders
        if is_finder or name.endswith(_LOOKUPS):
            yield from _lookup(source, call, is_finder=is_finder)
    yield from _inverted_checks(source)
    for function in source.nodes(syntax.FUNCTIONS) if source.is_script else ():  # In Python, ty finds these.
        yield from _optional_parameters(source, function)


def _unchecked(source: ParsedFile, failing: Node, subject: str, reason: str, severity: Severity) -> Finding:
    fallback = ", or use `?.`" if source.is_script else ""
    advice = f"Check {subject} for {source.null} first, and handle that case{fallback}."
    return source.finding(failing, "null_reference", severity, f"{code(failing)} fails {reason}.", advice)


def _finders(source: ParsedFile) -> set[str]:
    """Names the file's functions that return from a loop when they find something, and otherwise give null."""
    is_finder: dict[str, bool] = {}
    for function in source.nodes(syntax.FUNCTIONS):
        body = syntax.statements(field(function, "body"))
        if body and re.fullmatch(r"return( None| null| undefined)?;?", text_of(body[-1])):
            body.pop()
        finds = bool(body) and body[-1].type.startswith("for") and field(body[-1], "alternative") is None
        name = syntax.name_of(function)
        is_finder[name] = finds and name not in is_finder and bool(source.own(syntax.RETURNS, body[-1]))
    return {name for name, finds in is_finder.items() if finds}


def _lookup(source: ParsedFile, call: Node, *, is_finder: bool) -> Iterator[Finding]:
    use, user = syntax.user_of(call)
    name, failing = syntax.target(user), dereference(call)
    if user.type in syntax.BINDINGS and name is not None and name.type == "identifier":
        if use != call or is_check(user):  # It is cast, awaited or tested.
            return
        failing = first_unchecked(source, text_of(name), user, source.scope(call))
    if failing is None or not (is_finder or _gives_null(source, call, last_name(failing))):
        return
    if may_find_nothing(source, call, failing) and not source.has_type_ignore(first_line(failing)):
        where = "" if first_line(call) == first_line(failing) else f" on line {first_line(call)}"
        yield _unchecked(source, failing, "the result", f"if {code(call)}{where} finds nothing", "MEDIUM")


def _gives_null(source: ParsedFile, call: Node, member: str) -> bool:
    """Whether it is the standard library's method of that name. `member` is what is used of the result."""
    name, receiver, given = last_name(callee(call)), owner(callee(call)), arguments(call)
    if not given or receiver is None:
        return False
    held = re.escape(last_name(receiver) or "?")
    if not source.is_script:
        if name != "get":
            return name not in ("exec", "find") and (text_of(receiver) == "re" or member in _OF_A_MATCH)
        is_given = text_of(receiver) in syntax.parameters(source.scope(call)) and not _FETCHERS.search(held)
        is_table = is_given or source.has(rf"\b{held}(: [^=\n]*)? = (\{{|dict\()")
        # A fixed key is usually one that a schema requires.
        is_key = len(given) == 1 and given[0].type in ("identifier", "attribute")
        return is_table and is_key and member not in _OF_A_RESPONSE
    if name == "get":
        return source.has(rf"\b{held}\??\s*(=\s*new|:)\s*(Readonly|Weak)?Map\b")
    if name in ("find", "findLast"):
        return given[0].type in syntax.FUNCTIONS and receiver.type not in CALLS
    pattern = source.constant(receiver if name == "exec" else given[0])
    return name in ("match", "exec") and pattern is not None and pattern.type == "regex"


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
        yield _unchecked(source, failing, f"`{name}`", f"here, since it is reached only when {code(test)}", "HIGH")


def _optional_parameters(source: ParsedFile, function: Node) -> Iterator[Finding]:
    for name, parameter in syntax.parameters(function).items():
        written = text_of(field(parameter, "type")).removeprefix(":")
        choices = [] if "=>" in written else re.sub(r"[<{(\[].*[>})\]]", "", written).split("|")
        is_optional = has_keyword(parameter, "?") or any(each.strip() in syntax.NULLS for each in choices)
        if not is_optional or text_of(field(parameter, "pattern")) != name or field(parameter, "value"):
            continue
        if (failing := first_unchecked(source, name, parameter, function)) and not syntax.is_conditional(failing):
            yield _unchecked(source, failing, f"`{name}`", f"when `{name}` is {source.null}", "MEDIUM")
