"""Operators that delete a statement: a guard, a branch, a `return`, an update or the invalidation of a cache."""

import ast
from collections.abc import Sequence

from bugs_buddy.languages.python.cutting import is_comment, with_comments
from bugs_buddy.languages.python.mutations.mutation_site import Edit, Edits, MutationSite
from bugs_buddy.languages.python.mutations.operators.base import bug_operator, is_movable, on_own_lines, repair_operator
from bugs_buddy.languages.python.mutations.syntax import (
    CACHE_NAME,
    CONSTRUCTORS,
    LOOPS,
    always_jumps,
    is_diagnostic,
    is_validation,
    last_line,
    name_of,
    stored_in,
)


@bug_operator("dropped guard", when=on_own_lines)
def make_unconditional(site: MutationSite, node: ast.If) -> Edits:
    """Keeps the one statement in an `if`, without the `if`."""
    match node:
        case ast.If(test, [ast.Assign() | ast.AugAssign() | ast.Expr() | ast.Delete() as only], []):
            first, last = site.extent(node)
            is_plain = not any(map(is_comment, site.lines(first, last))) and node.lineno < only.lineno == last
            is_default = any(name_of(each) in stored_in(only) for each in ast.walk(test))
            if is_plain and not is_default:  # `limit = 10` on a function's first line would look absurd.
                yield site.replace_lines(first, last, site.dedented(site.lines(last, last)), cost=1.3)


@bug_operator("dropped branch", when=on_own_lines)
def drop_elif_or_else(site: MutationSite, node: ast.If) -> Edits:
    lines = site.module.lines
    branch: ast.If | None = node
    while branch and branch.orelse:
        above, following = last_line(branch.body[-1]), branch.orelse[0]
        header = next(at for at in range(above + 1, len(lines) + 1) if lines[at - 1].strip()[:1] not in ("", "#"))
        next_branch = following if isinstance(following, ast.If) and site.is_elif(following) else None
        dropped = next_branch.body if next_branch else branch.orelse
        is_final = dropped[-1].end_lineno == node.end_lineno
        is_safe = not is_final or (_leaves_all_assigned(site, dropped) and not always_jumps([node]))
        if is_safe and not all(map(is_diagnostic, dropped)):
            first, last = with_comments(lines, header, last_line(dropped[-1]), above)
            yield site.delete_lines(first, last, opens=False, closes=is_final, cost=1.2)
        branch = next_branch


@bug_operator("dropped return", when=on_own_lines)
def drop_return_keyword(site: MutationSite, node: ast.Return) -> Edits:
    match node.value:
        case ast.Call(ast.Attribute(ast.Name("self"))) as call if not _is_last(site):
            yield Edit(site.span(node)[0], site.span(call)[0], "", cost=1.5)


@bug_operator("dropped update", "dropped guard", "dropped branch", "dropped return", "stale cache", when=on_own_lines)
def drop_statement(site: MutationSite, node: ast.stmt) -> Edits:
    kind, block = _kind_of_dropping(site), site.block
    others = [each for each in block if each is not node and not isinstance(each, ast.Global | ast.Nonlocal)]
    if kind and not all(map(is_diagnostic, others)) and _leaves_all_assigned(site, [node]):
        cost = 1 + min(last_line(node) - node.lineno, 12) // 3 * 0.3
        edit = site.delete_lines(*site.extent(node), opens=node is block[0], closes=node is block[-1], cost=cost)
        yield edit.of_kind(kind)


@repair_operator("dropped statement", when=is_movable)
def delete_statement(site: MutationSite, node: ast.stmt) -> Edits:
    text = "" if len(site.block_of(node)) > 1 else f"{site.indent}pass\n"
    yield Edit(*site.module.statement_span(node), text, cost=3.5)


def _kind_of_dropping(site: MutationSite) -> str | None:
    """Returns None if nobody would forget the statement, or if its loss would be too plain."""
    statement = site.statement
    match statement:
        case ast.If(_, body, []) if always_jumps(body):
            return "dropped guard" if len(body) < 3 or isinstance(body[-1], ast.Raise) else "dropped branch"
        case ast.If(_, body, []):
            return "stale cache" if _invalidates_cache(site, body[-1]) else "dropped branch"
        case ast.Break() if isinstance(getattr(site.loops[0], "test", None), ast.Constant):
            return None  # The loop would never end.
        case ast.Return() | ast.Break() | ast.Continue() | ast.Raise(None):
            return None if _is_last(site) else "dropped return"
        case ast.Assign([ast.Attribute(), *_]) if getattr(site.function, "name", "") in CONSTRUCTORS:
            return None
        case ast.Expr() if is_validation(statement):
            return "dropped guard"
        case ast.Expr(ast.Call() as call) if name_of(call) in CONSTRUCTORS:
            return None
        case ast.Assign() | ast.AugAssign() | ast.Delete() | ast.Expr(ast.Call() | ast.Await() | ast.Yield()):
            tests = [loop.test for loop in site.loops[:1] if isinstance(loop, ast.While) and statement in loop.body]
            if any(name_of(each) in stored_in(statement) for test in tests for each in ast.walk(test)):
                return None  # The loop would never end.
            return "stale cache" if _invalidates_cache(site, statement) else "dropped update"
        case ast.For(body=[ast.Assign() | ast.AugAssign() | ast.Delete() | ast.Expr() as only]):
            return "stale cache" if _invalidates_cache(site, only) else "dropped update"
    return None


def _is_last(site: MutationSite) -> bool:
    """Whether nothing comes after the statement in its function or, for a `continue`, in its loop."""
    scope = site.loops[0] if site.loops and isinstance(site.statement, ast.Continue) else site.function
    node: ast.AST = site.statement
    while node is not scope:
        parent = site.parents[node]
        blocks = [getattr(parent, name, []) for name in ("body", "orelse", "finalbody")]
        if any(node in block[:-1] for block in blocks) or (isinstance(parent, LOOPS) and parent is not scope):
            return False
        node = parent
    return True


def _invalidates_cache(site: MutationSite, statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign([ast.Attribute(_, name)], ast.Constant(None)) if name.startswith("_"):
            return bool(CACHE_NAME.search(name)) or f"{name} is None" in site.module.text
        case ast.Assign([ast.Attribute() as target], ast.Constant() | ast.Dict([])) | ast.Delete([target]):
            return bool(CACHE_NAME.search(site.text(target)))
        case ast.Expr(ast.Call(callee) as call):
            is_removal = name_of(call) in ("clear", "pop", "discard", "cache_clear")
            return bool(CACHE_NAME.search(site.text(callee) if is_removal else name_of(call)))
    return False


def _leaves_all_assigned(site: MutationSite, dropped: Sequence[ast.stmt]) -> bool:
    """Whether every variable that the dropped statements assign has a value already, or is read by them alone."""
    start, end = site.span(dropped[0])[0], site.span(dropped[-1])[1]
    unassigned = {name for each in dropped for name in stored_in(each)} - set(site.assigned) - site.nonlocals
    mentions = site.module.mentions(site.scope)
    return not any(each.name in unassigned and each.is_read and not start <= each.offset < end for each in mentions)
