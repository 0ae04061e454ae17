"""Reads the members of an object type, an interface or a class, and evaluates mapped types."""

from __future__ import annotations

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.nodes import kind_of, name_of
from bugs_buddy.languages.typescript.syntax import field, has_keyword, parts, unquoted
from bugs_buddy.languages.typescript.types import model
from bugs_buddy.languages.typescript.types.index import Scope
from bugs_buddy.languages.typescript.types.model import Type, UnreadableError, object_of, optional, unsupported
from bugs_buddy.languages.typescript.types.operators import key_text, record, structure, without_undefined
from bugs_buddy.languages.typescript.types.reader import Reader
from bugs_buddy.languages.typescript.types.values import expression_type, key_of

_METHODS = ("method_signature", "method_definition", "abstract_method_signature")


def object_type(reader: Reader, body: Node | None, scope: Scope) -> Type:
    """If a type has both fields and an index signature, the fields alone are enough to make a value."""
    every = parts(body)
    if any(each.type in ("construct_signature", "ERROR") for each in every):
        raise UnreadableError
    fields = read_fields(reader, every, scope)
    if calls := [each for each in every if each.type == "call_signature"]:
        if any(each.kind != "optional" for each in fields.values()):
            raise UnreadableError
        return reader.function(calls[0], scope)
    indexes = [each for each in every if each.type == "index_signature"]
    if fields or not indexes:
        return object_of(fields)
    if (clause := parts(indexes[0])[0]).type == "mapped_type_clause":
        return _mapped(reader, indexes[0], clause, scope)
    key, value = (reader.read(field(indexes[0], each), scope) for each in ("index_type", "type"))
    return record(reader, key, value)


def read_fields(reader: Reader, members: list[Node], scope: Scope) -> dict[str, Type]:
    fields: dict[str, Type] = {}
    for member in members:
        name = field(member, "name")
        if name is None or member.type == "index_signature" or has_keyword(member, "set"):
            continue
        key = key_of(reader, name, scope)
        if key is None:
            shape = unsupported(text_of(member))
        elif has_keyword(member, "get"):
            shape = reader.read(field(member, "return_type"), scope)
        elif member.type in _METHODS:
            shape = reader.function(member, scope)
        elif field(member, "value") and not field(member, "type"):
            shape = expression_type(reader, field(member, "value"), scope)
        else:
            shape = reader.read(field(member, "type"), scope)
        if shape != model.NEVER or not has_keyword(member, "?"):
            fields.setdefault(unquoted(name) if key is None else key, optional(shape, has_keyword(member, "?")))
    return fields


def _mapped(reader: Reader, signature: Node, clause: Node, scope: Scope) -> Type:
    variable, over, annotation = name_of(clause), field(clause, "type"), field(signature, "type")
    modifier = kind_of(annotation)
    adds, removes = modifier.startswith(("opting", "adding")), modifier.startswith("omitting")
    source: dict[str, Type] = {}
    if kind_of(over) == "index_type_query":  # It keeps each field's `?`, and a primitive as it is.
        whole = structure(reader, reader.read(parts(over)[0], scope))
        if whole.kind in ("number", "string", "bigint", "literal"):
            return whole
        if whole.kind not in ("object", "record"):
            raise UnreadableError
        source = whole.fields
    keys, fields = reader.table.alternatives(reader.read(over, scope)), dict[str, Type]()
    if any(each.kind != "literal" for each in keys):
        if field(clause, "alias"):
            raise UnreadableError
        key = reader.read(over, scope)
        return record(reader, key, reader.read(annotation, scope.binding({variable: key})))
    for key in keys:
        inner = scope.binding({variable: key})
        was_optional = source.get(key_text(reader, key), model.NEVER).kind == "optional"
        shape = reader.read(annotation, inner)
        shape = without_undefined(shape) if was_optional else shape
        for name in (
            reader.table.alternatives(reader.read(alias, inner)) if (alias := field(clause, "alias")) else [key]
        ):
            fields[key_text(reader, name)] = optional(shape, adds or (was_optional and not removes))
    return object_of(fields)
