"""How to get an instance of a class, and what can be called on it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.kinds import Method, Type
from bugs_buddy.languages.typescript.syntax import CLASSES, FUNCTIONS, field, has_keyword, parts, unwrapped
from bugs_buddy.languages.typescript.types import declared, functions, members, shapes
from bugs_buddy.languages.typescript.types.jsdoc import comment_above
from bugs_buddy.languages.typescript.types.naming import runtime_name
from bugs_buddy.languages.typescript.types.scopes import Found, Scope, is_ambient
from bugs_buddy.languages.typescript.types.shapes import UnreadableError, can_be_made, object_of, optional

if TYPE_CHECKING:
    from bugs_buddy.languages.typescript.types.reading import Reader

_MOST_ANCESTORS = 8
_MOST_METHODS = 16
_NEEDS_NOTHING = re.compile(r"\w*Error|(\w+\.)?EventEmitter|EventTarget|Map|Set|Array|Object")


def class_among(reader: Reader, found: list[Found], *, functions_too: bool = True) -> Found | None:
    """In JavaScript, a function with a capital is one too."""
    for each in sorted(found, key=is_ambient):
        node = unwrapped(field(each.node, "value")) if each.node.type == "variable_declarator" else each.node
        if node is None:
            continue
        if node.type in CLASSES and is_ambient(each) and (script := reader.index.described_by(each.path)):
            running = reader.index.declarations(script).get(text_of(field(node, "name")))
            return Found(script, running.node) if running else each
        is_old_style = functions_too and node.type in ("function_declaration", "function_expression")
        if node.type in CLASSES or (is_old_style and re.search(r"\bthis\b", text_of(node))):
            return Found(each.path, node)
    return None


def as_value(reader: Reader, scope: Scope) -> Type:
    """A class that only lists fields is used as an interface is: `new` would leave them empty."""
    body = [each for owner in _lineage(reader, scope) for each in _body(owner.node)]
    only_fields = all(each.type == "public_field_definition" for each in body)
    has_gaps = any(not field(each, "value") and field(each, "type") for each in body)
    return public_shape(reader, scope) if only_fields and has_gaps else instance(reader, scope)


def instance(reader: Reader, scope: Scope) -> Type:
    found = Found(scope.path, scope.node)
    name = None if is_ambient(found) else runtime_name(reader, found)
    if name is None or scope.node.type == "abstract_class_declaration":
        raise UnreadableError
    reader.classes[name] = scope
    lineage = list(_lineage(reader, scope))
    for owner in lineage:
        constructor = member_named(owner.node, "constructor") if owner.node.type in CLASSES else owner.node
        if constructor is not None and _is_hidden(constructor):
            return _from_factory(reader, scope, name)
        if constructor is not None:
            return Type("instance", name, _arguments(reader, constructor, owner))
    base = text_of(field(_extends(lineage[-1].node), "value"))
    if base and not _NEEDS_NOTHING.fullmatch(base):
        raise UnreadableError
    return Type("instance", name, (optional(shapes.STRING),) * base.endswith("Error"))


def methods(reader: Reader, scope: Scope, own: str) -> list[Method]:
    found: dict[str, tuple[Node, Scope]] = {}
    for owner in _lineage(reader, scope):
        for name, node in _instance_methods(reader, owner):
            found.setdefault(name, (node, owner))
    public = [
        name
        for name, (node, _) in found.items()
        if name != "constructor" and not name.startswith(("_", "#")) and _is_callable(node)
    ]
    chosen = sorted(public, key=lambda name: name != own)[:_MOST_METHODS]
    every = [Method(name, _arguments(reader, *found[name])) for name in public if name in chosen]
    return [each for each in every if all(map(can_be_made, each.parameters))]


def public_shape(reader: Reader, scope: Scope) -> Type:
    fields: dict[str, Type] = {}
    lineage = list(_lineage(reader, scope))
    if _extends(lineage[-1].node) is not None or scope.node.type not in CLASSES:
        raise UnreadableError
    for owner in reversed(lineage):
        constructor = member_named(owner.node, "constructor")
        for each in parts(field(constructor, "parameters")):
            if re.match(r"(public|readonly)\s", text_of(each)):
                shape = reader.read(field(each, "type"), owner)
                fields[text_of(field(each, "pattern"))] = optional(shape, each.type == "optional_parameter")
        visible = [each for each in _body(owner.node) if not has_keyword(each, "static") and not _is_hidden(each)]
        fields |= members.read_fields(reader, visible, owner)
    return object_of({key: shape for key, shape in fields.items() if key != "constructor" and key[:1] != "#"})


def _from_factory(reader: Reader, scope: Scope, name: str) -> Type:
    own = re.escape(text_of(field(scope.node, "name")))
    made = re.compile(rf"(return|=>?)\s+new ({own}|this)\b")
    options = []
    for member in _body(scope.node):
        if not has_keyword(member, "static") or _is_hidden(member) or has_keyword(member, "async"):
            continue
        text, function = f"{name}.{text_of(field(member, 'name'))}", _function(member)
        annotation = text_of(field(function, "return_type") or field(member, "type"))
        if re.fullmatch(rf":\s*{own}(<.*>)?", annotation) if annotation else made.search(text_of(member)):
            if function is None or has_keyword(member, "get"):
                options.append(Type("literal", text))
            else:
                reader.classes[text] = scope
                options.append(Type("instance", text, _arguments(reader, function, scope), ("call",)))
    if not (usable := list(filter(can_be_made, options))):
        raise UnreadableError

    def rank(option: Type) -> tuple[bool, bool, bool]:
        kinds = {each.kind for each in shapes.within(option)}
        is_parser = bool(re.search(r"parse|json|string", option.text.rpartition(".")[2], re.IGNORECASE))
        return "named" in kinds, is_parser, not option.of

    return min(usable, key=rank)


def _arguments(reader: Reader, function: Node, owner: Scope) -> tuple[Type, ...]:
    """A rest is one argument that can be left out."""
    found: list[Type] = []
    for each in functions.read(reader, Scope(owner.path, function, owner.bound), only_parameters=True).parameters:
        found.append(
            optional(each.type.of[0] if each.type.kind == "array" else each.type) if each.is_rest else each.type
        )
    return tuple(found)


def _lineage(reader: Reader, scope: Scope) -> Iterator[Scope]:
    for _ in range(_MOST_ANCESTORS):
        yield scope
        clause = _extends(scope.node)
        base = class_among(reader, reader.find(text_of(field(clause, "value")), scope)) if clause else None
        if base is None:
            return
        arguments = [reader.read(each, scope) for each in parts(field(clause, "type_arguments"))]
        scope = declared.applied(reader, base, arguments)


def _instance_methods(reader: Reader, owner: Scope) -> Iterator[tuple[str, Node]]:
    for member in _body(owner.node):
        name, function = text_of(field(member, "name")), _function(member)
        if function is not None and not has_keyword(member, "static") and re.fullmatch(r"[\w$]+", name):
            yield name, function
    every = reader.index.declarations(owner.path)
    own = next((name for name, each in every.items() if each.node == owner.node), None)
    for name, each in every.items():  # Those put on its prototype.
        if each.is_method and name.rpartition(".")[0] == own:
            yield name.rpartition(".")[2], each.node


def _is_callable(function: Node) -> bool:
    member = function.parent if function.parent and function.parent.type == "public_field_definition" else function
    return not (_is_hidden(member) or has_keyword(member, "get") or has_keyword(member, "set"))


def _is_hidden(member: Node) -> bool:
    modifiers = [text_of(each) for each in member.children if each.type == "accessibility_modifier"]
    if text_of(field(member, "name")).startswith("#") or {"private", "protected"} & set(modifiers):
        return True
    # On an old-style constructor, the tag is about the class.
    return member.type == "method_definition" and bool(re.search(r"@(private|protected)\b", comment_above(member)))


def _function(member: Node) -> Node | None:
    node = unwrapped(field(member, "value")) or member
    return node if node.type in FUNCTIONS else None


def _body(node: Node) -> list[Node]:
    return [each for each in parts(field(node, "body")) if each.type != "decorator"] if node.type in CLASSES else []


def member_named(node: Node, name: str) -> Node | None:
    """After any overloads."""
    return next((each for each in reversed(_body(node)) if text_of(field(each, "name")) == name), None)


def _extends(node: Node) -> Node | None:
    clauses = (clause for each in parts(node) if each.type == "class_heritage" for clause in parts(each))
    return next((each for each in clauses if each.type == "extends_clause"), None)
