"""Repairs that add a test for an empty, zero or absent value, or for a case that the specification names."""

import ast

from bugs_buddy.languages.python.mutations.mutation_site import Edits, MutationSite
from bugs_buddy.languages.python.mutations.operators.base import (
    is_condition,
    on_own_lines,
    repair_operator,
    wide_repair_operator,
)
from bugs_buddy.languages.python.mutations.precedence import AND, NOT, OR
from bugs_buddy.languages.python.mutations.snippets import snippets_of
from bugs_buddy.languages.python.mutations.syntax import Function, last_line
from bugs_buddy.languages.python.statements import after_preamble

_EMPTY = {"int": "0", "float": "0.0", "str": '""', "bytes": 'b""', "bool": "False", "list": "[]", "dict": "{}"}
_EMPTY |= {"tuple": "()", "set": "set()", "None": "None", "Optional": "None"}
_WIDE_TESTS = ("{} is not None", "{} is None", "{}", "not {}", "{} < 0", "{} > 0", "{} == 0")
_MOST_NAMES, _MOST_WIDE_NAMES = 5, 4


@repair_operator("missing guard", when=lambda site, node: site.hints.guards and site.in_body)
def add_guard(site: MutationSite, node: ast.stmt) -> Edits:
    """Narrows the test of an `if` or a `while`, or puts an early exit above the statement."""
    function = site.function
    if not function or isinstance(node, ast.ClassDef):
        return
    is_first = function.body[after_preamble(function.body) :][:1] == [node]
    names = [name for name in _names_read(site) if name.partition(".")[0] in site.variables or name.startswith("self.")]
    names = list(dict.fromkeys(names + site.parameters if is_first else names))[:_MOST_NAMES]
    if isinstance(node, ast.If | ast.While):
        indexed = [n for n in site.expressions if isinstance(n, ast.Subscript) and not isinstance(n.slice, ast.Slice)]
        narrowing = [f"{site.text(each.slice)} < len({site.text(each.value)})" for each in indexed]
        narrowing += [*names, *(f"{name} is not None" for name in names)]
        narrowing += [f"not {each}" for each in _specified_tests(site)]
        for test in narrowing:
            yield site.replace(node.test, f"{test} and {site.text(node.test, AND)}", AND, cost=2)
    if not site.has_own_lines(node):
        return
    tests = [(form.format(name), cost) for name in names for form, cost in _test_forms(function, name)]
    tests += [(test, 0.3) for test in _specified_tests(site) if is_first]
    exits = [("continue", 0.0), ("break", 0.3)] if site.loops else []
    exits += _returns(site, function)
    for test, test_cost in tests:
        for text, exit_cost in exits:
            lines = [f"if {test}:", *site.indented([text])]
            yield site.insert_lines(node.lineno, lines, cost=2.4 + test_cost + exit_cost)


def _names_read(site: MutationSite) -> list[str]:
    return list(dict.fromkeys(site.text(n) for n in site.expressions if isinstance(n, ast.Name | ast.Attribute)))


def _test_forms(function: Function, name: str) -> list[tuple[str, float]]:
    """Returns the tests that suit a variable's annotation, each with its cost."""
    absent, empty, zero = ("{} is None", 0.0), ("not {}", 0.1), ("{} == 0", 0.0)
    negative = [("{} < 0", 0.2), ("{} <= 0", 0.3)]
    hints = {each.arg: each.annotation for each in ast.walk(function.args) if isinstance(each, ast.arg)}
    if not (annotation := hints.get(name)):
        return [absent, empty, *negative]
    hint = ast.unparse(annotation)
    forms = [zero, *negative] if hint.startswith(("int", "float")) else [empty]
    return [absent, *forms] if "None" in hint or "Optional" in hint else forms


def _returns(site: MutationSite, function: Function) -> list[tuple[str, float]]:
    """Returns the `return` statements that a guard could end with, each with its cost."""
    if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in site.parents):
        return [("return", 0)]
    hint = ast.unparse(function.returns) if function.returns else ""
    types = [part.strip().partition("[")[0] for part in hint.split("|")][::-1]
    values = [(_EMPTY[each], 0.0) for each in types if each in _EMPTY]
    if "bool" in types:
        values.append(("True", 0.0))
    values = values or [(each, 0.2) for each in ('""', "0", "[]", "None")]
    returned = [node.value for node in site.parents if isinstance(node, ast.Return)]
    values += [(site.text(each), 0.1) for each in returned if isinstance(each, ast.Constant | ast.UnaryOp)]
    values += [(each, 0.3) for each in site.parameters[:3]]
    return [("return " + (site.module.literal("") if value == '""' else value), cost) for value, cost in values]


def _specified_tests(site: MutationSite) -> list[str]:
    """Returns the tests in the postconditions that are about the parameters alone."""
    tests = []
    for node in (node for tree in site.hints.conditions for node in ast.walk(tree)):
        parts = node.values if isinstance(node, ast.BoolOp) else [node.test] if isinstance(node, ast.IfExp) else []
        for part in parts:
            part = part.operand if isinstance(part, ast.UnaryOp) else part
            names = {each.id for each in ast.walk(part) if isinstance(each, ast.Name)} - {"len", "abs"}
            if names and names <= set(site.parameters) and isinstance(part, ast.Call | ast.Compare):
                tests.append(ast.unparse(part))
    return tests[:4]


@wide_repair_operator("missing condition", when=lambda site, node: site.in_body and is_condition(site, node))
def extend_condition(site: MutationSite, node: ast.expr) -> Edits:
    if not isinstance(site.parents[node], ast.BoolOp):
        for test, cost in _wide_tests(site):
            yield site.replace(node, f"{site.text(node, AND)} and {test}", AND, cost=cost)
            yield site.replace(node, f"{test} or {site.text(node, OR)}", OR, cost=cost)


@wide_repair_operator("missing condition", when=on_own_lines)
def make_conditional(site: MutationSite, node: ast.Assign | ast.AugAssign | ast.Expr | ast.Delete) -> Edits:
    first, last = node.lineno, last_line(node)
    body = site.indented(site.lines(first, last))
    for test, cost in _wide_tests(site):
        yield site.replace_lines(first, last, [f"{site.indent}if {test}:", *body], cost=cost)


@wide_repair_operator("missing condition", when=lambda site, node: site.in_body and node in site.expressions[:1])
def replace_flag(site: MutationSite, node: ast.Constant) -> Edits:
    """Puts a test in the place of the constant in `while True` or `return False`."""
    if isinstance(node.value, bool):
        yield from (site.replace(node, test, NOT, cost=cost - 0.5) for test, cost in _wide_tests(site))


def _wide_tests(site: MutationSite) -> list[tuple[str, float]]:
    """Returns the file's own comparisons that fit here, and tests of the names that are read here or nowhere."""
    near = [name for name in _names_read(site) if name in site.values][:_MOST_WIDE_NAMES] or site.variables
    names = dict.fromkeys([*near, *(name for name in site.variables if name in site.unused)])
    reused = [(text, 2.8) for text in site.usable(snippets_of(site.module).conditions)]
    return reused + [(form.format(name), 3.0) for name in names for form in _WIDE_TESTS]
