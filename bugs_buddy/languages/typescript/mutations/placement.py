"""Moves, removes and adds whole statements."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.languages.parsing import first_line, last_line, text_of
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.typescript.mutations.inference import UNKNOWN
from bugs_buddy.languages.typescript.mutations.scopes import own_descendants
from bugs_buddy.languages.typescript.mutations.site import Site, can_await
from bugs_buddy.languages.typescript.nodes import (
    JUMPS,
    LOOPS,
    declared_names,
    enclosing,
    kind_of,
    names_in,
    outwards,
)
from bugs_buddy.languages.typescript.syntax import field, parts

_CASES = ("switch_case", "switch_default")
_MOST_PLACES_MOVED, _MOST_COPIED = 2, 6


def placement_mutations(site: Site) -> Iterator[Mutation]:
    if block := block_around(site):
        yield from _reordered(site, block)
        yield from _across_braces(site, block)
        yield from _missing(site, block)
    if site.statement.type == "switch_case" and site.function:
        yield from _fall_through(site, site.statement)
    elif site.function and site.statement.parent and site.statement.parent.type == "switch_case":
        yield from _fall_through(site, site.statement.parent)


def block_around(site: Site) -> list[Node]:
    """Returns the statements of the site's block, if the site is in a function and has lines of its own."""
    parent = site.statement.parent
    if not site.function or not parent or not site.file.has_own_lines(site.statement):
        return []
    if parent.type in _CASES:
        return parent.children_by_field_name("body")
    return parts(parent) if parent.type == "statement_block" else []


def _fall_through(site: Site, case: Node) -> Iterator[Mutation]:
    for last in case.children_by_field_name("body")[-1:]:
        last = parts(last)[-1] if last.type == "statement_block" and parts(last) else last
        if last.type not in JUMPS:
            has_own_lines = site.file.has_own_lines(last)
            at = site.file.line_span(last)[1] if has_own_lines else site.file.span(last)[1]
            apart = " " if text_of(last).endswith(";") else "; "
            text = f"{site.file.indent_of(last)}break{site.file.semicolon}\n" if has_own_lines else f"{apart}break;"
            yield site.splice(at, at, text, "missing break", 1)


def _reordered(site: Site, block: list[Node]) -> Iterator[Mutation]:
    statement, file = site.statement, site.file
    at, (start, end) = block.index(statement), file.line_span(statement)
    is_result = statement.type == "return_statement" and statement.parent == field(site.function, "body")
    if not declared_names(statement) and not is_result:
        yield site.splice(start, end, "", "dropped statement", 3.5)
    for distance in range(1, _MOST_PLACES_MOVED + 1):
        later, earlier = block[at + 1 :][:distance], block[:at][-distance:]
        if later and statement.type not in JUMPS and all(_can_swap(site, statement, each) for each in later):
            last = file.line_span(later[-1])[1]
            yield site.splice(start, last, file.text[end:last] + file.text[start:end], "order", 1 + distance / 2)
        if earlier and all(_can_swap(site, each, statement) for each in earlier):
            first = file.line_span(earlier[0])[0]
            yield site.splice(first, end, file.text[start:end] + file.text[first:start], "order", 1 + distance / 2)


def _can_swap(site: Site, first: Node, second: Node) -> bool:
    has_own_lines = site.file.has_own_lines(first) and site.file.has_own_lines(second)
    return has_own_lines and second.type not in JUMPS and declared_names(first).isdisjoint(names_in(second))


def _across_braces(site: Site, block: list[Node]) -> Iterator[Mutation]:
    """Moves the statement out of the loop or branch that it is in, or into the one beside it."""
    statement, file = site.statement, site.file
    at, (start, end), text = block.index(statement), file.line_span(statement), file.text

    def indented(indent: str) -> str:
        return textwrap.indent(textwrap.dedent(text[start:end]), indent)

    around = (each for each in outwards(statement.parent) if each.type not in ("statement_block", "else_clause"))
    outer = next(around, None)
    is_nested = outer and outer.type in (*LOOPS, "if_statement") and kind_of(outer.parent) == "statement_block"
    if outer and is_nested and file.has_own_lines(outer) and _can_stand_at(site, statement, outer):
        (first, last), moved = file.line_span(outer), indented(file.indent_of(outer))
        is_bound = statement.type in ("break_statement", "continue_statement") or _jumps_out(statement)
        if at == len(block) - 1 and not is_bound and not declared_names(statement):
            yield site.splice(start, last, text[end:last] + moved, "nesting", 1.5)
        is_clashing = not declared_names(statement).isdisjoint(file.scopes.at(outer))
        if at == 0 and not is_bound and statement.type not in JUMPS and not is_clashing:
            yield site.splice(first, end, moved + text[first:start], "nesting", 2)
    if at and statement.type not in JUMPS and not declared_names(statement) and (inside := _body(site, block[at - 1])):
        close = file.line_span(inside[-1])[1]
        yield site.splice(close, end, indented(file.indent_of(inside[-1])) + text[close:start], "nesting", 1.8)
    is_needed_later = any(declared_names(statement) & names_in(each) for each in block[at + 2 :])
    for loop in block[at + 1 :][:1]:
        if loop.type in LOOPS and not is_needed_later and (inside := _body(site, loop)):
            head = {name for each in parts(loop) if each != field(loop, "body") for name in names_in(each)}
            if declared_names(statement).isdisjoint(head.union(*map(declared_names, inside))):
                opening = file.line_span(inside[0])[0]
                moved = indented(file.indent_of(inside[0]))
                yield site.splice(start, opening, text[end:opening] + moved, "nesting", 1.8)


def _missing(site: Site, block: list[Node]) -> Iterator[Mutation]:
    statement, file, function = site.statement, site.file, site.function
    assert function
    is_jump = statement.type in JUMPS
    start, end = file.line_span(statement)
    at, place = (start, statement) if is_jump else (end, statement.next_sibling or statement)
    ends_block = statement == block[-1] and not is_jump
    others = [each for each in own_descendants(function) if each.type == "expression_statement" and each != statement]
    others = [each for each in others if first_line(each) == last_line(each) and text_of(each)[0] not in "([`'\""]
    others = sorted(others, key=lambda each: abs(first_line(each) - site.line))[: 3 * _MOST_COPIED]
    others = [each for each in others if _can_stand_at(site, each, place)]
    choices = [(text_of(each).rstrip(";"), 2.2) for each in others[:_MOST_COPIED]]
    variables = [(each, file.types.of_binding(each)) for each in site.variables(place, UNKNOWN)]
    if site.is_in_loop:
        if ends_block:
            choices += [("break", 2.2), ("continue", 2.6)]
        for each, type_ in [pair for pair in variables if pair[0].node.type == "variable_declarator"][:5]:
            values = [other.name for other, own in variables if other != each and type_.accepts(own)][:4]
            items = [other.name for other, own in variables if other != each and type_.inner.accepts(own)][:4]
            if not each.is_constant:
                choices += [(each.name + sign, 2.4) for sign in ("++", "--") if type_.may_be("number")]
                choices += [(f"{each.name} = {value}", 2.8) for value in values + site.empty_values(type_)[:1]]
            if adds := {"Array": "push", "Set": "add"}.get(type_.name):
                choices += [(f"{each.name}.{adds}({item})", 2.6) for item in items]
    choices += _field_updates(site)
    if ends_block:
        returns, is_end = file.types.returned_by(function).awaited, statement.parent == field(function, "body")
        returnable = [each.name for each, type_ in variables if returns.accepts(type_)]
        choices += [(f"return {name}", 1.5 if is_end else 2.6) for name in returnable]
        if not is_end and returns.may_be("void"):
            choices.append(("return", 2.2))
    yield from (site.inserted(at, [text + file.semicolon], "missing statement", cost) for text, cost in choices)
    if statement.type in LOOPS:  # What is left over when the loop ends.
        for inner in (each for each in others if statement.start_byte < each.start_byte < statement.end_byte):
            for name, type_ in ((each.name, type_) for each, type_ in variables if each.name in names_in(inner)):
                lines = site.conditional(f"{name}.length > 0" if type_.name == "Array" else name, text_of(inner))
                yield site.inserted(at, lines, "missing statement", 2.5)


def _field_updates(site: Site) -> list[tuple[str, float]]:
    """Returns what the class's other methods do to its fields, such as keeping a count or clearing a cache."""
    body = enclosing(site.statement, ["class_body"])
    methods = [each for each in parts(body) if each.type == "method_definition" and each != site.function]
    found = [
        text_of(each).rstrip(";")
        for method in methods
        for each in own_descendants(method)
        if each.type == "expression_statement" and text_of(each).startswith("this.") and "\n" not in text_of(each)
        if _can_stand_at(site, each, site.statement)
    ]
    opposites = [each[:-2] + {"++": "--", "--": "++"}[each[-2:]] for each in found if each.endswith(("++", "--"))]
    return [(each, 2.4) for each in dict.fromkeys(found + opposites)][: 2 * _MOST_COPIED]


def _can_stand_at(site: Site, statement: Node, place: Node) -> bool:
    """Says whether the statement would still be valid there: its names are in scope, and it may await."""
    here, there = site.file.scopes.at(statement), site.file.scopes.at(place)
    suspends = any(each.type in ("await_expression", "yield_expression") for each in own_descendants(statement))
    return all(name in there for name in names_in(statement) if name in here) and (can_await(place) or not suspends)


def _jumps_out(statement: Node) -> bool:
    return any(each.type in ("break_statement", "continue_statement") for each in own_descendants(statement))


def _body(site: Site, statement: Node) -> list[Node]:
    """Returns the statements inside a loop, or an `if` with no `else`, if they have lines of their own."""
    is_plain = statement.type in LOOPS or (statement.type == "if_statement" and not field(statement, "alternative"))
    block = field(statement, "body") or field(statement, "consequence")
    inside = parts(block) if is_plain and kind_of(block) == "statement_block" else []
    return inside if all(map(site.file.has_own_lines, inside)) else []
