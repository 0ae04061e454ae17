"""Types that a function is given outside its own brackets: by overloads, a .d.ts, or what it is assigned to."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.kinds import Type
from bugs_buddy.languages.typescript.links import WHOLE
from bugs_buddy.languages.typescript.syntax import CLASSES, field, has_keyword, parts, unquoted
from bugs_buddy.languages.typescript.types.jsdoc import comment_above, documented
from bugs_buddy.languages.typescript.types.scopes import Found, Scope
from bugs_buddy.languages.typescript.types.shapes import NULL, UNDEFINED, choices, fields_of, present

if TYPE_CHECKING:
    from bugs_buddy.languages.typescript.types.reading import Reader

_SIGNATURES = ("function_signature", "method_signature")


def overloads(reader: Reader, scope: Scope) -> list[tuple[Node, Scope]]:
    node, found = scope.node, list[Found]()
    before = (node.parent if node.parent and node.parent.type == "export_statement" else node).prev_named_sibling
    while before is not None:
        signature = field(before, "declaration") or before
        if signature.type in _SIGNATURES and text_of(field(signature, "name")) == text_of(field(node, "name")):
            found.insert(0, Found(scope.path, signature))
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
    parent = node.parent
    if parent is None or depth > 8:
        return None
    if written := documented(comment_above(node)).type:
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
        member = owner.of[1] if owner.kind == "record" else fields_of(owner).get(key)
        return _definite(reader, member) if member else None
    return owner if owner is not None and owner.kind == "unsupported" else None


def _definite(reader: Reader, shape: Type) -> Type:
    others = [each for each in choices(present(shape)) if each not in (NULL, UNDEFINED)]
    return reader.ledger.settled(others[0] if len(others) == 1 else shape)


def _described(reader: Reader, scope: Scope) -> list[Found]:
    """Its declarations in the .d.ts beside its file."""
    description = reader.index.description_of(scope.path)
    every = reader.index.declarations(scope.path) if description else {}
    own = next((each for each in every.values() if each.node == scope.node and each.reach), None)
    if description is None or own is None:
        return []
    first, *rest = own.name.split(".")
    exported = reader.index.export_names(scope.path, first)
    names = [*exported, *["default"] * (WHOLE in exported), first]
    found = next(filter(None, (_not_modules(reader.index.exported(description, name)) for name in names)), [])
    owners = [each for each in found if each.node.type in CLASSES or each.node.type == "interface_declaration"]
    member = rest[0] if rest else "constructor"
    inside = [
        Found(each.path, node)
        for each in owners
        for node in parts(field(each.node, "body"))
        if unquoted(field(node, "name")) == member and not has_keyword(node, "set")
    ]
    return inside or reader.index.inside(found, rest)


def _not_modules(found: list[Found]) -> list[Found]:
    return [each for each in found if each.node.type != "program"]
