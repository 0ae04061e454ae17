"""A parsed file as mutations need it: its statements, their positions, and its formatting style."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache

from tree_sitter import Node

from bugs_buddy.languages.parsing import first_line, last_line, parse, text_of
from bugs_buddy.languages.typescript.mutations.inference import TypeInference
from bugs_buddy.languages.typescript.mutations.scopes import Scopes
from bugs_buddy.languages.typescript.nodes import (
    VARIABLE_DECLARATIONS,
    declared_names,
    enclosing,
    function_around,
    kind_of,
)
from bugs_buddy.languages.typescript.syntax import FUNCTIONS, field, grammar_for, parts, walk

_MEMBERS = ("method_definition", "public_field_definition", "switch_case")
_TABLES = (*VARIABLE_DECLARATIONS, "enum_declaration", "public_field_definition")
_NOT_CODE = frozenset(
    {
        *("type_annotation", "type_arguments", "type_parameters", "type_query", "literal_type", "decorator"),
        *("nested_type_identifier", "object_type", "function_type", "template_literal_type"),
        *("interface_declaration", "type_alias_declaration", "ambient_declaration", "import_statement"),
        *("export_clause", "class_heritage", "throw_statement", "comment", "jsx_element", "jsx_self_closing_element"),
    }
)
_LARGEST_TABLE = 120  # In nodes. Each change to a constant costs an import.


class SourceFile:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text, self._data = path, text, text.encode()
        self.root = parse(text, grammar_for(path))
        self.is_typed = path.endswith((".ts", ".tsx", ".mts", ".cts"))
        self.nodes = list(walk(self.root))
        self.scopes = Scopes()
        self.types = TypeInference(self.nodes, self.scopes)
        self._characters: dict[int, int] = {}

    def offset(self, byte: int) -> int:
        """Converts one of tree-sitter's byte offsets to an offset in characters."""
        if len(self._data) == len(self.text):
            return byte
        if byte not in self._characters:
            self._characters[byte] = len(self._data[:byte].decode())
        return self._characters[byte]

    def span(self, node: Node) -> tuple[int, int]:
        return self.offset(node.start_byte), self.offset(node.end_byte)

    def line_span(self, node: Node) -> tuple[int, int]:
        """Returns the offsets of the start of the node's first line, and of the line after its last."""
        start, end = self.span(node)
        return self.text.rfind("\n", 0, start) + 1, self.text.find("\n", end) + 1 or len(self.text)

    def has_own_lines(self, node: Node) -> bool:
        (first, last), (start, end) = self.line_span(node), self.span(node)
        return not self.text[first:start].strip() and self.text[end:last].strip()[:2] in ("", "//")

    def indent_of(self, node: Node) -> str:
        before = self.text[self.line_span(node)[0] : self.span(node)[0]]
        return before[: len(before) - len(before.lstrip())]

    def statements_on(self, lines: Collection[int]) -> Iterator[tuple[Node, int]]:
        """Yields each statement on these lines, with the first of them that holds code of its own."""
        wanted, pending = set(lines), [self.root]
        while pending:
            node = pending.pop()
            if node.type in _NOT_CODE or wanted.isdisjoint(range(first_line(node), last_line(node) + 1)):
                continue
            if is_statement(node) and not node.has_error:
                own = wanted.intersection(map(first_line, [node, *own_nodes(node)]))
                if own:
                    yield node, min(own)
            pending += reversed(node.named_children)

    def definitions_used_on(self, lines: Collection[int]) -> list[int]:
        here = [statement for statement, _ in self.statements_on(lines)]
        used = {text_of(node) for each in here for node in own_nodes(each) if node.type.endswith("identifier")}
        tables = [each for each in self._tables if not used.isdisjoint(declared_names(each))]
        used |= {text_of(node) for each in tables for node in own_nodes(each) if node.type == "identifier"}
        tables = [each for each in self._tables if not used.isdisjoint(declared_names(each))]
        parameters = [node for each in here for node in parts(field(function_around(each), "parameters"))]
        defaults = [each for each in parameters if "=" in text_of(each)]
        return list(dict.fromkeys(map(first_line, tables + defaults)))

    @cached_property
    def _tables(self) -> list[Node]:
        found = []
        for node in self.nodes:
            if node.type in _TABLES and not enclosing(node, ["statement_block"]):
                value = field(node, "value") or field(parts(node)[0], "value")
                if kind_of(value) not in FUNCTIONS and len(list(walk(node))) <= _LARGEST_TABLE:
                    found.append(node)
        return found

    @cached_property
    def indent_unit(self) -> str:
        """One level of the file's indentation."""
        return min(re.findall(r"(?m)^[ \t]+(?=[\w}])", self.text), key=len, default="  ")

    @cached_property
    def semicolon(self) -> str:
        """A semicolon, if the file uses them."""
        simple = ("expression_statement", "return_statement", *VARIABLE_DECLARATIONS)
        ends = Counter(self._data[node.end_byte - 1] == ord(";") for node in self.nodes if node.type in simple)
        return ";" if ends[True] >= ends[False] else ""

    @cached_property
    def quote(self) -> str:
        quotes = Counter(chr(self._data[node.start_byte]) for node in self.nodes if node.type == "string")
        return "'" if quotes["'"] > quotes['"'] else '"'

    @cached_property
    def uses_braces(self) -> bool:
        """Whether the file puts braces around the body of every `if`."""
        bodies = [field(node, "consequence") for node in self.nodes if node.type == "if_statement"]
        return bool(bodies) and all(kind_of(each) == "statement_block" for each in bodies)

    @cached_property
    def alternatives(self) -> dict[str, list[str]]:
        """Maps each string in a union type, without its quotes, to all the strings of that union."""
        found: dict[str, dict[str, None]] = {}
        for node in self.nodes:
            if node.type == "union_type" and node.parent and node.parent.type != "union_type":
                members = dict.fromkeys(text_of(each) for each in walk(node) if each.type == "string")
                for member in members:
                    found.setdefault(member[1:-1], {}).update(members)
        return {text: list(others) for text, others in found.items()}

    @cached_property
    def sibling_properties(self) -> dict[str, list[str]]:
        """Maps each property's name to the other properties that the same objects have."""
        groups: dict[object, list[str]] = {name: list(fields) for name, fields in self.types.fields.items()}
        for node in self.nodes:
            if node.type == "member_expression" and field(node.parent, "function") != node:
                groups.setdefault((text_of(field(node, "object")),), []).append(text_of(field(node, "property")))
            elif node.type == "object" and node.named_child_count <= 20:
                groups[node.id] = [text_of(field(each, "key")) for each in parts(node)]
        found: dict[str, dict[str, None]] = {}
        for names in (dict.fromkeys(filter(str.isidentifier, group)) for group in groups.values()):
            for name in names:
                found.setdefault(name, {}).update(names)
        return {name: [each for each in others if each != name] for name, others in found.items()}


@lru_cache(4)
def source_file(path: str, text: str) -> SourceFile:
    return SourceFile(path, text)


def is_statement(node: Node) -> bool:
    """A member of a class and a `case` count as statements too."""
    return node.type.endswith(("_statement", "_declaration")) or node.type in _MEMBERS


def own_nodes(statement: Node) -> Iterator[Node]:
    """Yields a statement's own code, which leaves out types, error messages and nested statements."""
    pending = statement.named_children[::-1]
    while pending:
        node = pending.pop()
        if not (is_statement(node) or node.type in _NOT_CODE or node.type == "statement_block"):
            yield node
            pending += reversed(node.named_children)
