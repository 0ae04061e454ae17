"""The registry of all mutation operators, and the function that applies them to a statement."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module

from bugs_buddy.languages.python.mutations.mutation import Mutation
from bugs_buddy.languages.python.mutations.mutation_site import MutationSite
from bugs_buddy.languages.python.mutations.operators.base import Operator, Purpose

# The files in `operators/`. Operators run in this order, and then in the order in which their file defines them.
OPERATOR_FILES = (
    *("arithmetic", "conditions", "constants", "patterns", "names", "calls", "containers", "missing_expressions"),
    *("assignments", "control_flow", "exceptions", "defaults", "deletions", "moves", "missing_statements", "guards"),
)


@cache
def all_operators() -> list[Operator]:
    """Imports them on first use, since most importers of this package only parse a file."""
    files = (import_module(f"{__package__}.operators.{name}") for name in OPERATOR_FILES)
    return [each for file in files for each in vars(file).values() if isinstance(each, Operator)]


def kinds_for(purpose: Purpose) -> frozenset[str]:
    return frozenset(kind for each in all_operators() if each.purpose is purpose for kind in each.kinds)


def mutations_for(
    purpose: Purpose,
    site: MutationSite,
    expressions: Iterable[ast.expr] | None = None,
    unwanted: frozenset[str] = frozenset(),
) -> Iterator[Mutation]:
    """Applies this purpose's operators to the site's expressions, or to those given, and then to its statement.

    An operator that makes only `unwanted` kinds is left out.
    """
    path, line, in_body = site.module.path, site.statement.lineno, site.in_body
    for node in (*(site.expressions if expressions is None else expressions), site.statement):
        node_type: type = type(node)
        for operator in _operators_for(purpose, node_type, unwanted):
            if operator.when is None or operator.when(site, node):
                for start, end, text, cost, kind in operator.edits(site, node):
                    assert not kind or kind in operator.kinds, f"{operator.edits.__name__} does not declare {kind!r}"
                    yield Mutation(path, start, end, text, line, kind or operator.kinds[0], cost, in_body)


@cache
def _operators_for(purpose: Purpose, node_type: type, unwanted: frozenset[str]) -> list[Operator]:
    wanted = (each for each in all_operators() if each.purpose is purpose and not unwanted.issuperset(each.kinds))
    return [each for each in wanted if issubclass(node_type, each.node_type)]
