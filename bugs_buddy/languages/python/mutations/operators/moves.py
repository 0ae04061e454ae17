"""Operators that change the order of statements, or move one into or out of a block."""

import ast

from bugs_buddy.languages.python.mutations.effects import effects_of
from bugs_buddy.languages.python.mutations.mutation_site import Edit, Edits, MutationSite
from bugs_buddy.languages.python.mutations.operators.base import (
    bug_operator,
    is_movable,
    on_own_lines,
    repair_operator,
    wide_repair_operator,
)
from bugs_buddy.languages.python.mutations.syntax import (
    LOOPS,
    always_jumps,
    is_diagnostic,
    is_docstring,
    is_validation,
    last_line,
    stored_in,
)
from bugs_buddy.languages.python.statements import first_line

_Simple = ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr | ast.Delete
_Reorderable = _Simple | ast.If | ast.For | ast.AsyncFor | ast.While
_MOST_LINES_MOVED = 8
_FARTHEST_MOVE, _FARTHEST_WIDE_MOVE = 2, 6  # In statements.


@bug_operator("reordered statements", when=on_own_lines)
def swap_with_next(site: MutationSite, node: _Reorderable) -> Edits:
    """Swaps a statement with the next one, where their order matters."""
    following = next(iter(site.block[site.block.index(node) + 1 :]), None)
    if not isinstance(following, _Reorderable) or always_jumps([following]) or is_diagnostic(following):
        return
    (first, last), (next_first, next_last) = site.extent(node), site.extent(following)
    is_long = max(last - first, next_last - next_first) >= _MOST_LINES_MOVED
    if is_long or _needs(site, following, node) or not site.has_own_lines(following):
        return
    one, other = effects_of(node), effects_of(following)
    is_late_check = (one.exits or is_validation(node)) and bool(other.changes)
    is_early_change = (other.exits or is_validation(following)) and bool(one.changes)
    if getattr(site.function, "name", "") == "__init__" and (is_late_check or one.changes):
        return
    both_return = all(isinstance(each, ast.If) and isinstance(each.body[-1], ast.Return) for each in (node, following))
    may_share_self = ("self",) in one.escapes | other.escapes and (one.may_affect(other) or other.may_affect(one))
    lines = site.lines(next_first, next_last) + site.lines(last + 1, next_first - 1) + site.lines(first, last)
    if one.affects(other) or other.affects(one) or is_late_check or is_early_change:
        yield site.replace_lines(first, next_last, lines, cost=1.3)
    elif both_return or may_share_self:
        yield site.replace_lines(first, next_last, lines, cost=1.6)


@bug_operator("reordered statements", when=on_own_lines)
def swap_if_with_elif(site: MutationSite, node: ast.If) -> Edits:
    """Tests the more general case first."""
    match node.orelse:
        case [ast.If() as following] if site.is_elif(following):
            tests = (node.test, following.test)
            if any(isinstance(each, ast.Compare) and isinstance(each.ops[0], ast.Eq) for each in tests):
                return
            start, resume, text = site.span(node)[0], site.span(following)[0], site.module.text
            middle, end = (site.module.statement_span(each.body[-1])[1] for each in (node, following))
            if not text[middle:resume].strip() and text[start:end].count("\n") <= 2 * _MOST_LINES_MOVED:
                swapped = text[resume + len("el") : end] + text[middle:resume] + "el" + text[start:middle]
                yield Edit(start, end, swapped, cost=1.5)


def _is_short(site: MutationSite, node: ast.stmt) -> bool:
    if not on_own_lines(site, node):
        return False
    first, last = site.extent(node)
    return last - first < 3 and not any(quotes in site.text(node) for quotes in ('"""', "'''"))


@bug_operator("wrong indentation", when=_is_short)
def move_out_of_block(site: MutationSite, node: _Simple | ast.If) -> Edits:
    parent, (first, last) = site.parents[node], site.extent(node)
    if not isinstance(parent, (*LOOPS, ast.If)) or len(site.block) < 2:
        return
    if isinstance(parent, ast.While) and _variables_read(parent.test).intersection(stored_in(node)):
        return  # The loop would never end.
    outside = MutationSite(site.module, parent, site.function, site.hints)
    own = site.dedented(site.lines(first, last))
    if not _variables_read(node).intersection(site.assigned) <= set(outside.assigned):
        return
    if node is site.block[-1] and node.end_lineno == parent.end_lineno:
        yield site.replace_lines(first, last, own, cost=1.2)
    if node is parent.body[0] and isinstance(parent, LOOPS) and isinstance(node, ast.Assign | ast.AnnAssign):
        top, header = site.extent(parent)[0], max(site.module.own_lines(parent))
        if site.module.lines[last].strip() and header < node.lineno:
            yield site.replace_lines(top, last, own + site.lines(top, first - 1), cost=1.2)


@bug_operator("wrong indentation", when=_is_short)
def move_into_block(site: MutationSite, node: _Simple | ast.If) -> Edits:
    block, at, (first, last) = site.block, site.block.index(node), site.extent(node)
    own, names = [line and site.module.indent_unit + line for line in site.lines(first, last)], set(stored_in(node))
    above, below = block[at - 1] if at else None, next(iter(block[at + 1 : at + 2]), None)
    if isinstance(above, (*LOOPS, ast.If)) and above.end_lineno == first - 1:
        inner = above.orelse or above.body
        is_one_deeper = site.module.lines[inner[-1].lineno - 1].startswith(site.indent + site.module.indent_unit)
        if is_one_deeper and names <= set(site.assigned) and not always_jumps(inner):
            yield site.replace_lines(first, last, own, cost=1.2)
    if isinstance(below, LOOPS) and isinstance(node, ast.Assign) and below.lineno == last + 1:
        head = below.test if isinstance(below, ast.While) else below.iter
        header, end = site.extent(below.body[0])[0] - 1, site.span(below)[1]
        is_used_later = any(each.name in names and each.offset > end for each in site.module.mentions(site.scope))
        is_reset = bool(names) and effects_of(below).affects(effects_of(node))
        if is_reset and header >= below.lineno and not _needs(site, head, node):
            lines = site.lines(below.lineno, header) + own
            yield site.replace_lines(first, header, lines, cost=2.2 if is_used_later else 1.3)


def _variables_read(node: ast.AST) -> set[str]:
    return {path[0] for path in effects_of(node).reads}


def _needs(site: MutationSite, user: ast.AST, maker: ast.stmt) -> bool:
    """Whether `user` reads a variable that has no value until `maker` has run."""
    made = {path[0] for path in effects_of(maker).binds} - set(site.assigned)
    return not made.isdisjoint(_variables_read(user))


@repair_operator("order", when=is_movable)
def move_nearby(site: MutationSite, node: ast.stmt) -> Edits:
    block = site.block_of(node)
    at = block.index(node)
    for distance in range(1, _FARTHEST_MOVE + 1):
        if at + distance < len(block):
            yield _move_below(site, last_line(block[at + distance]), _own(site), cost=1 + distance / 2)
        if at - distance >= 0 and not is_docstring(block[at - distance]):
            yield _move_above(site, block[at - distance], _own(site), cost=1 + distance / 2)


@repair_operator("indentation", when=is_movable)
def change_indentation(site: MutationSite, node: ast.stmt) -> Edits:
    parent, block, own = site.parents[node], site.block_of(node), _own(site)
    at = block.index(node)
    if isinstance(parent, ast.stmt) and parent is not site.function and len(block) > 1:
        if node.end_lineno == parent.end_lineno:
            yield site.replace_lines(first_line(node), last_line(node), site.dedented(own), cost=1.5)
        if at == 0 and block is getattr(parent, "body", None):
            yield _move_above(site, parent, site.dedented(own), cost=2)
    if at and hasattr(block[at - 1], "body"):
        yield site.replace_lines(first_line(node), last_line(node), site.indented(own), cost=1.8)
    if at + 1 < len(block) and isinstance(loop := block[at + 1], ast.For | ast.While):
        yield _move_below(site, first_line(loop.body[0]) - 1, site.indented(own), cost=1.8)


@wide_repair_operator("order", when=on_own_lines)
def move_far_down(site: MutationSite, node: ast.stmt) -> Edits:
    block = site.block_of(node)
    for later in block[block.index(node) + 1 :][_FARTHEST_MOVE:_FARTHEST_WIDE_MOVE]:
        yield _move_below(site, last_line(later), _own(site), cost=2.3)


def _own(site: MutationSite) -> list[str]:
    return site.lines(first_line(site.statement), last_line(site.statement))


def _move_below(site: MutationSite, line: int, own: list[str], cost: float) -> Edit:
    passed = site.lines(last_line(site.statement) + 1, line)
    return site.replace_lines(first_line(site.statement), line, passed + own, cost=cost)


def _move_above(site: MutationSite, other: ast.stmt, own: list[str], cost: float) -> Edit:
    passed = site.lines(first_line(other), first_line(site.statement) - 1)
    return site.replace_lines(first_line(other), last_line(site.statement), own + passed, cost=cost)
