"""A statement to mutate: what is in scope there, and how to rewrite it as valid code in its file's style."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from bugs_buddy.languages.python.cutting import indent_of, with_blanks, with_comments
from bugs_buddy.languages.python.mutations.module import Module
from bugs_buddy.languages.python.mutations.mutation import Hints
from bugs_buddy.languages.python.mutations.precedence import ATOM, LOWEST, precedence_of, required_precedence
from bugs_buddy.languages.python.mutations.snippets import Snippet, snippets_of
from bugs_buddy.languages.python.mutations.syntax import (
    LOOPS,
    WORD,
    Function,
    always_assigned,
    is_docstring,
    last_line,
    parameters_in,
    read_in,
    stored_in,
)
from bugs_buddy.languages.python.mutations.type_inference import InferredTypes, types_in
from bugs_buddy.languages.python.statements import FUNCTIONS, T_STRING, first_line

_MOST_VARIABLES, _MOST_SNIPPETS = 12, 8
_OPERATIONS = (ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.Attribute)


class Edit(NamedTuple):
    """What an operator yields. The registry makes a `Mutation` of it."""

    start: int
    end: int
    text: str
    cost: float
    """1 for the mistakes that people make most, and up to about 3.5 for rare ones."""
    kind: str = ""
    """Empty for the first kind that the operator declares."""

    def of_kind(self, kind: str) -> Edit:
        return self._replace(kind=kind)


Edits = Iterator[Edit]


def sites_at(module: Module, lines: Collection[int], hints: Hints) -> Iterator[MutationSite]:
    """Yields a site for each statement that has one of these lines."""
    for statement, function in module.statements_on(lines):
        yield MutationSite(module, statement, function, hints)


class MutationSite:
    def __init__(self, module: Module, statement: ast.stmt, function: Function | None, hints: Hints) -> None:
        """`function` is the innermost one around the statement, or the statement itself if it is a `def`."""
        self.module, self.statement, self.function, self.hints = module, statement, function, hints
        self.scope: ast.AST = function or statement
        self.parents = module.parents_in(self.scope)
        self.in_body = function is not None and statement is not function
        self.indent = indent_of(module.lines[statement.lineno - 1])
        self.span = module.span

    # Where the statement is.

    @cached_property
    def expressions(self) -> list[ast.expr]:
        """The statement's own expressions, outermost first, without annotations, messages and parts of f-strings."""
        statement = self.statement
        if isinstance(statement, ast.Raise | ast.Assert | ast.ClassDef | ast.Match) or is_docstring(statement):
            return []
        if isinstance(statement, FUNCTIONS):
            nodes: list[ast.AST] = [*statement.args.defaults, *filter(None, statement.args.kw_defaults)]
        else:
            annotation = getattr(statement, "annotation", None)
            nodes = [each for each in ast.iter_child_nodes(statement) if each is not annotation]
        for node in nodes:  # The list grows as it is read.
            if not isinstance(node, (ast.stmt, ast.excepthandler, ast.JoinedStr, *T_STRING)):
                nodes += ast.iter_child_nodes(node)
        return [each for each in nodes if isinstance(each, ast.expr)]

    @cached_property
    def outermost(self) -> ast.stmt:
        return self.module.outermost(self.statement)

    @cached_property
    def loops(self) -> list[ast.stmt]:
        """The function's loops around the statement, innermost first."""
        found = list[ast.stmt]()
        node: ast.AST = self.statement
        while node in self.parents:
            if isinstance(node := self.parents[node], LOOPS):
                found.append(node)
        return found

    def block_of(self, node: ast.AST) -> list[ast.stmt]:
        """Returns the list that holds the node and its siblings."""
        fields = ast.iter_fields(self.parents[node])
        return next(value for _, value in fields if isinstance(value, list) and node in value)

    @cached_property
    def block(self) -> list[ast.stmt]:
        """The statement and its siblings, without a docstring."""
        return [each for each in self.block_of(self.statement) if not is_docstring(each)]

    def has_own_lines(self, statement: ast.stmt) -> bool:
        """Whether whole lines can be moved or deleted: it shares none with other code, and is not an `elif`."""
        module, (start, end) = self.module, self.span(statement)
        before = module.text[module.offset(statement.lineno) : start]
        after = module.text[end : module.offset(last_line(statement) + 1)].strip()
        return not before.strip() and after[:1] in ("", "#") and not self.is_elif(statement)

    def is_elif(self, statement: ast.stmt) -> bool:
        return self.module.text.startswith("elif", self.span(statement)[0])

    def extent(self, statement: ast.stmt) -> tuple[int, int]:
        """Returns a statement's first and last line, counting its comments."""
        first = first_line(statement)
        return with_comments(self.module.lines, first, last_line(statement), self.module.code_above(first))

    # What is in scope.

    @cached_property
    def parameters(self) -> list[str]:
        given = self.function.args if self.function else None
        names = [each.arg for each in (*given.posonlyargs, *given.args, *given.kwonlyargs)] if given else []
        return [name for name in names if name not in ("self", "cls")]

    @cached_property
    def variables(self) -> list[str]:
        """The parameters, and then the nearest of the locals that may have a value here."""
        if not self.function:
            return []
        last = max(map(last_line, (self.statement, *self.loops)))
        stored = [n for n in self.parents if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
        nearest = sorted((n for n in stored if n.lineno <= last), key=lambda n: abs(self.statement.lineno - n.lineno))
        return list(dict.fromkeys([*self.parameters, *(each.id for each in nearest)]))[:_MOST_VARIABLES]

    @cached_property
    def assigned(self) -> list[str]:
        """The locals that are sure to have a value before the statement, the latest first."""
        names: list[str] = []
        node: ast.AST = self.statement
        while parent := self.parents.get(node):
            block = self.block_of(node)
            if isinstance(node, ast.stmt):
                names += [name for each in reversed(block[: block.index(node)]) for name in always_assigned([each])]
            if isinstance(parent, ast.For | ast.AsyncFor) and block is parent.body:
                names += stored_in(parent.target)
            names += [name for item in getattr(parent, "items", ()) for name in stored_in(item)]
            node = parent
        if self.function and self.in_body:
            names += parameters_in(self.function.args)
        return list(dict.fromkeys(names))

    @cached_property
    def nonlocals(self) -> set[str]:
        """The names that the function declares `global` or `nonlocal`."""
        return {name for each in self.parents if isinstance(each, ast.Global | ast.Nonlocal) for name in each.names}

    @cached_property
    def unused(self) -> set[str]:
        """The file's unused names, and the function's parameters and variables that are never read."""
        bound = {*stored_in(self.function), *parameters_in(self.function)} if self.function else set()
        unread = bound - read_in(self.scope) - {"self", "cls"}
        return self.module.unused_names | {name for name in unread if not name.startswith("_")}

    @cached_property
    def types(self) -> InferredTypes:
        return types_in(self.module, self.outermost)

    def usable(self, snippets: list[Snippet]) -> list[str]:
        """Returns the nearest snippets whose variables exist here. Those that read an unused name come first."""
        known = {*self.variables, "self", "cls"}
        fitting = [each for each in snippets if each.variables and each.variables <= known]
        fitting.sort(key=lambda each: (self.unused.isdisjoint(each.variables), abs(each.line - self.statement.lineno)))
        return list(dict.fromkeys(each.text for each in fitting))[:_MOST_SNIPPETS]

    @cached_property
    def values(self) -> list[str]:
        """The expressions that could be written here: variables, unused names and snippets of the file."""
        snippets = self.usable(snippets_of(self.module).values)
        return list(dict.fromkeys([*self.variables, *sorted(self.unused), *snippets]))

    @cached_property
    def unused_values(self) -> list[str]:
        return [each for each in self.values if not self.unused.isdisjoint(WORD.findall(each))]

    # Reading and rewriting expressions.

    def text(self, node: ast.expr | ast.stmt, precedence: int = LOWEST) -> str:
        """Returns a node's source, in parentheses if it binds less tightly than `precedence`."""
        text = self.module.text_of(node)
        return f"({text})" if isinstance(node, ast.expr) and precedence_of(node) < precedence else text

    def is_parenthesized(self, node: ast.AST) -> bool:
        start, end = self.span(node)
        return self.module.text[start - 1 : start] + self.module.text[end : end + 1] == "()"

    def replace(self, node: ast.expr | ast.stmt, text: str, precedence: int = ATOM, *, cost: float) -> Edit:
        """Replaces a node with text of this precedence, and adds parentheses if they are needed."""
        is_loose = precedence < ATOM and precedence < required_precedence(node, self.parents.get(node))
        if is_loose and not self.is_parenthesized(node):
            text = f"({text})"
        return Edit(*self.span(node), text, cost)

    def rewrite(self, node: ast.expr, text: str, precedence: int = ATOM, *, cost: float) -> Edit:
        """Does as `replace`, and tidies parentheses and the spacing of a slice, so that a planted bug does not show."""
        parent, (start, end) = self.parents.get(node), self.span(node)
        if isinstance(parent, ast.Slice) and not parent.step:
            bounds = [
                text if each is node else self.text(each) if each else "" for each in (parent.lower, parent.upper)
            ]
            is_spaced = self.module.spaces_slices and not all(re.fullmatch(r"-?\w*", each) for each in bounds)
            return Edit(*self.span(parent), (" : " if is_spaced else ":").join(bounds).strip(), cost)
        required = required_precedence(node, parent)
        is_operand = isinstance(parent, _OPERATIONS) or required == ATOM
        binds_tighter = precedence > precedence_of(node) and precedence >= required
        if is_operand and binds_tighter and self.is_parenthesized(node) and "\n" not in text:
            return Edit(start - 1, end + 1, text, cost)
        return self.replace(node, text, precedence, cost=cost)

    def unwrap(self, node: ast.expr, part: ast.expr, *, cost: float) -> Edit:
        """Replaces a node with one of its parts."""
        return self.replace(node, self.text(part), precedence_of(part), cost=cost)

    def keep_only(self, node: ast.expr, part: ast.expr, *, cost: float) -> Edit:
        """Does as `unwrap`, and tidies up as `rewrite` does."""
        return self.rewrite(node, self.text(part), precedence_of(part), cost=cost)

    def rename(self, node: ast.expr, old: str, new: str, *, cost: float) -> Edit:
        """Replaces the name that a node ends with."""
        end = self.span(node)[1]
        return Edit(end - len(old), end, new, cost)

    def replace_operator(self, left: ast.expr, right: ast.expr, text: str, *, cost: float) -> Edit:
        """Replaces the operator between two operands."""
        start, end = self.span(left)[1], self.span(right)[0]
        gap = re.sub(r"#.*", lambda comment: " " * len(comment[0]), self.module.text[start:end])
        found = re.search(r"[^\s()\\]+(\s+(in|not)\b)?", gap)
        first, last = found.span() if found else (0, 0)
        return Edit(start + first, start + last, text, cost)

    def swap(self, one: ast.expr, other: ast.expr, *, cost: float) -> Edit:
        (start, middle), (resume, end), text = self.span(one), self.span(other), self.module.text
        return Edit(start, end, text[resume:end] + text[middle:resume] + text[start:middle], cost)

    def delete_item(self, items: Sequence[ast.expr | ast.keyword], at: int, *, cost: float) -> Edit:
        """Deletes one of two or more items that commas separate."""
        (start, end), first, last = self.span(items[at]), items[at].lineno, last_line(items[at])
        before, after = self.module.text[self.module.offset(first) : start], self.module.text[end:].partition("\n")[0]
        if not before.strip() and re.fullmatch(r",\s*(#.*)?", after):
            return self.replace_lines(*with_comments(self.module.lines, first, last), [], cost=cost)
        if at + 1 < len(items) and (not at or items[at + 1].lineno == last):
            return Edit(start, self.span(items[at + 1])[0], "", cost)
        return Edit(self.span(items[at - 1])[1], end, "", cost)

    # Reading and rewriting statements.

    def replace_start(self, old: str, new: str, *, cost: float) -> Edit:
        """Replaces the text that the statement starts with, such as its keyword."""
        start = self.span(self.statement)[0]
        return Edit(start, start + len(old), new, cost)

    def lines(self, first: int, last: int) -> list[str]:
        return self.module.lines[first - 1 : last]

    def replace_lines(self, first: int, last: int, lines: Sequence[str], *, cost: float) -> Edit:
        text = "".join(f"{line}\n" for line in lines)
        return Edit(self.module.offset(first), self.module.offset(last + 1), text, cost)

    def delete_lines(self, first: int, last: int, *, opens: bool, closes: bool, cost: float) -> Edit:
        """Also deletes the blank lines on one side. `opens` and `closes` say whether they start or end their block."""
        first, last = with_blanks(self.module.lines, first, last, opens=opens, closes=closes)
        return self.replace_lines(first, last, [], cost=cost)

    def insert_lines(self, line: int, lines: Sequence[str], *, cost: float) -> Edit:
        """Inserts them above a line, indented like the statement."""
        at, text = self.module.offset(line), "".join(f"{self.indent}{each}\n" for each in lines)
        is_at_open_end = at == len(self.module.text) and not self.module.text.endswith("\n")
        return Edit(at, at, "\n" + text[:-1] if is_at_open_end else text, cost)

    def indented(self, lines: Sequence[str]) -> list[str]:
        return [self.module.indent_unit + line for line in lines]

    def dedented(self, lines: Sequence[str]) -> list[str]:
        return [line.removeprefix(self.module.indent_unit) for line in lines]
