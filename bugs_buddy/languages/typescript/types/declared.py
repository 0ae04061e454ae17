"""The types that a project declares: aliases, interfaces, enums and type parameters."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.kinds import Type
from bugs_buddy.languages.typescript.syntax import CLASSES, FUNCTIONS, field, parts, unquoted, unwrapped
from bugs_buddy.languages.typescript.types import classes, members, operators, values
from bugs_buddy.languages.typescript.types.jsdoc import comment_above, documented
from bugs_buddy.languages.typescript.types.naming import runtime_name
from bugs_buddy.languages.typescript.types.scopes import Found, Scope, is_ambient, outwards
from bugs_buddy.languages.typescript.types.shapes import (
    UnreadableError,
    fields_of,
    object_of,
    string_literal,
    union,
    unsupported,
)

if TYPE_CHECKING:
    from bugs_buddy.languages.typescript.types.reading import Reader


def type_of(reader: Reader, found: list[Found], arguments: Sequence[Type]) -> Type | None:
    """None if none of these declares a type."""

    def of_kind(kind: str) -> list[Found]:
        return [each for each in found if each.node.type == f"{kind}_declaration"]

    def once(first: Found, read: Callable[[], Type]) -> Type:
        name = text_of(field(first.node, "name")) or "default"
        return reader.ledger.once((first, *arguments), name, read)

    if aliases := of_kind("type_alias"):
        alias = aliases[0]
        return once(alias, lambda: reader.read(field(alias.node, "value"), applied(reader, alias, arguments)))
    if of_kind("enum"):
        return union(enum_object(reader, found).of)
    if owner := classes.class_among(reader, found, functions_too=not of_kind("interface")):
        return once(owner, lambda: classes.as_value(reader, applied(reader, owner, arguments)))
    if interfaces := of_kind("interface"):
        return once(interfaces[0], lambda: _interface(reader, interfaces, arguments))
    for each in found:
        if each.node.type == "variable_declarator" and "@enum" in comment_above(each.node):
            table = values.type_of(reader, field(each.node, "value"), each.scope, is_const=True)
            return operators.indexed(reader, table, operators.keys_of(reader, table))
    return None


def applied(reader: Reader, found: Found, arguments: Sequence[Type]) -> Scope:
    """The scope inside a generic declaration."""
    scope = found.scope
    for at, each in enumerate(parts(field(found.node, "type_parameters"))):
        if at < len(arguments) or field(each, "value"):
            shape = arguments[at] if at < len(arguments) else reader.read(field(each, "value"), scope)
        else:
            shape = _free(reader, each, scope)
        scope = scope.binding({text_of(field(each, "name")): shape})
    return scope.binding(dict(zip(comment_templates(found.node), arguments, strict=False)))


def with_own_parameters(reader: Reader, function: Node, scope: Scope) -> Scope:
    for each in parts(field(function, "type_parameters")):
        scope = scope.binding({text_of(field(each, "name")): _free(reader, each, scope)})
    return scope


def free_parameter(reader: Reader, name: str, scope: Scope) -> Type | None:
    for node in outwards(scope.node):
        for each in parts(field(node, "type_parameters")):
            if text_of(field(each, "name")) == name:
                return _free(reader, each, scope)
        if scope.is_lenient and name in (templates := comment_templates(node)):
            free = Type("any", name)
            return reader.read_text(templates[name], scope.binding({name: free})) if templates[name] else free
    return None


def comment_templates(node: Node) -> dict[str, str]:
    return documented(comment_above(node)).templates if node.type in CLASSES | FUNCTIONS else {}


def _free(reader: Reader, parameter: Node, scope: Scope) -> Type:
    """Its constraint or its default is a type that a caller could give it."""
    name = text_of(field(parameter, "name"))
    limit = field(parameter, "constraint") or field(parameter, "value")
    if limit is None:
        return Type("any", name)
    shape = reader.ledger.once((parameter, *scope.bound.values()), name, lambda: reader.read(limit, scope))
    if shape.kind == "unsupported" and field(parameter, "value"):
        return reader.read(field(parameter, "value"), scope)
    return Type("any", name) if shape.kind == "any" else shape


def _interface(reader: Reader, merged: list[Found], arguments: Sequence[Type]) -> Type:
    bases, own = list[Type](), list[Type]()
    for each in merged:
        scope = applied(reader, each, arguments)
        scope = (
            scope.binding({"this": type_of(reader, merged, arguments) or unsupported("this")})
            if _says_this(each)
            else scope
        )
        clauses = [clause for clause in parts(each.node) if clause.type == "extends_type_clause"]
        bases += [reader.ledger.resolved(reader.read(base, scope)) for clause in clauses for base in parts(clause)]
        own.append(members.object_type(reader, field(each.node, "body"), scope))
    shapes = [each for each in (*bases, *own) if each != object_of({})]
    if len(shapes) < 2 and not any(each.kind in ("instance", "unsupported") for each in shapes):
        return next(iter(shapes), object_of({}))
    if any(each.kind not in ("object", "record") for each in shapes):
        raise UnreadableError
    fields = {key: shape for each in shapes if each.kind == "object" for key, shape in fields_of(each).items()}
    return object_of(fields) if fields else shapes[-1]


def _says_this(found: Found) -> bool:
    return bool(re.search(r"[:>] *this\b", text_of(found.node)))


def enum_object(reader: Reader, found: list[Found]) -> Type:
    """Its members by name. Those of an enum that a test could not name are given as their values."""
    fields: dict[str, Type] = {}
    for enum in (each for each in found if each.node.type == "enum_declaration"):
        name = None if is_ambient(enum) else runtime_name(reader, enum)
        following: int | None = 0
        for member in parts(field(enum.node, "body")):
            key, written = unquoted(field(member, "name") or member), unwrapped(field(member, "value"))
            value = Type("literal", str(following)) if written is None and following is not None else None
            value = value or values.literal(written)
            following = int(value.text) + 1 if value and re.fullmatch(r"-?\d{1,20}", value.text) else None
            if name is None:
                fields[key] = value or unsupported(f"{text_of(field(enum.node, 'name'))}.{key}")
                continue
            access = f".{key}" if re.fullmatch(r"[\w$]+", key) else f"[{string_literal(key).text}]"
            fields[key] = Type("literal", name + access)
            reader.enum_values[fields[key]] = value or unsupported(name + access)
    return object_of(fields)


def enum_member(reader: Reader, found: list[Found], name: str) -> Type | None:
    return fields_of(enum_object(reader, found)).get(name)
