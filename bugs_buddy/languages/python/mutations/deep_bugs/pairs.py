"""Drafts cancelling pairs: a function is wrong and one user makes up for that, so mending it breaks that user."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator, Sequence

from bugs_buddy.languages.python.mutations.deep_bugs.draft import (
    CANCELLING_PAIR,
    Call,
    Draft,
    FunctionCode,
    mutation_from,
)
from bugs_buddy.languages.python.mutations.deep_bugs.mismatches import ENDS_OF_RANGES, moved_by_one
from bugs_buddy.languages.python.mutations.mutation import Mutation
from bugs_buddy.languages.python.mutations.mutation_site import Edits, MutationSite
from bugs_buddy.languages.python.mutations.precedence import ATOM, precedence_of
from bugs_buddy.languages.python.mutations.syntax import always_jumps, last_line, stored_in

_ARITHMETIC = {*ENDS_OF_RANGES, "wrong unit", "dropped term"}
_SYMBOLS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//"}


def cancelling_pairs(function: FunctionCode, calls_in: Sequence[Call], near: Sequence[FunctionCode]) -> Iterator[Draft]:
    """Pairs each of the function's bugs with what might make up for it, at a call or in one of the `near` functions."""
    for bug in function.bugs:
        seconds = [
            mutation_from(call.site, edit, CANCELLING_PAIR)
            for call in calls_in
            if call.caller != function
            for edit in _workarounds(call, bug)
        ]
        if bug.kind in _ARITHMETIC:
            alike = ENDS_OF_RANGES if bug.kind in ENDS_OF_RANGES else {bug.kind}
            for other in near:
                seconds += other.bugs_among(each for each in other.edits if each.kind in alike)
        for second in filter(None, seconds):
            if bug.in_body and second.in_body:
                yield Draft(CANCELLING_PAIR, (bug, second))


def _workarounds(call: Call, bug: Mutation) -> Edits:
    """Yields what a caller who had met the bug might have done about it."""
    site, faulty = call.site, call.callee.sites[bug.line]
    values = list(call.arguments().values())
    if not isinstance(site.parents[call.node], ast.Expr):
        values.append(call.node)
    if bug.kind in ENDS_OF_RANGES:
        yield from (edit for value in values for edit in moved_by_one(site, value))
    elif bug.kind == "dropped update":
        yield from _update_by_caller(call, faulty.statement)
    elif (lost := _lost_operation(faulty, bug)) and (operand := _as_the_caller_says(call, lost.right)):
        level = precedence_of(lost)
        operand = operand if precedence_of(lost.right) > level else f"({operand})"
        for value in filter(site.types.may_be_numbers, values):
            yield site.rewrite(value, f"{site.text(value, level)} {_SYMBOLS[type(lost.op)]} {operand}", level, cost=1.2)


def _lost_operation(site: MutationSite, bug: Mutation) -> ast.BinOp | None:
    """Returns the arithmetic of which the bug keeps only the left side."""
    for node in site.expressions:
        if isinstance(node, ast.BinOp) and type(node.op) in _SYMBOLS and bug.kind in _ARITHMETIC:
            start, end = site.span(node)
            if bug.start <= start and end <= bug.end and bug.text.strip("()") == site.text(node.left).strip("()"):
                return node
    return None


def _update_by_caller(call: Call, update: ast.stmt) -> Edits:
    """Has the caller make the update that the callee has lost. With the callee mended, it is made twice."""
    site, statement = call.site, call.site.statement
    if not isinstance(update, ast.AugAssign | ast.Expr) or not site.has_own_lines(statement):
        return
    if code := _as_the_caller_says(call, update):
        yield site.insert_lines(site.extent(statement)[0], [code], cost=1.2)
        if not always_jumps([statement]) and not hasattr(statement, "body"):
            yield site.insert_lines(last_line(statement) + 1, [code], cost=1.2)


def _as_the_caller_says(call: Call, node: ast.expr | ast.stmt) -> str | None:
    """Rewrites a line of the callee with the caller's names. None if it needs something that the caller lacks."""
    module, given = call.callee.module, call.arguments()
    if isinstance(call.node.func, ast.Attribute):
        given["self"] = call.node.func.value
    in_scope = {*call.caller.module.top_level_names, *vars(builtins)} - {*stored_in(call.callee.node)}
    text, (start, _) = module.text_of(node), module.span(node)
    is_outsider = "self" in given and call.site.text(given["self"]) != "self"
    if "\n" in text or (is_outsider and "._" in text):
        return None
    for name in sorted((each for each in ast.walk(node) if isinstance(each, ast.Name)), key=module.span, reverse=True):
        if name.id in given and not isinstance(name.ctx, ast.Store):
            first, last = module.span(name)
            text = text[: first - start] + call.site.text(given[name.id], ATOM) + text[last - start :]
        elif name.id not in in_scope:
            return None
    return text
