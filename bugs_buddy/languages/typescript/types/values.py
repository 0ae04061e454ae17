"""The type of an expression, for `typeof` and for a default value."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.kinds import Type
from bugs_buddy.languages.typescript.syntax import FUNCTIONS, field, parts
from bugs_buddy.languages.typescript.types import declared, operators, shapes
from bugs_buddy.languages.typescript.types.scopes import Found, Scope, outwards
from bugs_buddy.languages.typescript.types.shapes import NUMBER, STRING, UnreadableError, fields_of, object_of, union

if TYPE_CHECKING:
    from bugs_buddy.languages.typescript.types.reading import Reader

ARITHMETIC = frozenset({"-", "*", "/", "%", "**", "<<", ">>", ">>>", "&", "|", "^"})
_COMPARISONS = frozenset({"<", ">", "<=", ">=", "==", "!=", "===", "!==", "instanceof", "in"})
_NUMBERS = re.compile(r"NaN|Infinity|(Math|Number)\.[A-Z_\d]+")
_GIVES_NUMBER = re.compile(r"Math\.\w+|Date\.now|Number|parseInt|parseFloat")
_MOST_ITEMS = 500


def type_of(reader: Reader, node: Node | None, scope: Scope, *, is_const: bool = False) -> Type:
    """`is_const` keeps literals, as `as const` does."""
    if node is None:
        return shapes.UNTYPED
    return reader.ledger.attempt(f"typeof {text_of(node)[:80]}", lambda: _type_of(reader, node, scope, is_const))


def literal(node: Node | None) -> Type | None:
    if node is None:
        return None
    if node.type == "string" or (node.type == "template_string" and "${" not in text_of(node)):
        return shapes.string_literal(shapes.decoded(text_of(node)))
    is_negative = node.type == "unary_expression" and re.fullmatch(r"-[\d.][\w.]*", text_of(node))
    is_literal = is_negative or node.type in ("number", "true", "false", "null", "undefined")
    return Type("literal", text_of(node)) if is_literal else None


def key_of(reader: Reader, name: Node, scope: Scope) -> str | None:
    """None for a key that is computed when the code runs, such as a symbol."""
    if name.type != "computed_property_name":
        return shapes.decoded(text_of(name)) if name.type == "string" else text_of(name)
    key = type_of(reader, parts(name)[0], scope, is_const=True)
    return operators.key_text(reader, key) if key.kind == "literal" else None


def declared_value(reader: Reader, node: Node, scope: Scope) -> Type:
    """The type that `typeof` gives to a name, or to a part of what it names."""
    if node.type == "subscript_expression":
        owner, index = declared_value(reader, parts(node)[0], scope), parts(node)[1]
        return operators.indexed(reader, owner, literal(index) or reader.read(index, scope))
    name = text_of(node)
    if _is_parameter(name, scope):
        raise UnreadableError
    if found := reader.find(name, scope):
        return reader.ledger.once(("typeof", found[0]), f"typeof {name}", lambda: _of_declaration(reader, found))
    owner_node = field(node, "object")
    if node.type != "member_expression" or owner_node is None:
        raise UnreadableError
    owner = type_of(reader, owner_node, scope, is_const=True)
    return operators.indexed(reader, owner, shapes.string_literal(text_of(field(node, "property"))))


def widened(reader: Reader, shape: Type) -> Type:
    if shape in reader.enum_values:
        enum = re.split(r'\["|\.(?=[\w$]+$)', shape.text)[0]
        return union(each for each in reader.enum_values if each.text.startswith((enum + ".", enum + "[")))
    if shape.kind != "literal" or shape in (shapes.NULL, shapes.UNDEFINED):
        return shape
    if shape in shapes.BOOLEAN.of:
        return shapes.BOOLEAN
    return STRING if shape.text.startswith('"') else Type("bigint") if shape.text.endswith("n") else NUMBER


def _is_parameter(name: str, scope: Scope) -> bool:
    """It hides whatever else has its name."""
    lists = (field(each, "parameters") for each in outwards(scope.node))
    return any(text_of(field(each, "pattern")) == name for listed in lists for each in parts(listed))


def _of_declaration(reader: Reader, found: list[Found]) -> Type:
    for each in found:
        if each.node.type == "enum_declaration":
            return declared.enum_object(reader, found)
        if each.node.type in FUNCTIONS or each.node.type == "function_signature":
            return reader.function(each.node, each.scope)
        if each.node.type == "variable_declarator":
            if annotation := field(each.node, "type"):
                return reader.read(annotation, each.scope)
            value = field(each.node, "value")
            is_const = text_of(field(each.node.parent, "kind")) == "const"
            return (literal(value) if is_const else None) or type_of(reader, value, each.scope)
    raise UnreadableError


def _type_of(reader: Reader, node: Node, scope: Scope, is_const: bool) -> Type:
    inner = parts(node)
    if shape := literal(node):
        return shape if is_const else widened(reader, shape)
    if node.type in FUNCTIONS:
        return reader.function(node, scope)
    if _NUMBERS.fullmatch(text_of(node)):
        return NUMBER
    if _GIVES_NUMBER.fullmatch(text_of(node)):
        return Type("function", of=(NUMBER,))
    match node.type:
        case "parenthesized_expression" | "satisfies_expression" | "non_null_expression":
            return type_of(reader, inner[0], scope, is_const=is_const)
        case "as_expression":
            return reader.read(inner[1], scope) if inner[1:] else type_of(reader, inner[0], scope, is_const=True)
        case "template_string":
            return STRING
        case "regex":
            return Type("builtin", "RegExp")
        case "identifier" | "member_expression" | "shorthand_property_identifier":
            shape = declared_value(reader, node, scope)
            return shape if is_const else widened(reader, shape)
        case "array":
            return _array(reader, inner, scope, is_const)
        case "object":
            return _object(reader, inner, scope, is_const)
        case "new_expression":
            arguments = [reader.read(each, scope) for each in parts(field(node, "type_arguments"))]
            return reader.named(text_of(field(node, "constructor")), arguments, scope)
        case "call_expression":
            return _result(reader, node, scope, is_const)
        case "unary_expression" | "binary_expression":
            return _operation(text_of(field(node, "operator")), [type_of(reader, each, scope) for each in inner])
    raise UnreadableError


def _operation(operator: str, operands: list[Type]) -> Type:
    if operator == "!" or operator in _COMPARISONS:
        return shapes.BOOLEAN
    if operator in ARITHMETIC or operator == "~":
        return Type("bigint") if Type("bigint") in operands else NUMBER
    if operator == "+" and STRING in operands and len(operands) == 2:
        return STRING
    if operator in ("+", "||", "??") and set(operands) in ({NUMBER}, {STRING}):
        return operands[0]
    raise UnreadableError


def _result(reader: Reader, call: Node, scope: Scope, is_const: bool) -> Type:
    function, arguments = field(call, "function"), parts(field(call, "arguments"))
    if text_of(function) == "Object.freeze" and arguments:
        return type_of(reader, arguments[0], scope, is_const=is_const or arguments[0].type == "object")
    called = type_of(reader, function, scope)
    if called.kind != "function" or called.of[0].kind == "any":
        raise UnreadableError
    return called.of[0]


def _array(reader: Reader, items: list[Node], scope: Scope, is_const: bool) -> Type:
    found: list[Type] = []
    for item in items[:_MOST_ITEMS]:
        if item.type != "spread_element":
            found.append(type_of(reader, item, scope, is_const=is_const))
            continue
        spread = reader.ledger.resolved(type_of(reader, parts(item)[0], scope, is_const=is_const))
        if spread.kind not in ("tuple", "array") or len(found) > _MOST_ITEMS:
            raise UnreadableError
        found, is_const = [*found, *spread.of], is_const and spread.kind == "tuple"
    if is_const and len(items) <= _MOST_ITEMS:
        return Type("tuple", of=tuple(found))
    return shapes.array_of(union(found) if found else shapes.UNTYPED)


def _object(reader: Reader, members: list[Node], scope: Scope, is_const: bool) -> Type:
    fields: dict[str, Type] = {}
    for member in members:
        if member.type == "spread_element":
            spread = reader.ledger.resolved(type_of(reader, parts(member)[0], scope, is_const=is_const))
            if spread.kind != "object":
                raise UnreadableError
            fields |= fields_of(spread)
            continue
        key = key_of(reader, field(member, "key") or field(member, "name") or member, scope)
        if key is None:
            raise UnreadableError
        fields[key] = type_of(reader, field(member, "value") or member, scope, is_const=is_const)
    return object_of(fields)
