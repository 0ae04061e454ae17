"""Small changes to TypeScript and JavaScript that keep its formatting. They propose repairs."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.typescript.mutations.calls import call_mutations
from bugs_buddy.languages.typescript.mutations.constants import constant_mutations
from bugs_buddy.languages.typescript.mutations.guards import guard_mutations
from bugs_buddy.languages.typescript.mutations.module import module_of
from bugs_buddy.languages.typescript.mutations.operators import operator_mutations
from bugs_buddy.languages.typescript.mutations.placement import placement_mutations
from bugs_buddy.languages.typescript.mutations.site import Site, stated_in
from bugs_buddy.languages.typescript.mutations.statements import statement_mutations
from bugs_buddy.languages.typescript.mutations.values import value_mutations

__all__ = ["Mutation", "definitions_used_on", "mutations_at"]
_OF_EXPRESSIONS = (operator_mutations, constant_mutations, call_mutations, value_mutations)


def mutations_at(
    path: str, text: str, lines: Collection[int], conditions: Sequence[str], *, guards: bool
) -> Iterator[Mutation]:
    """Of each statement that has one of these lines, which is then the mutation's `line`."""
    module, stated = module_of(path, text), stated_in(conditions)
    for statement, line in module.statements_on(lines):
        site = Site(module, statement, line, stated)
        found = [each for node in site.expressions for of in _OF_EXPRESSIONS for each in of(site, node)]
        found += [*statement_mutations(site), *placement_mutations(site), *(guard_mutations(site) if guards else ())]
        yield from _distinct(found, text)


def definitions_used_on(path: str, text: str, lines: Collection[int]) -> list[int]:
    """The lines of the constants, tables, fields and defaults that these lines read."""
    return module_of(path, text).definitions_used_on(lines)


def _distinct(found: list[Mutation], text: str) -> Iterator[Mutation]:
    """Of those that give the same text, the likeliest."""
    first, last = min((each.start for each in found), default=0), max((each.end for each in found), default=0)
    seen = {hash(text[first:last])}
    for each in sorted(found, key=lambda each: each.oddity):
        if (result := hash(text[first : each.start] + each.text + text[each.end : last])) not in seen:
            seen.add(result)
            yield each
