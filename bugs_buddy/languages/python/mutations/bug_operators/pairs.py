"""Bugs that take two lines to mend."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator, Sequence

from bugs_buddy.languages.python.mutations.bug_operators.facts import name_of
from bugs_buddy.languages.python.mutations.bug_operators.kinship import are_opposites, kinship_of
from bugs_buddy.languages.python.mutations.bug_operators.spot import Spot, stored_in
from bugs_buddy.languages.python.mutations.site import Mutation

_REPEATABLE = frozenset(
    {
        *("boundary", "off by one", "wrong operator", "wrong variable", "wrong attribute", "wrong unit"),
        *("wrong key", "similar call", "dropped call", "missing copy", "dropped term"),
    }
)
_FARTHEST = 12  # In lines.


def repeated_slips(slips: Sequence[tuple[Spot, Mutation]]) -> Iterator[tuple[Spot, Mutation]]:
    """The same misunderstanding in two statements of a function."""
    groups: dict[object, list[tuple[Spot, Mutation]]] = {}
    for spot, slip in slips:
        if slip.kind in _REPEATABLE and slip.oddity < 1.8 and spot.function not in (None, spot.statement):
            old = spot.module.text[slip.start : slip.end]
            change = old.replace(slip.text, "", 1) if slip.text in old else (old, slip.text)
            groups.setdefault((spot.function, slip.kind, change), []).append((spot, slip))
    for group in groups.values():
        ordered = sorted(group, key=lambda pair: pair[1].start)
        for (spot, one), (_, other) in list(itertools.pairwise(ordered))[:2]:
            if 0 < other.line - one.line <= _FARTHEST and one.end <= other.start:
                text = one.text + spot.module.text[one.end : other.start] + other.text
                yield (
                    spot,
                    spot.splice(one.start, other.end, text, "repeated slip", max(one.oddity, other.oddity) + 0.2),
                )


def swapped_results(spot: Spot) -> Iterator[Mutation]:
    """Two neighbouring assignments, or two branches, each with the other's value."""
    statement = spot.statement
    following = next(iter(spot.block[spot.block.index(statement) + 1 :]), None)
    match statement, following:
        case ast.Assign([one], first), ast.Assign([other], second) if are_opposites(name_of(one), name_of(other)):
            is_plain_copy = name_of(first).strip("_") == name_of(one).strip("_")
            if name_of(one) and not any(name_of(each) in stored_in(statement) for each in ast.walk(second)):
                yield from _exchanged(spot, first, second, 2.5 if is_plain_copy else 1.6)
        case ast.If(_, [one], [ast.If(_, [other])] | [other]), _:
            yield from _between_branches(spot, one, other)
        case ast.If(_, [ast.Return() as one], []), ast.If(_, [other]) | (ast.Return() as other):
            yield from _between_branches(spot, one, other)


def _between_branches(spot: Spot, one: ast.stmt, other: ast.stmt) -> Iterator[Mutation]:
    match one, other:
        case ast.Return(ast.expr() as first), ast.Return(ast.expr() as second):
            yield from _exchanged(spot, first, second, 1.9)
        case ast.Assign([target], first), ast.Assign([same], second) if spot.text(target) == spot.text(same):
            yield from _exchanged(spot, first, second, 1.9)


def _exchanged(spot: Spot, first: ast.expr, second: ast.expr, oddity: float) -> Iterator[Mutation]:
    kinship = kinship_of(spot.module, spot.outer)
    is_alike = type(first) is type(second) and kinship.sort_of(first) == kinship.sort_of(second)
    texts = spot.text(first), spot.text(second)
    if is_alike and texts[0] != texts[1] and "\n" not in "".join(texts):
        (start, middle), (resume, end) = spot.module.span(first), spot.module.span(second)
        yield spot.splice(start, end, texts[1] + spot.module.text[middle:resume] + texts[0], "swapped results", oddity)
