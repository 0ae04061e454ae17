"""From the syntax of a type to a Type."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.kinds import Type
from bugs_buddy.languages.typescript.links import WHOLE
from bugs_buddy.languages.typescript.syntax import field, parts
from bugs_buddy.languages.typescript.types import declared, library, members, operators, values
from bugs_buddy.languages.typescript.types.jsdoc import parsed_type
from bugs_buddy.languages.typescript.types.ledger import Ledger
from bugs_buddy.languages.typescript.types.scopes import Found, Index, Scope, outwards
from bugs_buddy.languages.typescript.types.shapes import (
    ANY,
    BOOLEAN,
    UNDEFINED,
    UnreadableError,
    array_of,
    decoded,
    optional,
    string_literal,
    union,
    unsupported,
)

_WRAPPERS = ("parenthesized_type", "readonly_type", "constraint", "default_type", "template_type")
_NAMES = ("type_identifier", "nested_type_identifier", "predefined_type", "identifier", "member_expression")
_IMPORT = re.compile(r"""import\(["'](.*?)["']\)\.?(.*)""")


class Reader:
    """It serves one signature, that of a function in `home`."""

    def __init__(self, index: Index, home: str) -> None:
        self.index, self.home, self.ledger = index, home, Ledger()
        self.names: dict[str, tuple[str, str]] = {}
        self.enum_values: dict[Type, Type] = {}
        self.classes: dict[str, Scope] = {}
        """By the `text` of an instance."""
        self._functions: dict[int, tuple[Type, Node, Scope]] = {}

    def read(self, node: Node | None, scope: Scope) -> Type:
        while node is not None and (node.type in _WRAPPERS or node.type.endswith("_annotation")):
            node = next(iter(parts(node)), None)
        if node is None:
            return ANY
        inner = node
        return self.ledger.attempt(text_of(node), lambda: self._read(inner, scope))

    def read_text(self, text: str, scope: Scope) -> Type:
        node = parsed_type(text)
        return unsupported(text) if node is None else self.read(node, replace(scope, is_lenient=True))

    def named(self, name: str, arguments: Sequence[Type], scope: Scope) -> Type:
        if name in scope.bound:
            return scope.bound[name]
        if free := declared.free_parameter(self, name, scope):
            return free
        found = self.find(name, scope)
        if shape := declared.type_of(self, found, arguments):
            return shape
        owner, _, member = name.rpartition(".")
        if owner and (shape := declared.enum_member(self, self.find(owner, scope), member)):
            return shape
        is_from_node = self.index.specifier(scope.path, name).removeprefix("node:") in ("url", "buffer")
        if self.index.is_imported(scope.path, name) and not is_from_node:
            raise UnreadableError
        shape = library.type_of(self, name, arguments, is_lenient=scope.is_lenient)
        if shape := shape or declared.type_of(self, self.index.find_global(name), arguments):
            return shape
        raise UnreadableError

    def find(self, name: str, scope: Scope) -> list[Found]:
        if match := _IMPORT.fullmatch(name):
            first, *rest = (match[2] or WHOLE).split(".")
            return self.index.inside(self.index.imported(scope.path, match[1], first), rest)
        return self.index.find(scope, name)

    def function(self, node: Node, scope: Scope) -> Type:
        scope = declared.with_own_parameters(self, node, scope)
        shape = Type("function", of=(self.read(field(node, "return_type"), scope),))
        self._functions[id(shape)] = (shape, node, scope)
        return shape

    def source_of(self, function: Type) -> tuple[Node, Scope] | None:
        """A Type has no room for a function's parameters, so they are read from here when they are needed."""
        known = self._functions.get(id(function))
        return known[1:] if known else None

    def _read(self, node: Node, scope: Scope) -> Type:
        inner = parts(node)
        if node.type == "member_expression" and _is_cut_short(node):
            raise UnreadableError
        if node.type in _NAMES or node.type in ("this_type", "call_expression"):
            return self.named(text_of(node), (), scope)
        match node.type:
            case "generic_type":
                arguments = [self.read(each, scope) for each in parts(field(node, "type_arguments"))]
                return self.named(text_of(field(node, "name")), arguments, scope)
            case "literal_type":
                is_string = inner[0].type == "string"
                return string_literal(decoded(text_of(node))) if is_string else Type("literal", text_of(node))
            case "union_type":
                return union(self.read(each, scope) for each in _operands(node))
            case "intersection_type":
                return operators.intersection(self, [self.read(each, scope) for each in _operands(node)])
            case "array_type":
                return array_of(self.read(inner[0], scope))
            case "tuple_type":
                return self._tuple(inner, scope)
            case "object_type":
                return members.object_type(self, node, scope)
            case "function_type":
                return self.function(node, scope)
            case "template_literal_type":
                return self._template(node, scope)
            case "index_type_query":
                return operators.keys_of(self, self.read(inner[0], scope))
            case "lookup_type":
                return self._lookup(inner[0], inner[1], scope)
            case "type_query":
                return values.declared_value(self, inner[0], scope)
            case "type_predicate":
                return BOOLEAN
            case "asserts":
                return UNDEFINED
        raise UnreadableError

    def _lookup(self, owner: Node, key: Node, scope: Scope) -> Type:
        whole, keys = self.read(owner, scope), self.read(key, scope)
        found = [operators.indexed(self, whole, each) for each in self.ledger.choices(keys)]
        is_free = text_of(key) not in scope.bound and declared.free_parameter(self, text_of(key), scope)
        if is_free and len(set(found)) > 1:  # In `set<K>(key: K, value: Config[K])`, not every pair goes together.
            raise UnreadableError
        return union(found)

    def _tuple(self, items: list[Node], scope: Scope) -> Type:
        """A rest is one item that can be left out."""
        shapes: list[Type] = []
        for item in items:
            is_labelled = item.type.endswith("_parameter")
            inner = field(item, "type") if is_labelled else item
            shape = self.read(parts(item)[0] if item.type in ("optional_type", "rest_type") else inner, scope)
            if not text_of(item).startswith("..."):
                shapes.append(optional(shape, item.type.startswith("optional_")))
            elif (spread := self.ledger.resolved(shape)).kind == "tuple":
                shapes += spread.of
            elif spread.kind == "array":
                shapes.append(optional(spread.of[0], item == items[-1]))
            else:
                raise UnreadableError
        return Type("tuple", of=tuple(shapes))

    def _template(self, node: Node, scope: Scope) -> Type:
        source, at, pieces = text_of(node).encode(), 1, list[Type]()
        for hole in (*(each for each in parts(node) if each.type == "template_type"), None):
            if text := source[at : hole.start_byte - node.start_byte if hole else -1].decode():
                pieces.append(string_literal(decoded(f"`{text}`")))
            if hole:
                pieces.append(self.read(hole, scope))
                at = hole.end_byte - node.start_byte
        return operators.template(self, pieces)


def _is_cut_short(imported: Node) -> bool:
    """The grammar ends `import("./a").B[]` before its brackets."""
    following = (each.next_sibling for each in outwards(imported))
    after = next(filter(None, following), None)
    return after is not None and (after.is_missing or text_of(after).startswith(("[", "<")))


def _operands(node: Node) -> list[Node]:
    """Without recursion, since a union can have thousands."""
    found, pending = [], [node]
    while pending:
        each = pending.pop()
        if each.type == node.type:
            pending += reversed(parts(each))
        else:
            found.append(each)
    return found
