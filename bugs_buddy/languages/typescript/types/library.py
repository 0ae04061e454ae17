"""Reads the types that TypeScript itself provides: primitives, collections and utility types such as `Pick`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from bugs_buddy.languages.typescript.syntax import field
from bugs_buddy.languages.typescript.types import model
from bugs_buddy.languages.typescript.types.model import (
    BUILTINS,
    Kind,
    Type,
    UnreadableError,
    array_of,
    object_of,
    optional,
    string_literal,
    union,
)
from bugs_buddy.languages.typescript.types.operators import (
    is_assignable,
    key_text,
    record,
    structure,
    without_undefined,
)
from bugs_buddy.languages.typescript.types.reader import Reader

_PLAIN = {
    **dict.fromkeys(("number", "Number"), model.NUMBER),
    **dict.fromkeys(("string", "String"), model.STRING),
    **dict.fromkeys(("boolean", "Boolean"), model.BOOLEAN),
    **dict.fromkeys(("bigint", "BigInt"), model.BIGINT),
    **dict.fromkeys(("void", "undefined"), model.UNDEFINED),
    **dict.fromkeys(("object", "Object"), model.ANY_OBJECT),
    **dict.fromkeys(("Function", "CallableFunction"), model.ANY_FUNCTION),
    **{name: Type("builtin", name) for name in BUILTINS},
    "symbol": Type("builtin", "Symbol"),
    "any": model.ANY,
    "unknown": model.UNKNOWN,
    "never": model.NEVER,
    "null": model.NULL,
    "VoidFunction": Type("function", of=(model.UNDEFINED,)),
    "PropertyKey": union([model.STRING, model.NUMBER]),
}
_INFORMAL = {
    **dict.fromkeys(("int", "integer"), model.INTEGER),
    **dict.fromkeys(("float", "double"), model.NUMBER),
    **{name.lower(): shape for name, shape in _PLAIN.items()},
    "str": model.STRING,
    "bool": model.BOOLEAN,
    "mixed": model.ANY,
    "array": array_of(model.ANY),
}
_CONTAINERS: dict[str, Kind] = {
    **dict.fromkeys(("Array", "ReadonlyArray", "Iterable", "ArrayLike"), "array"),
    **dict.fromkeys(("Set", "ReadonlySet"), "set"),
    **dict.fromkeys(("Map", "ReadonlyMap"), "map"),
    **dict.fromkeys(("Promise", "PromiseLike"), "promise"),
}
WIDER_THAN_ARRAYS = ("Iterable", "ArrayLike")
"""These are read as an array, with their own name as its `text`."""
_CASES: dict[str, Callable[[str], str]] = {
    "Uppercase": str.upper,
    "Lowercase": str.lower,
    "Capitalize": lambda text: text[:1].upper() + text[1:],
    "Uncapitalize": lambda text: text[:1].lower() + text[1:],
}


def library_type(reader: Reader, name: str, arguments: Sequence[Type], *, is_lenient: bool) -> Type | None:
    """Returns None if TypeScript has no type of that name that is supported."""
    first, second = (*arguments, model.ANY, model.ANY)[:2]
    if name == "Record" or (name in ("Object", "object") and arguments):
        return record(reader, *((first, second) if len(arguments) != 1 else (model.STRING, first)))
    if kind := _CONTAINERS.get(name.capitalize() if is_lenient and name.islower() else name):
        return Type(kind, name if name in WIDER_THAN_ARRAYS else "", (first, second) if kind == "map" else (first,))
    if arguments and (shape := _utility(reader, name, first, second)):
        return shape
    return _PLAIN.get(name) or (_INFORMAL.get(name.lower()) if is_lenient else None)


def awaited(shape: Type, depth: int = 0) -> Type:
    every = shape.alternatives
    if depth > 8 or not any(each.kind == "promise" for each in every):
        return shape
    return union(awaited(each.of[0], depth + 1) if each.kind == "promise" else each for each in every)


def _utility(reader: Reader, name: str, first: Type, second: Type) -> Type | None:
    alternatives = reader.table.alternatives
    match name:
        case "Readonly" | "NoInfer":
            return first
        case "Awaited":
            return awaited(reader.table.resolved(first))
        case "NonNullable" if first.kind == "any":
            return union([model.STRING, model.NUMBER, model.BOOLEAN, model.ANY_OBJECT])
        case "NonNullable":
            return union(each for each in alternatives(first) if each not in (model.NULL, model.UNDEFINED))
        case "Exclude" | "Extract":
            keeps = name == "Extract"
            return union(each for each in alternatives(first) if is_assignable(reader, each, second) == keeps)
        case "Partial" | "Required":
            return union(_with_fields(reader, each, are_optional=name == "Partial") for each in alternatives(first))
        case "Pick" | "Omit":
            return _selected(reader, first, second, keeps=name == "Pick")
        case "ReturnType":
            function = reader.table.resolved(first)
            source = reader.source_of(function)
            if source is None or field(source[0], "return_type") is None:
                raise UnreadableError
            return function.of[0]
        case _ if name in _CASES:
            return union(string_literal(_CASES[name](key_text(reader, e))) for e in alternatives(first))
    return None


def _with_fields(reader: Reader, shape: Type, *, are_optional: bool) -> Type:
    shape = structure(reader, shape)
    if shape.kind in ("object", "tuple"):
        return replace(shape, of=tuple(map(optional if are_optional else _as_required, shape.of)))
    if shape.kind == "unsupported":
        raise UnreadableError
    return model.ANY_OBJECT if shape.kind == "any" else shape


def _selected(reader: Reader, shape: Type, keys: Type, *, keeps: bool) -> Type:
    """Evaluates `Pick` or `Omit`. A union has only the fields that all of its members share."""
    names = [key_text(reader, each) for each in reader.table.alternatives(keys)]
    every = [structure(reader, each) for each in reader.table.alternatives(shape)]
    if len(every) == 1 and every[0].kind == "record":
        return object_of(dict.fromkeys(names, every[0].of[1])) if keeps else every[0]
    if not every or any(each.kind != "object" for each in every):
        raise UnreadableError
    tables, fields = [each.fields for each in every], dict[str, Type]()
    for key in tables[0]:
        if (key in names) == keeps and all(key in each for each in tables):
            is_optional = any(each[key].kind == "optional" for each in tables)
            fields[key] = optional(union(each[key].required for each in tables), is_optional)
    if keeps and set(names) - set(fields):
        raise UnreadableError
    return object_of(fields)


def _as_required(shape: Type) -> Type:
    return without_undefined(shape.required) if shape.kind == "optional" else shape
