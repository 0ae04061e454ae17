"""Drafts a function's deep bugs. It finds the callers, callees and neighbours that they are made from."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from random import Random

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.bug_sources.old_code import OldCode
from bugs_buddy.factory.projects.parts import module_of
from bugs_buddy.factory.projects.targets import MutationTarget
from bugs_buddy.languages.callgraph import Edge, Symbol, call_graph
from bugs_buddy.languages.python.mutations.deep_bugs import assumptions, mismatches, older, pairs, state
from bugs_buddy.languages.python.mutations.deep_bugs.draft import (
    CANCELLING_PAIR,
    MODULE_MISMATCH,
    OLDER_VERSION,
    SHARED_ASSUMPTION,
    SPOILED_STATE,
    Call,
    Draft,
    FunctionCode,
    calls_on,
)
from bugs_buddy.languages.python.mutations.syntax import WORD, outermost_functions

_MOST_CALLS, _MOST_NEAR, _MOST_ALIKE = 12, 12, 60
_MOST_COMPARED = 1000  # To compare every pair of functions would take quadratic time.
_MOST_DRAFTS = {SHARED_ASSUMPTION: 60, CANCELLING_PAIR: 160, SPOILED_STATE: 16, MODULE_MISMATCH: 16, OLDER_VERSION: 4}


class DeepBugs:
    """Drafts the deep bugs of one codebase, and keeps what it has worked out about each function."""

    def __init__(self, healthy: Workspace, targets: Sequence[MutationTarget], old_code: OldCode) -> None:
        self._healthy, self._old_code, self._graph = healthy, old_code, call_graph(healthy)
        self._targets = {each.part.function: each for each in targets if each.part.function and each.scripts}
        self._in_order = sorted(self._targets)
        self._functions, self._words = cache(self._functions_in), cache(self._words_in)
        self._lines = lru_cache(8)(healthy.lines)

    def drafts(self, target: MutationTarget, kinds: Collection[str], rng: Random) -> list[Draft]:
        """Returns a sample of each kind's drafts. There are none where no recorded script could screen them."""
        symbol, found = target.part.function, []
        if symbol in self._targets and self._targets[symbol].part == target.part:
            for kind in (each for each in _MOST_DRAFTS if each in kinds):
                drafts = list(dict.fromkeys(self._of_kind(kind, symbol)))
                kept = rng.sample(range(len(drafts)), min(len(drafts), _MOST_DRAFTS[kind]))
                found += [drafts[at] for at in sorted(kept)]
        return found

    def target_at(self, path: str, line: int) -> MutationTarget:
        here = (self._targets.get(Symbol(path, name)) for name in self._functions(path))
        return next(each for each in here if each and each.part.holds(path, line))

    def _of_kind(self, kind: str, symbol: Symbol) -> Iterator[Draft]:
        function = self._code(symbol)
        if kind == SHARED_ASSUMPTION:
            return assumptions.shared_assumptions(function, [*map(self._code, self._alike(symbol))])
        if kind == OLDER_VERSION:
            return older.older_versions(function, self._old_code.get(symbol, ()))
        if kind == SPOILED_STATE:
            return state.spoiled_state(function, self._siblings(symbol), [*map(self._code, self._called(symbol))])
        calls_in = self._calls(self._graph.callers(symbol))
        if kind == MODULE_MISMATCH:
            return mismatches.module_mismatches(function, calls_in, self._calls(self._graph.callees(symbol)))
        return pairs.cancelling_pairs(function, calls_in, [*map(self._code, self._near(symbol))])

    def _code(self, symbol: Symbol) -> FunctionCode:
        return self._functions(symbol.path)[symbol.name]

    def _functions_in(self, path: str) -> dict[str, FunctionCode]:
        """Of several functions with one name, such as a property and its setter, it takes the one with a target."""
        module, found = module_of(self._healthy, path), {}
        for name, node in outermost_functions(module.tree):
            target = self._targets.get(Symbol(path, name))
            if not target or target.part.holds(path, node.lineno):
                found[name] = FunctionCode(module, node)
        return found

    def _calls(self, edges: Iterable[Edge]) -> list[Call]:
        known = (each for each in edges if each.caller in self._targets and each.callee in self._targets)
        calls = (
            call
            for edge in known
            for call in calls_on(
                self._code(edge.caller), self._code(edge.callee), edge.site.line, edge.site.callee.rpartition(".")[2]
            )
        )
        return list(itertools.islice(calls, _MOST_CALLS))

    def _siblings(self, symbol: Symbol) -> list[FunctionCode]:
        owner, functions = symbol.name.rpartition(".")[0], self._functions(symbol.path)
        return [each for name, each in functions.items() if name != symbol.name and name.rpartition(".")[0] == owner]

    def _called(self, symbol: Symbol) -> list[Symbol]:
        """Returns the nearest of the functions that it calls, directly or not."""
        found = [symbol]
        for each in itertools.islice(found, _MOST_NEAR):  # The list grows as it is read.
            callees = dict.fromkeys(edge.callee for edge in self._graph.callees(each))
            found += [callee for callee in callees if callee in self._targets and callee not in found]
        return found[1:]

    def _near(self, symbol: Symbol) -> list[Symbol]:
        """Returns its callers and theirs, and then the functions beside it, where its inverse tends to be."""
        callers = [each.caller for each in self._graph.callers(symbol) if each.caller in self._targets]
        above = [each.caller for caller in callers[:_MOST_NEAR] for each in self._graph.callers(caller)]
        line = self._code(symbol).node.lineno
        beside = sorted(self._functions(symbol.path).items(), key=lambda pair: abs(pair[1].node.lineno - line))
        found = dict.fromkeys([*callers, *above, *(Symbol(symbol.path, name) for name, _ in beside)])
        return [each for each in found if each != symbol and each in self._targets][:_MOST_NEAR]

    def _alike(self, symbol: Symbol) -> list[Symbol]:
        """Returns the functions that share most words with it. It takes only later ones, so no group comes twice."""
        start = bisect.bisect_right(self._in_order, symbol)
        later = self._in_order[start : start + _MOST_COMPARED]
        later.sort(key=lambda each: (-len(self._words(each) & self._words(symbol)), each))
        return later[:_MOST_ALIKE]

    def _words_in(self, symbol: Symbol) -> frozenset[str]:
        path, first, last = self._targets[symbol].part.own[0]
        return frozenset(WORD.findall("\n".join(self._lines(path)[first - 1 : last])))
