"""Proposes repairs to TypeScript and JavaScript, as small edits that keep the file's formatting."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.typescript.mutations.calls import call_mutations
from bugs_buddy.languages.typescript.mutations.constants import constant_mutations
from bugs_buddy.languages.typescript.mutations.guards import guard_mutations
from bugs_buddy.languages.typescript.mutations.operators import operator_mutations
from bugs_buddy.languages.typescript.mutations.placement import placement_mutations
from bugs_buddy.languages.typescript.mutations.site import Site
from bugs_buddy.languages.typescript.mutations.source_file import source_file
from bugs_buddy.languages.typescript.mutations.statements import statement_mutations
from bugs_buddy.languages.typescript.mutations.values import value_mutations
from bugs_buddy.languages.typescript.nodes import condition_nodes

__all__ = ["Mutation", "Mutator"]
_OF_EXPRESSIONS = (operator_mutations, constant_mutations, call_mutations, value_mutations)


class Mutator:
    def __init__(self, path: str, text: str) -> None:
        self._file = source_file(path, text)

    def mutations_at(self, lines: Collection[int], conditions: Sequence[str], *, guards: bool) -> Iterator[Mutation]:
        """Yields mutations of each statement on these lines. `conditions` are a source of constants and tests.

        With `guards`, it also proposes missing guard clauses.
        """
        stated = condition_nodes(conditions)
        for statement, line in self._file.statements_on(lines):
            site = Site(self._file, statement, line, stated)
            found = [each for node in site.expressions for of in _OF_EXPRESSIONS for each in of(site, node)]
            found += [*statement_mutations(site), *placement_mutations(site)]
            found += guard_mutations(site) if guards else ()
            yield from _distinct(found, self._file.text)

    def definitions_used_on(self, lines: Collection[int]) -> list[int]:
        """Returns the lines that define the constants, tables, fields and defaults that these lines read."""
        return self._file.definitions_used_on(lines)


def _distinct(found: list[Mutation], text: str) -> Iterator[Mutation]:
    """Of the mutations that give the same text, yields only the likeliest."""
    first, last = min((each.start for each in found), default=0), max((each.end for each in found), default=0)
    seen = {hash(text[first:last])}
    for each in sorted(found, key=lambda each: each.cost):
        if (result := hash(text[first : each.start] + each.text + text[each.end : last])) not in seen:
            seen.add(result)
            yield each
