"""A function's signature, reduced to what making inputs needs. `sandbox/script_guest/messages.ts` mirrors it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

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


@dataclass(frozen=True)
class Type:
    kind: Kind
    text: str = ""
    of: tuple[Type, ...] = ()
    keys: tuple[str, ...] = ()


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
    """With any promise taken off. `any` if it is not declared."""
    receiver: Type | None = None
    """For a method, how to build its object: an `instance`, or a `literal` such as `Money.zero()`."""
    methods: list[Method] = field(default_factory=list)
    """The receiver's public methods, its own included, which can be called on it first."""
    definitions: dict[str, Type] = field(default_factory=dict)
    names: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each enum or class that some `text` begins with: the file that declares it, and its name there."""
