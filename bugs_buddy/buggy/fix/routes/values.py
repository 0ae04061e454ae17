"""What an expression stands for, as far as reading can tell. None of the project's code is run."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import ClassVar

from tree_sitter import Node

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.parsing import first_line, text_of
from bugs_buddy.languages.typescript.syntax import parts

UNKNOWN = "…"
"""Stands in a path for text that only running the code would tell."""
LIKE_A_ROUTER = re.compile(r"(app|application|router|routes?|api|server|bp|blueprint)$", re.I)


@dataclass(frozen=True)
class Value:
    """An expression or a definition."""

    path: str
    node: Node
    bound: tuple[tuple[str, Value], ...] = ()
    """The variables of a loop around it in one turn, and its function's parameters in one call."""

    @property
    def kind(self) -> str:
        return self.node.type

    @property
    def code(self) -> str:
        return text_of(self.node)

    @property
    def line(self) -> int:
        return first_line(self.node)

    @property
    def parts(self) -> list[Value]:
        return [replace(self, node=each) for each in parts(self.node)]

    def field(self, name: str) -> Value | None:
        node = self.node.child_by_field_name(name)
        return node and replace(self, node=node)

    def code_of(self, name: str) -> str:
        return text_of(self.node.child_by_field_name(name))

    def around(self) -> Iterator[Value]:
        """What encloses it, the nearest first."""
        node = self.node
        while (parent := node.parent) is not None:
            yield replace(self, node=(node := parent))


class Tracer(ABC):
    """Follows one language's names through assignments, imports and returns."""

    functions: ClassVar[frozenset[str]]
    classes: ClassVar[frozenset[str]]
    names: ClassVar[frozenset[str]]
    """The kinds of node that only refer to something else."""
    lists: ClassVar[frozenset[str]]
    spreads: ClassVar[frozenset[str]]

    def __init__(self, workspace: Workspace, paths: list[str]) -> None:
        self.workspace, self.paths = workspace, paths
        self.module, self.nodes = cache(self._module), cache(self._nodes)
        self._known: dict[Value, Value | None] = {}

    @abstractmethod
    def _module(self, path: str) -> Value: ...

    @abstractmethod
    def _nodes(self, path: str, *kinds: str) -> list[Value]:
        """In the order of the file."""

    @abstractmethod
    def _followed(self, value: Value) -> Value | None:
        """One step nearer to what it stands for."""

    @abstractmethod
    def _pieces(self, value: Value) -> list[str | Value] | None:
        """What a string is put together from."""

    @abstractmethod
    def _loop(self, value: Value) -> tuple[Value | None, Value | None]:
        """If it is a loop, its variable and what that runs over."""

    @abstractmethod
    def calls(self, path: str) -> list[Value]: ...

    def holding(self, pattern: str) -> list[str]:
        """The files that are worth parsing."""
        return [path for path in self.paths if re.search(pattern, self.workspace.text(path))]

    def trail(self, value: Value | None) -> Iterator[Value]:
        """It, and each thing in turn that it stands for."""
        seen = set()
        while value is not None and value not in seen:
            yield value
            seen.add(value)
            if value not in self._known:
                self._known[value] = None  # Imports and assignments can form cycles.
                self._known[value] = self._followed(value)
            value = self._known[value]

    def meaning(self, value: Value) -> Value:
        return list(self.trail(value))[-1]

    def definition(self, value: Value) -> Value:
        """As `meaning`, but it doesn't look into calls."""
        return next((each for each in self.trail(value) if each.kind not in self.names), value)

    def text(self, value: Value | None, within: tuple[Value, ...] = ()) -> str:
        """A string's. Nothing for no value."""
        if value is None:
            return ""
        pieces = None if value in within else self._pieces(self.meaning(value))
        if pieces is None:
            return UNKNOWN
        return "".join(each if isinstance(each, str) else self.text(each, (*within, value)) for each in pieces)

    def items(self, value: Value | None, within: tuple[Value, ...] = ()) -> list[Value]:
        """A list's, flattened. Anything else is its own only item."""
        if value is None or value in within:
            return []
        whole = value if value.kind in self.spreads else self.meaning(value)
        if whole.kind not in self.lists | self.spreads:
            return [value]
        return [each for part in whole.parts for each in self.items(part, (*within, value))]

    def turns(self, value: Value) -> list[Value]:
        """It, once for each turn of the nearest loop over a list that is written out."""
        for variable, source in map(self._loop, value.around()):
            if variable and source and (whole := self.meaning(source)).kind in self.lists:
                each_turn = (each for part in whole.parts for each in self._spread(part))
                return [replace(value, bound=(*value.bound, *self._unpacked(variable, each))) for each in each_turn]
        return [value]

    def mentions(self, path: str, start: tuple[int, int], end: tuple[int, int]) -> Iterator[tuple[str, Value]]:
        """The project's functions, classes and top-level values that a stretch of code names."""
        for name in self.nodes(path, *sorted(self.names)):
            if start <= tuple(name.node.start_point) < end and not self.is_label(name):
                found = self.definition(name)
                holders = self.functions if found.kind in self.functions else self.functions | self.classes
                is_inner = any(each.kind in holders for each in found.around())
                if found.kind not in self.names and found.node.parent and not is_inner:
                    yield name.code, found

    def is_label(self, name: Value) -> bool:
        """It is being declared, or follows a dot."""
        holder = name.node.parent
        return holder is not None and name.node in map(holder.child_by_field_name, ("name", "attribute"))

    def argument_for(self, function: Value, position: int, name: str) -> Value | None:
        """What a function such as `register(app)` is given."""
        for callee, arguments in self._handovers if LIKE_A_ROUTER.search(name) else ():
            if position < len(arguments) and self.meaning(callee).node == function.node:
                return arguments[position]
        return None

    @cached_property
    def _handovers(self) -> list[tuple[Value, list[Value]]]:
        handing = re.compile(rf"(?i){LIKE_A_ROUTER.pattern.removesuffix('$')}\s*[,)}}]")
        calls = (call for path in self.holding(handing.pattern) for call in self.calls(path))
        pairs = ((call.field("function"), call.field("arguments")) for call in calls)
        return [(callee, given.parts) for callee, given in pairs if callee and given and handing.search(given.code)]

    def _spread(self, value: Value) -> list[Value]:
        return self.items(value) if value.kind in self.spreads else [value]

    def _unpacked(self, variable: Value, item: Value) -> Iterator[tuple[str, Value]]:
        if variable.kind == "identifier":
            yield variable.code, item
        for inner, part in zip(variable.parts, self.meaning(item).parts, strict=False):
            yield from self._unpacked(inner, part)
