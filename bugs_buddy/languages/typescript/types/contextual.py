"""Finds the types that a function gets from elsewhere: its overloads, a .d.ts file, or what it is assigned to."""

from __future__ import annotations

from tree_sitter import Node

from bugs_buddy.languages.typescript.links import WHOLE
from bugs_buddy.languages.typescript.nodes import name_of
from bugs_buddy.languages.typescript.syntax import CLASSES, field, has_keyword, parts, unquoted
from bugs_buddy.languages.typescript.types import model
from bugs_buddy.languages.typescript.types.index import Definition, Scope
from bugs_buddy.languages.typescript.types.jsdoc import jsdoc_of
from bugs_buddy.languages.typescript.types.model import Type
from bugs_buddy.languages.typescript.types.reader import Reader

_SIGNATURES = ("function_signature", "method_signature")


def overloads_of(reader: Reader, scope: Scope) -> list[tuple[Node, Scope]]:
    node, found = scope.node, list[Definition]()
    before = (node.parent if node.parent and node.parent.type == "export_statement" else node).prev_named_sibling
    while before is not None:
        signature = field(before, "declaration") or before
        if signature.type in _SIGNATURES and name_of(signature) == name_of(node):
            found.insert(0, Definition(scope.path, signature))
        elif before.type not in ("comment", "decorator"):
            break
        before = before.prev_named_sibling
    found = found or [each for each in _described(reader, scope) if each.node.type in _SIGNATURES]
    return [(each.node, each.scope.binding(scope.bound)) for each in found]


def contextual_type(reader: Reader, scope: Scope) -> Type | None:
    for each in _described(reader, scope):
        if annotation := field(each.node, "type"):
            return _definite(reader, reader.read(annotation, each.scope))
    return _expected(reader, scope.node, scope)


def _expected(reader: Reader, node: Node, scope: Scope, depth: int = 0) -> Type | None:
    """Returns the type that the code around an expression expects it to have."""
    parent = node.parent
    if parent is None or depth > 8:
        return None
    if written := jsdoc_of(node).type:
        return _definite(reader, reader.read_text(written, scope))
    if parent.type in ("as_expression", "satisfies_expression") and parts(parent)[1:]:
        return _definite(reader, reader.read(parts(parent)[1], scope))
    if parent.type in ("variable_declarator", "public_field_definition") and field(parent, "type"):
        return _definite(reader, reader.read(field(parent, "type"), scope))
    if parent.type in ("parenthesized_expression", "as_expression", "pair"):
        return _expected(reader, parent, scope, depth + 1)
    owner = _expected(reader, parent, scope, depth + 1) if parent.type == "object" else None
    if owner is not None and owner.kind in ("object", "record"):
        key = unquoted(field(node, "key") or field(node, "name"))
        member = owner.of[1] if owner.kind == "record" else owner.fields.get(key)
        return _definite(reader, member) if member else None
    return owner if owner is not None and owner.kind == "unsupported" else None


def _definite(reader: Reader, shape: Type) -> Type:
    others = [each for each in shape.required.alternatives if each not in (model.NULL, model.UNDEFINED)]
    return reader.table.resolved_now(others[0] if len(others) == 1 else shape)


def _described(reader: Reader, scope: Scope) -> list[Definition]:
    """Returns the function's declarations in the .d.ts file beside its own file."""
    description = reader.index.declaration_file_for(scope.path)
    own = reader.index.declaration_of(scope.path, scope.node) if description else None
    if description is None or own is None or not own.reach:
        return []
    first, *rest = own.name.split(".")
    exports = reader.index.links(scope.path).exports
    exported = [name for name, link in exports.items() if link.name == first and not link.specifier]
    names = [*exported, "default", first] if WHOLE in exported else [*exported, first]
    found = next(filter(None, (_not_modules(reader.index.exported(description, name)) for name in names)), [])
    owners = [each for each in found if each.node.type in CLASSES or each.node.type == "interface_declaration"]
    member = rest[0] if rest else "constructor"
    inside = [
        Definition(each.path, node)
        for each in owners
        for node in parts(field(each.node, "body"))
        if unquoted(field(node, "name")) == member and not has_keyword(node, "set")
    ]
    return inside or reader.index.inside(found, rest)


def _not_modules(found: list[Definition]) -> list[Definition]:
    return [each for each in found if each.node.type != "program"]
