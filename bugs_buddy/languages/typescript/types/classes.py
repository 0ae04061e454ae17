"""Works out how to construct an instance of a class, and which methods can be called on it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.nodes import class_members, member_named, name_of
from bugs_buddy.languages.typescript.syntax import CLASSES, FUNCTIONS, field, has_keyword, parts, unwrapped
from bugs_buddy.languages.typescript.types import model
from bugs_buddy.languages.typescript.types.functions import read_parameters
from bugs_buddy.languages.typescript.types.index import Definition, Scope
from bugs_buddy.languages.typescript.types.jsdoc import comment_above
from bugs_buddy.languages.typescript.types.members import read_fields
from bugs_buddy.languages.typescript.types.model import Method, Type, UnreadableError, object_of, optional
from bugs_buddy.languages.typescript.types.naming import runtime_name
from bugs_buddy.languages.typescript.types.reader import Reader

_MOST_ANCESTORS = 8
_MOST_METHODS = 16
_NEEDS_NOTHING = re.compile(r"\w*Error|(\w+\.)?EventEmitter|EventTarget|Map|Set|Array|Object")


def class_type(reader: Reader, scope: Scope) -> Type:
    """Reads a class that is used as a type. One that only lists fields is treated as an interface."""
    body = [each for owner in _lineage(reader, scope) for each in class_members(owner.node)]
    only_fields = all(each.type == "public_field_definition" for each in body)
    has_gaps = any(not field(each, "value") and field(each, "type") for each in body)
    # `new` would leave such fields empty.
    return _public_members(reader, scope) if only_fields and has_gaps else instance(reader, scope)


def instance(reader: Reader, scope: Scope) -> Type:
    """Returns the call that constructs the class at `scope.node`, or raises UnreadableError."""
    name = runtime_name(reader, Definition(scope.path, scope.node))
    if name is None or scope.node.type == "abstract_class_declaration":
        raise UnreadableError
    reader.public_members[name] = partial(_public_members, reader, scope)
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
    return Type("instance", name, (optional(model.STRING),) if base.endswith("Error") else ())


def public_methods(reader: Reader, scope: Scope, own: str) -> list[Method]:
    """Returns the public methods whose arguments can be generated. If there are too many, `own` is kept."""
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
    return [each for each in every if all(parameter.can_be_generated for parameter in each.parameters)]


def _public_members(reader: Reader, scope: Scope) -> Type:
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
        visible = [
            each for each in class_members(owner.node) if not has_keyword(each, "static") and not _is_hidden(each)
        ]
        fields |= read_fields(reader, visible, owner)
    return object_of({key: shape for key, shape in fields.items() if key != "constructor" and key[:1] != "#"})


def _from_factory(reader: Reader, scope: Scope, name: str) -> Type:
    """Finds a static member that gives an instance, for a class whose constructor is private."""
    own = re.escape(name_of(scope.node))
    made = re.compile(rf"(return|=>?)\s+new ({own}|this)\b")
    options = []
    for member in class_members(scope.node):
        if not has_keyword(member, "static") or _is_hidden(member) or has_keyword(member, "async"):
            continue
        text, function = f"{name}.{text_of(field(member, 'name'))}", _function(member)
        annotation = text_of(field(function, "return_type") or field(member, "type"))
        if re.fullmatch(rf":\s*{own}(<.*>)?", annotation) if annotation else made.search(text_of(member)):
            if function is None or has_keyword(member, "get"):
                options.append(Type("literal", text))
            else:
                reader.public_members[text] = reader.public_members[name]
                options.append(Type("instance", text, _arguments(reader, function, scope), ("call",)))
    if not (usable := [each for each in options if each.can_be_generated]):
        raise UnreadableError

    def rank(option: Type) -> tuple[bool, bool, bool]:
        kinds = {each.kind for each in option.walk()}
        is_parser = bool(re.search(r"parse|json|string", option.text.rpartition(".")[2], re.IGNORECASE))
        return "named" in kinds, is_parser, not option.of

    return min(usable, key=rank)


def _arguments(reader: Reader, function: Node, owner: Scope) -> tuple[Type, ...]:
    """Returns the types of a method's arguments. A rest parameter becomes one optional argument."""
    return tuple(
        optional(each.type.of[0] if each.type.kind == "array" else each.type) if each.is_rest else each.type
        for each in read_parameters(reader, Scope(owner.path, function, owner.bound))
    )


def _lineage(reader: Reader, scope: Scope) -> Iterator[Scope]:
    """Yields the scope of a class, and then that of each of its base classes."""
    for _ in range(_MOST_ANCESTORS):
        yield scope
        clause = _extends(scope.node)
        base = reader.index.class_among(reader.index.find(text_of(field(clause, "value")), scope)) if clause else None
        if base is None:
            return
        arguments = [reader.read(each, scope) for each in parts(field(clause, "type_arguments"))]
        scope = reader.instantiated(base, arguments)


def _instance_methods(reader: Reader, owner: Scope) -> Iterator[tuple[str, Node]]:
    for member in class_members(owner.node):
        name, function = name_of(member), _function(member)
        if function is not None and not has_keyword(member, "static") and re.fullmatch(r"[\w$]+", name):
            yield name, function
    own = reader.index.declaration_of(owner.path, owner.node)
    for name, each in reader.index.declarations(owner.path).items():  # Those put on its prototype.
        if own and each.is_method and name.rpartition(".")[0] == own.name:
            yield name.rpartition(".")[2], each.node


def _is_callable(function: Node) -> bool:
    member = function.parent if function.parent and function.parent.type == "public_field_definition" else function
    return not (_is_hidden(member) or has_keyword(member, "get") or has_keyword(member, "set"))


def _is_hidden(member: Node) -> bool:
    modifiers = [text_of(each) for each in member.children if each.type == "accessibility_modifier"]
    if name_of(member).startswith("#") or {"private", "protected"} & set(modifiers):
        return True
    # On an old-style constructor, the tag is about the class.
    return member.type == "method_definition" and bool(re.search(r"@(private|protected)\b", comment_above(member)))


def _function(member: Node) -> Node | None:
    node = unwrapped(field(member, "value")) or member
    return node if node.type in FUNCTIONS else None


def _extends(node: Node) -> Node | None:
    clauses = (clause for each in parts(node) if each.type == "class_heritage" for clause in parts(each))
    return next((each for each in clauses if each.type == "extends_clause"), None)
