"""Statements that are in the wrong place, should not be there, or are missing."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.languages.parsing import first_line, last_line, text_of
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.typescript.mutations.module import DECLARATIONS
from bugs_buddy.languages.typescript.mutations.scopes import LOOPS, ancestors, names_in, within
from bugs_buddy.languages.typescript.mutations.site import Site, can_await
from bugs_buddy.languages.typescript.mutations.sorts import UNKNOWN
from bugs_buddy.languages.typescript.syntax import bound_names, field, parts

JUMPS = ("return_statement", "throw_statement", "break_statement", "continue_statement")
_CASES = ("switch_case", "switch_default")
_MOST_PLACES_MOVED, _MOST_BORROWED = 2, 6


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
    """The statement and its neighbours, if it has lines of its own in a function."""
    parent = site.statement.parent
    if not site.function or not parent or not site.module.is_alone(site.statement):
        return []
    return (
        parts(parent)
        if parent.type == "statement_block"
        else parent.children_by_field_name("body") * (parent.type in _CASES)
    )


def _fall_through(site: Site, case: Node) -> Iterator[Mutation]:
    for last in case.children_by_field_name("body")[-1:]:
        last = parts(last)[-1] if last.type == "statement_block" and parts(last) else last
        if last.type not in JUMPS:
            is_alone = site.module.is_alone(last)
            at = site.module.line_span(last)[1] if is_alone else site.module.span(last)[1]
            apart = " " if text_of(last).endswith(";") else "; "
            text = f"{site.module.indent_of(last)}break{site.module.end}\n" if is_alone else f"{apart}break;"
            yield site.splice(at, at, text, "missing break", 1)


def _reordered(site: Site, block: list[Node]) -> Iterator[Mutation]:
    statement, module = site.statement, site.module
    at, (start, end) = block.index(statement), module.line_span(statement)
    is_result = statement.type == "return_statement" and statement.parent == field(site.function, "body")
    if not _declared(statement) and not is_result:
        yield site.splice(start, end, "", "dropped statement", 3.5)
    for distance in range(1, _MOST_PLACES_MOVED + 1):
        later, earlier = block[at + 1 :][:distance], block[:at][-distance:]
        if later and statement.type not in JUMPS and all(_can_swap(site, statement, each) for each in later):
            last = module.line_span(later[-1])[1]
            yield site.splice(start, last, module.text[end:last] + module.text[start:end], "order", 1 + distance / 2)
        if earlier and all(_can_swap(site, each, statement) for each in earlier):
            first = module.line_span(earlier[0])[0]
            yield site.splice(first, end, module.text[start:end] + module.text[first:start], "order", 1 + distance / 2)


def _can_swap(site: Site, first: Node, second: Node) -> bool:
    is_alone = site.module.is_alone(first) and site.module.is_alone(second)
    return is_alone and second.type not in JUMPS and _declared(first).isdisjoint(names_in(second))


def _across_braces(site: Site, block: list[Node]) -> Iterator[Mutation]:
    """Out of the loop or branch that it is in, or into the one beside it."""
    statement, module = site.statement, site.module
    at, (start, end), text = block.index(statement), module.line_span(statement), module.text

    def indented(indent: str) -> str:
        return textwrap.indent(textwrap.dedent(text[start:end]), indent)

    outer = next((each for each in ancestors(statement) if each.type not in ("statement_block", "else_clause")), None)
    is_nested = (
        outer and outer.type in (*LOOPS, "if_statement") and outer.parent and outer.parent.type == "statement_block"
    )
    if outer and is_nested and module.is_alone(outer) and _can_stand_at(site, statement, outer):
        (first, last), moved = module.line_span(outer), indented(module.indent_of(outer))
        is_bound = statement.type in ("break_statement", "continue_statement") or _jumps_out(statement)
        if at == len(block) - 1 and not is_bound and not _declared(statement):
            yield site.splice(start, last, text[end:last] + moved, "nesting", 1.5)
        if (
            at == 0
            and not is_bound
            and statement.type not in JUMPS
            and _declared(statement).isdisjoint(module.scopes.at(outer))
        ):
            yield site.splice(first, end, moved + text[first:start], "nesting", 2)
    if at and statement.type not in JUMPS and not _declared(statement) and (inside := _body(site, block[at - 1])):
        close = module.line_span(inside[-1])[1]
        yield site.splice(close, end, indented(module.indent_of(inside[-1])) + text[close:start], "nesting", 1.8)
    is_needed_later = any(_declared(statement) & names_in(each) for each in block[at + 2 :])
    for loop in block[at + 1 :][:1]:
        if loop.type in LOOPS and not is_needed_later and (inside := _body(site, loop)):
            head = {name for each in parts(loop) if each != field(loop, "body") for name in names_in(each)}
            if _declared(statement).isdisjoint(head.union(*map(_declared, inside))):
                opening = module.line_span(inside[0])[0]
                yield site.splice(
                    start, opening, text[end:opening] + indented(module.indent_of(inside[0])), "nesting", 1.8
                )


def _missing(site: Site, block: list[Node]) -> Iterator[Mutation]:
    statement, module, function = site.statement, site.module, site.function
    assert function
    is_jump = statement.type in JUMPS
    at, last = module.line_span(statement)[not is_jump], statement.next_sibling or statement
    place = statement if is_jump else last
    others = [each for each in within(function) if each.type == "expression_statement" and each != statement]
    others = [each for each in others if first_line(each) == last_line(each) and text_of(each)[0] not in "([`'\""]
    others = sorted(others, key=lambda each: abs(first_line(each) - site.line))[: 3 * _MOST_BORROWED]
    others = [each for each in others if _can_stand_at(site, each, place)]
    choices = [(text_of(each).rstrip(";"), 2.2) for each in others[:_MOST_BORROWED]]
    variables = [(each, module.sorts.of_binding(each)) for each in site.variables(place, UNKNOWN)]
    if site.loops:
        choices += [("break", 2.2), ("continue", 2.6)] * (statement == block[-1] and not is_jump)
        for each, sort in [pair for pair in variables if pair[0].node.type == "variable_declarator"][:5]:
            values = [other.name for other, own in variables if other != each and sort.accepts(own)][:4]
            items = [other.name for other, own in variables if other != each and sort.inner.accepts(own)][:4]
            if not each.is_constant:
                choices += [(each.name + sign, 2.4) for sign in ("++", "--") if sort.may_be("number")]
                choices += [(f"{each.name} = {value}", 2.8) for value in values + site.empties(sort)[:1]]
            if adds := {"Array": "push", "Set": "add"}.get(sort.name):
                choices += [(f"{each.name}.{adds}({item})", 2.6) for item in items]
    choices += _upkeep(site)
    if statement == block[-1] and not is_jump:
        returns = module.sorts.returned_by(function)
        returns, is_end = (
            returns.inner if returns.name == "Promise" else returns,
            statement.parent == field(function, "body"),
        )
        choices += [
            (f"return {each.name}", 1.5 if is_end else 2.6) for each, sort in variables if returns.accepts(sort)
        ]
        choices += [("return", 2.2)] * (not is_end and returns.may_be("void"))
    yield from (site.inserted(at, [text + module.end], "missing statement", oddity) for text, oddity in choices)
    if statement.type in LOOPS:  # What is left over when the loop ends.
        for inner in (each for each in others if statement.start_byte < each.start_byte < statement.end_byte):
            for name, sort in ((each.name, sort) for each, sort in variables if each.name in names_in(inner)):
                lines = site.conditional(f"{name}.length > 0" if sort.name == "Array" else name, text_of(inner))
                yield site.inserted(at, lines, "missing statement", 2.5)


def _upkeep(site: Site) -> list[tuple[str, float]]:
    """What the class's other methods do to its fields, such as keeping a count or clearing a cache."""
    body = next((each for each in ancestors(site.statement) if each.type == "class_body"), None)
    methods = [each for each in parts(body) if each.type == "method_definition" and each != site.function]
    found = [
        text_of(each).rstrip(";")
        for method in methods
        for each in within(method)
        if each.type == "expression_statement" and text_of(each).startswith("this.") and "\n" not in text_of(each)
        if _can_stand_at(site, each, site.statement)
    ]
    opposites = [each[:-2] + {"++": "--", "--": "++"}[each[-2:]] for each in found if each.endswith(("++", "--"))]
    return [(each, 2.4) for each in dict.fromkeys(found + opposites)][: 2 * _MOST_BORROWED]


def _can_stand_at(site: Site, statement: Node, place: Node) -> bool:
    """Every name that it uses is known there too."""
    here, there = site.module.scopes.at(statement), site.module.scopes.at(place)
    return all(name in there for name in names_in(statement) if name in here) and (
        can_await(place) or not any(each.type in ("await_expression", "yield_expression") for each in within(statement))
    )


def _jumps_out(statement: Node) -> bool:
    return any(each.type in ("break_statement", "continue_statement") for each in within(statement))


def _body(site: Site, statement: Node) -> list[Node]:
    """The statements between the braces of a loop or a plain `if`, if they have lines of their own."""
    is_plain = statement.type in LOOPS or (statement.type == "if_statement" and not field(statement, "alternative"))
    block = field(statement, "body") or field(statement, "consequence")
    inside = parts(block) if is_plain and block and block.type == "statement_block" else []
    return inside if all(map(site.module.is_alone, inside)) else []


def _declared(statement: Node) -> set[str]:
    holders = parts(statement) if statement.type in DECLARATIONS else [statement]
    return {
        text_of(name) if name.type == "type_identifier" else each
        for holder in holders
        if (name := field(holder, "name"))
        for each in bound_names(name) or [""]
    }
