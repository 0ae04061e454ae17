"""Mutations are small changes to Python source that keep its formatting. They plant bugs and propose repairs.

Every mutation comes from an operator in `operators/`, and `operators/base.py` shows how to add one. Each of the three
purposes of an operator has its entry point: `mutations_at` here, `wide_repair.py` and `planting/`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

from bugs_buddy.languages.python.mutations.module import Module
from bugs_buddy.languages.python.mutations.mutation import Hints, Mutation
from bugs_buddy.languages.python.mutations.mutation_site import sites_at
from bugs_buddy.languages.python.mutations.operators.base import Purpose
from bugs_buddy.languages.python.mutations.registry import mutations_for

__all__ = ["Hints", "Module", "Mutation", "mutations_at"]


def mutations_at(module: Module, lines: Collection[int], hints: Hints) -> Iterator[Mutation]:
    """Yields the candidate repairs of each statement that has one of these lines. Some may not compile.

    Hidden checks and grades depend on these mutations and on their order.
    """
    for site in sites_at(module, lines, hints):
        yield from mutations_for(Purpose.REPAIR, site)
