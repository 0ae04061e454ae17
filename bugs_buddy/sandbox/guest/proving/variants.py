"""Runs small variants of the codebase, one after another in the same process."""

from __future__ import annotations
import __future__

import ast
import contextlib
import functools
import gc
import itertools
import marshal
import os
import sys
import tokenize
from collections import Counter
from collections.abc import Iterator
from types import CodeType, FunctionType

from .. import codebase
from .judge import Judge
from .messages import Target, UsersError, Variant
from .subject import Subject

_MOST_BYTES_IMPORTED_AGAIN = 30_000


class Variants:
    """Swapping a function's code is quick. Importing afresh also forgets every cache and default."""

    def __init__(self, target: Target, *, stateful: bool = False) -> None:
        self._target = target
        self.original = Judge(Subject(target))
        self._modules = {name: sys.modules[name] for name in _loaded()}
        size = sum(os.path.getsize(codebase.file_of(name) or "") for name in self._modules)
        globals_ = [
            value for module in self._modules.values() for name, value in vars(module).items() if name[:2] != "__"
        ]
        has_cache = any(isinstance(value, dict | list | set) and not value for value in globals_)
        self._always_import = stateful or (has_cache and size <= _MOST_BYTES_IMPORTED_AGAIN)

    @contextlib.contextmanager
    def applied(self, variant: Variant) -> Iterator[Judge | None]:
        """None if it doesn't compile or import."""
        text = _text(variant.path)
        with contextlib.ExitStack() as stack:
            try:
                swapped = variant.in_body and not self._always_import and self._swap(variant, text, stack)
                judge = self.original if swapped else self._import(variant, text, stack)
            except (SyntaxError, ValueError, UsersError):
                judge = None
            yield judge

    def _import(self, variant: Variant, text: str, stack: contextlib.ExitStack) -> Judge:
        code = compile(
            text[: variant.start] + variant.text + text[variant.end :], variant.path, "exec", dont_inherit=True
        )
        stack.callback(sys.modules.update, self._modules)
        stack.callback(_forget_codebase)
        stack.callback(codebase.replace_code, variant.path, codebase.replace_code(variant.path, marshal.dumps(code)))
        _forget_codebase()
        return Judge(Subject(self._target))

    def _swap(self, variant: Variant, text: str, stack: contextlib.ExitStack) -> bool:
        head, start, end = next(each for each in _functions(variant.path) if each[2] >= variant.end)
        old = _codes(variant.path, head + text[start:end])
        new = _codes(variant.path, head + text[start : variant.start] + variant.text + text[variant.end : end])
        functions, caches = self._live
        pairs = [
            (function, new.get(key))
            for key, code in old.items()
            for function in functions.get((variant.path, code.co_qualname, code.co_firstlineno), ())
        ]
        if not pairs or any(not code or code.co_freevars != function.__code__.co_freevars for function, code in pairs):
            return False
        for function, code in pairs:
            stack.callback(setattr, function, "__code__", function.__code__)
            function.__code__ = code or function.__code__
        for cache in caches:
            cache.cache_clear()
            stack.callback(cache.cache_clear)
        return True

    @functools.cached_property
    def _live(
        self,
    ) -> tuple[dict[tuple[str, str, int], list[FunctionType]], list[functools._lru_cache_wrapper[object]]]:
        functions: dict[tuple[str, str, int], list[FunctionType]] = {}
        caches = []
        for each in gc.get_objects():
            if type(each) is FunctionType and (path := codebase.relative(each.__code__.co_filename)):
                functions.setdefault((path, each.__code__.co_qualname, each.__code__.co_firstlineno), []).append(each)
            elif type(each) is functools._lru_cache_wrapper and codebase.file_of(each.__module__):
                caches.append(each)
        return functions, caches


def _loaded() -> list[str]:
    return [name for name in list(sys.modules) if codebase.file_of(name)]


def _forget_codebase() -> None:
    for name in _loaded():
        del sys.modules[name]


@functools.cache
def _text(path: str) -> str:
    with tokenize.open(os.path.join(codebase.root, path)) as file:
        return file.read()


@functools.cache
def _functions(path: str) -> list[tuple[str, int, int]]:
    """Each outermost function: the least text that must come before it to compile as it did, and its offsets."""
    lines = _text(path).split("\n")
    starts, found = [0, *itertools.accumulate(len(line) + 1 for line in lines)], []

    def visit(node: ast.AST, headers: list[str]) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
                first = min([child.lineno, *(each.lineno for each in child.decorator_list)])
                own = headers or ["if 1:"] * bool(child.col_offset)
                head = "\n".join([*own, *[""] * (first - len(own))])
                found.append((head, starts[first - 1], starts[child.end_lineno or first]))
            elif isinstance(child, ast.ClassDef):
                visit(
                    child,
                    [*headers, f"{lines[child.lineno - 1][: child.col_offset] * bool(headers)}class {child.name}:"],
                )
            elif not isinstance(child, ast.expr):
                visit(child, headers)

    visit(ast.parse(_text(path)), [])
    return found


@functools.lru_cache(8)
def _codes(path: str, text: str) -> dict[tuple[str, int], CodeType]:
    """By name, and by which of that name it is."""
    flags = __future__.annotations.compiler_flag * ("__future__ import annotations" in _text(path))
    pending = [compile(text, os.path.join(codebase.root, path), "exec", flags, dont_inherit=True)]
    codes, seen = {}, Counter[str]()
    while pending:
        code = pending.pop()
        seen[code.co_qualname] += 1
        codes[code.co_qualname, seen[code.co_qualname]] = code
        pending += [each for each in code.co_consts if isinstance(each, CodeType)]
    return codes
