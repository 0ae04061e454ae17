"""Parses a Python, TypeScript or JavaScript file, and indexes its nodes and variables for the rules."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.findings import Finding
from bugs_buddy.buggy.predict.patterns.syntax import FUNCTIONS, WRITES, parameters, target
from bugs_buddy.buggy.predict.report import Severity
from bugs_buddy.core.layout import is_script
from bugs_buddy.languages.parsing import first_line, parse, text_of
from bugs_buddy.languages.typescript.syntax import bound_names, field

_INDEXED = frozenset().union(
    *(FUNCTIONS, WRITES, syntax.CALLS, syntax.COMPARISONS, syntax.BRANCHES, syntax.LOOPS, syntax.HANDLERS),
    *(syntax.RAISES, syntax.RETURNS, syntax.AWAITS, syntax.SUBSCRIPTS, syntax.DECLARED_OUTER),
    {"comment", "boolean_operator"},
)
_NAMES = syntax.MEMBERS | {"identifier", "shorthand_property_identifier", "this"}


class ParsedFile:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text, self.is_script = path, text, is_script(path)
        self.null = "null or undefined" if self.is_script else "None"
        self._data = text.encode()
        self._groups: dict[frozenset[str], tuple[list[Node], list[int]]] = {}
        self._owned: dict[tuple[frozenset[str], int], list[Node]] = {}
        self._declarations: dict[str, list[tuple[Node, Node | None]]] = {}

    @cached_property
    def root(self) -> Node:
        return parse(self.text, syntax.grammar_of(self.path))

    @cached_property
    def calls(self) -> list[tuple[str, Node]]:
        """Every call, with the text of what it calls."""
        return [(text_of(syntax.callee(call)), call) for call in self.nodes(syntax.CALLS)]

    def nodes(self, kinds: frozenset[str], within: Node | None = None) -> list[Node]:
        """Returns the nodes of these kinds in source order. The kinds must be among those in `_INDEXED`."""
        if kinds not in self._groups:
            group = sorted((node for kind in sorted(kinds) for node in self._by_kind[kind]), key=_start)
            self._groups[kinds] = group, list(map(_start, group))
        group, starts = self._groups[kinds]
        if within is None:
            return group
        inside = group[bisect_left(starts, within.start_byte) : bisect_left(starts, within.end_byte)]
        return [node for node in inside if node.end_byte <= within.end_byte]

    def own(self, kinds: frozenset[str], function: Node) -> list[Node]:
        """Returns the nodes of these kinds in a function, without those of the functions inside it."""
        if (key := (kinds, function.id)) not in self._owned:
            home = function if function.type in FUNCTIONS else self.scope(function)
            self._owned[key] = [node for node in self.nodes(kinds, function) if self.scope(node) == home]
        return self._owned[key]

    def mentions(self, name: str, within: Node | None, after: int = 0) -> Iterator[Node]:
        """Yields each use of a variable or a dotted name, outside comments and strings."""
        if within is None or not name:
            return
        wanted, end = name.encode(), max(after, within.start_byte)
        while (start := self._data.find(wanted, end, within.end_byte)) >= 0:
            end = start + len(wanted)
            if self._data[end : end + 1].isalnum() or self._data[start - 1 : start].isalnum():
                continue
            node = within.named_descendant_for_byte_range(start, end)
            if node is not None and node.byte_range == (start, end) and node.type in _NAMES and not _is_label(node):
                yield node

    def uses(self, name: str, within: Node | None) -> bool:
        return next(self.mentions(name, within), None) is not None

    def scope(self, node: Node) -> Node:
        """Returns the function that a node is in, or else the root. This is far quicker than asking for each parent."""
        functions = self.nodes(FUNCTIONS)
        at = bisect_right(self._groups[FUNCTIONS][1], node.start_byte) - 1
        while at >= 0 and (functions[at].end_byte < node.end_byte or functions[at] == node):
            at = self._outer[at]
        return functions[at] if at >= 0 else self.root

    def before(self, node: Node) -> str:
        """Returns the text from the start of a node's function up to the node."""
        return self._data[self.scope(node).start_byte : node.start_byte].decode()

    def writes(self, name: str, within: Node | None = None) -> list[Node]:
        return [write for write in self._writes.get(name, ()) if within is None or syntax.contains(within, write)]

    def declaration(self, name: Node) -> Node | None:
        """The parameter, or the first binding, that a variable refers to. None for one that a loop binds."""
        if (text := text_of(name)) not in self._declarations:
            found = list(self._bound_on_entry.get(text, ()))
            for write in self.writes(text):
                if write.type == "variable_declarator":
                    found.append((syntax.block_of(write), write))
                elif not self.is_script:
                    found.append((self.scope(write), write))
            self._declarations[text] = sorted(found, key=lambda each: each[0].end_byte - each[0].start_byte)
        return next((declared for extent, declared in self._declarations[text] if syntax.contains(extent, name)), None)

    def constant(self, name: Node | None) -> Node | None:
        """Returns the value of a variable that is assigned just once. Any other expression is returned as it is."""
        if name is None or name.type != "identifier":
            return name
        declared = self.declaration(name)
        if declared is None or declared.type not in syntax.BINDINGS:
            return name
        is_once = len(self.writes(text_of(name), self.scope(declared))) == 1
        return (is_once and syntax.bare(syntax.value(declared))) or name

    def is_public(self, function: Node) -> bool:
        """Whether other files can call a function by name, with arguments of their own choosing."""
        name = syntax.name_of(function)
        is_private = re.match(r"_(?!_\w+__$)|#", name) or text_of(function).startswith(("private ", "protected "))
        if is_private or not name or self.scope(function) != self.root:
            return False
        if not self.is_script or function.type == "method_definition" or not self.has(r"\bexports?\b"):
            return True
        return self.has(rf"\bexports?\b([^\n(]*|[ =]*\{{[^}}]*)\b{re.escape(name)}\b")

    def spanning(self, start: tuple[int, int], end: tuple[int, int]) -> Node:
        """Returns the smallest node between two positions. Each is a line and a column in characters, both from 1."""
        first, last = (
            (line - 1, len("".join(self._lines[line - 1 : line])[: column - 1].encode()))
            for line, column in (start, end)
        )
        return self.root.descendant_for_point_range(first, last) or self.root

    def comments(self, first: int, last: int) -> list[str]:
        return [text for line in range(first, last + 1) for text in self._comments.get(line, ())]

    def has_type_ignore(self, line: int) -> bool:
        """Whether a type checker has been told to ignore the line."""
        return any(re.search(r"\b(type|ty|pyright|pyrefly): ?ignore", each) for each in self.comments(line, line))

    def has(self, pattern: str) -> bool:
        """Whether a regular expression matches anywhere in the text."""
        return re.search(pattern, self.text) is not None

    def finding(self, node: Node, pattern: str, severity: Severity, description: str, advice: str) -> Finding:
        return Finding(self.path, first_line(node), pattern, severity, description, advice)

    @cached_property
    def _by_kind(self) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {kind: [] for kind in _INDEXED}
        for node in syntax.nodes_in(self.path, self.root, _INDEXED):
            found[node.type].append(node)
        return found

    @cached_property
    def _outer(self) -> list[int]:
        """For each function, the index of the function that contains it, or -1."""
        functions, outer = self.nodes(FUNCTIONS), list[int]()
        for function in functions:
            at = len(outer) - 1
            while at >= 0 and functions[at].end_byte < function.end_byte:
                at = outer[at]
            outer.append(at)
        return outer

    @cached_property
    def _bound_on_entry(self) -> dict[str, list[tuple[Node, Node | None]]]:
        found: dict[str, list[tuple[Node, Node | None]]] = defaultdict(list)
        for function in self.nodes(FUNCTIONS):
            for name, parameter in parameters(function).items():
                found[name].append((function, parameter))
        for binder in self.nodes(syntax.LOOPS | syntax.HANDLERS):
            for name in bound_names(field(binder, "left") or field(binder, "parameter")):
                found[name].append((binder.parent or binder if binder.type == "for_in_clause" else binder, None))
        return found

    @cached_property
    def _writes(self) -> dict[str, list[Node]]:
        found = defaultdict(list)
        for write in self.nodes(WRITES):
            left = target(write)
            is_pattern = left is not None and "pattern" in left.type
            for name in bound_names(left) if is_pattern else [text_of(left)]:
                found[name].append(write)
        return found

    @cached_property
    def _comments(self) -> dict[int, list[str]]:
        found = defaultdict(list)
        for comment in self._by_kind["comment"]:
            found[first_line(comment)].append(text_of(comment))
        return found

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")


def _start(node: Node) -> int:
    return node.start_byte


def _is_label(name: Node) -> bool:
    """Python's grammar calls `b` an identifier in `a.b` and in `f(b=1)`."""
    parent = name.parent
    is_keyword = parent is not None and parent.type == "keyword_argument"
    return name == field(parent, "name" if is_keyword else "attribute")
