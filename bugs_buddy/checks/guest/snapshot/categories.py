"""Decides how the values of a class are read."""

from __future__ import annotations

import functools
import io
import types
from collections.abc import Callable, Iterator, Mapping, Sequence, Set, Sized, ValuesView
from typing import Any, Literal

from ....sandbox.guest import codebase
from .external import special_reader
from .leaves import leaf_reader

Category = Literal[
    "sequence", "set", "mapping", "collection", "iterator", "object", "outside", "scalar", "exception", "function"
]
COLLECTIONS = (Mapping, Sequence, Set)
BUILT_IN: dict[type, Category] = {list: "sequence", tuple: "sequence", dict: "mapping", set: "set", frozenset: "set"}
_FUNCTIONS = (
    *(types.FunctionType, types.MethodType, types.BuiltinFunctionType, types.MethodDescriptorType),
    *(types.WrapperDescriptorType, types.MethodWrapperType, functools.partial, functools._lru_cache_wrapper),
)


@functools.cache
def classify(kind: type) -> tuple[Callable[[Any], Any] | None, Category]:
    """Returns the function that reads the class if its values hold no others, and the class's category."""
    return leaf_reader(kind), _category_of(kind)


def _category_of(kind: Any) -> Category:
    if kind in BUILT_IN:
        return BUILT_IN[kind]
    if issubclass(kind, BaseException):
        return "exception"
    if issubclass(kind, Iterator) and not issubclass(kind, io.IOBase):
        return "iterator"
    if codebase.defines(kind):
        return "object"
    if issubclass(kind, _FUNCTIONS):
        return "function"
    if hasattr(kind, "__array_interface__") and hasattr(kind, "tolist") and not issubclass(kind, Sized):
        return "scalar"
    if issubclass(kind, (*COLLECTIONS, ValuesView)) and not special_reader(kind):
        return "collection"
    return "outside"
