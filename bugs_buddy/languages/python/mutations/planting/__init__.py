"""Chooses the bugs that can be planted in some lines: mistakes that people make, written as they would write them."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from bugs_buddy.languages.python.mutations.module import Module
from bugs_buddy.languages.python.mutations.mutation import Hints, Mutation
from bugs_buddy.languages.python.mutations.mutation_site import MutationSite, sites_at
from bugs_buddy.languages.python.mutations.operators.base import Purpose
from bugs_buddy.languages.python.mutations.planting.reinsertion import places_for
from bugs_buddy.languages.python.mutations.planting.repairability import can_be_undone
from bugs_buddy.languages.python.mutations.planting.review import reviewed
from bugs_buddy.languages.python.mutations.planting.tells import has_tell
from bugs_buddy.languages.python.mutations.registry import kinds_for, mutations_for
from bugs_buddy.languages.python.mutations.syntax import is_diagnostic, name_of
from bugs_buddy.languages.python.statements import FUNCTIONS

__all__ = ["KINDS", "TEST_ONLY_KINDS", "bugs_at", "can_be_undone", "has_tell", "places_for", "unreviewed_bugs"]

_REPEATED = "repeated slip"
KINDS = kinds_for(Purpose.PLANTING) | {_REPEATED}
TEST_ONLY_KINDS = frozenset({"swapped arguments", "truthiness", "wrong indentation", "dropped argument"})
"""These are planted only in the `test` split, so that it holds kinds that training never shows."""
_REPEATABLE_KINDS = {
    *("boundary", "off by one", "wrong operator", "wrong variable", "wrong attribute", "wrong unit"),
    *("wrong key", "similar call", "dropped call", "missing copy", "dropped term"),
}
_FARTHEST_REPEAT = 12  # In lines.
_Found = tuple[MutationSite, Mutation]


def bugs_at(module: Module, lines: Collection[int]) -> list[Mutation]:
    """Returns the bugs for each statement that has one of these lines. Each compiles, and no two give the same file."""
    return list(_bugs_at(module, frozenset(lines)))


@lru_cache(maxsize=4)  # A function's ordinary bugs and its deep ones both start from these.
def _bugs_at(module: Module, lines: frozenset[int]) -> list[Mutation]:
    drafts = unreviewed_bugs(sites_at(module, lines, Hints()))
    singles = [(site, bug) for site, draft in drafts if (bug := reviewed(site, draft))]
    repeated = [bug for site, draft in _repeated(singles) if (bug := reviewed(site, draft))]
    bugs = sorted([bug for _, bug in singles] + repeated, key=lambda bug: bug.cost)
    start, end = min((bug.start for bug in bugs), default=0), max((bug.end for bug in bugs), default=0)
    distinct: dict[str, Mutation] = {}
    for bug in bugs:
        distinct.setdefault(module.text[start : bug.start] + bug.text + module.text[bug.end : end], bug)
    return sorted(distinct.values(), key=lambda bug: (bug.start, bug.end, bug.text))


def unreviewed_bugs(sites: Iterable[MutationSite], unwanted: frozenset[str] = frozenset()) -> Iterator[_Found]:
    """Yields each single edit with its site. To review one takes far longer than to make it."""
    for site in filter(_has_behaviour, sites):
        expressions = (each for each in site.expressions if not _is_inert(site, each))
        yield from ((site, draft) for draft in mutations_for(Purpose.PLANTING, site, expressions, unwanted))


def _has_behaviour(site: MutationSite) -> bool:
    """Whether the statement does more than make a message or describe the code."""
    return not is_diagnostic(site.statement) and not any(
        (isinstance(each, FUNCTIONS) and each.name in ("__repr__", "__dir__"))
        or (isinstance(each, ast.If) and re.search("TYPE_CHECKING|__main__|version_info", site.text(each.test)))
        for each in (site.statement, *site.module.ancestors(site.statement))
    )


def _is_inert(site: MutationSite, node: ast.AST) -> bool:
    """Whether the node is part of a type, or of the arguments of an exception."""
    while isinstance(parent := site.parents.get(node), ast.expr | ast.keyword | ast.comprehension):
        name = name_of(parent) if isinstance(parent, ast.Call) else ""
        if name.endswith(("Error", "Exception", "Warning", "TypeVar", "NewType")):
            return True
        if name == "cast" and node in getattr(parent, "args", ())[:1]:
            return True
        node = parent
    return False


def _repeated(bugs: Sequence[_Found]) -> Iterator[_Found]:
    """Yields bugs that make the same mistake in two statements of a function."""
    groups: dict[object, list[_Found]] = {}
    for site, bug in bugs:
        if bug.kind in _REPEATABLE_KINDS and bug.cost < 1.8 and site.in_body:
            old = site.module.text[bug.start : bug.end]
            change = old.replace(bug.text, "", 1) if bug.text in old else (old, bug.text)
            groups.setdefault((site.function, bug.kind, change), []).append((site, bug))
    for group in groups.values():
        for (site, one), (_, other) in itertools.pairwise(sorted(group, key=lambda pair: pair[1].start)[:3]):
            if 0 < other.line - one.line <= _FARTHEST_REPEAT and one.end <= other.start:
                text = one.text + site.module.text[one.end : other.start] + other.text
                cost = max(one.cost, other.cost) + 0.2
                yield site, replace(one, end=other.end, text=text, kind=_REPEATED, cost=cost, in_body=True)
