"""Turns the syntax of a type into a `Type`, by handing each form to the module that evaluates it."""

from __future__ import annotations

from collections.abc import Sequence

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.nodes import name_of, outwards
from bugs_buddy.languages.typescript.syntax import field, parts
from bugs_buddy.languages.typescript.types import model
from bugs_buddy.languages.typescript.types.declared import declared_type
from bugs_buddy.languages.typescript.types.index import Scope
from bugs_buddy.languages.typescript.types.library import library_type
from bugs_buddy.languages.typescript.types.members import object_type
from bugs_buddy.languages.typescript.types.model import (
    Type,
    UnreadableError,
    array_of,
    decoded,
    optional,
    string_literal,
    union,
)
from bugs_buddy.languages.typescript.types.operators import indexed, intersection, keys_of, template
from bugs_buddy.languages.typescript.types.reader import Reader
from bugs_buddy.languages.typescript.types.values import declared_value, enum_object

_NAMES = ("type_identifier", "nested_type_identifier", "predefined_type", "identifier", "member_expression")


class SyntaxReader(Reader):
    def named(self, name: str, arguments: Sequence[Type], scope: Scope) -> Type:
        if name in scope.bound:
            return scope.bound[name]
        if free := self.type_parameter(name, scope):
            return free
        found = self.index.find(name, scope)
        if shape := declared_type(self, found, arguments):
            return shape
        owner, _, member = name.rpartition(".")
        if owner and (shape := enum_object(self, self.index.find(owner, scope)).fields.get(member)):
            return shape
        link = self.index.links(scope.path).imports.get(name.partition(".")[0])
        if link and (owner or link.specifier.removeprefix("node:") not in ("url", "buffer")):
            raise UnreadableError  # It comes from a package.
        shape = library_type(self, name, arguments, is_lenient=scope.is_lenient)
        if shape := shape or declared_type(self, self.index.find_global(name), arguments):
            return shape
        raise UnreadableError

    def _read(self, node: Node, scope: Scope) -> Type:
        inner = parts(node)
        if node.type == "member_expression" and _is_cut_short(node):
            raise UnreadableError
        if node.type in _NAMES or node.type in ("this_type", "call_expression"):
            return self.named(text_of(node), (), scope)
        match node.type:
            case "generic_type":
                arguments = [self.read(each, scope) for each in parts(field(node, "type_arguments"))]
                return self.named(name_of(node), arguments, scope)
            case "literal_type":
                is_string = inner[0].type == "string"
                return string_literal(decoded(text_of(node))) if is_string else Type("literal", text_of(node))
            case "union_type":
                return union(self.read(each, scope) for each in _operands(node))
            case "intersection_type":
                return intersection(self, [self.read(each, scope) for each in _operands(node)])
            case "array_type":
                return array_of(self.read(inner[0], scope))
            case "tuple_type":
                return self._tuple(inner, scope)
            case "object_type":
                return object_type(self, node, scope)
            case "function_type":
                return self.function(node, scope)
            case "template_literal_type":
                return self._template(node, scope)
            case "index_type_query":
                return keys_of(self, self.read(inner[0], scope))
            case "lookup_type":
                return self._lookup(inner[0], inner[1], scope)
            case "type_query":
                return declared_value(self, inner[0], scope)
            case "type_predicate":
                return model.BOOLEAN
            case "asserts":
                return model.UNDEFINED
        raise UnreadableError

    def _lookup(self, owner: Node, key: Node, scope: Scope) -> Type:
        whole, keys = self.read(owner, scope), self.read(key, scope)
        found = [indexed(self, whole, each) for each in self.table.alternatives(keys)]
        is_free = text_of(key) not in scope.bound and self.type_parameter(text_of(key), scope)
        if is_free and len(set(found)) > 1:  # In `set<K>(key: K, value: Config[K])`, not every pair goes together.
            raise UnreadableError
        return union(found)

    def _tuple(self, items: list[Node], scope: Scope) -> Type:
        """Reads a tuple type. A rest element becomes one optional item."""
        shapes: list[Type] = []
        for item in items:
            is_labelled = item.type.endswith("_parameter")
            inner = field(item, "type") if is_labelled else item
            shape = self.read(parts(item)[0] if item.type in ("optional_type", "rest_type") else inner, scope)
            if not text_of(item).startswith("..."):
                shapes.append(optional(shape, item.type.startswith("optional_")))
            elif (spread := self.table.resolved(shape)).kind == "tuple":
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
        return template(self, pieces)


def _is_cut_short(imported: Node) -> bool:
    """Detects a fault in the grammar, which ends `import("./a").B[]` before its brackets."""
    following = (each.next_sibling for each in outwards(imported))
    after = next(filter(None, following), None)
    return after is not None and (after.is_missing or text_of(after).startswith(("[", "<")))


def _operands(node: Node) -> list[Node]:
    """Flattens a union or an intersection. It does not recurse, since a union can have thousands of members."""
    found, pending = [], [node]
    while pending:
        each = pending.pop()
        if each.type == node.type:
            pending += reversed(parts(each))
        else:
            found.append(each)
    return found
