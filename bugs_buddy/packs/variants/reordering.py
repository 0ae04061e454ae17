"""Shuffles the functions and classes whose order does not matter."""

from __future__ import annotations

import ast
import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from graphlib import TopologicalSorter
from typing import NamedTuple

from bugs_buddy.languages.python.source_text import SourceText, Span
from bugs_buddy.languages.python.statements import FUNCTIONS, first_line
from bugs_buddy.languages.python.walking import children
from bugs_buddy.packs.variants.hazards import FileAnalysis
from bugs_buddy.packs.variants.rewriting import Rewrite, stable_hash

_EFFECTS = (ast.NamedExpr, ast.AugAssign, ast.Import, ast.ImportFrom, ast.Global, ast.For, ast.With)


class Definition(NamedTuple):
    name: str
    span: Span
    """It includes the comments that touch the definition."""
    needs: frozenset[str]
    """The names that are looked up when it is defined."""
    classes: frozenset[str]
    """The classes that it defines, itself included."""


class DefinitionGroup(NamedTuple):
    """Definitions that have only blank lines between them."""

    owner: str
    """The class that they are in, or "" at the top level."""
    members: list[Definition]

    def shuffled(self, exposed: set[str], *key: object) -> Iterator[Rewrite]:
        """Puts them in a random order in which each still follows the definitions that it needs."""
        if self.owner in exposed:
            return
        placed = list[Definition]()
        # Defining an exposed class runs code that we can't see, so nothing moves past one.
        for is_free, group in itertools.groupby(self.members, lambda each: exposed.isdisjoint(each.classes)):
            some = list(group)
            placed += _by_rank(some, lambda name: stable_hash(*key, self.owner, name)) if is_free else some
        parts: list[str | Span] = [placed[0].span]
        for above, below, each in zip(self.members, self.members[1:], placed[1:], strict=False):
            parts += [(above.span[1], below.span[0]), each.span]
        yield Rewrite(self.members[0].span[0], self.members[-1].span[1], tuple(parts))


def _by_rank(members: list[Definition], rank: Callable[[str], int]) -> Iterator[Definition]:
    """Yields the lowest in rank that can come next. Two keep their order if either needs the other."""
    places, order = {each.name: at for at, each in enumerate(members)}, TopologicalSorter[int]()
    for at, each in enumerate(members):
        order.add(at)
        for other in {places[name] for name in each.needs if name in places} - {at}:
            order.add(max(at, other), min(at, other))
    order.prepare()
    free = list[tuple[int, int]]()
    while order.is_active():
        for at in order.get_ready():
            heapq.heappush(free, (rank(members[at].name), at))
        _, at = heapq.heappop(free)
        order.done(at)
        yield members[at]


def groups_in(owner: ast.Module | ast.ClassDef, text: SourceText, analysis: FileAnalysis) -> Iterator[DefinitionGroup]:
    names = Counter(getattr(node, "name", "") for node in owner.body)
    groups: list[list[Definition]] = [[]]
    for node in owner.body:
        if isinstance(node, ast.ClassDef):
            yield from groups_in(node, text, analysis)
        movable = _movable(node, text, analysis)
        if movable is None or names[movable.name] > 1:
            groups.append([])
        elif groups[-1] and not text.text[groups[-1][-1].span[1] : movable.span[0]].isspace():
            groups.append([movable])  # A comment on its own heads a section.
        else:
            groups[-1].append(movable)
    yield from (DefinitionGroup(getattr(owner, "name", ""), group) for group in groups if len(group) > 1)


def _movable(node: ast.stmt, text: SourceText, analysis: FileAnalysis) -> Definition | None:
    if not isinstance(node, (*FUNCTIONS, ast.ClassDef)) or node.name.startswith("__"):
        return None
    evaluated = list(_run_on_definition(node))
    called = [each for each in evaluated if isinstance(each, ast.Call)]
    called += [decorator for each in evaluated for decorator in getattr(each, "decorator_list", ())]
    first, last, indent = first_line(node), node.end_lineno or 0, text.lines[node.lineno - 1][: node.col_offset]
    if not all(map(analysis.is_plain, called)) or any(map(_has_effect, evaluated)):
        return None
    if not text.lines[first - 1].lstrip().startswith(("@", "def", "async", "class")):
        return None
    while first > 1 and text.lines[first - 2].startswith(indent + "#"):
        first -= 1
    while last < len(text.lines) and text.lines[last].startswith((indent + " ", indent + "\t")):
        last += 1
    if first <= 2 and text.lines[first - 1].startswith("#"):  # It may be a shebang or name the encoding.
        return None
    needs = frozenset(each.id for each in evaluated if isinstance(each, ast.Name))
    classes = frozenset(each.name for each in evaluated if isinstance(each, ast.ClassDef))
    return Definition(node.name, text.lines_span(first, last), needs, classes)


def _has_effect(node: ast.AST) -> bool:
    is_stored_in = isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)
    return is_stored_in or isinstance(node, _EFFECTS)


def _run_on_definition(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    later = node.body if isinstance(node, FUNCTIONS) else []
    for child in children(node):
        if child not in later:
            yield from _run_on_definition(child)
