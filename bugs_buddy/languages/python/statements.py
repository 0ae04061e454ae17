"""Parses Python safely, and flattens a file into statements so that two versions can be compared by meaning."""

from __future__ import annotations

import ast
import copy
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from bugs_buddy.core.workspace import Workspace, split_lines
from bugs_buddy.languages.python.newer_syntax import newer_error, newer_tree

_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_KEYWORDS = {"orelse": "else", "finalbody": "finally"}
_COMPILER = threading.Lock()
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
T_STRING: tuple[type[ast.expr], ...] = (vars(ast)["TemplateStr"],) if "TemplateStr" in vars(ast) else ()
"""For `isinstance`: the class of `t"{name}"`, from Python 3.14. Its value holds the source of each of its parts."""


@dataclass(frozen=True)
class Scope:
    """The function around a statement. Outside any function, it is the class or the top-level statement."""

    name: str
    """Its dotted name, which is empty for a top-level statement."""
    first: int
    last: int
    is_function: bool


@dataclass(frozen=True)
class Statement:
    """A simple statement, or the header of a compound one. Equal ones differ only in how they are laid out."""

    depth: int
    text: str
    opens_block: bool
    first: int = field(compare=False)
    last: int = field(compare=False)
    scope: Scope = field(compare=False)
    is_docstring: bool = field(default=False, compare=False)


@contextmanager
def compiling() -> Iterator[None]:
    """Hides the compiler's warnings, under a lock: neither that nor `ast.parse` before 3.11.8 is thread-safe."""
    with _COMPILER, warnings.catch_warnings(action="ignore"):
        yield


def parse_python(text: str) -> ast.Module | None:
    """Returns None if neither our Python nor an open project's can parse the text."""
    try:
        with compiling():
            return ast.parse(text)
    except SyntaxError:
        return newer_tree(text)
    except (ValueError, RecursionError, MemoryError):
        return None


def syntax_error(source: str | bytes) -> SyntaxError | None:
    try:
        with compiling():
            compile(source, "<source>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return newer_error(source, error)
    except (ValueError, RecursionError, MemoryError):
        return SyntaxError("Python cannot parse it")
    return None


def compile_error(workspace: Workspace, path: str) -> str | None:
    error = syntax_error(workspace.files[path].data)
    return f"{path}:{error.lineno or 1}: {error.msg}" if error else None


def first_line(node: ast.stmt) -> int:
    return min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", ()))])


def lines_of(node: ast.stmt, lines: Sequence[str]) -> str:
    return "\n".join(lines[first_line(node) - 1 : node.end_lineno])


def after_preamble(body: Sequence[ast.stmt]) -> int:
    """Returns the position of a block's first statement after its docstring and `__future__` imports."""
    for position, node in enumerate(body):
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if not is_docstring and not (isinstance(node, ast.ImportFrom) and node.module == "__future__"):
            return position
    return len(body)


def statements_of(tree: ast.Module, text: str, known: dict[object, str] | None = None) -> list[Statement]:
    """Versions of a file can share the cache `known`, so that the statements they have in common are unparsed once."""
    return list(_Flattener(split_lines(text), {} if known is None else known).block(tree.body, 0, None))


class _Flattener:
    def __init__(self, lines: list[str], known: dict[object, str]) -> None:
        self._lines, self._known = lines, known

    def block(self, nodes: Sequence[ast.AST], depth: int, scope: Scope | None) -> Iterator[Statement]:
        for node in nodes:
            yield from self._statement(node, depth, scope)

    def _statement(self, node: ast.AST, depth: int, scope: Scope | None, prefix: str = "") -> Iterator[Statement]:
        first = first_line(node) if isinstance(node, ast.stmt) else getattr(node, "pattern", node).lineno  # type: ignore[union-attr]
        last = getattr(node, "end_lineno", None) or first
        if isinstance(node, FUNCTIONS) or (isinstance(node, ast.ClassDef) and not (scope and scope.is_function)):
            name = f"{scope.name}.{node.name}" if scope and scope.name else node.name
            scope = Scope(name, first, last, isinstance(node, FUNCTIONS))
        scope = scope or Scope("", first, last, is_function=False)
        blocks = [(name, block) for name in _BLOCKS if (block := getattr(node, name, None))]
        if not blocks:
            is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
            key: object = getattr(node, "col_offset", 0), *self._lines[first - 1 : last]
            text = self._known[key] = self._known.get(key) or self._unparsed(node, first, last)
            yield Statement(depth, text, False, first, last, scope, is_docstring=is_text)
            return
        header_end = self._header_end(first, blocks[0][1][0])
        below = getattr(blocks[0][1][0], "lineno", last)  # The header may end on its first statement's line.
        key = type(node), getattr(node, "col_offset", 0), *self._lines[first - 1 : below]
        header = self._known[key] = self._known.get(key) or self._unparsed(without_blocks(node), first, header_end)
        yield Statement(depth, prefix + header.removeprefix(prefix), True, first, header_end, scope)
        for name, block in blocks:
            if name == "handlers":
                for handler in block:
                    yield from self._statement(handler, depth, scope)
            elif isinstance(node, ast.If) and name == "orelse" and self._is_elif(block[0]):
                yield from self._statement(block[0], depth, scope, prefix="el")
            else:
                if name in _KEYWORDS:
                    line = self._keyword_line(_KEYWORDS[name], block[0])
                    yield Statement(depth, _KEYWORDS[name] + ":", True, line, line, scope)
                yield from self.block(block, depth + 1, scope)

    def _unparsed(self, node: ast.AST, first: int, last: int) -> str:
        try:
            return ast.unparse(node).strip()
        except (ValueError, RecursionError):
            # Some f-strings, huge numbers and deep expressions compile, yet cannot be unparsed.
            return "\n".join(self._lines[first - 1 : last]).strip()

    def _header_end(self, first: int, child: ast.AST) -> int:
        line = first_line(child) if isinstance(child, ast.stmt) else getattr(child, "pattern", child).lineno  # type: ignore[union-attr]
        line = max(first, line - 1)
        while line > first and self._lines[line - 1].strip()[:1] in ("", "#"):
            line -= 1
        return line

    def _is_elif(self, node: ast.stmt) -> bool:
        return isinstance(node, ast.If) and self._lines[node.lineno - 1].lstrip().startswith("elif")

    def _keyword_line(self, keyword: str, child: ast.stmt) -> int:
        above = range(first_line(child), 0, -1)
        return next((line for line in above if re.match(rf"\s*{keyword}\b", self._lines[line - 1])), child.lineno)


def without_blocks(node: ast.AST) -> ast.AST:
    """Returns a copy of a compound statement that has only its header."""
    header = copy.copy(node)
    for name in _BLOCKS:
        if hasattr(header, name):
            setattr(header, name, [])
    return header
