"""Reads type hints: those in the code, those that a user states, and those that examples suggest."""

from __future__ import annotations

import ast
import collections
import datetime
import decimal
import fractions
import functools
import inspect
import operator
import pathlib
import types
import typing
import uuid
from collections.abc import Iterable
from typing import Any

from ....languages.python.guest.signatures import annotations_of
from .messages import RequestError

UNIONS = (typing.Union, types.UnionType)
_MODULES = (typing, collections, datetime, decimal, fractions, pathlib, uuid)


def hints_of(owner: Any) -> dict[str, Any]:
    """Returns each annotation that can be resolved, and skips those that cannot."""
    try:
        return typing.get_type_hints(owner)
    except Exception:
        scope = getattr(inspect.unwrap(owner), "__globals__", None) or vars(inspect.getmodule(owner) or typing)
        hints = {}
        for name, hint in annotations_of(owner).items():
            try:
                hints[name] = type_named(hint, scope) if isinstance(hint, str) else hint
            except RequestError:
                continue
        return hints


@functools.cache
def _well_known() -> dict[str, Any]:
    """Returns the names that annotations often use without importing them at run time."""
    public = {name: getattr(module, name) for module in _MODULES for name in getattr(module, "__all__", dir(module))}
    return {module.__name__: module for module in _MODULES} | {k: v for k, v in public.items() if k != "datetime"}


def type_named(text: str, names: dict[str, Any]) -> Any:
    advice = "Write it as an annotation, such as list[int], with names that the function's module has."
    try:
        tree = ast.parse(text.strip(), mode="eval")
        scope = {**_well_known(), **names}
        attributes = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id == "datetime":  # A module, and a class in it.
                scope["datetime"] = datetime if id(node) in attributes else datetime.datetime
        hint = eval(compile(tree, "<type>", "eval"), scope)
    except Exception as error:
        raise RequestError(f"The type `{text}` is not known: {getattr(error, 'msg', error)}. {advice}") from None
    if not (hint is None or isinstance(hint, type) or typing.get_origin(hint) or type(hint).__module__ == "typing"):
        raise RequestError(f"`{text}` is not a type. {advice}")
    return type(None) if hint is None else hint


def is_of_type(value: Any, hint: Any) -> bool:
    """Checks only the outermost type. A hint that is not understood always passes."""
    origin = typing.get_origin(hint) or hint
    if origin in UNIONS:
        return any(is_of_type(value, member) for member in typing.get_args(hint))
    if hint is float or hint is complex:
        return isinstance(value, int | float | hint)
    if origin in (type(None), bool, int, str, bytes, list, tuple, dict, set):
        return value is NotImplemented or isinstance(value, origin)
    is_own_class = isinstance(origin, type) and hasattr(origin, "__dataclass_fields__")
    return value is not None or not is_own_class


def hint_from(examples: Iterable[Any]) -> Any:
    """Returns the type that plain values have in common, or None if there is none to go by."""
    by_kind: dict[type, list[Any]] = {}
    for value in examples:
        by_kind.setdefault(type(value), []).append(value)
    hints: list[Any] = [kind for kind in by_kind if kind in (bool, int, float, str, bytes)]
    if list in by_kind and (item := hint_from(each for value in by_kind[list] for each in value)):
        hints.append(types.GenericAlias(list, item))
    return functools.reduce(operator.or_, hints) if hints else None
