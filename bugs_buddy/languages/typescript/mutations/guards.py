"""Missing guards: a way out for an empty, zero or absent value, or for a case that the specification names."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.typescript.mutations.binding import (
    LEVEL,
    SUM,
    TERNARY,
    UNARY,
    bare,
    operand,
    symbol_of,
    written,
)
from bugs_buddy.languages.typescript.mutations.placement import block_around
from bugs_buddy.languages.typescript.mutations.scopes import names_in, within
from bugs_buddy.languages.typescript.mutations.site import Site, is_called
from bugs_buddy.languages.typescript.mutations.sorts import Sort
from bugs_buddy.languages.typescript.syntax import field, has_keyword, parts

_MOST_NAMES = 5
_CONSTANTS = ("number", "string", "true", "false", "null", "undefined", "unary_expression")


def guard_mutations(site: Site) -> Iterator[Mutation]:
    for node in site.expressions:
        if node.type == "binary_expression" and symbol_of(node) in ("/", "%") and parts(node)[-1].type != "number":
            text = f"{written(parts(node)[-1], SUM)} === 0 ? 0 : {text_of(node)}"
            yield site.replace(node, text, "missing guard", 2.2, TERNARY)
    if not site.function or site.statement.type.startswith(("function", "method")):
        return
    block = block_around(site)
    is_first = block[:1] == [site.statement] and site.statement.parent == field(site.function, "body")
    subjects = _subjects(site, is_first=is_first)
    if site.statement.type in ("if_statement", "while_statement") and (test := field(site.statement, "condition")):
        yield from _narrowed(site, bare(test), subjects)
    if block:
        tests = [(form.replace("{}", name), oddity) for name, sort in subjects.items() for form, oddity in _forms(sort)]
        tests += [(text_of(test), 0.3) for test in _stated(site) if is_first]
        ways_out = [("continue", 0.0), ("break", 0.3)] * bool(site.loops) + _returns(site, site.function)
        at = site.module.line_span(site.statement)[0]
        for text, oddity in tests:
            for way_out, more in ways_out:
                lines = site.conditional(text, way_out + site.module.end)
                yield site.inserted(at, lines, "missing guard", 2.4 + oddity + more)


def _subjects(site: Site, *, is_first: bool) -> dict[str, Sort]:
    """The variables and fields that the statement reads, and that are known before it."""
    visible = site.module.scopes.at(site.statement)
    found = {}
    for each in site.expressions:
        if each.type in ("identifier", "member_expression") and not is_called(each):
            text = text_of(each)
            head = text.partition(".")[0]
            is_known = head == "this" or (head in visible and visible[head].is_local)
            if is_known and text.replace(".", "").replace("#", "").isidentifier() and not text.endswith(".length"):
                found[text] = site.sort(each)
    for name in site.parameters if is_first else ():
        found.setdefault(name, site.module.sorts.of_binding(visible[name]) if name in visible else Sort())
    return dict([pair for pair in found.items() if _forms(pair[1])][:_MOST_NAMES])


def _narrowed(site: Site, test: Node, subjects: dict[str, Sort]) -> Iterator[Mutation]:
    indexed = [parts(each) for each in site.expressions if each.type == "subscript_expression"]
    needs = [
        f"{written(each[-1], SUM)} < {text_of(each[0])}.length"
        for each in indexed
        if site.sort(each[0]).may_be("Array", "string")
    ]
    needs += [f"{written(each[-1], SUM)} >= 0" for each in indexed if site.sort(each[-1]).may_be("number")]
    needs += [
        form.format(name) for name, sort in subjects.items() if sort.may_be_absent for form in ("{}", "{} != null")
    ]
    needs += [f"!{written(each, UNARY)}" for each in _stated(site)]
    for need in needs:
        yield site.replace(test, f"{need} && {operand(test, '&&')}", "missing guard", 2, LEVEL["&&"])
    cases = [form.replace("{}", name) for name, sort in subjects.items() for form, _ in _forms(sort)]
    for case in cases + [operand(each, "||") for each in _stated(site)]:
        yield site.replace(test, f"{case} || {operand(test, '||')}", "missing guard", 2.4, LEVEL["||"])


def _forms(sort: Sort) -> list[tuple[str, float]]:
    forms = [("{} == null", 0.0), ("!{}", 0.1)] * sort.may_be_absent
    if sort.is_optional:
        return forms + [("!{}?.length", 0.2)] * sort.may_be("Array")
    forms += [("{}.length === 0", 0.0)] * sort.may_be("Array", "string")
    forms += [("{}.size === 0", 0.0)] * (sort.name in ("Map", "Set"))
    numeric = [("{} === 0", 0.0), ("{} < 0", 0.2), ("{} <= 0", 0.3)]
    return forms + numeric * sort.may_be("number") + [("Number.isNaN({})", 0.5)] * (sort.name == "number")


def _returns(site: Site, function: Node) -> list[tuple[str, float]]:
    sort = site.module.sorts.returned_by(function)
    sort = sort.inner if sort.name == "Promise" and has_keyword(function, "async") else sort
    returned = [each for node in within(function) if node.type == "return_statement" for each in parts(node)]
    if not returned or has_keyword(function, "*"):
        return [("return", 0.0)]
    declared = text_of(field(function, "return_type"))
    values = [(each, 0.0) for each in ("null", "undefined") if each in declared]
    values += [(each, 0.0 if sort.name else 0.2) for each in site.empties(sort) + ["null", "false"] * (not declared)]
    values += [(text_of(each), 0.1) for each in returned if each.type in _CONSTANTS and not names_in(each)]
    values += [(each.name, 0.3) for each in site.variables(site.statement, sort)[:3]]
    values += [("1", 0.4)] * (sort.name == "number")
    return [(f"return {value}", oddity) for value, oddity in values]


def _stated(site: Site) -> list[Node]:
    """The tests in the postconditions that are about the parameters alone."""
    found = []
    for node in site.stated:
        is_choice = node.type == "ternary_expression"
        for part in parts(node)[:1] if is_choice else parts(node) * (symbol_of(node) in ("&&", "||")):
            part = bare(parts(part)[0] if symbol_of(part) == "!" else part)
            names = names_in(part) - {"Math", "Number", "Array", "Object"}
            if names and names <= set(site.parameters) and part.type in ("call_expression", "binary_expression"):
                found.append(part)
    return found[:4]
