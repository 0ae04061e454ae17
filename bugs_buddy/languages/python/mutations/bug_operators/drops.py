"""What was never written: a guard, a branch, a `return`, an update, or a cache's invalidation."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from bugs_buddy.languages.python.cutting import is_comment, with_comments
from bugs_buddy.languages.python.mutations.bug_operators.facts import name_of
from bugs_buddy.languages.python.mutations.bug_operators.moves import dedented
from bugs_buddy.languages.python.mutations.bug_operators.operators import CACHE
from bugs_buddy.languages.python.mutations.bug_operators.spot import (
    LOOPS,
    Spot,
    always_jumps,
    is_check,
    only_speaks,
    stored_in,
)
from bugs_buddy.languages.python.mutations.site import Mutation

_SETS_UP = ("__init__", "__new__", "__post_init__")


def dropped_statements(spot: Spot) -> Iterator[Mutation]:
    statement, block = spot.statement, spot.block
    if isinstance(statement, ast.If):
        yield from _branches(spot, statement)
    match statement:
        case ast.Return(ast.Call(ast.Attribute(ast.Name("self"))) as call) if not _is_last(spot):
            yield spot.splice(spot.module.span(statement)[0], spot.module.span(call)[0], "", "dropped return", 1.5)
    kind = _kind_without(spot)
    others = [each for each in block if each is not statement and not isinstance(each, ast.Global | ast.Nonlocal)]
    if kind and not all(map(only_speaks, others)) and _leaves_all_bound(spot, [statement]):
        first, last = spot.extent(statement)
        oddity = 1 + min((statement.end_lineno or 0) - statement.lineno, 12) // 3 * 0.3
        yield spot.without_lines(first, last, kind, oddity, opens=statement is block[0], closes=statement is block[-1])


def _is_last(spot: Spot) -> bool:
    """Whether nothing comes after it in its function or its loop."""
    scope = spot.loops[0] if spot.loops and isinstance(spot.statement, ast.Continue) else spot.function
    node: ast.AST = spot.statement
    while node is not scope:
        parent = spot.parents[node]
        blocks = [getattr(parent, name, []) for name in ("body", "orelse", "finalbody")]
        if any(node in block[:-1] for block in blocks) or (isinstance(parent, LOOPS) and parent is not scope):
            return False
        node = parent
    return True


def _kind_without(spot: Spot) -> str | None:
    statement = spot.statement
    match statement:
        case ast.If(_, body, []) if always_jumps(body):
            return "dropped guard" if len(body) < 3 or isinstance(body[-1], ast.Raise) else "dropped branch"
        case ast.If(_, _, []):
            return "stale cache" if _invalidates(spot, statement.body[-1]) else "dropped branch"
        case ast.Return() | ast.Break() | ast.Continue() | ast.Raise(None):
            is_forever = isinstance(statement, ast.Break) and isinstance(
                getattr(spot.loops[0], "test", 0), ast.Constant
            )
            return None if _is_last(spot) or is_forever else "dropped return"
        case ast.Assign([ast.Attribute(), *_]) if getattr(spot.function, "name", "") in _SETS_UP:
            return None
        case ast.Expr() if is_check(statement):
            return "dropped guard"
        case ast.Expr(ast.Call() as call) if name_of(call) in _SETS_UP:
            return None
        case ast.Assign() | ast.AugAssign() | ast.Delete() | ast.Expr(ast.Call() | ast.Await() | ast.Yield()):
            tests = [loop.test for loop in spot.loops[:1] if isinstance(loop, ast.While) and statement in loop.body]
            if any(name_of(each) in stored_in(statement) for test in tests for each in ast.walk(test)):
                return None  # The loop would never end.
            return "stale cache" if _invalidates(spot, statement) else "dropped update"
        case ast.For(body=[ast.Assign() | ast.AugAssign() | ast.Delete() | ast.Expr() as only]):
            return "stale cache" if _invalidates(spot, only) else "dropped update"
    return None


def _invalidates(spot: Spot, statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign([ast.Attribute(_, name)], ast.Constant(None)) if name.startswith("_"):
            return bool(CACHE.search(name)) or f"{name} is None" in spot.module.text
        case ast.Assign([ast.Attribute() as target], ast.Constant() | ast.Dict([])) | ast.Delete([target]):
            return bool(CACHE.search(spot.text(target)))
        case ast.Expr(ast.Call(callee) as call):
            is_removal = name_of(call) in ("clear", "pop", "discard", "cache_clear")
            return bool(CACHE.search(spot.text(callee) if is_removal else name_of(call)))
    return False


def _leaves_all_bound(spot: Spot, gone: Sequence[ast.stmt]) -> bool:
    """Whether every variable that they set is set already, or is theirs alone."""
    start, end = spot.module.span(gone[0])[0], spot.module.span(gone[-1])[1]
    unset = {name for each in gone for name in stored_in(each)} - set(spot.bound)
    shared = (each for each in spot.parents if isinstance(each, ast.Global | ast.Nonlocal))
    unset -= {name for each in shared for name in each.names}
    return not any(
        name in unset and read and not start <= at < end for at, name, read in spot.facts.mentions(spot.scope)
    )


def _branches(spot: Spot, statement: ast.If) -> Iterator[Mutation]:
    lines, branch = spot.module.lines, statement
    if not statement.orelse:
        yield from _unconditional(spot, statement)
    while branch.orelse:
        above, following = branch.body[-1].end_lineno or 0, branch.orelse[0]
        header = next(at for at in range(above + 1, len(lines) + 1) if lines[at - 1].strip()[:1] not in ("", "#"))
        is_elif = isinstance(following, ast.If) and lines[header - 1].lstrip().startswith("elif")
        gone = following.body if isinstance(following, ast.If) and is_elif else branch.orelse
        is_final = gone[-1].end_lineno == statement.end_lineno
        is_safe = not is_final or (_leaves_all_bound(spot, gone) and not always_jumps([statement]))
        if is_safe and not all(map(only_speaks, gone)):
            first, last = with_comments(lines, header, gone[-1].end_lineno or 0, above)
            yield spot.without_lines(first, last, "dropped branch", 1.2, opens=False, closes=is_final)
        if not (isinstance(following, ast.If) and is_elif):
            break
        branch = following


def _unconditional(spot: Spot, statement: ast.If) -> Iterator[Mutation]:
    """The body without its `if`."""
    only, (first, last) = statement.body[0], spot.extent(statement)
    is_plain = not any(map(is_comment, spot.lines(first, last))) and statement.lineno < only.lineno == last
    if len(statement.body) == 1 and is_plain and isinstance(only, ast.Assign | ast.AugAssign | ast.Expr | ast.Delete):
        is_default = any(name_of(each) in stored_in(only) for each in ast.walk(statement.test))
        if not is_default:  # `limit = 10` on a function's first line would look absurd.
            yield spot.replace_lines(first, last, dedented(spot, spot.lines(last, last)), "dropped guard", 1.3)
