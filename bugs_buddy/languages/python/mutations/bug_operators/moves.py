"""Statements in the wrong order, or at the wrong depth."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from bugs_buddy.languages.python.mutations.bug_operators.effects import effects_of
from bugs_buddy.languages.python.mutations.bug_operators.spot import (
    JUMPS,
    LOOPS,
    Spot,
    always_jumps,
    is_check,
    only_speaks,
    stored_in,
)
from bugs_buddy.languages.python.mutations.site import Mutation
from bugs_buddy.languages.python.mutations.statements import is_alone_on_its_lines

_SIMPLE = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.Delete)
_LONGEST_MOVED = 8  # In lines.


def moved_statements(spot: Spot) -> Iterator[Mutation]:
    first, last = spot.extent(spot.statement)
    if last - first < _LONGEST_MOVED:
        yield from _reordered(spot)
    if isinstance(spot.statement, ast.If):
        yield from _reordered_branches(spot, spot.statement)
    is_small = isinstance(spot.statement, (*_SIMPLE, ast.Return, ast.Break, ast.If)) and last - first < 3
    if is_small and not any(quotes in spot.text(spot.statement) for quotes in ('"""', "'''")):
        yield from _shallower(spot)
        yield from _deeper(spot)


def dedented(spot: Spot, lines: Sequence[str]) -> list[str]:
    return [line.removeprefix(spot.step) for line in lines]


def _indented(spot: Spot, lines: Sequence[str]) -> list[str]:
    return [spot.step + line if line else "" for line in lines]


def _exchanged(spot: Spot, one: tuple[int, int], other: tuple[int, int], oddity: float) -> Mutation:
    lines = spot.lines(*other) + spot.lines(one[1] + 1, other[0] - 1) + spot.lines(*one)
    return spot.replace_lines(one[0], other[1], lines, "reordered statements", oddity)


def _needs(spot: Spot, user: ast.AST, maker: ast.stmt) -> bool:
    """Whether it reads a variable that has no value until `maker` has run."""
    made = {path[0] for path in effects_of(maker).binds} - set(spot.bound)
    return any(path[0] in made for path in effects_of(user).reads)


def _reordered(spot: Spot) -> Iterator[Mutation]:
    statement = spot.statement
    for following in spot.block[spot.block.index(statement) + 1 :][:1]:
        extent, movable = spot.extent(following), (*_SIMPLE, ast.If, *LOOPS)
        if not (isinstance(statement, movable) and isinstance(following, movable)) or always_jumps([following]):
            return
        if only_speaks(following) or extent[1] - extent[0] >= _LONGEST_MOVED or _needs(spot, following, statement):
            return
        one, other = effects_of(statement), effects_of(following)
        is_late_check = (one.exits or is_check(statement)) and bool(other.changes)
        is_early_change = (other.exits or is_check(following)) and bool(one.changes)
        are_returns = all(
            isinstance(each, ast.If) and isinstance(each.body[-1], ast.Return) for each in (statement, following)
        )
        is_setup = getattr(spot.function, "name", "") == "__init__" and (
            is_late_check or is_early_change or one.changes
        )
        if is_setup or not is_alone_on_its_lines(spot, following):
            return
        if one.feeds(other) or other.feeds(one) or is_late_check or is_early_change:
            yield _exchanged(spot, spot.extent(statement), extent, 1.3)
        elif are_returns or (("self",) in one.suspects | other.suspects and one.may_feed(other) | other.may_feed(one)):
            yield _exchanged(spot, spot.extent(statement), extent, 1.6)


def _reordered_branches(spot: Spot, statement: ast.If) -> Iterator[Mutation]:
    """The more general case is tested first."""
    match statement.orelse:
        case [ast.If() as following] if spot.text(following).startswith("elif"):
            tests = (statement.test, following.test)
            if any(isinstance(each, ast.Compare) and isinstance(each.ops[0], ast.Eq) for each in tests):
                return
            (start, _), (resume, _) = spot.module.span(statement), spot.module.span(following)
            middle, end = (spot.module.offset((each.body[-1].end_lineno or 0) + 1) for each in (statement, following))
            text = spot.module.text
            if not text[middle:resume].strip() and text[start:end].count("\n") <= 2 * _LONGEST_MOVED:
                swapped = text[resume + 2 : end] + text[middle:resume] + "el" + text[start:middle]
                yield spot.splice(start, end, swapped, "reordered statements", 1.5)


def _shallower(spot: Spot) -> Iterator[Mutation]:
    statement, parent, block = spot.statement, spot.parents[spot.statement], spot.block
    if not isinstance(parent, (*LOOPS, ast.If)) or len(block) < 2 or isinstance(statement, JUMPS):
        return
    first, last = spot.extent(statement)
    own, uses = dedented(spot, spot.lines(first, last)), {path[0] for path in effects_of(statement).reads}
    if isinstance(parent, ast.While) and set(stored_in(statement)) & {
        path[0] for path in effects_of(parent.test).reads
    }:
        return
    outside = Spot(spot.module, parent, spot.function)
    is_bound = (uses & set(spot.bound)) <= set(outside.bound)
    if is_bound and statement is block[-1] and statement.end_lineno == parent.end_lineno:
        yield spot.replace_lines(first, last, own, "wrong indentation", 1.2)
    if is_bound and statement is parent.body[0] and isinstance(parent, LOOPS) and isinstance(statement, _SIMPLE[:2]):
        top, header = outside.extent(parent)[0], max(spot.module.own_lines(parent))
        if spot.module.lines[last].strip() and header < statement.lineno:
            yield spot.replace_lines(top, last, own + spot.lines(top, first - 1), "wrong indentation", 1.2)


def _deeper(spot: Spot) -> Iterator[Mutation]:
    statement, block = spot.statement, spot.block
    at, (first, last) = block.index(statement), spot.extent(statement)
    own = _indented(spot, spot.lines(first, last))
    above, below = block[at - 1] if at else None, next(iter(block[at + 1 : at + 2]), None)
    if isinstance(above, (*LOOPS, ast.If)) and not isinstance(statement, JUMPS):
        inner = above.orelse or above.body
        is_one_deeper = spot.module.lines[inner[-1].lineno - 1].startswith(spot.indent + spot.step)
        is_known = set(stored_in(statement)) <= set(spot.bound) - (set(stored_in(above)) - set(stored_in(statement)))
        if is_one_deeper and is_known and not always_jumps(inner) and above.end_lineno == first - 1:
            yield spot.replace_lines(first, last, own, "wrong indentation", 1.2)
    if isinstance(below, LOOPS) and isinstance(statement, ast.Assign) and below.lineno == last + 1:
        head = below.test if isinstance(below, ast.While) else below.iter
        names, header = set(stored_in(statement)), spot.extent(below.body[0])[0] - 1
        end = spot.module.span(below)[1]
        is_read_later = any(name in names and place > end for place, name, _ in spot.facts.mentions(spot.scope))
        is_reset = bool(names) and effects_of(below).feeds(effects_of(statement))
        if is_reset and header >= below.lineno and not _needs(spot, head, statement):
            lines = spot.lines(below.lineno, header) + own
            yield spot.replace_lines(first, header, lines, "wrong indentation", 2.2 if is_read_later else 1.3)
