"""A statement in which to plant a bug, and the ways to rewrite it in its file's style."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from bugs_buddy.languages.python.cutting import with_blanks, with_comments
from bugs_buddy.languages.python.mutations.bug_operators.facts import facts_of, name_of
from bugs_buddy.languages.python.mutations.site import (
    ATOM,
    Function,
    Hints,
    Module,
    Mutation,
    Site,
    binding,
    is_docstring,
)
from bugs_buddy.languages.python.mutations.statements import block_of, is_alone_on_its_lines
from bugs_buddy.languages.python.statements import FUNCTIONS, first_line

JUMPS = (ast.Return, ast.Raise, ast.Break, ast.Continue)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
_SPEAKS = re.compile(r"print|warn(ing)?|warn_explicit|debug|info|error|exception|critical|_?log|.*deprecat.*")
_MESSAGE = re.compile(r"(.*_)?(msg|message|version|version_info|doc|help|logger)|__\w+__", re.IGNORECASE)
_CHECKS = re.compile(r"check|(?<!in)validat|require|ensure|verify|assert")
_OPERATIONS = (ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.Attribute)


class Spot(Site):
    def __init__(self, module: Module, statement: ast.stmt, function: Function | None) -> None:
        super().__init__(module, statement, function, Hints())
        self.facts = facts_of(module)
        self.outer = self.facts.outermost(statement)

    @property
    def has_behaviour(self) -> bool:
        """Not if it only makes a message or describes the code."""
        around = [self.statement, *self.facts.ancestors(self.statement)]
        return not only_speaks(self.statement) and not any(
            (isinstance(each, FUNCTIONS) and each.name in ("__repr__", "__dir__"))
            or (isinstance(each, ast.If) and re.search("TYPE_CHECKING|__main__|version_info", self.text(each.test)))
            for each in around
        )

    def expressions(self) -> Iterator[ast.expr]:
        return (node for node in super().expressions() if not self._is_inert(node))

    def _is_inert(self, node: ast.AST) -> bool:
        """Within a type given to `cast`, or the arguments of an exception."""
        while isinstance(parent := self.parents.get(node), ast.expr | ast.keyword | ast.comprehension):
            name = name_of(parent) if isinstance(parent, ast.Call) else ""
            if name.endswith(("Error", "Exception", "Warning", "TypeVar", "NewType")):
                return True
            if name == "cast" and node in getattr(parent, "args", ())[:1]:
                return True
            node = parent
        return False

    @cached_property
    def is_alone(self) -> bool:
        return is_alone_on_its_lines(self, self.statement)

    @cached_property
    def block(self) -> list[ast.stmt]:
        """The statement and its siblings, less a docstring."""
        return [each for each in block_of(self, self.statement) if not is_docstring(each)]

    @cached_property
    def bound(self) -> list[str]:
        """The locals that are sure to have a value before the statement, the latest first."""
        names: list[str] = []
        node: ast.AST = self.statement
        while isinstance(parent := self.parents.get(node), ast.AST):
            block = next(value for _, value in ast.iter_fields(parent) if isinstance(value, list) and node in value)
            if isinstance(node, ast.stmt):
                names += [name for each in reversed(block[: block.index(node)]) for name in surely_binds([each])]
            if isinstance(parent, ast.For | ast.AsyncFor) and block is parent.body:
                names += stored_in(parent.target)
            names += [name for item in getattr(parent, "items", ()) for name in stored_in(item)]
            node = parent
        if self.function and self.statement is not self.function:
            names += [each.arg for each in ast.walk(self.function.args) if isinstance(each, ast.arg)]
        return list(dict.fromkeys(names))

    def rewrite(self, node: ast.expr, text: str, kind: str, oddity: float, binds: int = ATOM) -> Mutation:
        """As `replace`, and mends the parentheses around it and the spacing of its slice."""
        parent, (start, end), source = self.parents.get(node), self.module.span(node), self.module.text
        if isinstance(parent, ast.Slice) and not parent.step:
            bounds = [
                text if each is node else self.text(each) if each else "" for each in (parent.lower, parent.upper)
            ]
            is_spaced = self.facts.spaces_slices and not all(re.fullmatch(r"-?\w*", each) for each in bounds)
            return self.splice(
                *self.module.span(parent), (" : " if is_spaced else ":").join(bounds).strip(), kind, oddity
            )
        least = self.least_binding(node)
        is_operand = isinstance(parent, _OPERATIONS) or least == ATOM
        is_wrapped = is_operand and source[start - 1] + source[end : end + 1] == "()" and "\n" not in text
        if is_wrapped and binds > binding(node) and binds >= least:
            return self.splice(start - 1, end + 1, text, kind, oddity)
        return self.replace(node, text, kind, oddity, binds)

    def keep_only(self, node: ast.expr, part: ast.expr, kind: str, oddity: float) -> Mutation:
        return self.rewrite(node, self.text(part), kind, oddity, binding(part))

    def without_item(self, items: Sequence[ast.expr | ast.keyword], at: int, kind: str, oddity: float) -> Mutation:
        """Of two or more that commas separate."""
        item, (start, end) = items[at], self.module.span(items[at])
        first, last = item.lineno, item.end_lineno or 0
        before, after = self.module.text[self.module.offset(first) : start], self.module.text[end:].partition("\n")[0]
        if not before.strip() and re.fullmatch(r",\s*(#.*)?", after):
            first, last = with_comments(self.module.lines, first, last)
            return self.splice(self.module.offset(first), self.module.offset(last + 1), "", kind, oddity)
        if at + 1 < len(items) and (not at or items[at + 1].lineno == last):
            return self.splice(start, self.module.span(items[at + 1])[0], "", kind, oddity)
        return self.splice(self.module.span(items[at - 1])[1], end, "", kind, oddity)

    def extent(self, statement: ast.stmt) -> tuple[int, int]:
        """Its first and last line, with its comments."""
        first = first_line(statement)
        return with_comments(self.module.lines, first, statement.end_lineno or 0, self.facts.code_above(first))

    def without_lines(self, first: int, last: int, kind: str, oddity: float, *, opens: bool, closes: bool) -> Mutation:
        first, last = with_blanks(self.module.lines, first, last, opens=opens, closes=closes)
        return self.replace_lines(first, last, [], kind, oddity)

    def replace_lines(self, first: int, last: int, lines: Sequence[str], kind: str, oddity: float) -> Mutation:
        text = "".join(f"{line}\n" for line in lines)
        return self.splice(self.module.offset(first), self.module.offset(last + 1), text, kind, oddity)

    def lines(self, first: int, last: int) -> list[str]:
        return self.module.lines[first - 1 : last]


def only_speaks(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call() as call):
            return bool(_SPEAKS.fullmatch(name_of(call)))
        case ast.Assign([target, *_]) | ast.AnnAssign(target) | ast.AugAssign(target):
            return bool(_MESSAGE.fullmatch(name_of(target)))
        case ast.If(_, body, orelse):
            return all(map(only_speaks, body + orelse))
    return is_docstring(statement) or isinstance(statement, ast.Assert)


def is_check(statement: ast.stmt) -> bool:
    """A call that is there to raise."""
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return is_call and bool(_CHECKS.search(name_of(getattr(statement, "value", None))))


def stored_in(node: ast.AST) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]


def always_jumps(block: Sequence[ast.stmt]) -> bool:
    match block[-1:]:
        case [ast.If(_, body, orelse)]:
            return always_jumps(body) and always_jumps(orelse)
        case [ast.Try(body, handlers, orelse)]:
            return always_jumps(body + orelse) and all(always_jumps(each.body) for each in handlers)
        case [ast.With(_, body)]:
            return always_jumps(body)
    return bool(block) and isinstance(block[-1], JUMPS)


def surely_binds(block: Sequence[ast.stmt]) -> list[str]:
    names: list[str] = []
    for statement in block:
        ways: list[list[ast.stmt]] = []
        match statement:
            case ast.Assign(targets):
                names += [name for each in targets for name in stored_in(each)]
            case ast.AnnAssign(target, _, value) if value:
                names += stored_in(target)
            case ast.If(_, body, orelse):
                ways = [body, orelse]
            case ast.Try(body, handlers, orelse):
                ways = [body + orelse, *(each.body for each in handlers)]
            case ast.With(_, body):
                ways = [body]
        each_way = [surely_binds(way) for way in ways if not always_jumps(way)] or [[]]
        names += [name for name in each_way[0] if all(name in way for way in each_way)]
    return names
