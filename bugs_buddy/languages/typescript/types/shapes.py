"""Common types, and ways to build and take apart a type that need no names looked up."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping

import pyjson5

from bugs_buddy.core.errors import shortened
from bugs_buddy.languages.typescript.kinds import Type

_LONGEST_NAME = 200
ANY, UNKNOWN, UNTYPED = Type("any", "any"), Type("any", "unknown"), Type("untyped")
NUMBER, INTEGER, STRING = Type("number"), Type("number", "integer"), Type("string")
NULL, UNDEFINED = Type("literal", "null"), Type("literal", "undefined")
BOOLEAN = Type("union", of=(Type("literal", "true"), Type("literal", "false")))
NEVER = Type("unsupported", "never")
LEFT_OUT = Type("optional", of=(UNDEFINED,))
ANY_OBJECT = Type("record", of=(STRING, UNKNOWN))
ANY_FUNCTION = Type("function", of=(ANY,))


class UnreadableError(Exception):
    """The type being read is `unsupported`."""


def unsupported(text: str) -> Type:
    return Type("unsupported", shortened(" ".join(text.split()), _LONGEST_NAME))


def array_of(item: Type) -> Type:
    return Type("array", of=(item,))


def object_of(fields: Mapping[str, Type]) -> Type:
    return Type("object", of=tuple(fields.values()), keys=tuple(fields))


def fields_of(shape: Type) -> dict[str, Type]:
    return dict(zip(shape.keys, shape.of, strict=True))


def optional(inner: Type, is_optional: bool = True) -> Type:
    return Type("optional", of=(inner,)) if is_optional and inner.kind != "optional" else inner


def present(shape: Type) -> Type:
    return shape.of[0] if shape.kind == "optional" else shape


def choices(shape: Type) -> tuple[Type, ...]:
    return shape.of if shape.kind == "union" else () if shape == NEVER else (shape,)


def union(shapes: Iterable[Type]) -> Type:
    distinct = tuple(dict.fromkeys(each for shape in shapes for each in choices(shape)))
    return Type("union", of=distinct) if len(distinct) > 1 else next(iter(distinct), NEVER)


def within(shape: Type) -> Iterator[Type]:
    pending = [shape]
    while pending:
        yield (each := pending.pop())
        pending += each.of


def can_be_made(shape: Type) -> bool:
    """As far as shows without following a `named`."""
    if shape.kind == "union":
        return any(map(can_be_made, shape.of))
    return shape.kind == "optional" or (shape.kind != "unsupported" and all(map(can_be_made, shape.of)))


def string_literal(value: str) -> Type:
    return Type("literal", json.dumps(value, ensure_ascii=not value.isprintable()))


def decoded(source: str) -> str:
    """The value of a string or of a template without substitutions."""
    if source.startswith("`"):
        source = '"' + source[1:-1].replace('\\"', '"').replace('"', '\\"').replace("\n", "\\n") + '"'
    if "\\u{" in source:
        raise UnreadableError
    try:
        return str(pyjson5.decode(source))
    except pyjson5.Json5Exception:
        raise UnreadableError from None
