"""Code that was left out: a term, an argument, a call, a condition or an update."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from bugs_buddy.languages.python.mutations.expressions import is_condition
from bugs_buddy.languages.python.mutations.repair_operators.setting import Setting
from bugs_buddy.languages.python.mutations.site import ATOM, PRODUCT, SUM, Mutation
from bugs_buddy.languages.python.mutations.statements import inserted, is_alone_on_its_lines, lines_span, whole_lines

_TERMS = (("+", SUM), ("-", SUM), ("*", PRODUCT), ("//", PRODUCT), ("/", PRODUCT), ("%", PRODUCT))
_TESTS = ("{} is not None", "{} is None", "{}", "not {}", "{} < 0", "{} > 0", "{} == 0")
_VALUES = ast.Name | ast.Attribute | ast.Call | ast.BinOp | ast.Subscript
_SIMPLE = ast.Assign | ast.AugAssign | ast.Expr | ast.Delete
_MOST_TESTED = 4


def omitted_parts(site: Setting) -> Iterator[Mutation]:
    for node in site.expressions():
        parent = site.parents.get(node)
        if node is getattr(parent, "func", None) or isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            continue
        if isinstance(node, ast.Call):
            yield from _arguments(site, node)
        if is_condition(site, node):
            yield from _conditions(site, node) if not isinstance(parent, ast.BoolOp) else ()
        elif isinstance(node, _VALUES) and not isinstance(parent, ast.Expr):
            yield from _calls(site, node)
            yield from _terms(site, node) if not isinstance(parent, ast.Attribute) else ()


def _is_whole_value(site: Setting, node: ast.expr) -> bool:
    return node is getattr(site.statement, "value", None)


def _terms(site: Setting, node: ast.expr) -> Iterator[Mutation]:
    converted = [f"int({name})" for name in site.variables if name in site.idle]
    choices = [(value, symbol, binds, 2.6) for value in (*site.idle_values, *converted) for symbol, binds in _TERMS]
    if _is_whole_value(site, node):
        choices += [(value, symbol, binds, 3.2) for value in site.values for symbol, binds in _TERMS[:3]]
    for value, symbol, binds, oddity in choices:
        yield site.replace(node, f"{site.text(node, binds)} {symbol} {value}", "missing term", oddity, binds)


def _arguments(site: Setting, node: ast.Call) -> Iterator[Mutation]:
    given: list[ast.expr | ast.keyword] = [*node.args, *node.keywords]
    close = max((site.module.span(each)[1] for each in given), default=site.module.span(node)[1] - 1)
    if len(given) == 1 and isinstance(given[0], ast.GeneratorExp) and close == site.module.span(node)[1]:
        return  # It shares the call's parentheses.
    choices = [(f"{name}={name}", 2.4) for name in site.parameters]
    if not node.keywords:
        choices += [(name, 2.4) for name in (*site.variables, *site.idle_values)]
        choices += [(site.literal(value), 2.6) for value in ("", None, 0, 1, 2, True)]
    for text, oddity in choices:
        yield site.splice(close, close, ", " * bool(given) + text, "argument", oddity)


def _calls(site: Setting, node: ast.expr) -> Iterator[Mutation]:
    whole, text, parent = site.text(node, ATOM), site.text(node), site.parents.get(node)
    choices = [(f"{whole}.{method}()", 2.6) for method in ("lower", "strip", "upper")]
    choices += [(f"{name}({text})", 2.6) for name in sorted(site.vocabulary.idle)]
    if node is getattr(parent, "iter", None):
        choices += [(f"{call}({text})", 2.4) for call in ("sorted", "reversed", "list")]
        choices += [(whole + ending, 2.4) for ending in ("[1:]", "[:-1]", ".items()", ".values()")]
    elif isinstance(node, ast.Call):
        choices.append((f"sorted({text})", 3))
    if _is_whole_value(site, node):
        choices += [(f"{limit}({other}, {text})", 2.8) for limit in ("min", "max") for other in site.variables]
    yield from (site.replace(node, each, "missing call", oddity) for each, oddity in choices)


def _tests(site: Setting) -> list[tuple[str, float]]:
    read = [site.text(each) for each in site.expressions() if isinstance(each, ast.Name | ast.Attribute)]
    near = [name for name in dict.fromkeys(read) if name in site.values][:_MOST_TESTED]
    names = dict.fromkeys([*near, *(name for name in site.variables if name in site.idle)])
    borrowed = [(text, 2.8) for text in site.borrowed(site.vocabulary.conditions)]
    return borrowed + [(form.format(name), 3.0) for name in names for form in _TESTS]


def _conditions(site: Setting, node: ast.expr) -> Iterator[Mutation]:
    for test, oddity in _tests(site):
        yield site.replace(node, f"{site.text(node, 2)} and {test}", "missing condition", oddity, 2)
        yield site.replace(node, f"{test} or {site.text(node, 1)}", "missing condition", oddity, 1)


def omitted_statements(site: Setting) -> Iterator[Mutation]:
    statement = site.statement
    if not is_alone_on_its_lines(site, statement):
        return
    if isinstance(statement, _SIMPLE):
        start, end = lines_span(site, statement)
        inner = "".join(site.step + line for line in whole_lines(site, start, end).splitlines(keepends=True))
        for test, oddity in _tests(site):
            yield site.splice(start, end, f"{site.indent}if {test}:\n{inner}", "missing condition", oddity)
    choices = [(text, 2.8) for text in site.borrowed(site.vocabulary.statements)]
    choices += [(f"{field} {sign}= 1", 2.6) for field in site.fields for sign in "+-"]
    given = list(dict.fromkeys([*(name for name in site.variables if name in site.idle), *site.parameters]))[:4]
    choices += [(f"{field} {sign}= {name}", 3) for field in site.fields for name in given for sign in ("", "+", "-")]
    for name in (name for name in given if name in site.idle):
        choices += [(f"{owner}.{name} = {name}", 2.6) for owner in ("self", *site.variables) if owner != name]
        choices += [(f"{field}.{add}({name})", 3) for field in site.fields for add in ("append", "add")]
    choices += [(f"{helper}({name})", 3) for helper in sorted(site.vocabulary.idle) for name in site.parameters]
    is_jump = isinstance(statement, ast.Return | ast.Raise | ast.Break | ast.Continue)
    line = statement.lineno if is_jump else (statement.end_lineno or 0) + 1
    yield from (inserted(site, line, [text], "missing statement", oddity) for text, oddity in choices)
