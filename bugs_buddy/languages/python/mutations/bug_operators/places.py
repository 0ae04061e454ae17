"""Where else a dropped statement could be put back with the same effect."""

from __future__ import annotations

import ast
import itertools

from bugs_buddy.languages.python.mutations.bug_operators.effects import Effects, Path, effects_of, overlap, path_of
from bugs_buddy.languages.python.mutations.bug_operators.spot import Spot, is_check, stored_in
from bugs_buddy.languages.python.mutations.site import Module, Mutation, is_docstring
from bugs_buddy.languages.python.statements import first_line


def places_for(module: Module, slip: Mutation) -> list[int]:
    """The lines of the buggy file beside each other gap of its block that would do. Empty for other slips."""
    first, after = (module.text.count("\n", 0, at) + 1 for at in (slip.start, slip.end))
    after += slip.end == len(module.text) and not module.text.endswith("\n")
    found = [pair for pair in module.statements if first <= pair[0].lineno and (pair[0].end_lineno or 0) < after]
    if slip.text or not found or not found[0][1] or found[0][0].lineno != slip.line:
        return []
    spot = Spot(module, *found[0])
    block, at, flow = spot.block, spot.block.index(spot.statement), _Flow(spot)
    up = len(list(itertools.takewhile(flow.may_cross, reversed(block[:at]))))
    down = len(list(itertools.takewhile(flow.may_cross, block[at + 1 :])))
    rest = block[:at] + block[at + 1 :]
    gaps = [gap for gap in range(at - up, at + down + 1) if gap != at]
    lines = {line for gap in gaps for line in _beside(spot, rest, gap) if not first <= line < after}
    return sorted(line if line < first else line - (after - first) for line in lines)


def _beside(spot: Spot, block: list[ast.stmt], gap: int) -> range:
    """From the statement above the gap to the one below, as a reference fix's own gap counts."""
    if gap:
        first = max(each.lineno for each in ast.walk(block[gap - 1]) if isinstance(each, ast.stmt))
    else:
        parent = spot.parents[spot.statement]
        opening = [each for each in getattr(parent, "body", ()) if not is_docstring(each)][:1] == spot.block[:1]
        first = getattr(parent, "lineno", 0) if opening else 0
        first = first or first_line(spot.block[0]) - 1
    if gap == len(block):
        return range(first, (block[-1].end_lineno or 0) + 2)
    return range(first, max(spot.module.own_lines(block[gap])) + 1)


class _Flow:
    def __init__(self, spot: Spot) -> None:
        self._spot = spot
        self._aliases: set[tuple[str, Path]] = set()
        for node in spot.parents:
            match node:
                case ast.Assign([target, *_], source) | ast.For(target, source) | ast.NamedExpr(target, source):
                    passed = source.args if isinstance(source, ast.Call) else []
                    sources = [path for each in (source, *passed) if (path := path_of(each))]
                    self._aliases |= set(itertools.product(stored_in(target), sources))
        shared = [each.names for each in spot.parents if isinstance(each, ast.Global | ast.Nonlocal)]
        mentions = spot.facts.mentions(spot.scope)
        self._locals = {name for _, name, is_read in mentions if not is_read} - set(itertools.chain(*shared))
        self._dropped = self._effects(spot.statement)

    def _effects(self, statement: ast.stmt) -> Effects:
        effects = effects_of(statement)
        for paths in (effects.reads, effects.changes, effects.suspects):
            paths |= {source for name, source in self._aliases if overlap([(name,)], paths)}
        return effects

    def _has_outside_effect(self, effects: Effects) -> bool:
        return effects.is_opaque or bool(effects.changes) or any(path[0] not in self._locals for path in effects.binds)

    def _touches_globals(self, effects: Effects) -> bool:
        return any(path[0] not in self._locals for path in effects.binds | effects.changes)

    def may_cross(self, statement: ast.stmt) -> bool:
        dropped, other = self._dropped, self._effects(statement)
        if other.exits or other.may_feed(dropped) or dropped.may_feed(other):
            return False
        for one, two in ((dropped, other), (other, dropped)):
            if one.is_opaque and (two.is_opaque or self._touches_globals(two)):
                return False
        if not dropped.exits and not is_check(self._spot.statement):
            return True
        is_caught = any(isinstance(each, ast.Try) for each in self._spot.facts.ancestors(statement))
        outlives = bool(other.binds) and (is_caught or bool(self._spot.loops))
        return not (
            self._has_outside_effect(other) or outlives or other.may_fail or overlap(other.reads, dropped.reads)
        )
