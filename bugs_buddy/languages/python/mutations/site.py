"""A statement in its file, with what a mutation needs to know in order to write valid, tidy code there."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.statements import FUNCTIONS, first_line, parse_python

Function = ast.FunctionDef | ast.AsyncFunctionDef
_BINDING: dict[type, int] = {
    **dict.fromkeys((ast.Lambda, ast.NamedExpr, ast.IfExp, ast.Yield), 0),
    ast.Or: 1,
    ast.And: 2,
    ast.Not: 3,
    ast.Compare: 4,
    ast.BitOr: 5,
    ast.BitXor: 6,
    ast.BitAnd: 7,
    ast.LShift: 8,
    ast.RShift: 8,
    ast.Add: 9,
    ast.Sub: 9,
    **dict.fromkeys((ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.MatMult), 10),
    ast.USub: 11,
    ast.UAdd: 11,
    ast.Invert: 11,
    ast.Pow: 12,
    ast.Await: 13,
}
_LARGEST_TABLE = 40  # In nodes. Each change to a constant costs an import.
ATOM, PRODUCT, SUM, COMPARISON = 14, 10, 9, 4


@dataclass(frozen=True)
class Mutation:
    path: str
    start: int
    end: int
    text: str
    line: int
    kind: str
    oddity: float
    """1 for the slips that people make most, and more for rarer ones."""
    in_body: bool

    def applied_to(self, workspace: Workspace) -> Workspace:
        text = workspace.text(self.path)
        return workspace.with_text(self.path, text[: self.start] + self.text + text[self.end :])


@dataclass(frozen=True)
class Hints:
    """What a specification offers as material."""

    conditions: Sequence[ast.expr] = ()
    guards: bool = False


class Module:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text
        self.tree = parse_python(text) or ast.Module([], [])
        self.lines = text.split("\n")
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in self.lines)]
        self.statements = list(_statements(self.tree, None))
        self._parents: dict[ast.AST, dict[ast.AST, ast.AST]] = {}

    def offset(self, line: int, column: int = 0) -> int:
        """`ast` counts columns in bytes."""
        if line > len(self.lines):
            return len(self.text)
        return self._starts[line - 1] + len(self.lines[line - 1].encode()[:column].decode(errors="ignore"))

    def span(self, node: ast.expr | ast.stmt | ast.keyword) -> tuple[int, int]:
        return self.offset(node.lineno, node.col_offset), self.offset(node.end_lineno or 0, node.end_col_offset or 0)

    def own_lines(self, statement: ast.stmt) -> frozenset[int]:
        """Without those of the statements inside it."""
        body = getattr(statement, "body", None)
        last = max(first_line(body[0]) - 1, statement.lineno) if body else statement.end_lineno or 0
        return frozenset(range(statement.lineno, last + 1))

    def definitions_used_on(self, lines: Sequence[int]) -> list[int]:
        """The lines of the constants and defaults that these lines read."""
        here = [(each, function) for each, function in self.statements if each.lineno in lines]
        nodes = [node for each, _ in here for node in ast.walk(each)]
        used = {getattr(node, "id", None) or getattr(node, "attr", None) for node in nodes} - {None}
        constants = [
            each.lineno
            for each, function in self.statements
            if function is None and isinstance(each, ast.Assign | ast.AnnAssign)
            if len(list(ast.walk(each))) <= _LARGEST_TABLE
            if any(isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store) and n.id in used for n in ast.walk(each))
        ]
        return list(dict.fromkeys(constants + [function.lineno for _, function in here if function]))

    @cached_property
    def step(self) -> str:
        """One level of the file's indentation."""
        indents = (re.match(r"[ \t]+(?=\S)", self.lines[each.lineno - 1]) for each, _ in self.statements)
        return min((each[0] for each in indents if each), key=len, default="    ")

    def parents_in(self, scope: ast.AST) -> dict[ast.AST, ast.AST]:
        if scope not in self._parents:
            self._parents[scope] = {child: node for node in ast.walk(scope) for child in ast.iter_child_nodes(node)}
        return self._parents[scope]

    @cached_property
    def attributes(self) -> dict[str, list[str]]:
        """For each attribute's name, others that the same objects have."""
        groups: dict[object, list[str]] = {}
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                groups.setdefault(node.value.id, []).append(node.attr)
            elif isinstance(node, ast.ClassDef):
                targets = [getattr(each, "target", None) or getattr(each, "targets", [None])[0] for each in node.body]
                groups[node] = [each.id for each in targets if isinstance(each, ast.Name)]
        siblings: dict[str, list[str]] = {}
        for names in (list(dict.fromkeys(group)) for group in groups.values()):
            for name in names:
                siblings.setdefault(name, []).extend(names)
        return {name: [each for each in dict.fromkeys(found) if each != name] for name, found in siblings.items()}


def _statements(node: ast.AST, function: Function | None) -> Iterator[tuple[ast.stmt, Function | None]]:
    for child in ast.iter_child_nodes(node):
        inner = child if isinstance(child, FUNCTIONS) else function
        if isinstance(child, ast.stmt):
            yield child, inner
        if not isinstance(child, ast.expr):
            yield from _statements(child, inner)


class Site:
    def __init__(self, module: Module, statement: ast.stmt, function: Function | None, hints: Hints) -> None:
        self.module, self.statement, self.function, self.hints = module, statement, function, hints
        self.scope: ast.AST = function or statement
        self.parents = module.parents_in(self.scope)
        self.indent = re.split(r"\S", module.lines[statement.lineno - 1], maxsplit=1)[0]

    def expressions(self) -> Iterator[ast.expr]:
        """The statement's own, less annotations, messages and f-strings."""
        statement = self.statement
        if isinstance(statement, FUNCTIONS):
            pending: list[ast.AST] = [*statement.args.defaults, *filter(None, statement.args.kw_defaults)]
        elif isinstance(statement, ast.Raise | ast.Assert | ast.ClassDef | ast.Match) or is_docstring(statement):
            pending = []
        else:
            pending = [
                each for each in ast.iter_child_nodes(statement) if each is not getattr(statement, "annotation", 0)
            ]
        while pending:
            node = pending.pop(0)
            if isinstance(node, ast.expr):
                yield node
            if not isinstance(node, ast.stmt | ast.excepthandler | ast.JoinedStr):
                pending += ast.iter_child_nodes(node)

    @cached_property
    def parameters(self) -> list[str]:
        given = self.function.args if self.function else None
        names = [each.arg for each in (*given.posonlyargs, *given.args, *given.kwonlyargs)] if given else []
        return [name for name in names if name not in ("self", "cls")]

    @cached_property
    def variables(self) -> list[str]:
        """Those that may have a value here."""
        last = max(self.statement.end_lineno or 0, *(loop.end_lineno or 0 for loop in self.loops), 0)
        stored = [n for n in ast.walk(self.scope) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
        near_first = sorted(
            (n for n in stored if n.lineno <= last), key=lambda n: abs(self.statement.lineno - n.lineno)
        )
        return list(dict.fromkeys([*self.parameters, *(each.id for each in near_first if self.function)]))[:12]

    @cached_property
    def loops(self) -> list[ast.stmt]:
        found, node = [], self.parents.get(self.statement)
        while node:
            found += [node] if isinstance(node, ast.For | ast.AsyncFor | ast.While) else []
            node = self.parents.get(node)
        return list(found)

    @cached_property
    def constants(self) -> list[object]:
        nodes = [node for tree in (*self.hints.conditions, self.scope) for node in ast.walk(tree)]
        values = [node.value for node in nodes if isinstance(node, ast.Constant) and len(repr(node.value)) < 30]
        return list({repr(each): each for each in values}.values())

    @property
    def step(self) -> str:
        return self.module.step

    def literal(self, value: object) -> str:
        """With the quotes that the file prefers."""
        text, source = repr(value), self.module.text.replace('"""', "")
        return text.replace("'", '"') if '"' not in text and source.count('"') >= source.count("'") else text

    def text(self, node: ast.expr | ast.stmt, least: int = 0) -> str:
        """In parentheses if it binds less tightly than `least`."""
        text = self.module.text[slice(*self.module.span(node))]
        return f"({text})" if isinstance(node, ast.expr) and binding(node) < least else text

    def splice(self, start: int, end: int, text: str, kind: str, oddity: float) -> Mutation:
        in_body = bool(self.function) and self.statement is not self.function
        return Mutation(self.module.path, start, end, text, self.statement.lineno, kind, oddity, in_body)

    def replace(self, node: ast.expr, text: str, kind: str, oddity: float, binds: int = ATOM) -> Mutation:
        start, end = self.module.span(node)
        is_wrapped = self.module.text[start - 1 : start] == "(" and self.module.text[end : end + 1] == ")"
        needs_wrapping = binds < self.least_binding(node) and not is_wrapped
        return self.splice(start, end, f"({text})" if needs_wrapping else text, kind, oddity)

    def replace_between(self, left: ast.expr, right: ast.expr, text: str, kind: str, oddity: float) -> Mutation:
        """The operator between two operands."""
        start, end = self.module.span(left)[1], self.module.span(right)[0]
        gap = re.sub(r"#.*", lambda comment: " " * len(comment[0]), self.module.text[start:end])
        found = re.search(r"[^\s()\\]+(\s+(in|not)\b)?", gap)
        first, last = found.span() if found else (0, 0)
        return self.splice(start + first, start + last, text, kind, oddity)

    def least_binding(self, node: ast.expr) -> int:
        parent = self.parents.get(node)
        if isinstance(parent, ast.BinOp):
            return binding(parent) + (node is parent.right or isinstance(parent.op, ast.Pow))
        if isinstance(parent, ast.BoolOp | ast.UnaryOp | ast.Compare | ast.Await | ast.IfExp):
            return binding(parent) + isinstance(parent, ast.Compare | ast.IfExp)
        is_head = node is getattr(parent, "func", 0) or (
            isinstance(parent, ast.Attribute | ast.Subscript | ast.Starred) and node is parent.value
        )
        return ATOM if is_head else isinstance(parent, ast.comprehension)


def binding(node: ast.expr) -> int:
    return _BINDING.get(type(getattr(node, "op", node)), ATOM)


def is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
