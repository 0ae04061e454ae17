"""Keeps several versions of the codebase in one process, each with modules of its own."""

from __future__ import annotations

import ast
import marshal
import os
import sys
import tokenize
from collections.abc import Iterator
from types import ModuleType

from ....checks.guest.values import constants_in
from ....checks.guest.watching import Watcher
from ....languages.python.guest.swapping import Rewrite, forget_codebase, loaded_modules
from ....sandbox.guest import codebase
from ....sandbox.guest.compiled import Marshalled
from .messages import FIX_IS_ACTIVE, REFERENCE_IS_ACTIVE, CodeVersion

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_WITHOUT_A_LINE = (*_FUNCTIONS, ast.Global, ast.Nonlocal, ast.Try)


class Version:
    """The reference or the fix, with the studied functions rewritten by `rewrite`."""

    def __init__(self, code: CodeVersion, rewrite: Rewrite, *, is_fix: bool = False) -> None:
        self.spans, self.is_fix = code.spans, is_fix
        self.lines = {line for _, line in code.lines}
        self.lines_in_bodies: set[int] = set()
        """The lines among `lines` that run when a studied function does."""
        self.modules: dict[str, ModuleType] = {}
        self.compiled: dict[str, bytes] = {}
        self.constants: list[object] = []
        """The constants in the studied functions."""
        self.own_constants: list[object] = []
        """The constants in the statements that the other version lacks."""
        for path in sorted({*code.sources, *(path for path, _, _ in code.spans)}):
            source = code.sources[path] if path in code.sources else _read(path)
            tree = ast.parse(source)
            own = {line for where, line in code.lines if where == path}
            starts = {first for where, first, _ in code.spans if where == path}
            for node in _statements(tree):
                if _first_line(node) in own:
                    self.own_constants += _constants_of(node)
                if isinstance(node, _FUNCTIONS) and _first_line(node) in starts:
                    inside = (each for each in _statements(node) if not isinstance(each, _WITHOUT_A_LINE))
                    self.lines_in_bodies |= own & {each.lineno for each in inside}
                    self.constants += [each for inner in _statements(node) for each in _constants_of(inner)]
            self.compiled[path] = _compiled(path, source, tree, starts, rewrite)


class Versions:
    """Switches between the versions."""

    def __init__(self, watcher: Watcher) -> None:
        forget_codebase()
        self._watcher = watcher
        self._active: Version | None = None
        self._replaced: dict[str, Marshalled] = {}
        self._module_count = 0

    def forget(self, *versions: Version) -> None:
        """Has them imported afresh, without whatever earlier scripts left in their modules."""
        self._deactivate()
        for version in versions:
            version.modules = {}

    def use(self, version: Version) -> Watcher:
        """Puts this version's modules in place, and returns the watcher that then runs scripts on it."""
        if version is self._active:
            return self._watcher
        self._deactivate()
        self._active = version
        os.write(1, f"\n{FIX_IS_ACTIVE if version.is_fix else REFERENCE_IS_ACTIVE}".encode())
        self._replaced = {path: codebase.replace_code(path, code) for path, code in version.compiled.items()}
        sys.modules.update(version.modules)
        self._module_count = len(sys.modules)
        self._watcher.study(version.spans)
        if not version.modules:
            self._watcher.load()
        return self._watcher

    def _deactivate(self) -> None:
        if not (version := self._active):
            return
        if len(sys.modules) != self._module_count:
            version.modules = loaded_modules()
        for name in version.modules:
            sys.modules.pop(name, None)
        for path, code in self._replaced.items():
            codebase.replace_code(path, code)
        self._active = None


def _read(path: str) -> str:
    with tokenize.open(os.path.join(codebase.root, path)) as file:
        return file.read()


def _statements(tree: ast.AST) -> Iterator[ast.stmt]:
    pending = [tree]
    while pending:
        node = pending.pop()
        pending += [each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr)]
        if isinstance(node, ast.stmt):
            yield node


def _first_line(node: ast.stmt) -> int:
    return min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", ()))])


def _constants_of(statement: ast.stmt) -> list[object]:
    """Lists the constants in a statement's own expressions. A message or a docstring decides nothing."""
    match statement:
        case ast.Raise() | ast.Expr(value=ast.Constant()):
            return []
    parts = (each for each in ast.iter_child_nodes(statement) if isinstance(each, ast.expr | ast.arguments))
    return [constant for part in parts for constant in constants_in(part)]


def _compiled(path: str, source: str, tree: ast.Module, starts: set[int], rewrite: Rewrite) -> bytes:
    try:
        for node in list(_statements(tree)):
            if isinstance(node, _FUNCTIONS) and _first_line(node) in starts:
                node.body = ast.fix_missing_locations(rewrite(ast.Module(node.body, []))).body
                starts -= set(range(node.lineno, (node.end_lineno or 0) + 1))
        return marshal.dumps(compile(tree, path, "exec", dont_inherit=True))
    except RecursionError:  # Python compiles deeper expressions from text than from a tree.
        return marshal.dumps(compile(source, path, "exec", dont_inherit=True))
