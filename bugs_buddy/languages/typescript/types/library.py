"""The types that TypeScript itself provides."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from bugs_buddy.languages.typescript.kinds import BUILTINS, Kind, Type
from bugs_buddy.languages.typescript.types import operators, shapes
from bugs_buddy.languages.typescript.types.shapes import UnreadableError, fields_of, object_of, optional, present, union

if TYPE_CHECKING:
    from bugs_buddy.languages.typescript.types.reading import Reader

_PLAIN = {
    **dict.fromkeys(("number", "Number"), shapes.NUMBER),
    **dict.fromkeys(("string", "String"), shapes.STRING),
    **dict.fromkeys(("boolean", "Boolean"), shapes.BOOLEAN),
    **dict.fromkeys(("bigint", "BigInt"), Type("bigint")),
    **dict.fromkeys(("void", "undefined"), shapes.UNDEFINED),
    **dict.fromkeys(("object", "Object"), shapes.ANY_OBJECT),
    **dict.fromkeys(("Function", "CallableFunction"), shapes.ANY_FUNCTION),
    **{name: Type("builtin", name) for name in BUILTINS},
    "symbol": Type("builtin", "Symbol"),
    "any": shapes.ANY,
    "unknown": shapes.UNKNOWN,
    "never": shapes.NEVER,
    "null": shapes.NULL,
    "VoidFunction": Type("function", of=(shapes.UNDEFINED,)),
    "PropertyKey": union([shapes.STRING, shapes.NUMBER]),
}
_INFORMAL = {
    **dict.fromkeys(("int", "integer"), shapes.INTEGER),
    **dict.fromkeys(("float", "double"), shapes.NUMBER),
    **{name.lower(): shape for name, shape in _PLAIN.items()},
    "str": shapes.STRING,
    "bool": shapes.BOOLEAN,
    "mixed": shapes.ANY,
    "array": shapes.array_of(shapes.ANY),
}
_CONTAINERS: dict[str, Kind] = {
    **dict.fromkeys(("Array", "ReadonlyArray", "Iterable", "ArrayLike"), "array"),
    **dict.fromkeys(("Set", "ReadonlySet"), "set"),
    **dict.fromkeys(("Map", "ReadonlyMap"), "map"),
    **dict.fromkeys(("Promise", "PromiseLike"), "promise"),
}
WIDER_THAN_ARRAYS = ("Iterable", "ArrayLike")
"""An array stands for them, with their name as its `text`."""
_CASES: dict[str, Callable[[str], str]] = {
    "Uppercase": str.upper,
    "Lowercase": str.lower,
    "Capitalize": lambda text: text[:1].upper() + text[1:],
    "Uncapitalize": lambda text: text[:1].lower() + text[1:],
}


def type_of(reader: Reader, name: str, arguments: Sequence[Type], *, is_lenient: bool) -> Type | None:
    first, second = (*arguments, shapes.ANY, shapes.ANY)[:2]
    if name == "Record" or (name in ("Object", "object") and arguments):
        return operators.record(reader, *((first, second) if len(arguments) != 1 else (shapes.STRING, first)))
    if kind := _CONTAINERS.get(name.capitalize() if is_lenient and name.islower() else name):
        return Type(kind, name * (name in WIDER_THAN_ARRAYS), (first, second) if kind == "map" else (first,))
    if arguments and (shape := _utility(reader, name, first, second)):
        return shape
    return _PLAIN.get(name) or (_INFORMAL.get(name.lower()) if is_lenient else None)


def awaited(reader: Reader, shape: Type, depth: int = 0) -> Type:
    every = shapes.choices(shape)
    if depth > 8 or not any(each.kind == "promise" for each in every):
        return shape
    return union(awaited(reader, each.of[0], depth + 1) if each.kind == "promise" else each for each in every)


def _utility(reader: Reader, name: str, first: Type, second: Type) -> Type | None:
    choices = reader.ledger.choices
    match name:
        case "Readonly" | "NoInfer":
            return first
        case "Awaited":
            return awaited(reader, reader.ledger.resolved(first))
        case "NonNullable" if first.kind == "any":
            return union([shapes.STRING, shapes.NUMBER, shapes.BOOLEAN, shapes.ANY_OBJECT])
        case "NonNullable":
            return union(each for each in choices(first) if each not in (shapes.NULL, shapes.UNDEFINED))
        case "Exclude" | "Extract":
            keeps = name == "Extract"
            return union(each for each in choices(first) if operators.is_assignable(reader, each, second) == keeps)
        case "Partial" | "Required":
            return union(_with_fields(reader, each, are_optional=name == "Partial") for each in choices(first))
        case "Pick" | "Omit":
            return _selected(reader, first, second, keeps=name == "Pick")
        case "ReturnType":
            function = reader.ledger.resolved(first)
            source = reader.source_of(function)
            if source is None or source[0].child_by_field_name("return_type") is None:
                raise UnreadableError
            return function.of[0]
        case _ if name in _CASES:
            return union(shapes.string_literal(_CASES[name](operators.key_text(reader, e))) for e in choices(first))
    return None


def _with_fields(reader: Reader, shape: Type, *, are_optional: bool) -> Type:
    shape = operators.structure(reader, shape)
    if shape.kind in ("object", "tuple"):
        items = (
            optional(each)
            if are_optional
            else operators.without_undefined(each.of[0])
            if each.kind == "optional"
            else each
            for each in shape.of
        )
        return Type(shape.kind, of=tuple(items), keys=shape.keys)
    if shape.kind == "unsupported":
        raise UnreadableError
    return shapes.ANY_OBJECT if shape.kind == "any" else shape


def _selected(reader: Reader, shape: Type, keys: Type, *, keeps: bool) -> Type:
    """Of a union, only the fields that its members share."""
    names = [operators.key_text(reader, each) for each in reader.ledger.choices(keys)]
    every = [operators.structure(reader, each) for each in reader.ledger.choices(shape)]
    if len(every) == 1 and every[0].kind == "record":
        return object_of(dict.fromkeys(names, every[0].of[1])) if keeps else every[0]
    if not every or any(each.kind != "object" for each in every):
        raise UnreadableError
    tables, fields = [fields_of(each) for each in every], dict[str, Type]()
    for key in tables[0]:
        if (key in names) == keeps and all(key in each for each in tables):
            is_optional = any(each[key].kind == "optional" for each in tables)
            fields[key] = optional(union(present(each[key]) for each in tables), is_optional)
    if keeps and set(names) - set(fields):
        raise UnreadableError
    return object_of(fields)
