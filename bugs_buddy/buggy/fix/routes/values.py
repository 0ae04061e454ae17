"""Evaluates expressions as far as reading the source can. None of the project's code is run."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import ClassVar

from tree_sitter import Node

from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.parsing import first_line, nodes_of, parse, text_of
from bugs_buddy.languages.typescript.nodes import outwards
from bugs_buddy.languages.typescript.syntax import grammar_for, parts, tree_of

UNKNOWN = "…"
"""Stands in a path for text that is only known when the code runs."""
LIKE_A_ROUTER = re.compile(r"(app|application|router|routes?|api|server|bp|blueprint)$", re.I)


@dataclass(frozen=True)
class Value:
    """An expression or a definition in a file."""

    path: str
    node: Node
    bound: tuple[tuple[str, Value], ...] = ()
    """The values of an enclosing loop's variables in one iteration, and of its function's parameters in one call."""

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
        """Yields the nodes that enclose it, the nearest first."""
        return (replace(self, node=each) for each in outwards(self.node.parent))


class Evaluator(ABC):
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
        self._bindings = cache(self._find_bindings)
        self._known: dict[Value, Value | None] = {}

    @abstractmethod
    def _find_bindings(self, path: str) -> dict[tuple[Value, str], list[Value]]:
        """Maps each scope and name in a file to the values that it is given, in order."""

    @abstractmethod
    def _follow(self, value: Value) -> Value | None:
        """Returns what a value refers to, one step further on."""

    @abstractmethod
    def _string_parts(self, value: Value) -> list[str | Value] | None:
        """Returns the literal text and the expressions that a string is built from, or None if it is no string."""

    @abstractmethod
    def _loop(self, value: Value) -> tuple[Value | None, Value | None]:
        """Returns a loop's variable and what it iterates over. Both are None if the value is no loop."""

    def calls(self, path: str) -> list[Value]:
        return self.nodes(path, "call_expression" if is_script(path) else "call")

    def files_matching(self, pattern: str) -> list[str]:
        """Returns the files whose text matches a regular expression, so that no others need be parsed."""
        return [path for path in self.paths if re.search(pattern, self.workspace.text(path))]

    def references(self, value: Value | None) -> Iterator[Value]:
        """Yields a value, then what it refers to, and so on."""
        seen = set()
        while value is not None and value not in seen:
            yield value
            seen.add(value)
            if value not in self._known:
                self._known[value] = None  # Imports and assignments can form cycles.
                self._known[value] = self._follow(value)
            value = self._known[value]

    def resolve(self, value: Value) -> Value:
        return list(self.references(value))[-1]

    def definition(self, value: Value) -> Value:
        """Does the same as `resolve`, but doesn't look into calls."""
        return next((each for each in self.references(value) if each.kind not in self.names), value)

    def text(self, value: Value | None, within: tuple[Value, ...] = ()) -> str:
        """Evaluates a string. A missing value gives an empty one."""
        if value is None:
            return ""
        pieces = None if value in within else self._string_parts(self.resolve(value))
        if pieces is None:
            return UNKNOWN
        return "".join(each if isinstance(each, str) else self.text(each, (*within, value)) for each in pieces)

    def items(self, value: Value | None, within: tuple[Value, ...] = ()) -> list[Value]:
        """Evaluates and flattens a list. Any other value is its own only item."""
        if value is None or value in within:
            return []
        whole = value if value.kind in self.spreads else self.resolve(value)
        if whole.kind not in self.lists | self.spreads:
            return [value]
        return [each for part in whole.parts for each in self.items(part, (*within, value))]

    def unroll(self, value: Value) -> list[Value]:
        """Returns a value once for each iteration of the nearest enclosing loop over a literal list."""
        for variable, source in map(self._loop, value.around()):
            if variable and source and (whole := self.resolve(source)).kind in self.lists:
                iterations = (each for part in whole.parts for each in self._spread(part))
                return [replace(value, bound=(*value.bound, *self._unpacked(variable, each))) for each in iterations]
        return [value]

    def mentions(self, path: str, start: tuple[int, int], end: tuple[int, int]) -> Iterator[tuple[str, Value]]:
        """Yields the project's functions, classes and top-level values that a range of code names."""
        for name in self.nodes(path, *sorted(self.names)):
            if start <= tuple(name.node.start_point) < end and not self.is_label(name):
                found = self.definition(name)
                containers = self.functions if found.kind in self.functions else self.functions | self.classes
                is_inner = any(each.kind in containers for each in found.around())
                if found.kind not in self.names and found.node.parent and not is_inner:
                    yield name.code, found

    def is_label(self, name: Value) -> bool:
        """Whether a name is being declared or follows a dot, and so is not looked up in its scope."""
        holder = name.node.parent
        return holder is not None and name.node in map(holder.child_by_field_name, ("name", "attribute"))

    def argument_for(self, function: Value, position: int, name: str) -> Value | None:
        """Returns the router that a function such as `register(app)` is called with."""
        for callee, arguments in self._router_calls if LIKE_A_ROUTER.search(name) else ():
            if position < len(arguments) and self.resolve(callee).node == function.node:
                return arguments[position]
        return None

    @cached_property
    def _router_calls(self) -> list[tuple[Value, list[Value]]]:
        passes_router = re.compile(rf"(?i){LIKE_A_ROUTER.pattern.removesuffix('$')}\s*[,)}}]")
        calls = (call for path in self.files_matching(passes_router.pattern) for call in self.calls(path))
        pairs = ((call.field("function"), call.field("arguments")) for call in calls)
        return [
            (callee, given.parts) for callee, given in pairs if callee and given and passes_router.search(given.code)
        ]

    def _module(self, path: str) -> Value:
        file = self.workspace.files.get(path) or File(b"")  # A namespace package has no file.
        return Value(path, tree_of(path, file) if is_script(path) else parse(file.text or ""))

    def _nodes(self, path: str, *kinds: str) -> list[Value]:
        grammar = grammar_for(path) if is_script(path) else None
        return [Value(path, node) for node in nodes_of(self.module(path).node, grammar, frozenset(kinds))]

    def _last_bound(self, scope: Value, name: str) -> Value | None:
        return next(reversed(self._bindings(scope.path)[scope, name]), None)

    def _spread(self, value: Value) -> list[Value]:
        return self.items(value) if value.kind in self.spreads else [value]

    def _unpacked(self, variable: Value, item: Value) -> Iterator[tuple[str, Value]]:
        if variable.kind == "identifier":
            yield variable.code, item
        for inner, part in zip(variable.parts, self.resolve(item).parts, strict=False):
            yield from self._unpacked(inner, part)
