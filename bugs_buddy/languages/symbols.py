"""Defines what the reader of each language finds in a file, and the nodes and edges of a call graph."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from tree_sitter import Node

from bugs_buddy.languages.parsing import SyntaxFault

Place = tuple[int, int]
"""A row, and a byte offset in that row's UTF-8. Both count from 0."""


@dataclass(frozen=True, slots=True)
class Definition:
    name: str
    """The qualified name: `f`, `Class.f` or `outer.inner`."""
    kind: Literal["function", "class"]
    first: int
    """The line of its first decorator, if it has any."""
    last: int
    decorators: tuple[str, ...] = ()
    bases: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class CallSite:
    scope: str
    """The name of the enclosing definition. It is empty at the top level."""
    callee: str
    """A dotted name. A receiver that is not a name shows as `?`, and a call in it as `()`."""
    line: int
    text: str
    at: Place = field(default=(0, 0), compare=False)
    """Where the last name of `callee` begins."""
    is_passed: bool = False
    """The name is only passed as an argument, which counts as a call if it names a function."""


@dataclass(frozen=True, slots=True)
class Import:
    """A name that a Python import binds in `scope`, and the dotted name that it stands for."""

    scope: str
    name: str
    target: str
    line: int


@dataclass
class Symbols:
    definitions: dict[str, Definition] = field(default_factory=dict)
    imports: dict[str, str] = field(default_factory=dict)
    """Maps each imported name to the dotted name of its last import. A relative import keeps its dots."""
    all_imports: list[Import] = field(default_factory=list)
    star_imports: list[str] = field(default_factory=list)
    calls: list[CallSite] = field(default_factory=list)
    types: dict[tuple[str, str], str] = field(default_factory=dict)
    """Maps a scope and a variable to the class that it was annotated with or built from. `self.x` is in its class."""
    faults: list[SyntaxFault] = field(default_factory=list)
    named_at: dict[Place, str] = field(default_factory=dict)
    """Maps the place where each definition is named, in overloads too, to its qualified name."""


@dataclass(frozen=True, order=True, slots=True)
class Symbol:
    path: str
    name: str
    """The qualified name of a definition. It is empty for the module itself."""


@dataclass(frozen=True, slots=True)
class Edge:
    caller: Symbol
    callee: Symbol
    site: CallSite
    certain: bool
    """False if the receiver's class is unknown, so that only the method's name matched."""


def place_of(node: Node) -> Place:
    row, offset = node.start_point
    return row, offset
