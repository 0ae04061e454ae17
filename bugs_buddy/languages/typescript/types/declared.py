"""Reads the types that a project declares: aliases, enums, classes and interfaces."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.nodes import name_of
from bugs_buddy.languages.typescript.syntax import field, parts
from bugs_buddy.languages.typescript.types import model
from bugs_buddy.languages.typescript.types.classes import class_type
from bugs_buddy.languages.typescript.types.index import Definition
from bugs_buddy.languages.typescript.types.jsdoc import comment_above
from bugs_buddy.languages.typescript.types.members import object_type
from bugs_buddy.languages.typescript.types.model import Type, UnreadableError, object_of, union, unsupported
from bugs_buddy.languages.typescript.types.operators import indexed, keys_of
from bugs_buddy.languages.typescript.types.reader import Reader
from bugs_buddy.languages.typescript.types.values import enum_object, expression_type


def declared_type(reader: Reader, found: list[Definition], arguments: Sequence[Type]) -> Type | None:
    """Reads the type that a name's declarations define. Returns None if they define none."""

    def of_kind(kind: str) -> list[Definition]:
        return [each for each in found if each.node.type == f"{kind}_declaration"]

    def once(first: Definition, read: Callable[[], Type]) -> Type:
        name = name_of(first.node) or "default"
        return reader.table.once((first, *arguments), name, read)

    if aliases := of_kind("type_alias"):
        alias = aliases[0]
        return once(alias, lambda: reader.read(field(alias.node, "value"), reader.instantiated(alias, arguments)))
    if of_kind("enum"):
        return union(enum_object(reader, found).of)
    if owner := reader.index.class_among(found, functions_too=not of_kind("interface")):
        return once(owner, lambda: class_type(reader, reader.instantiated(owner, arguments)))
    if interfaces := of_kind("interface"):
        return once(interfaces[0], lambda: _interface(reader, interfaces, arguments))
    for each in found:
        if each.node.type == "variable_declarator" and "@enum" in comment_above(each.node):
            table = expression_type(reader, field(each.node, "value"), each.scope, is_const=True)
            return indexed(reader, table, keys_of(reader, table))
    return None


def _interface(reader: Reader, merged: list[Definition], arguments: Sequence[Type]) -> Type:
    bases, own = list[Type](), list[Type]()
    for each in merged:
        scope = reader.instantiated(each, arguments)
        if re.search(r"[:>] *this\b", text_of(each.node)):
            scope = scope.binding({"this": declared_type(reader, merged, arguments) or unsupported("this")})
        clauses = [clause for clause in parts(each.node) if clause.type == "extends_type_clause"]
        bases += [reader.table.resolved(reader.read(base, scope)) for clause in clauses for base in parts(clause)]
        own.append(object_type(reader, field(each.node, "body"), scope))
    shapes = [each for each in (*bases, *own) if each != model.EMPTY_OBJECT]
    if len(shapes) < 2 and not any(each.kind in ("instance", "unsupported") for each in shapes):
        return next(iter(shapes), model.EMPTY_OBJECT)
    if any(each.kind not in ("object", "record") for each in shapes):
        raise UnreadableError
    fields = {key: shape for each in shapes for key, shape in each.fields.items()}
    return object_of(fields) if fields else shapes[-1]
