"""Bugs to plant: the slips that people make, written as they would have written them."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

from bugs_buddy.languages.python.mutations.bug_operators.calls import call_slips
from bugs_buddy.languages.python.mutations.bug_operators.constants import constant_slips
from bugs_buddy.languages.python.mutations.bug_operators.drops import dropped_statements
from bugs_buddy.languages.python.mutations.bug_operators.kinds import KINDS, TEST_ONLY_KINDS
from bugs_buddy.languages.python.mutations.bug_operators.moves import moved_statements
from bugs_buddy.languages.python.mutations.bug_operators.names import name_slips
from bugs_buddy.languages.python.mutations.bug_operators.operators import operator_slips
from bugs_buddy.languages.python.mutations.bug_operators.pairs import repeated_slips, swapped_results
from bugs_buddy.languages.python.mutations.bug_operators.places import places_for
from bugs_buddy.languages.python.mutations.bug_operators.review import reviewed
from bugs_buddy.languages.python.mutations.bug_operators.spot import Spot
from bugs_buddy.languages.python.mutations.bug_operators.statements import statement_slips
from bugs_buddy.languages.python.mutations.bug_operators.undoing import can_be_undone
from bugs_buddy.languages.python.mutations.site import Module, Mutation

__all__ = ["KINDS", "TEST_ONLY_KINDS", "can_be_undone", "places_for", "slips_at"]


def slips_at(module: Module, lines: Collection[int]) -> list[Mutation]:
    """Of each statement that has one of these lines. Each compiles, and no two give the same file."""
    wanted = frozenset(lines)
    first, last = min(wanted, default=0), max(wanted, default=0)
    spots = [
        Spot(module, statement, function)
        for statement, function in module.statements
        if statement.lineno <= last and first <= (statement.end_lineno or 0)
        if not module.own_lines(statement).isdisjoint(wanted)
    ]
    drafts = [(spot, slip) for spot in spots if spot.has_behaviour for slip in _drafts(spot)]
    passed = [(spot, slip) for spot, draft in drafts if (slip := reviewed(spot, draft))]
    twice = [slip for spot, draft in repeated_slips(passed) if (slip := reviewed(spot, draft))]
    slips = sorted([slip for _, slip in passed] + twice, key=lambda slip: slip.oddity)
    start, end = min((slip.start for slip in slips), default=0), max((slip.end for slip in slips), default=0)
    distinct: dict[str, Mutation] = {}
    for slip in slips:
        distinct.setdefault(module.text[start : slip.start] + slip.text + module.text[slip.end : end], slip)
    return sorted(distinct.values(), key=lambda slip: (slip.start, slip.end, slip.text))


def _drafts(spot: Spot) -> Iterator[Mutation]:
    for node in spot.expressions():
        yield from operator_slips(spot, node)
        yield from constant_slips(spot, node)
        yield from name_slips(spot, node)
        if isinstance(node, ast.Call | ast.Subscript):
            yield from call_slips(spot, node)
    if spot.function:
        yield from statement_slips(spot)
    if spot.function and spot.statement is not spot.function and spot.is_alone:
        yield from dropped_statements(spot)
        yield from moved_statements(spot)
        yield from swapped_results(spot)
