"""Evaluates hints that are given as text, as a type checker would read them, and infers hints from examples."""

from __future__ import annotations
import __future__

import ast
import builtins
import collections
import contextlib
import datetime
import decimal
import fractions
import functools
import operator
import pathlib
import re
import symtable
import sys
import types
import typing
import uuid
from collections.abc import Iterable
from typing import Any

from ....sandbox.guest import codebase
from ....sandbox.guest.tracer import untraced
from .messages import RequestError

Names = dict[str, Any]
_MODULES = (typing, collections, datetime, decimal, fractions, pathlib, uuid)
_FOR_CHECKERS = re.compile(r"(\w+\.)?(TYPE_CHECKING|MYPY)( or .*)?|False")


def evaluated(text: str, names: Names) -> Any:
    """Evaluates a hint among a module's names. Any error passes to the caller."""
    tree = ast.parse(f"({text}\n)", mode="eval")
    scope = {node.id: lookup(node.id, names) for node in _free_names(tree)}
    attributes = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    for node in _free_names(tree):
        if node.id == "datetime":  # A module, and a class in it.
            scope["datetime"] = datetime if id(node) in attributes else datetime.datetime
    return eval(compile(tree, "<type>", "eval"), scope)


def lookup(name: str, names: Names, defining: tuple[ast.stmt, ...] = ()) -> Any:
    """Finds what a name means to a type checker. Of the code under `if TYPE_CHECKING:`, it runs only what it needs."""
    is_placeholder = name not in vars(builtins) and any(names.get(name) is each for each in (None, Any, object))
    for statement in _for_checkers(names.get("__file__")) if is_placeholder else ():
        if statement not in defining and name in _bound_by(statement):
            scope = dict(names)
            for node in _free_names(statement):
                with contextlib.suppress(Exception):  # The statement may not need it, or may define it itself.
                    scope[node.id] = lookup(node.id, names, (*defining, statement))
            with untraced():
                exec(
                    compile(ast.Module([statement], []), "<type>", "exec", __future__.annotations.compiler_flag), scope
                )
            return scope[name]
    for known in (names, vars(builtins)):
        if name in known:
            return known[name]
    # An alias that was imported may quote a name that only its own module has.
    modules = [vars(sys.modules[each]) for each in list(sys.modules) if codebase.file_of(each)]
    found = list({id(each[name]): each[name] for each in modules if name in each}.values())
    if len(found) != 1 and name not in _well_known():
        raise NameError(f"name {name!r} is not defined")
    return found[0] if len(found) == 1 else _well_known()[name]


@functools.cache
def _for_checkers(filename: str | None) -> list[ast.stmt]:
    """Returns a file's statements that only a type checker reads."""
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        blocks = [
            each for each in ast.parse(pathlib.Path(filename or "").read_bytes()).body if isinstance(each, ast.If)
        ]
        return [line for each in blocks if _FOR_CHECKERS.fullmatch(ast.unparse(each.test)) for line in each.body]
    return []


@functools.cache
def _bound_by(statement: ast.stmt) -> list[str]:
    symbols = symtable.symtable(ast.unparse(statement), "<type>", "exec").get_symbols()
    return [each.get_name() for each in symbols if each.is_assigned() or each.is_imported()]


def _free_names(tree: ast.AST) -> list[ast.Name]:
    own = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    return [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id not in own]


@functools.cache
def _well_known() -> Names:
    """Returns the names that hints often use without importing them."""
    public = {name: getattr(module, name) for module in _MODULES for name in getattr(module, "__all__", dir(module))}
    return public | {module.__name__: module for module in _MODULES}


def stated_hint(text: str, names: Names) -> Any:
    """Evaluates a type that a user has stated."""
    advice = "Write it as an annotation, such as list[int], with names that the function's module has."
    try:
        hint = evaluated(text, names)
    except Exception as error:
        raise RequestError(f"The type `{text}` is not known: {getattr(error, 'msg', error)}. {advice}") from None
    if not (hint is None or isinstance(hint, type) or typing.get_origin(hint) or "typing" in type(hint).__module__):
        raise RequestError(f"`{text}` is not a type. {advice}")
    return hint


def hint_from(examples: Iterable[Any]) -> Any:
    """Returns the type that plain values have in common, or None if there is none to go by."""
    by_kind: dict[type, list[Any]] = {}
    for value in examples:
        by_kind.setdefault(type(value), []).append(value)
    hints: list[Any] = [kind for kind in by_kind if kind in (bool, int, float, str, bytes)]
    if list in by_kind and (item := hint_from(each for value in by_kind[list] for each in value)):
        hints.append(types.GenericAlias(list, item))
    return functools.reduce(operator.or_, hints) if hints else None
