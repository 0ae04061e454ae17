"""Adds missing guards: an early exit for an empty, zero or absent value, or for a case that a condition names."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.typescript.mutations.inference import RoughType
from bugs_buddy.languages.typescript.mutations.placement import block_around
from bugs_buddy.languages.typescript.mutations.precedence import LEVEL, SUM, TERNARY, UNARY, operand, source_of
from bugs_buddy.languages.typescript.mutations.scopes import own_descendants
from bugs_buddy.languages.typescript.mutations.site import Site, is_called
from bugs_buddy.languages.typescript.nodes import LITERALS, names_in, operator_of, without_brackets
from bugs_buddy.languages.typescript.syntax import field, has_keyword, parts

_MOST_NAMES = 5
_CONSTANTS = (*LITERALS, "unary_expression")


def guard_mutations(site: Site) -> Iterator[Mutation]:
    for node in site.expressions:
        if node.type == "binary_expression" and operator_of(node) in ("/", "%") and parts(node)[-1].type != "number":
            text = f"{source_of(parts(node)[-1], SUM)} === 0 ? 0 : {text_of(node)}"
            yield site.replace(node, text, "missing guard", 2.2, TERNARY)
    if not site.function or site.statement.type.startswith(("function", "method")):
        return
    block = block_around(site)
    is_first = block[:1] == [site.statement] and site.statement.parent == field(site.function, "body")
    subjects = _subjects(site, is_first=is_first)
    if site.statement.type in ("if_statement", "while_statement") and (test := field(site.statement, "condition")):
        yield from _narrowed(site, without_brackets(test), subjects)
    if block:
        tests = [(form.replace("{}", name), cost) for name, type_ in subjects.items() for form, cost in _forms(type_)]
        tests += [(text_of(test), 0.3) for test in _stated(site) if is_first]
        exits = [("continue", 0.0), ("break", 0.3)] if site.is_in_loop else []
        exits += _returns(site, site.function)
        at = site.file.line_span(site.statement)[0]
        for text, cost in tests:
            for leave, more in exits:
                lines = site.conditional(text, leave + site.file.semicolon)
                yield site.inserted(at, lines, "missing guard", 2.4 + cost + more)


def _subjects(site: Site, *, is_first: bool) -> dict[str, RoughType]:
    """Returns the variables and fields that the statement reads, and that have a value before it."""
    visible = site.file.scopes.at(site.statement)
    found = {}
    for each in site.expressions:
        if each.type in ("identifier", "member_expression") and not is_called(each):
            text = text_of(each)
            head = text.partition(".")[0]
            is_known = head == "this" or (head in visible and visible[head].is_local)
            if is_known and text.replace(".", "").replace("#", "").isidentifier() and not text.endswith(".length"):
                found[text] = site.type_of(each)
    for name in site.parameters if is_first else ():
        found.setdefault(name, site.file.types.of_binding(visible[name]) if name in visible else RoughType())
    return dict([pair for pair in found.items() if _forms(pair[1])][:_MOST_NAMES])


def _narrowed(site: Site, test: Node, subjects: dict[str, RoughType]) -> Iterator[Mutation]:
    indexed = [parts(each) for each in site.expressions if each.type == "subscript_expression"]
    needs = [
        f"{source_of(each[-1], SUM)} < {text_of(each[0])}.length"
        for each in indexed
        if site.type_of(each[0]).may_be("Array", "string")
    ]
    needs += [f"{source_of(each[-1], SUM)} >= 0" for each in indexed if site.type_of(each[-1]).may_be("number")]
    needs += [
        form.format(name) for name, type_ in subjects.items() if type_.may_be_absent for form in ("{}", "{} != null")
    ]
    needs += [f"!{source_of(each, UNARY)}" for each in _stated(site)]
    for need in needs:
        yield site.replace(test, f"{need} && {operand(test, '&&')}", "missing guard", 2, LEVEL["&&"])
    cases = [form.replace("{}", name) for name, type_ in subjects.items() for form, _ in _forms(type_)]
    for case in cases + [operand(each, "||") for each in _stated(site)]:
        yield site.replace(test, f"{case} || {operand(test, '||')}", "missing guard", 2.4, LEVEL["||"])


def _forms(type_: RoughType) -> list[tuple[str, float]]:
    """Returns the tests for an edge case of that type, with `{}` for the value, and how unusual each is."""
    forms = [("{} == null", 0.0), ("!{}", 0.1)] if type_.may_be_absent else []
    if type_.is_optional:
        return [*forms, ("!{}?.length", 0.2)] if type_.may_be("Array") else forms
    if type_.may_be("Array", "string"):
        forms.append(("{}.length === 0", 0.0))
    if type_.name in ("Map", "Set"):
        forms.append(("{}.size === 0", 0.0))
    if type_.may_be("number"):
        forms += [("{} === 0", 0.0), ("{} < 0", 0.2), ("{} <= 0", 0.3)]
    if type_.name == "number":
        forms.append(("Number.isNaN({})", 0.5))
    return forms


def _returns(site: Site, function: Node) -> list[tuple[str, float]]:
    type_ = site.file.types.returned_by(function)
    type_ = type_.awaited if has_keyword(function, "async") else type_
    returned = [each for node in own_descendants(function) if node.type == "return_statement" for each in parts(node)]
    if not returned or has_keyword(function, "*"):
        return [("return", 0.0)]
    declared = text_of(field(function, "return_type"))
    values = [(each, 0.0) for each in ("null", "undefined") if each in declared]
    empty = site.empty_values(type_) + ([] if declared else ["null", "false"])
    values += [(each, 0.0 if type_.name else 0.2) for each in empty]
    values += [(text_of(each), 0.1) for each in returned if each.type in _CONSTANTS and not names_in(each)]
    values += [(each.name, 0.3) for each in site.variables(site.statement, type_)[:3]]
    if type_.name == "number":
        values.append(("1", 0.4))
    return [(f"return {value}", cost) for value, cost in values]


def _stated(site: Site) -> list[Node]:
    """Returns the tests inside the conditions that mention only the function's parameters."""
    found = []
    for node in site.stated:
        tests = parts(node) if operator_of(node) in ("&&", "||") else []
        for part in parts(node)[:1] if node.type == "ternary_expression" else tests:
            part = without_brackets(parts(part)[0] if operator_of(part) == "!" else part)
            names = names_in(part) - {"Math", "Number", "Array", "Object"}
            if names and names <= set(site.parameters) and part.type in ("call_expression", "binary_expression"):
                found.append(part)
    return found[:4]
