"""Turns a test into a hidden check, which reports what it would have asserted on, and varies the check's literals.

The check holds no expected values. They come from running it on the reference, so any inputs will do.
"""

from __future__ import annotations

import ast
import itertools
from collections import Counter
from collections.abc import Iterator
from random import Random

from bugs_buddy.checks.guest.messages import OBSERVE
from bugs_buddy.checks.guest.scripts import Script, with_changes
from bugs_buddy.checks.guest.values import Pool, constants_in, vary
from bugs_buddy.checks.guest.variation import interleaved
from bugs_buddy.checks.pytest_modules import tests_in
from bugs_buddy.factory.projects.excerpts import is_parametrize, parameters_of
from bugs_buddy.languages.python.statements import parse_python

_EQUALITIES = ("Equal", "Equals", "ListEqual", "DictEqual", "TupleEqual", "SetEqual", "MultiLineEqual")
_CONDITIONS = {
    "True": "{}",
    "False": "not {}",
    "In": "{} in {}",
    "NotIn": "{} not in {}",
    "Is": "{} is {}",
    "IsNone": "{} is None",
    "IsNotNone": "{} is not None",
    "NotEqual": "{} != {}",
    "Less": "{} < {}",
    "Greater": "{} > {}",
} | dict.fromkeys(_EQUALITIES, "{} == {}")
_ABOUT_THE_RUN = ("sleep", "wait", "join", "timeout", "raises", "warns", "patch", "setattr", "importorskip", "skip")
_LARGEST_NUMBER, _LONGEST_TEXT, _MOST_TRIES, _MOST_RESIZED = 2000, 200, 200, 4
_Input = ast.Constant | ast.List | ast.Expr


def as_check(module: str) -> Script:
    """Returns the lines of the check that an excerpt gives."""
    tree = parse_python(module) or ast.Module([], [])
    given = {name for owner, test in tests_in(tree) for name in parameters_of(test, owner)}
    return [module.partition("\n")[0], *ast.unparse(_Observing(given).visit(tree)).split("\n")]


class _Observing(ast.NodeTransformer):
    def __init__(self, given: set[str]) -> None:
        self._given = given

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        return ast.Expr(ast.Call(ast.Name(OBSERVE), self._observed(node.test), []))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        if name in ("raises", "warns"):  # A fix is free to word its messages.
            node.keywords = [each for each in node.keywords if each.arg != "match"]
        form = _CONDITIONS.get(name.removeprefix("assert"), "") if name.startswith("assert") else ""
        if form and ast.unparse(node.func) == f"self.{name}" and len(node.args) >= form.count("{}"):
            tree = parse_python(form.format(*(f"({ast.unparse(each)})" for each in node.args)))
            if tree and isinstance(condition := tree.body[0], ast.Expr):
                return ast.Call(ast.Name(OBSERVE), self._observed(condition.value), [])
        return node

    def _observed(self, condition: ast.expr) -> list[ast.expr]:
        """A value counts whole only where the test pins it down. Otherwise a right fix could give another."""
        match condition:
            case ast.Compare(left, [ast.Eq()], [right]):
                return [each for each in (left, right) if not self._is_expectation(each)] or [left]
        return [ast.IfExp(condition, ast.Constant(True), ast.Constant(False))]

    def _is_expectation(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("approx"):
            return True
        return not any(
            isinstance(each, ast.Call) or (isinstance(each, ast.Name) and each.id not in self._given)
            for each in ast.walk(node)
        )


def variations(check: Script, rng: Random, around: Pool) -> Iterator[dict[int, str]]:
    """Yields changes to the test's own inputs, each as the lines that it replaces. None comes twice."""
    tree = parse_python("\n".join(check)) or ast.Module([], [])
    inputs = [each for _, test in tests_in(tree) for each in _inputs_in(test) if each.lineno == each.end_lineno]
    own, seen = Pool(), {tuple(check)}
    own.add(constants_in(tree))
    resized = [{node: text} for node in inputs for text in _resized(node)]
    literals = [each for each in inputs if isinstance(each, ast.Constant)]
    resized = rng.sample(resized, min(len(resized), _MOST_RESIZED))
    for texts in interleaved([_renamed(literals), _revalued(literals, rng, (own, around)), resized]):
        changes = _lines_with(check, texts)
        if (varied := tuple(with_changes(check, changes))) not in seen:
            seen.add(varied)
            yield changes


def _renamed(literals: list[ast.Constant]) -> Iterator[dict[_Input, str]]:
    """Lengthens each text everywhere, the most used first. A name or a path usually stays valid that way."""
    for text, _ in Counter(each.value for each in literals if isinstance(each.value, str)).most_common():
        yield {each: ascii(f"{text}x") for each in literals if type(each.value) is str and each.value == text}


def _revalued(literals: list[ast.Constant], rng: Random, pools: tuple[Pool, ...]) -> Iterator[dict[_Input, str]]:
    for _ in range(_MOST_TRIES if literals else 0):
        texts: dict[_Input, str] = {}
        for _ in range(rng.choice((1, 1, 2, 3))):
            node = rng.choice(literals)
            value = vary(node.value, rng, rng.choice(pools))
            if _is_moderate(value, node.value):
                # A name or a key often has to stay the same from line to line.
                alike = [each for each in literals if repr(each.value) == repr(node.value)]
                text = f"({value})" if ascii(value).startswith("-") else ascii(value)
                texts |= dict.fromkeys(alike if rng.random() < 0.7 else [node], text)
        yield texts


def _resized(node: _Input) -> Iterator[str]:
    """Yields a list with fewer and with more items, or a call made twice, to catch a fix for only so many things."""
    if isinstance(node, ast.List):
        for items in (node.elts[1:], [*node.elts, node.elts[0]], node.elts * 4):
            yield ast.unparse(ast.List(items))
    elif isinstance(node, ast.Expr):
        yield f"{ast.unparse(node)}; {ast.unparse(node)}"


def _inputs_in(node: ast.AST) -> Iterator[_Input]:
    """Yields the literals, lists and lone calls, apart from those that configure pytest, a mock or a wait."""
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Constant(value=bool() | int() | float() | str() | bytes()):
            yield node
        case ast.List(elts=[_, *_], ctx=ast.Load()):
            yield node
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr=name))) if not name.startswith(
            ("assert", *_ABOUT_THE_RUN)
        ):
            yield node
        case ast.Call() if is_parametrize(node):
            children = list(ast.iter_child_nodes(node.args[1]))
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)) if (
            name in _ABOUT_THE_RUN or ".mark." in ast.unparse(node.func)
        ):
            children = [node.func]
        case ast.JoinedStr() | ast.Expr(value=ast.Constant()) | ast.keyword(arg="timeout" | "id"):
            children = []
        case ast.Call(func=ast.Name(id=name), args=[ast.IfExp(test=condition)]) if name == OBSERVE:
            is_comparison = isinstance(condition, ast.Compare)  # Its own literals are what the test expects.
            parts = ast.iter_child_nodes(condition) if is_comparison else [condition]
            children = [each for each in parts if not isinstance(each, ast.Constant)]
    yield from itertools.chain.from_iterable(map(_inputs_in, children))


def _is_moderate(value: object, original: object) -> bool:
    """A number may be a count of rounds or of rows, so it must not grow far."""
    if isinstance(value, int | float) and isinstance(original, int | float):
        return abs(value) <= max(_LARGEST_NUMBER, 10 * abs(original))
    return isinstance(value, str | bytes) and len(value) <= len(repr(original)) + _LONGEST_TEXT


def _lines_with(check: Script, texts: dict[_Input, str]) -> dict[int, str]:
    lines: dict[int, bytes] = {}  # `ast` counts columns in bytes.
    for node in sorted(texts, key=lambda each: -each.col_offset):
        line = lines.get(node.lineno - 1, check[node.lineno - 1].encode())
        lines[node.lineno - 1] = line[: node.col_offset] + texts[node].encode() + line[node.end_col_offset :]
    return {at: line.decode() for at, line in sorted(lines.items())}
