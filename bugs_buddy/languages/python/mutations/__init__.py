"""Small changes to Python source that keep its formatting. They propose repairs, and probe a weak specification."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

from bugs_buddy.languages.python.mutations.expressions import expression_mutations
from bugs_buddy.languages.python.mutations.guards import guard_mutations
from bugs_buddy.languages.python.mutations.site import Hints, Module, Mutation, Site
from bugs_buddy.languages.python.mutations.statements import statement_mutations

__all__ = ["Hints", "Module", "Mutation", "mutations_at"]


def mutations_at(module: Module, lines: Collection[int], hints: Hints) -> Iterator[Mutation]:
    """Of each statement that has one of these lines. Some may not compile."""
    for statement, function in module.statements:
        if not module.own_lines(statement).isdisjoint(lines):
            site = Site(module, statement, function, hints)
            for node in site.expressions():
                yield from expression_mutations(site, node)
            if function and not isinstance(statement, ast.ClassDef):
                yield from statement_mutations(site)
                yield from guard_mutations(site)
