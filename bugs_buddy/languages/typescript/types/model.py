"""The model of a function's signature, reduced to what generating inputs needs.

`proof/typescript/guest/messages.ts` declares the same classes for the sandbox.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from bugs_buddy.core.errors import shortened
from bugs_buddy.languages import lenient_json

Kind = Literal[
    "any",  # Declared as any, unknown or a free type parameter, which `text` says.
    "untyped",  # Nothing is declared, and nothing can be told from the code.
    "number",
    "bigint",
    "string",
    "literal",  # `text` is its source: "a", 3, true, null, undefined, Colour.Red. A boolean is a union of two.
    "template",  # A string made of `of`, joined.
    "union",
    "array",  # Of `of[0]`, as are the next two.
    "set",
    "promise",
    "map",  # From `of[0]` to `of[1]`, as is the next.
    "record",
    "tuple",
    "object",  # `keys[i]` holds `of[i]`.
    "optional",  # `of[0]`, as a field, item or parameter that can be left out.
    "function",  # It returns `of[0]`.
    "instance",  # `new text(...of)`, where `text` is a class of the project.
    "builtin",  # `text` is one of BUILTINS.
    "named",  # `text` is a key of Signature.definitions. This is how a type refers to itself.
    "unsupported",  # `text` is the type as it was written.
]
BUILTINS = ("Date", "RegExp", "Error", "URL", "URLSearchParams", "Uint8Array", "Buffer", "ArrayBuffer", "Symbol")
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Type:
    """A TypeScript type. The comments in `Kind` say what the other fields hold for each kind."""

    kind: Kind
    text: str = ""
    of: tuple[Type, ...] = ()
    keys: tuple[str, ...] = ()

    @property
    def required(self) -> Type:
        """The type without its `optional` wrapper, if it has one."""
        return self.of[0] if self.kind == "optional" else self

    @property
    def alternatives(self) -> tuple[Type, ...]:
        """The members of a union. Any other type has only itself, and `never` has none."""
        if self.kind == "union":
            return self.of
        return () if self == NEVER else (self,)

    @property
    def fields(self) -> dict[str, Type]:
        """The fields of an object type. Other types have none."""
        return dict(zip(self.keys, self.of, strict=True)) if self.kind == "object" else {}

    @property
    def can_be_generated(self) -> bool:
        """Whether a value can be made, as far as can be seen without following a `named` type."""
        inner = (each.can_be_generated for each in self.of)
        if self.kind == "union":
            return any(inner)
        return self.kind == "optional" or (self.kind != "unsupported" and all(inner))

    def walk(self) -> Iterator[Type]:
        """Yields the type and every type inside it."""
        pending = [self]
        while pending:
            yield (each := pending.pop())
            pending += each.of


@dataclass(frozen=True)
class Parameter:
    name: str
    """`arg0`, `arg1` and so on for a pattern."""
    type: Type
    """An `optional` if it has a `?` or a default, and an `array` if it is the rest."""
    pattern: str = ""
    """The source of a destructuring pattern, without types, so that conditions can use the names in it."""
    default: str = ""
    is_rest: bool = False
    is_guessed: bool = False
    """Its type was inferred from its use or its name, and may be wrong."""


@dataclass(frozen=True)
class Method:
    name: str
    parameters: tuple[Type, ...]


@dataclass
class Signature:
    parameters: list[Parameter]
    returns: Type
    """The result's type with any promise unwrapped, or `any` if none is declared."""
    receiver: Type | None = None
    """For a method, how to build its object: an `instance`, or a `literal` such as `Money.zero()`."""
    methods: list[Method] = field(default_factory=list)
    """The receiver's public methods, its own included, which can be called on it first."""
    definitions: dict[str, Type] = field(default_factory=dict)
    names: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each enum or class that some `text` begins with, the file that declares it and its name there."""


ANY, UNKNOWN, UNTYPED = Type("any", "any"), Type("any", "unknown"), Type("untyped")
NUMBER, INTEGER, BIGINT, STRING = Type("number"), Type("number", "integer"), Type("bigint"), Type("string")
NULL, UNDEFINED = Type("literal", "null"), Type("literal", "undefined")
BOOLEAN = Type("union", of=(Type("literal", "true"), Type("literal", "false")))
NEVER = Type("unsupported", "never")
LEFT_OUT = Type("optional", of=(UNDEFINED,))
EMPTY_OBJECT = Type("object")
ANY_OBJECT = Type("record", of=(STRING, UNKNOWN))
ANY_FUNCTION = Type("function", of=(ANY,))


class UnreadableError(Exception):
    """Raised to give up on the type being read, which then becomes `unsupported`."""


def unsupported(text: str) -> Type:
    return Type("unsupported", shortened(" ".join(text.split()), _LONGEST_NAME))


def array_of(item: Type) -> Type:
    return Type("array", of=(item,))


def object_of(fields: Mapping[str, Type]) -> Type:
    return Type("object", of=tuple(fields.values()), keys=tuple(fields))


def optional(inner: Type, is_optional: bool = True) -> Type:
    return Type("optional", of=(inner,)) if is_optional and inner.kind != "optional" else inner


def union(shapes: Iterable[Type]) -> Type:
    distinct = tuple(dict.fromkeys(each for shape in shapes for each in shape.alternatives))
    return Type("union", of=distinct) if len(distinct) > 1 else next(iter(distinct), NEVER)


def string_literal(value: str) -> Type:
    return Type("literal", json.dumps(value, ensure_ascii=not value.isprintable()))


def decoded(source: str) -> str:
    """Returns the value of a string literal, or of a template without substitutions."""
    if source.startswith("`"):
        source = '"' + source[1:-1].replace('\\"', '"').replace('"', '\\"').replace("\n", "\\n") + '"'
    if "\\u{" in source:
        raise UnreadableError
    try:
        return str(lenient_json.loads(source))
    except ValueError:
        raise UnreadableError from None
