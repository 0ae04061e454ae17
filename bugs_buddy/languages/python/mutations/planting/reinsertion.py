"""Finds the other places where a dropped statement could be put back with the same effect."""

from __future__ import annotations

import ast
import itertools

from bugs_buddy.languages.python.mutations.effects import Effects, Path, effects_of, overlap, path_of
from bugs_buddy.languages.python.mutations.module import Module
from bugs_buddy.languages.python.mutations.mutation import Hints, Mutation
from bugs_buddy.languages.python.mutations.mutation_site import MutationSite
from bugs_buddy.languages.python.mutations.syntax import is_docstring, is_validation, last_line, stored_in
from bugs_buddy.languages.python.statements import first_line


def places_for(module: Module, bug: Mutation) -> list[int]:
    """Returns the buggy file's lines beside each other such place, or none if the bug drops no statement."""
    first, after = module.line_at(bug.start), module.line_at(bug.end)
    if bug.end == len(module.text) and not module.text.endswith("\n"):
        after += 1
    found = [pair for pair in module.statements if first <= pair[0].lineno and last_line(pair[0]) < after]
    if bug.text or not found or not found[0][1] or found[0][0].lineno != bug.line:
        return []
    site = MutationSite(module, *found[0], Hints())
    block, at, flow = site.block, site.block.index(site.statement), _DataFlow(site)
    up = len(list(itertools.takewhile(flow.may_cross, reversed(block[:at]))))
    down = len(list(itertools.takewhile(flow.may_cross, block[at + 1 :])))
    rest = block[:at] + block[at + 1 :]
    gaps = [gap for gap in range(at - up, at + down + 1) if gap != at]
    lines = {line for gap in gaps for line in _beside(site, rest, gap) if not first <= line < after}
    return sorted(line if line < first else line - (after - first) for line in lines)


def _beside(site: MutationSite, block: list[ast.stmt], gap: int) -> range:
    """Returns the lines from the statement above a gap to the one below, as the grader counts an insertion."""
    if gap:
        first = max(each.lineno for each in ast.walk(block[gap - 1]) if isinstance(each, ast.stmt))
    else:
        parent = site.parents[site.statement]
        opening = [each for each in getattr(parent, "body", ()) if not is_docstring(each)][:1] == site.block[:1]
        first = getattr(parent, "lineno", 0) if opening else 0
        first = first or first_line(site.block[0]) - 1
    if gap == len(block):
        return range(first, last_line(block[-1]) + 2)
    return range(first, max(site.module.own_lines(block[gap])) + 1)


class _DataFlow:
    """Decides which statements the dropped one can be moved past."""

    def __init__(self, site: MutationSite) -> None:
        self._site = site
        self._aliases: set[tuple[str, Path]] = set()
        for node in site.parents:
            match node:
                case ast.Assign([target, *_], source) | ast.For(target, source) | ast.NamedExpr(target, source):
                    passed = source.args if isinstance(source, ast.Call) else []
                    sources = [path for each in (source, *passed) if (path := path_of(each))]
                    self._aliases |= set(itertools.product(stored_in(target), sources))
        self._locals = {each.name for each in site.module.mentions(site.scope) if not each.is_read} - site.nonlocals
        self._dropped = self._effects(site.statement)

    def _effects(self, statement: ast.stmt) -> Effects:
        effects = effects_of(statement)
        for paths in (effects.reads, effects.changes, effects.escapes):
            paths |= {source for name, source in self._aliases if overlap([(name,)], paths)}
        return effects

    def _has_outside_effect(self, effects: Effects) -> bool:
        return effects.is_opaque or bool(effects.changes) or any(path[0] not in self._locals for path in effects.binds)

    def _touches_globals(self, effects: Effects) -> bool:
        return any(path[0] not in self._locals for path in effects.binds | effects.changes)

    def may_cross(self, statement: ast.stmt) -> bool:
        dropped, other = self._dropped, self._effects(statement)
        if other.exits or other.may_affect(dropped) or dropped.may_affect(other):
            return False
        for one, two in ((dropped, other), (other, dropped)):
            if one.is_opaque and (two.is_opaque or self._touches_globals(two)):
                return False
        if not dropped.exits and not is_validation(self._site.statement):
            return True
        is_caught = any(isinstance(each, ast.Try) for each in self._site.module.ancestors(statement))
        outlives = bool(other.binds) and (is_caught or bool(self._site.loops))
        return not (
            self._has_outside_effect(other) or outlives or other.may_fail or overlap(other.reads, dropped.reads)
        )
