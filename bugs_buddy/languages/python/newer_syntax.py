"""Has a project's own Python parse what ours is too old for, such as a `type` statement on 3.11.

`statements.py` asks here only after our own parser has failed, so most projects never start the other process.
"""

from __future__ import annotations

import ast
import contextlib
import marshal
import subprocess
import threading
from collections.abc import Callable
from typing import Any

from bugs_buddy.languages.python.source_text import SourceText

# It parses and compiles, and runs nothing. Version 4 of marshal's format is the same in every Python that we support.
_SERVER = """
import ast, marshal, sys
def plain(node):
    if isinstance(node, ast.AST):
        return type(node).__name__, node._fields, {key: plain(each) for key, each in vars(node).items()}
    return [*map(plain, node)] if isinstance(node, list) else node
while True:
    source, wants_tree = marshal.load(sys.stdin.buffer)
    try:
        made = compile(source, "<source>", "exec", ast.PyCF_ONLY_AST * wants_tree)
        answer = marshal.dumps((plain(made) if wants_tree else None, None), 4)
    except Exception as error:
        answer = marshal.dumps((None, error.args if isinstance(error, SyntaxError) else ("Python cannot parse it",)), 4)
    sys.stdout.buffer.write(answer)
    sys.stdout.buffer.flush()
"""
_EXTENDED = ("JoinedStr", "DictComp")  # As in `f"{'\n'.join(lines)}"` and `{**each for each in parts}`.
_open: list[NewerParser] = []


class NewerParser:
    """Parses for this whole process, from when it is made until it is closed."""

    def __init__(self, find_python: Callable[[], str | None]) -> None:
        """`find_python` is called at the first need. It returns None if the project's Python is no newer than ours."""
        self._find_python, self._lock, self._has_looked = find_python, threading.Lock(), False
        self._process: subprocess.Popen[bytes] | None = None
        _open.append(self)

    def ask(self, source: str | bytes, wants_tree: bool) -> tuple[Any, Any] | None:
        """Returns the tree as plain data, and the arguments of any error. Returns None if no Python answers."""
        with self._lock, contextlib.suppress(OSError, EOFError, ValueError):
            if not self._has_looked and (python := self._find_python()):
                command, pipe = [python, "-I", "-S", "-W", "ignore", "-c", _SERVER], subprocess.PIPE
                self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
            self._has_looked = True
            if self._process and self._process.stdin and self._process.stdout:
                marshal.dump((source, wants_tree), self._process.stdin, 4)
                self._process.stdin.flush()
                answer: tuple[Any, Any] = marshal.load(self._process.stdout)
                return answer
            return None
        self.restart()  # One source that ends the process must not spoil the rest.
        return None

    def restart(self) -> None:
        """Ends the process. The next need looks for the project's Python again."""
        with self._lock, contextlib.suppress(OSError):
            process, self._process, self._has_looked = self._process, None, False
            if process:
                with process:
                    process.kill()

    def close(self) -> None:
        with contextlib.suppress(ValueError):
            _open.remove(self)
        self.restart()


def newer_tree(text: str) -> ast.Module | None:
    for tree, _ in filter(None, (parser.ask(text, wants_tree=True) for parser in _open[::-1])):
        with contextlib.suppress(RecursionError):
            if tree:
                module: ast.Module = _rebuilt(tree, SourceText(text))
                return module
    return None


def newer_error(source: str | bytes, ours: SyntaxError) -> SyntaxError | None:
    """Returns what the project's Python says of a source that ours has refused."""
    errors = [error for _, error in filter(None, (parser.ask(source, wants_tree=False) for parser in _open[::-1]))]
    if None in errors:
        return None
    return SyntaxError(*errors[0]) if errors else ours


def _rebuilt(plain: Any, source: SourceText) -> Any:
    """Makes nodes of our own `ast`, so that walking and unparsing them work as usual."""
    if isinstance(plain, list):
        return [_rebuilt(each, source) for each in plain]
    if not isinstance(plain, tuple):
        return plain
    kind, fields, values = plain
    node = getattr(ast, kind, ast.AST)()
    vars(node).update({key: _rebuilt(each, source) for key, each in values.items()}, _fields=fields)
    if hasattr(ast, kind) and (kind not in _EXTENDED or _can_unparse(node)):
        return node
    # What our `ast` cannot express becomes a name that is spelled as its source, and that keeps its children.
    name = ast.Name(source.text_of(node), ast.Load())
    vars(name).update(vars(node))
    return ast.copy_location(ast.Expr(name), name) if kind == "TypeAlias" else name


def _can_unparse(node: ast.AST) -> bool:
    try:
        return bool(ast.unparse(node))
    except (ValueError, AttributeError):
        return False
