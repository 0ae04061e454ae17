"""A draft of a deep bug, and the function that it is drafted in."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bugs_buddy.languages.python.mutations.module import Module
from bugs_buddy.languages.python.mutations.mutation import Hints, Mutation
from bugs_buddy.languages.python.mutations.mutation_site import Edit, MutationSite, sites_at
from bugs_buddy.languages.python.mutations.planting import bugs_at, unreviewed_bugs
from bugs_buddy.languages.python.mutations.planting.review import reviewed
from bugs_buddy.languages.python.mutations.syntax import Function, last_line, name_of, parameters_in
from bugs_buddy.languages.python.statements import after_preamble

# Packs store these names, so they must not change.
SHARED_ASSUMPTION = "shared assumption"
CANCELLING_PAIR = "cancelling pair"
SPOILED_STATE = "spoiled state"
MODULE_MISMATCH = "module mismatch"
OLDER_VERSION = "older version"
DEEP_KINDS = (SHARED_ASSUMPTION, CANCELLING_PAIR, SPOILED_STATE, MODULE_MISMATCH, OLDER_VERSION)
SEPARABLE_KINDS = (SHARED_ASSUMPTION, CANCELLING_PAIR)
"""In these, each mutation is a fault by itself, so a fix can be partial."""
_OPPOSITE_CALLS = {"min", "max", "any", "all", "lower", "upper", "keys", "startswith", "endswith"}
_SLIPS = frozenset(
    {
        *("wrong variable", "wrong attribute", "wrong constant", "wrong operator", "wrong exception"),
        *("reordered statements", "wrong indentation", "swapped results"),
    }
)


class Draft(NamedTuple):
    kind: str
    mutations: tuple[Mutation, ...]
    """Each is in another function. The first is in the one that the bug was drafted for."""
    is_in_callee: bool = False
    """It is a mismatch only when another module calls the function, and not when a user does."""


@dataclass(frozen=True)
class FunctionCode:
    """One function or method that is not nested in another."""

    module: Module
    node: Function

    @cached_property
    def lines(self) -> range:
        return range(self.node.lineno, last_line(self.node) + 1)

    @cached_property
    def bugs(self) -> list[Mutation]:
        """The ordinary bugs that a wrong belief about the code could explain, unlike a slip of the hand."""
        found = bugs_at(self.module, self.lines)
        return [each for each in found if not self._is_a_slip(each)]

    @cached_property
    def edits(self) -> list[Mutation]:
        """Such bugs before their review, for when only a few of them will be wanted."""
        return [each for _, each in unreviewed_bugs(self.sites.values(), _SLIPS) if not self._is_a_slip(each)]

    def bugs_among(self, edits: Iterable[Mutation]) -> Iterator[Mutation]:
        """Yields those of its `edits` that pass their review."""
        for edit in edits:
            if edit not in self._reviews:
                self._reviews[edit] = reviewed(self.sites[edit.line], edit)
            if bug := self._reviews[edit]:
                yield bug

    @cached_property
    def _reviews(self) -> dict[Mutation, Mutation | None]:
        return {}

    def _is_a_slip(self, bug: Mutation) -> bool:
        """Nobody believes that a total starts at 1, though someone may believe that a function wants 1 for 0."""
        if bug.kind in _SLIPS or (bug.kind == "similar call" and bug.text in _OPPOSITE_CALLS):
            return True
        if bug.kind not in ("off by one", "wrong unit") or not bug.text.replace("_", "").isdigit():
            return False
        site = self.sites[bug.line]
        user = next((site.parents[each] for each in site.expressions if site.span(each) == (bug.start, bug.end)), None)
        if bug.kind == "wrong unit":
            return not isinstance(user, ast.BinOp) and name_of(user) != "divmod"
        return not isinstance(user, ast.Call) or name_of(user) in ("get", "pop", "setdefault", "max", "min")

    @cached_property
    def sites(self) -> dict[int, MutationSite]:
        """Its statements, by their first lines."""
        return {each.statement.lineno: each for each in sites_at(self.module, self.lines, Hints())}

    @property
    def body(self) -> list[ast.stmt]:
        """Its statements, without the docstring."""
        return self.node.body[after_preamble(self.node.body) :]

    @property
    def parameters(self) -> list[str]:
        return [name for name in parameters_in(self.node.args) if name not in ("self", "cls")]


class Call(NamedTuple):
    """A call from one of the library's functions to another."""

    caller: FunctionCode
    callee: FunctionCode
    site: MutationSite
    node: ast.Call

    @property
    def crosses_modules(self) -> bool:
        return self.caller.module.path != self.callee.module.path

    def arguments(self) -> dict[str, ast.expr]:
        """Maps the callee's parameters to what is passed for them."""
        passed = dict(zip(self.callee.parameters, self.node.args, strict=False))
        passed |= {each.arg: each.value for each in self.node.keywords if each.arg}
        return {name: value for name, value in passed.items() if not isinstance(value, ast.Starred)}


def calls_on(caller: FunctionCode, callee: FunctionCode, line: int, name: str) -> Iterator[Call]:
    """Yields the caller's calls of this name that have a part on the line."""
    for site in caller.sites.values():
        for node in site.expressions:
            if isinstance(node, ast.Call) and name_of(node) == name and node.lineno <= line <= last_line(node):
                yield Call(caller, callee, site, node)


def mutation_from(site: MutationSite, edit: Edit, kind: str) -> Mutation | None:
    """Returns the edit as a formatter would leave it, or None if a reviewer would notice it."""
    path, line = site.module.path, site.statement.lineno
    return reviewed(site, Mutation(path, edit.start, edit.end, edit.text, line, kind, edit.cost, site.in_body))
