"""A wider search for repairs, for when a whole test suite can judge them. It adds other names and missing code."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from dataclasses import replace

from bugs_buddy.languages.python.mutations.module import Module
from bugs_buddy.languages.python.mutations.mutation import Hints, Mutation
from bugs_buddy.languages.python.mutations.mutation_site import sites_at
from bugs_buddy.languages.python.mutations.operators.base import Purpose
from bugs_buddy.languages.python.mutations.registry import mutations_for
from bugs_buddy.languages.python.mutations.syntax import WORD

_UNUSED_NAME_DISCOUNT = 1.0  # Many bugs leave a name unused, so a repair that uses it again is more likely.
_STRANGE_RESULT = 0.8  # For a guard that returns none of the constants that its function already does.


def wide_mutations_at(module: Module, lines: Collection[int], hints: Hints) -> Iterator[Mutation]:
    """Yields all that `mutations_at` does, and more. Some may not compile."""
    for site in sites_at(module, lines, hints):
        returns = (each for each in site.parents if isinstance(each, ast.Return))
        own = tuple(f"{site.text(each)}\n" for each in returns if isinstance(each.value, ast.Constant))
        for each in (*mutations_for(Purpose.REPAIR, site), *mutations_for(Purpose.WIDE_REPAIR, site)):
            used = site.unused and site.unused.intersection(WORD.findall(each.text))
            is_newly_used = used and used.difference(WORD.findall(module.text[each.start : each.end]))
            cost = each.cost - _UNUSED_NAME_DISCOUNT * bool(is_newly_used)
            if each.kind == "missing guard" and own and "return" in each.text and not each.text.endswith(own):
                cost += _STRANGE_RESULT
            yield replace(each, cost=cost)
