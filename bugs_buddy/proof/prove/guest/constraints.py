"""Reads the constraints in `Annotated` metadata and in a field's declaration.

They are known by their attributes, which annotated-types, pydantic, msgspec, attrs and Typer mostly name alike. So none
of those libraries is imported, and a project's own `Range(min=1, max=9)` is understood too.
"""

from __future__ import annotations

import enum
import functools
import inspect
import operator
import re
import sys
from collections.abc import Callable, Iterator
from typing import Annotated, Any

from ....sandbox.guest import codebase

Constraint = tuple[str, Any]
"""A key of `_TESTS`, and its limit."""
_TESTS: dict[str, Callable[[Any, Any], Any]] = {
    **{name: getattr(operator, name) for name in ("gt", "ge", "lt", "le")},
    "multiple_of": lambda value, step: value % step == 0 or (type(value) is float and (value / step).is_integer()),
    "min_length": lambda value, least: len(value) >= least,
    "max_length": lambda value, most: len(value) <= most,
    "pattern": lambda value, pattern: re.search(pattern, value),
    "options": lambda value, options: value in options,
    "uuid_version": lambda value, version: value.version == version,
    "tz": lambda value, zone: bool(value.tzinfo) is bool(zone) if zone in (False, True, ...) else _is_in(value, zone),
    "predicate": lambda value, holds: holds(value),
    "unknown": lambda value, metadata: False,
}
_SYNONYMS = {"min": "ge", "min_value": "ge", "max": "le", "max_value": "le", "is_valid": "predicate"}
_COMPARISONS = {">": "gt", ">=": "ge", "<": "lt", "<=": "le"}


def is_met(constraint: Constraint, value: Any) -> bool:
    try:
        return bool(_TESTS[constraint[0]](value, constraint[1]))
    except Exception:  # It is how validators refuse.
        return False


def constraints_in(metadata: Any, origin: Any) -> Iterator[Constraint]:
    """Yields what one piece of metadata asks of a value of the class `origin`."""
    kind = type(metadata).__name__
    for part in _parts_of(metadata):
        yield from constraints_in(part, origin)
    if inspect.isfunction(metadata) and metadata.__code__.co_argcount == 1:
        yield "predicate", lambda value: metadata(value) is not False
    elif isinstance(metadata, slice):
        yield from (("min_length", metadata.start or 0), ("max_length", (metadata.stop or sys.maxsize) - 1))
    elif kind == "_NumberValidator":
        yield _COMPARISONS[metadata.compare_op], metadata.bound
    elif kind in ("Predicate", "Timezone"):
        yield ("predicate", metadata.func) if kind == "Predicate" else ("tz", metadata.tz or False)
    elif not isinstance(metadata, type) and kind != "Discriminator":
        limits = {_SYNONYMS.get(name, name): getattr(metadata, name) for name in _limits_of(metadata)}
        yield from limits.items()
        if hasattr(metadata, "__get_pydantic_core_schema__") or type(metadata).__module__.startswith("pydantic."):
            yield from [] if hasattr(metadata, "metadata") else [("predicate", kept_by_pydantic(origin, metadata))]
        elif not (limits or _parts_of(metadata)) and _may_constrain(metadata):
            yield "unknown", metadata


def kept_by_pydantic(origin: Any, *metadata: Any) -> Callable[[Any], bool]:
    """Returns a test of whether pydantic accepts a value, and leaves it as it is."""

    @functools.cache
    def adapter() -> Any:
        is_plain = isinstance(origin, type) and origin.__module__ in sys.stdlib_module_names
        hint = Annotated[(origin if is_plain else Any, *metadata)] if metadata else origin
        return sys.modules["pydantic"].TypeAdapter(hint)

    return lambda value: adapter().validate_python(value) == value


def _limits_of(metadata: Any) -> list[str]:
    return [name for name in (*_TESTS, *_SYNONYMS) if getattr(metadata, name, None) is not None]


def _parts_of(metadata: Any) -> list[Any]:
    """Returns what a group holds: pydantic's `Field`, attrs' `and_` and `optional`, or an annotated-types group."""
    if getattr(metadata, "__is_annotated_types_grouped_metadata__", False):
        return list(metadata)
    if type(metadata).__name__ == "_OptionalValidator":
        return [metadata.validator]
    parts = getattr(metadata, "metadata", None) or getattr(metadata, "_validators", None)
    return list(parts) if isinstance(parts, list | tuple) else []


def _may_constrain(metadata: Any) -> bool:
    """Whether it looks like a limit that we cannot read: a Hypothesis strategy, or an own class that holds numbers."""
    cls: Any = type(metadata)
    if codebase.defines(cls) and not isinstance(metadata, enum.Enum):
        held = (getattr(metadata, name, None) for name in dir(metadata) if not name.startswith("__"))
        return callable(metadata) or any(type(each) in (int, float) for each in held)
    return bool(cls.__module__.startswith("hypothesis."))


def _is_in(moment: Any, zone: Any) -> bool:
    return str(moment.tzinfo) == str(zone)
