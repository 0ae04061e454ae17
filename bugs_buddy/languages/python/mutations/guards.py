"""Missing guards: an early way out for an empty, zero or absent value, or for a case that the specification names."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from bugs_buddy.languages.python.mutations.site import Mutation, Site
from bugs_buddy.languages.python.mutations.statements import inserted, is_alone_on_its_lines
from bugs_buddy.languages.python.statements import FUNCTIONS, after_preamble

_EMPTY = {"int": "0", "float": "0.0", "str": '""', "bytes": 'b""', "bool": "False", "list": "[]", "dict": "{}"}
_EMPTY |= {"tuple": "()", "set": "set()", "None": "None", "Optional": "None"}
_MOST_NAMES = 5


def guard_mutations(site: Site) -> Iterator[Mutation]:
    statement, function = site.statement, site.function
    if not site.hints.guards or not function or isinstance(statement, FUNCTIONS):
        return
    is_first = function.body[after_preamble(function.body) :][:1] == [statement]
    read = [site.text(each) for each in site.expressions() if isinstance(each, ast.Name | ast.Attribute)]
    names = [name for name in read if name.partition(".")[0] in site.variables or name.startswith("self.")]
    names = list(dict.fromkeys(names + site.parameters * is_first))[:_MOST_NAMES]
    if isinstance(statement, ast.If | ast.While):
        limits = [
            f"{site.text(each.slice)} < len({site.text(each.value)})"
            for each in site.expressions()
            if isinstance(each, ast.Subscript) and not isinstance(each.slice, ast.Slice)
        ]
        for test in (
            *limits,
            *names,
            *(f"{name} is not None" for name in names),
            *(f"not {each}" for each in _stated(site)),
        ):
            yield site.replace(statement.test, f"{test} and {site.text(statement.test, 2)}", "missing guard", 2, 2)
    if not is_alone_on_its_lines(site, statement):
        return
    tests = [(form.format(name), oddity) for name in names for form, oddity in _forms(function, name)]
    tests += [(test, 0.3) for test in _stated(site) if is_first]
    ways_out = [("continue", 0.0), ("break", 0.3)] * bool(site.loops) + _returns(site)
    for test, oddity in tests:
        for way_out, more in ways_out:
            lines = [f"if {test}:", site.step + way_out]
            yield inserted(site, statement.lineno, lines, "missing guard", 2.4 + oddity + more)


def _forms(function: ast.FunctionDef | ast.AsyncFunctionDef, name: str) -> list[tuple[str, float]]:
    hints = {
        each.arg: ast.unparse(each.annotation)
        for each in ast.walk(function.args)
        if isinstance(each, ast.arg) and each.annotation
    }
    absent, empty, numeric = (
        [("{} is None", 0.0)],
        [("not {}", 0.1)],
        [("{} == 0", 0.0), ("{} < 0", 0.2), ("{} <= 0", 0.3)],
    )
    if name not in hints:
        return absent + empty + numeric[1:]
    is_optional = "None" in hints[name] or "Optional" in hints[name]
    return absent * is_optional + (numeric if hints[name].startswith(("int", "float")) else empty)


def _returns(site: Site) -> list[tuple[str, float]]:
    function = site.function
    assert function
    if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(function)):
        return [("return", 0)]
    hint = ast.unparse(function.returns) if function.returns else ""
    kinds = [part.strip().partition("[")[0] for part in hint.split("|")][::-1]
    empty = [_EMPTY[kind] for kind in kinds if kind in _EMPTY] + ["True"] * ("bool" in kinds)
    returned = [node.value for node in ast.walk(function) if isinstance(node, ast.Return) and node.value]
    constant = [site.text(each) for each in returned if isinstance(each, ast.Constant | ast.UnaryOp)]
    values = [(each, 0.0) for each in empty] or [(each, 0.2) for each in ('""', "0", "[]", "None")]
    values += [(each, 0.1) for each in constant] + [(each, 0.3) for each in site.parameters[:3]]
    return [(f"return {site.literal('') if value == chr(34) * 2 else value}", oddity) for value, oddity in values]


def _stated(site: Site) -> list[str]:
    """The tests in the postconditions that are about the parameters alone."""
    tests = []
    for node in (node for tree in site.hints.conditions for node in ast.walk(tree)):
        parts = (
            [*getattr(node, "values", ()), getattr(node, "test", None)]
            if isinstance(node, ast.BoolOp | ast.IfExp)
            else []
        )
        for part in filter(None, parts):
            part = part.operand if isinstance(part, ast.UnaryOp) else part
            names = {each.id for each in ast.walk(part) if isinstance(each, ast.Name)} - {"len", "abs"}
            if names and names <= set(site.parameters) and isinstance(part, ast.Call | ast.Compare):
                tests.append(ast.unparse(part))
    return tests[:4]
