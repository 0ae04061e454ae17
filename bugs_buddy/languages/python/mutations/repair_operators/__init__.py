"""A wider search than Repair's own, for when a whole test suite is there to judge: other names, and missing code."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from dataclasses import replace

from bugs_buddy.languages.python.mutations import mutations_at
from bugs_buddy.languages.python.mutations.repair_operators.mixups import mixed_up
from bugs_buddy.languages.python.mutations.repair_operators.omissions import omitted_parts, omitted_statements
from bugs_buddy.languages.python.mutations.repair_operators.setting import WORD, Setting, Vocabulary
from bugs_buddy.languages.python.mutations.site import Hints, Module, Mutation

_USES_AN_IDLE_NAME = 1.0  # Taken off the oddity. A name that nothing reads is the trace that many slips leave.


def further_mutations_at(module: Module, lines: Collection[int], hints: Hints) -> Iterator[Mutation]:
    """Repair's, and more. Some may not compile."""
    vocabulary = Vocabulary(module)
    for statement, function in module.statements:
        if module.own_lines(statement).isdisjoint(lines):
            continue
        site = Setting(module, statement, function, hints, vocabulary)
        found = [*mutations_at(module, [statement.lineno], hints), *mixed_up(site)]
        if function and statement is not function and not isinstance(statement, ast.ClassDef):
            found += [*omitted_parts(site), *omitted_statements(site)]
        for each in found:
            revived = site.idle and site.idle.intersection(WORD.findall(each.text))
            is_reviving = revived and revived.difference(WORD.findall(module.text[each.start : each.end]))
            yield replace(each, oddity=each.oddity - _USES_AN_IDLE_NAME) if is_reviving else each
