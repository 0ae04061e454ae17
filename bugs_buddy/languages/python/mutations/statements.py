"""Mutations of whole statements: changed, moved, dropped or missing."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from bugs_buddy.languages.python.mutations.expressions import OPERATORS
from bugs_buddy.languages.python.mutations.site import ATOM, SUM, Mutation, Site, is_docstring
from bugs_buddy.languages.python.statements import FUNCTIONS, after_preamble, first_line

_SIMPLE = (ast.Assign, ast.AugAssign, ast.Expr)
_MOST_PLACES_MOVED, _MOST_BORROWED = 2, 6


def statement_mutations(site: Site) -> Iterator[Mutation]:
    statement = site.statement
    if isinstance(statement, FUNCTIONS):
        yield from _shared_defaults(site, statement)
    elif not is_docstring(statement):
        yield from _changed(site)
        if is_alone_on_its_lines(site, statement):
            yield from _moved(site)
            yield from _missing(site)


def is_alone_on_its_lines(site: Site, statement: ast.stmt) -> bool:
    module, (start, end) = site.module, site.module.span(statement)
    rest = module.text[end : module.offset((statement.end_lineno or 0) + 1)].strip()
    is_elif = module.text.startswith("elif", start)
    return not module.text[module.offset(statement.lineno) : start].strip() and rest[:1] in ("", "#") and not is_elif


def inserted(site: Site, line: int, lines: list[str], kind: str, oddity: float) -> Mutation:
    """Before that line, at the statement's depth."""
    at, text = site.module.offset(line), "".join(f"{site.indent}{each}\n" for each in lines)
    is_at_open_end = at == len(site.module.text) and not site.module.text.endswith("\n")
    return site.splice(at, at, "\n" + text[:-1] if is_at_open_end else text, kind, oddity)


def _changed(site: Site) -> Iterator[Mutation]:
    statement, (start, end) = site.statement, site.module.span(site.statement)
    match statement:
        case ast.AugAssign(target, operator, value):
            for symbol in (*OPERATORS.get(type(operator), ()), ""):
                yield site.replace_between(target, value, f"{symbol}=", "operator", 1.2 if symbol else 2)
            rebuilt = ast.unparse(ast.BinOp(ast.Name(site.text(target)), operator, ast.Name(site.text(value, SUM + 1))))
            yield site.splice(start, end, f"{site.text(target)} = {rebuilt}", "copy", 2)
        case ast.Assign([target], value):
            yield from (site.replace_between(target, value, each, "update", 1.5) for each in ("+=", "-=", "*="))
            if isinstance(target, ast.Subscript):
                earlier = f"{site.text(target.value, ATOM)}.get({site.text(target.slice)}, 0)"
                yield site.replace(value, f"{earlier} + {site.text(value, SUM + 1)}", "update", 1.2)
            for limit in ("max", "min") if site.loops else ():
                yield site.replace(value, f"{limit}({site.text(target)}, {site.text(value)})", "update", 2)
        case ast.Expr(ast.Call(func=callee, args=args)):
            yield site.splice(start, start, "return ", "missing return", 1.8)
            for name in (getattr(callee, "value", None), *args[:1]):
                if isinstance(name, ast.Name) and name.id in site.variables:
                    yield site.splice(start, start, f"{name.id} = ", "update", 1.5)
        case ast.Break() | ast.Continue() | ast.Return() | ast.Pass() if site.loops:
            yield from (site.splice(start, end, word, "jump", 1.3) for word in ("break", "continue"))
        case ast.If():
            word = "elif" if site.module.text.startswith("elif", start) else "if"
            others = ["if"] if word == "elif" else ["elif"] + ["while"] * (not statement.orelse)
            yield from (site.splice(start, start + len(word), other, "branch", 1.8) for other in others)


def _moved(site: Site) -> Iterator[Mutation]:
    statement, parent = site.statement, site.parents[site.statement]
    block = block_of(site, statement)
    at, (start, end) = block.index(statement), lines_span(site, statement)
    own = whole_lines(site, start, end)
    yield site.splice(start, end, "" if len(block) > 1 else f"{site.indent}pass\n", "dropped statement", 3.5)
    for distance in range(1, _MOST_PLACES_MOVED + 1):
        if at + distance < len(block):
            last = lines_span(site, block[at + distance])[1]
            yield site.splice(start, last, whole_lines(site, end, last) + own, "order", 1 + distance / 2)
        if at - distance >= 0 and not is_docstring(block[at - distance]):
            first = lines_span(site, block[at - distance])[0]
            yield site.splice(first, end, own + site.module.text[first:start], "order", 1 + distance / 2)
    outer = "".join(line.removeprefix(site.step) for line in own.splitlines(keepends=True))
    inner = "".join(site.step + line for line in own.splitlines(keepends=True))
    if isinstance(parent, ast.stmt) and parent is not site.function and len(block) > 1:
        if statement.end_lineno == parent.end_lineno:
            yield site.splice(start, end, outer, "indentation", 1.5)
        if at == 0 and block is getattr(parent, "body", None):
            first = lines_span(site, parent)[0]
            yield site.splice(first, end, outer + site.module.text[first:start], "indentation", 2)
    if at and hasattr(block[at - 1], "body"):
        yield site.splice(start, end, inner, "indentation", 1.8)
    if at + 1 < len(block) and isinstance(loop := block[at + 1], ast.For | ast.While):
        last = lines_span(site, loop.body[0])[0]
        yield site.splice(start, last, site.module.text[end:last] + inner, "indentation", 1.8)


def _missing(site: Site) -> Iterator[Mutation]:
    statement, function = site.statement, site.function
    assert function
    others = [each for each, owner in site.module.statements if owner is function and isinstance(each, _SIMPLE)]
    others = [
        each for each in others if each is not statement and each.lineno == each.end_lineno and not is_docstring(each)
    ]
    others.sort(key=lambda each: abs(each.lineno - statement.lineno))
    choices = [(site.text(each), 2.2) for each in others[:_MOST_BORROWED]]
    if site.loops:
        assigned = [each.targets[0] for each in others if isinstance(each, ast.Assign)]
        counters = [name for name in site.variables if any(ast.unparse(each) == name for each in assigned)][:4]
        choices += [("break", 2.2), *((f"{name} {sign}= 1", 2.4) for name in counters for sign in "+-")]
        current = [ast.unparse(loop.target) for loop in site.loops[:1] if isinstance(loop, ast.For)]
        for name, item in ((name, item) for name in counters for item in current + site.variables[:6] if name != item):
            choices += [(each.format(name, item), 3) for each in ("{} = {}", "{}.add({})", "{}.append({})")]
    is_jump = isinstance(statement, ast.Return | ast.Raise | ast.Break | ast.Continue)
    line = statement.lineno if is_jump else (statement.end_lineno or 0) + 1
    if statement is function.body[-1] and not is_jump:
        choices += [(f"return {name}", 1.5) for name in site.variables]
    yield from (inserted(site, line, [text], "missing statement", oddity) for text, oddity in choices)
    if isinstance(statement, ast.For | ast.While):  # What is left over when the loop ends.
        leftovers = [each for each in others if statement.lineno < each.lineno <= (statement.end_lineno or 0)]
        for text, name in ((site.text(each), name) for each in leftovers for name in site.variables):
            if name in text:
                yield inserted(site, line, [f"if {name}:", site.step + text], "missing statement", 2.5)


def _shared_defaults(site: Site, function: ast.FunctionDef | ast.AsyncFunctionDef) -> Iterator[Mutation]:
    given = function.args
    pairs = [*zip(reversed(given.posonlyargs + given.args), reversed(given.defaults), strict=False)]
    pairs += [(each, default) for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if default]
    first = function.body[min(after_preamble(function.body), len(function.body) - 1)]
    indent, at = site.module.lines[first.lineno - 1][: first.col_offset], site.module.offset(first_line(first))
    for parameter, default in pairs:
        if isinstance(default, ast.List | ast.Dict | ast.Set | ast.Call) and indent.isspace():
            start, end = site.module.span(default)
            hint_end = site.module.span(parameter.annotation)[1] if parameter.annotation else start
            optional = " | None" * isinstance(parameter.annotation, ast.Subscript | ast.Name)
            guard = f"{indent}if {parameter.arg} is None:\n{indent}{site.step}{parameter.arg} = {site.text(default)}\n"
            text = optional + site.module.text[hint_end:start] + "None" + site.module.text[end:at] + guard
            yield site.splice(hint_end, at, text, "shared default", 1)


def block_of(site: Site, statement: ast.stmt) -> list[ast.stmt]:
    blocks = (value for _, value in ast.iter_fields(site.parents[statement]) if isinstance(value, list))
    return next(block for block in blocks if statement in block)


def lines_span(site: Site, statement: ast.stmt) -> tuple[int, int]:
    return site.module.offset(first_line(statement)), site.module.offset((statement.end_lineno or 0) + 1)


def whole_lines(site: Site, start: int, end: int) -> str:
    return site.module.text[start:end].removesuffix("\n") + "\n"
