"""Slips within one statement: its operator, its keyword, its exception, or a default that calls share."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from bugs_buddy.languages.python.mutations.bug_operators.facts import name_of
from bugs_buddy.languages.python.mutations.bug_operators.operators import is_textual
from bugs_buddy.languages.python.mutations.bug_operators.spot import Spot, always_jumps, stored_in
from bugs_buddy.languages.python.mutations.expressions import OPERATORS
from bugs_buddy.languages.python.mutations.site import Function, Mutation
from bugs_buddy.languages.python.statements import FUNCTIONS, after_preamble

_MISTAKEN_FOR = {
    "ValueError": "TypeError",
    "TypeError": "ValueError",
    "KeyError": "ValueError",
    "IndexError": "ValueError",
    "AttributeError": "KeyError",
    "LookupError": "KeyError",
    "RuntimeError": "ValueError",
    "ZeroDivisionError": "ValueError",
    "OverflowError": "ValueError",
    "OSError": "FileNotFoundError",
}
_CAUGHT_INSTEAD = _MISTAKEN_FOR | {"KeyError": "IndexError", "IndexError": "KeyError", "Exception": "ValueError"}
_EMPTY = ("[]", "{}", "set()", "list()", "dict()")


def statement_slips(spot: Spot) -> Iterator[Mutation]:
    statement, (start, end) = spot.statement, spot.module.span(spot.statement)
    match statement:
        case ast.AugAssign(target, operator, value):
            if not isinstance(value, ast.Constant) and isinstance(operator, ast.Add | ast.BitOr):
                yield spot.replace_between(target, value, "=", "wrong operator", 1.2)
            if isinstance(operator, ast.Add | ast.Sub) and not (is_textual(spot, target) or is_textual(spot, value)):
                yield spot.replace_between(target, value, f"{OPERATORS[type(operator)][0]}=", "wrong operator", 2)
        case ast.Assign([ast.Name(name) as target], ast.BinOp(ast.Name(same), ast.Add(), ast.List() as more)):
            if name == same:
                yield spot.splice(start, end, f"{spot.text(target)} += {spot.text(more)}", "missing copy", 1)
        case ast.Expr(ast.Call(ast.Attribute(table, "setdefault"), [key, value])):
            text = f"{spot.text(table)}[{spot.text(key)}] = {spot.text(value)}"
            yield spot.splice(start, end, text, "similar call", 1.2)
        case ast.Break() | ast.Continue():
            if isinstance(statement, ast.Continue) or not _ends_its_loop(spot):
                other = "continue" if isinstance(statement, ast.Break) else "break"
                yield spot.splice(start, end, other, "wrong control flow", 1.3)
        case ast.While(test, body, []) if not isinstance(test, ast.Constant):
            if not any(isinstance(each, ast.Break | ast.Continue) for each in ast.walk(statement)) and len(body) < 4:
                yield spot.splice(start, start + len("while"), "if", "wrong control flow", 1.3)
        case ast.If():
            yield from _rechained(spot, statement)
        case ast.Raise(ast.Call(ast.Name(name) as raised) | (ast.Name(name) as raised)):
            yield from _wrong_exceptions(spot, raised, name)
        case ast.Try(handlers=handlers):
            yield from (slip for each in handlers for slip in _wrong_catches(spot, each))
    if isinstance(statement, FUNCTIONS):
        yield from _shared_defaults(spot, statement)


def _ends_its_loop(spot: Spot) -> bool:
    """Then `continue` would do nothing, and look it."""
    return spot.statement.end_lineno == spot.loops[0].end_lineno if spot.loops else True


def _rechained(spot: Spot, statement: ast.If) -> Iterator[Mutation]:
    start, parent = spot.module.span(statement)[0], spot.parents[statement]
    if spot.module.text.startswith("elif", start):
        if isinstance(parent, ast.If) and not always_jumps(parent.body):
            yield spot.splice(start, start + len("elif"), "if", "wrong control flow", 1.3)
    elif at := spot.block.index(statement):
        above = spot.block[at - 1]
        is_adjacent = above.end_lineno == statement.lineno - 1
        if isinstance(above, ast.If) and is_adjacent and not above.orelse and not always_jumps(above.body):
            yield spot.splice(start, start + len("if"), "elif", "wrong control flow", 1.1)


def _wrong_exceptions(spot: Spot, raised: ast.Name, name: str) -> Iterator[Mutation]:
    if name not in spot.facts.exceptions or name in ("NotImplementedError", "AssertionError", "StopIteration"):
        return
    usual = _MISTAKEN_FOR.get(name, "ValueError")
    known = {*spot.facts.imports, *(getattr(each, "name", "") for each in spot.module.tree.body)}
    own = [each for each in spot.facts.exceptions if each in known and each != name]
    call = spot.parents[raised]
    if isinstance(call, ast.Call) and (call.keywords or len(call.args) > 1):
        return
    yield from (spot.rewrite(raised, other, "wrong exception", 1.5) for other in dict.fromkeys([usual, *own[:1]]))


def _wrong_catches(spot: Spot, handler: ast.ExceptHandler) -> Iterator[Mutation]:
    match handler.type:
        case ast.Name(name) as caught if name in _CAUGHT_INSTEAD:
            yield spot.rewrite(caught, _CAUGHT_INSTEAD[name], "wrong exception", 1.4)
        case ast.Tuple([one, other]) as caught:
            yield from (spot.keep_only(caught, kept, "wrong exception", 1.1) for kept in (one, other))
        case ast.Tuple(items) if len(items) > 2:
            yield from (spot.without_item(items, at, "wrong exception", 1.1) for at in range(len(items)))


def _shared_defaults(spot: Spot, function: Function) -> Iterator[Mutation]:
    given, body = function.args, function.body[after_preamble(function.body) :]
    pairs = [*zip(reversed(given.posonlyargs + given.args), reversed(given.defaults), strict=False)]
    for parameter, default in (*pairs, *zip(given.kwonlyargs, given.kw_defaults, strict=True)):
        if not default or spot.text(default) != "None":
            continue
        for statement in body:
            found = _fresh_default(spot, statement, parameter.arg, len(body) > 1)
            if found:
                empty, removal = found
                start, end = spot.module.span(default)
                head = spot.module.text[start:start]
                if hint := parameter.annotation:
                    written, (first, last) = spot.text(hint), spot.module.span(hint)
                    inner = spot.text(hint.slice) if isinstance(hint, ast.Subscript) else written
                    plain = inner if name_of(getattr(hint, "value", None)) == "Optional" else written
                    start, head = first, plain.removesuffix(" | None") + spot.module.text[last:start]
                text = head + empty + spot.module.text[end : removal.start] + removal.text
                yield spot.splice(start, removal.end, text, "shared default", 1.5)


def _fresh_default(spot: Spot, statement: ast.stmt, name: str, may_go: bool) -> tuple[str, Mutation] | None:
    """The empty value that this statement gives the parameter in place of None, and the change that stops it."""
    part: ast.expr | None = None
    whole, empty = None, None
    match statement:
        case ast.If(test, [ast.Assign([ast.Name(target)], value)], []) if target == name:
            if spot.text(test) in (f"{name} is None", f"not {name}"):
                whole, empty = statement, value
        case ast.Assign(value=ast.BoolOp(ast.Or(), [ast.Name(given), value]) as either) if given == name:
            part, empty = either, value
        case ast.Assign(value=ast.IfExp(test, body, orelse) as choice) if spot.text(test).startswith(f"{name} is "):
            part = choice
            empty = orelse if name_of(body) == name else body if name_of(orelse) == name else None
    if not empty or spot.text(empty) not in _EMPTY:
        return None
    if part and stored_in(statement) != [name]:
        return spot.text(empty), spot.rewrite(part, name, "", 0)
    if not may_go or not (whole or part):
        return None
    opens = statement is spot.scope.body[after_preamble(spot.scope.body)]  # type: ignore[attr-defined]
    return spot.text(empty), spot.without_lines(*spot.extent(statement), "", 0, opens=opens, closes=False)
