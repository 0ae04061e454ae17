"""Finds other ways to write a statement, which evaluate the same things in the same order."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from bugs_buddy.languages.python.source_text import SourceText, Span
from bugs_buddy.languages.python.statements import T_STRING
from bugs_buddy.languages.python.walking import children, walk
from bugs_buddy.packs.variants.hazards import Hazard
from bugs_buddy.packs.variants.rewriting import Parts, Rewrite
from bugs_buddy.packs.variants.synonyms import WORD

_COMPARISONS: dict[type, tuple[str, str, str]] = {  # Each one's symbol, mirror image and opposite.
    ast.Lt: ("<", ">", ">="),
    ast.LtE: ("<=", ">=", ">"),
    ast.Gt: (">", "<", "<="),
    ast.GtE: (">=", "<=", "<"),
    ast.Eq: ("==", "==", "!="),
    ast.NotEq: ("!=", "!=", "=="),
    ast.Is: ("is", "", "is not"),
    ast.IsNot: ("is not", "", "is"),
    ast.In: ("in", "", "not in"),
    ast.NotIn: ("not in", "", "in"),
}
_STEPS: dict[type, str] = {ast.Add: "+", ast.Sub: "-"}
_DECLARATION = re.compile(r"(?:^|[:;]) *\t*(?:global|nonlocal) (.*)", re.M)
_SET_TO_A_NUMBER = re.compile(r"(?<=\s)[\w.]+(?=(?:: int)? = -?\d)")
_NEED_BRACKETS = (ast.NamedExpr, ast.Yield, ast.YieldFrom)
_LOOSE = (*_NEED_BRACKETS, ast.IfExp, ast.Lambda, ast.Tuple)
_LONGEST_LINE = 88
TEMPORARY = "\0"
"""Stands for a name that is free in the function."""


class Form(NamedTuple):
    """One way to rewrite a piece of code."""

    rule: str
    """It seeds the choice of forms, so changing it changes every variant."""
    line: int
    rewrite: Rewrite
    unless: tuple[Hazard, ...] = ()
    """The hazards that make it unsafe."""
    is_structural: bool = False
    """Whether it adds, removes or moves statements."""


class _Opposite(NamedTuple):
    parts: Parts
    unless: tuple[Hazard, ...] = ()


def forms_in(function: ast.AST, text: SourceText) -> Iterator[Form]:
    rules, pending = _Rules(text, text.text_of(function)), list(getattr(function, "body", ()))
    while pending:
        node = pending.pop()
        if isinstance(node, (ast.JoinedStr, *T_STRING, ast.ClassDef, ast.arguments)):
            continue
        pending += children(node)
        if isinstance(node, ast.Compare | ast.IfExp | ast.Call) and node.lineno == node.end_lineno:
            yield from rules.of_expression(node)
        elif isinstance(node, ast.stmt):
            yield from rules.of_statement(node)
        for block in (getattr(node, "body", None), getattr(node, "orelse", None)):
            if isinstance(block, list):
                yield from rules.of_ending(block)
    yield from rules.of_ending(getattr(function, "body", []))


def _is_whole_number(node: ast.expr) -> bool:
    match node:
        case ast.Constant(int()) | ast.Call(ast.Name("len")):
            return True
    return False


def _is_constant(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant | ast.UnaryOp) or (isinstance(node, ast.Name) and node.id.isupper())


def _only_reads(node: ast.expr) -> bool:
    """Whether it can be evaluated before a plain name or after it."""
    for each in walk(node):
        if isinstance(each, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom):
            return False
        if isinstance(each, ast.Call) and getattr(each.func, "id", "") not in ("len", "abs", "min", "max"):
            return False
    return True


@functools.lru_cache(1)
def _declared(file: str) -> set[str]:
    """Returns the variables that are declared `global` or `nonlocal`, which a call may change."""
    return set(WORD.findall(" ".join(_DECLARATION.findall(file))))


@functools.lru_cache(8)
def _counters(code: str) -> set[str]:
    return set(_SET_TO_A_NUMBER.findall(code))


class _Rules:
    def __init__(self, text: SourceText, function: str) -> None:
        self._text, self._span, self._function = text, text.span, function

    def of_expression(self, node: ast.expr) -> Iterator[Form]:
        def form(rule: str, parts: Parts, *unless: Hazard) -> Form:
            return Form(rule, node.lineno, Rewrite(start, end, parts), unless)

        start, end = self._span(node)
        if re.search(r"\w", self._text.text[start - 1] + self._text.text[end : end + 1]):  # It touches a keyword.
            return
        match node:
            case ast.Compare(left, [operator], [right]) if self._is_bare(node, left, right):
                mirrored, sides = _COMPARISONS[type(operator)][1], (left, right)
                has_a_name = any(
                    isinstance(each, ast.Name) and each.id not in _declared(self._text.text) for each in sides
                )
                if mirrored and has_a_name and not _is_constant(right) and all(map(_only_reads, sides)):
                    hazard: Hazard = "equality" if mirrored in ("==", "!=") else "ordering"
                    yield form("mirror", (self._span(right), f" {mirrored} ", self._span(left)), hazard, "builtins")
            case ast.IfExp(test, one, other) if self._is_bare(node, one, test, other):
                if (opposite := self._opposite(test)) and not isinstance(other, ast.IfExp | ast.Lambda):
                    parts = self._span(other), " if ", *opposite.parts, " else ", self._span(one)
                    yield form("turn", parts, *opposite.unless)
            case ast.Call(ast.Name("range"), [stop], []) if not isinstance(stop, ast.Starred | ast.GeneratorExp):
                if self._text.text_of(node) == f"range({self._text.text_of(stop)})":
                    yield form("from zero", ("range(0, ", self._span(stop), ")"), "builtins")

    def of_statement(self, node: ast.stmt) -> Iterator[Form]:
        def form(rule: str, parts: Parts, *unless: Hazard, is_structural: bool = True) -> Form:
            return Form(rule, node.lineno, Rewrite(*self._span(node), parts), unless, is_structural)

        if isinstance(node, ast.If):
            yield from self._of_branches(node)
        if not self._fills_its_line(node):
            return
        below, span = "\n" + self._indent(node), self._span
        match node:
            case ast.AugAssign(ast.Name() | ast.Attribute(ast.Name()) as target, step, ast.Constant(int()) as number):
                if (sign := _STEPS.get(type(step))) and self._is_a_counter(target):
                    parts: Parts = span(target), " = ", span(target), f" {sign} ", span(number)
                    yield form("spell out", parts, "arithmetic", is_structural=False)
            case ast.Return(ast.IfExp(test, one, other) as value) | ast.Assign(
                [ast.Name()], ast.IfExp(test, one, other) as value
            ) if self._is_bare(value, one, test, other) and span(value)[1] == span(node)[1]:
                lead = span(node)[0], span(value)[0]
                inside = below + ("\t" if "\t" in below else "    ")
                between = (below,) if isinstance(node, ast.Return) else (below, "else:", inside)
                yield form("unfold", ("if ", span(test), ":", inside, lead, span(one), *between, lead, span(other)))
            case ast.Return(ast.BinOp() | ast.ListComp() | ast.DictComp() | ast.Call(args=[_, *_]) as value):
                if span(value)[1] == span(node)[1]:
                    yield form("name the result", (TEMPORARY, " = ", span(value), below + "return ", TEMPORARY))

    def of_ending(self, block: list[ast.stmt]) -> Iterator[Form]:
        """Yields the forms of a block that ends by returning one of two things."""
        match block:
            case [*_, ast.If(test, [ast.Return(one) as early], []) as guard, ast.Return(other) as late]:
                if not (one and other):
                    return
                if not (self._fills_its_line(early) and self._fills_its_line(late) and self._has_simple_header(guard)):
                    return
                start, end, span = self._span(guard)[0], self._span(late)[1], self._span
                if (late.lineno, early.lineno) != (guard.lineno + 2, guard.lineno + 1):
                    return
                inside, below = ("\n" + self._indent(each) for each in (early, late))
                if isinstance(one, _NEED_BRACKETS) or isinstance(other, _NEED_BRACKETS):
                    return
                if opposite := self._opposite(test):
                    returns = inside + "return ", span(other), below + "return ", span(one)
                    parts: Parts = ("if ", *opposite.parts, ":", *returns)
                    yield Form("turn", guard.lineno, Rewrite(start, end, parts), opposite.unless, True)
                width = sum(len(self._text.text_of(each)) for each in (test, one, other)) + len(
                    below + "return  if  else"
                )
                if width <= _LONGEST_LINE and not any(isinstance(each, _LOOSE) for each in (test, one, other)):
                    parts = "return ", span(one), " if ", span(test), " else ", span(other)
                    yield Form("fold", guard.lineno, Rewrite(start, end, parts), (), True)
                parts = (start, span(early)[1]), below + "else:" + inside + "return ", span(other)
                yield Form("add else", guard.lineno, Rewrite(start, end, parts), (), True)

    def _of_branches(self, node: ast.If) -> Iterator[Form]:
        if not self._has_simple_header(node):
            return
        test, span = node.test, self._span
        match test:
            case ast.Compare(low, [first, second], [ast.Name() as middle, high]) if self._is_bare(
                test, low, middle, high
            ):
                one, other = (f" {_COMPARISONS[type(each)][0]} " for each in (first, second))
                if _only_reads(test):
                    parts: Parts = span(low), one, span(middle), " and ", span(middle), other, span(high)
                    yield Form("unchain", node.lineno, Rewrite(*span(test), parts))
        last = node.body[-1].end_lineno or 0
        if (
            node.orelse
            and self._text.lines[last] == self._indent(node) + "else:"
            and (opposite := self._opposite(test))
            and not _DECLARATION.search(self._text.text_of(node))
        ):
            end = node.end_lineno or 0
            if not "".join(self._text.lines[end : end + 1]).lstrip().startswith("#"):
                above, below = self._text.lines_span(node.lineno + 1, last), self._text.lines_span(last + 2, end)
                parts = "if ", *opposite.parts, ":\n", below, (above[1], below[0]), above
                # A frame lists its variables in the order in which they are written.
                unless: tuple[Hazard, ...] = (*opposite.unless, "locals")
                yield Form("swap", node.lineno, Rewrite(span(node)[0], below[1], parts), unless, True)

    def _opposite(self, test: ast.expr) -> _Opposite | None:
        """`<` and `>=` are opposites only for whole numbers: with NaN or sets, both can be false."""
        match test:
            case ast.UnaryOp(ast.Not(), operand) if not isinstance(operand, _LOOSE):
                return _Opposite((self._span(operand),))
            case ast.Name() | ast.Attribute() | ast.Call() | ast.Subscript():
                return _Opposite(("not ", self._span(test)))
            case ast.Compare(left, [operator], [right]) if self._is_bare(test, left, right):
                parts = self._span(left), f" {_COMPARISONS[type(operator)][2]} ", self._span(right)
                if isinstance(operator, ast.Is | ast.IsNot | ast.In | ast.NotIn):
                    return _Opposite(parts)
                if _is_whole_number(left) and _is_whole_number(right):
                    return _Opposite(parts, ("builtins",))
                if isinstance(operator, ast.Eq | ast.NotEq):
                    return _Opposite(parts, ("equality",))
        return None

    def _is_bare(self, whole: ast.expr, *parts: ast.expr) -> bool:
        """Whether none of its parts has brackets of its own, which a part's span leaves out."""
        edges = [self._span(whole)[0], *(edge for part in parts for edge in self._span(part)), self._span(whole)[1]]
        gaps: Iterator[Span] = zip(edges[::2], edges[1::2], strict=True)
        return not any(re.search(r"[()\n]", self._text.text[start:end]) for start, end in gaps)

    def _is_a_counter(self, target: ast.expr) -> bool:
        """Whether it is set to a whole number. `+=` would change a caller's array in place."""
        scope = self._function if isinstance(target, ast.Name) else self._text.text
        return self._text.text_of(target) in _counters(scope)

    def _indent(self, node: ast.stmt) -> str:
        return self._text.lines[node.lineno - 1][: node.col_offset]

    def _fills_its_line(self, node: ast.stmt) -> bool:
        return self._text.lines[node.lineno - 1].strip() == self._text.text_of(node)

    def _has_simple_header(self, node: ast.If) -> bool:
        return self._text.lines[node.lineno - 1].strip() == f"if {self._text.text_of(node.test)}:"
