"""Infers the type of an expression, as `typeof`, enums and default values need."""

from __future__ import annotations

import re

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.nodes import ARITHMETIC, COMPARISONS, operator_of, outwards
from bugs_buddy.languages.typescript.syntax import FUNCTIONS, field, parts, unquoted, unwrapped
from bugs_buddy.languages.typescript.types import model
from bugs_buddy.languages.typescript.types.index import Definition, Scope
from bugs_buddy.languages.typescript.types.model import (
    Type,
    UnreadableError,
    array_of,
    decoded,
    object_of,
    string_literal,
    union,
    unsupported,
)
from bugs_buddy.languages.typescript.types.naming import runtime_name
from bugs_buddy.languages.typescript.types.operators import indexed, key_text
from bugs_buddy.languages.typescript.types.reader import Reader

_NUMBERS = re.compile(r"NaN|Infinity|(Math|Number)\.[A-Z_\d]+")
_GIVES_NUMBER = re.compile(r"Math\.\w+|Date\.now|Number|parseInt|parseFloat")
_MOST_ITEMS = 500


def expression_type(reader: Reader, node: Node | None, scope: Scope, *, is_const: bool = False) -> Type:
    """With `is_const`, a literal keeps its exact type, as under `as const`."""
    if node is None:
        return model.UNTYPED
    return reader.table.attempt(f"typeof {text_of(node)[:80]}", lambda: _type_of(reader, node, scope, is_const))


def literal_type(node: Node | None) -> Type | None:
    if node is None:
        return None
    if node.type == "string" or (node.type == "template_string" and "${" not in text_of(node)):
        return string_literal(decoded(text_of(node)))
    is_negative = node.type == "unary_expression" and re.fullmatch(r"-[\d.][\w.]*", text_of(node))
    is_literal = is_negative or node.type in ("number", "true", "false", "null", "undefined")
    return Type("literal", text_of(node)) if is_literal else None


def key_of(reader: Reader, name: Node, scope: Scope) -> str | None:
    """Returns a member's name, or None if it is only known when the code runs, as a symbol is."""
    if name.type != "computed_property_name":
        return decoded(text_of(name)) if name.type == "string" else text_of(name)
    key = expression_type(reader, parts(name)[0], scope, is_const=True)
    return key_text(reader, key) if key.kind == "literal" else None


def declared_value(reader: Reader, node: Node, scope: Scope) -> Type:
    """Returns the type that `typeof` gives to a name, or to a part of what it names."""
    if node.type == "subscript_expression":
        owner, index = declared_value(reader, parts(node)[0], scope), parts(node)[1]
        return indexed(reader, owner, literal_type(index) or reader.read(index, scope))
    name = text_of(node)
    if _is_parameter(name, scope):
        raise UnreadableError
    if found := reader.index.find(name, scope):
        return reader.table.once(("typeof", found[0]), f"typeof {name}", lambda: _of_declaration(reader, found))
    owner_node = field(node, "object")
    if node.type != "member_expression" or owner_node is None:
        raise UnreadableError
    owner = expression_type(reader, owner_node, scope, is_const=True)
    return indexed(reader, owner, string_literal(text_of(field(node, "property"))))


def widened(reader: Reader, shape: Type) -> Type:
    """Turns a literal's type into that of a variable which holds it: `3` becomes `number`."""
    if shape in reader.enum_values:
        enum = re.split(r'\["|\.(?=[\w$]+$)', shape.text)[0]
        return union(each for each in reader.enum_values if each.text.startswith((enum + ".", enum + "[")))
    if shape.kind != "literal" or shape in (model.NULL, model.UNDEFINED):
        return shape
    if shape in model.BOOLEAN.of:
        return model.BOOLEAN
    return model.STRING if shape.text.startswith('"') else model.BIGINT if shape.text.endswith("n") else model.NUMBER


def _is_parameter(name: str, scope: Scope) -> bool:
    """Says whether a function around the scope has that parameter, which would hide any other declaration."""
    lists = (field(each, "parameters") for each in outwards(scope.node))
    return any(text_of(field(each, "pattern")) == name for listed in lists for each in parts(listed))


def _of_declaration(reader: Reader, found: list[Definition]) -> Type:
    for each in found:
        if each.node.type == "enum_declaration":
            return enum_object(reader, found)
        if each.node.type in FUNCTIONS or each.node.type == "function_signature":
            return reader.function(each.node, each.scope)
        if each.node.type == "variable_declarator":
            if annotation := field(each.node, "type"):
                return reader.read(annotation, each.scope)
            value = field(each.node, "value")
            is_const = text_of(field(each.node.parent, "kind")) == "const"
            return (literal_type(value) if is_const else None) or expression_type(reader, value, each.scope)
    raise UnreadableError


def _type_of(reader: Reader, node: Node, scope: Scope, is_const: bool) -> Type:
    inner = parts(node)
    if shape := literal_type(node):
        return shape if is_const else widened(reader, shape)
    if node.type in FUNCTIONS:
        return reader.function(node, scope)
    if _NUMBERS.fullmatch(text_of(node)):
        return model.NUMBER
    if _GIVES_NUMBER.fullmatch(text_of(node)):
        return Type("function", of=(model.NUMBER,))
    match node.type:
        case "parenthesized_expression" | "satisfies_expression" | "non_null_expression":
            return expression_type(reader, inner[0], scope, is_const=is_const)
        case "as_expression":
            return (
                reader.read(inner[1], scope) if inner[1:] else expression_type(reader, inner[0], scope, is_const=True)
            )
        case "template_string":
            return model.STRING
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
            return _operation(operator_of(node), [expression_type(reader, each, scope) for each in inner])
    raise UnreadableError


def _operation(operator: str, operands: list[Type]) -> Type:
    if operator == "!" or operator in COMPARISONS:
        return model.BOOLEAN
    if operator in ARITHMETIC or operator == "~":
        return model.BIGINT if model.BIGINT in operands else model.NUMBER
    if operator == "+" and model.STRING in operands and len(operands) == 2:
        return model.STRING
    if operator in ("+", "||", "??") and set(operands) in ({model.NUMBER}, {model.STRING}):
        return operands[0]
    raise UnreadableError


def _result(reader: Reader, call: Node, scope: Scope, is_const: bool) -> Type:
    function, arguments = field(call, "function"), parts(field(call, "arguments"))
    if text_of(function) == "Object.freeze" and arguments:
        return expression_type(reader, arguments[0], scope, is_const=is_const or arguments[0].type == "object")
    called = expression_type(reader, function, scope)
    if called.kind != "function" or called.of[0].kind == "any":
        raise UnreadableError
    return called.of[0]


def _array(reader: Reader, items: list[Node], scope: Scope, is_const: bool) -> Type:
    found: list[Type] = []
    for item in items[:_MOST_ITEMS]:
        if item.type != "spread_element":
            found.append(expression_type(reader, item, scope, is_const=is_const))
            continue
        spread = reader.table.resolved(expression_type(reader, parts(item)[0], scope, is_const=is_const))
        if spread.kind not in ("tuple", "array") or len(found) > _MOST_ITEMS:
            raise UnreadableError
        found, is_const = [*found, *spread.of], is_const and spread.kind == "tuple"
    if is_const and len(items) <= _MOST_ITEMS:
        return Type("tuple", of=tuple(found))
    return array_of(union(found) if found else model.UNTYPED)


def _object(reader: Reader, members: list[Node], scope: Scope, is_const: bool) -> Type:
    fields: dict[str, Type] = {}
    for member in members:
        if member.type == "spread_element":
            spread = reader.table.resolved(expression_type(reader, parts(member)[0], scope, is_const=is_const))
            if spread.kind != "object":
                raise UnreadableError
            fields |= spread.fields
            continue
        key = key_of(reader, field(member, "key") or field(member, "name") or member, scope)
        if key is None:
            raise UnreadableError
        fields[key] = expression_type(reader, field(member, "value") or member, scope, is_const=is_const)
    return object_of(fields)


def enum_object(reader: Reader, found: list[Definition]) -> Type:
    """Returns an enum's members as an object type. If an input can't name the enum, their values are used."""
    fields: dict[str, Type] = {}
    for enum in (each for each in found if each.node.type == "enum_declaration"):
        name = runtime_name(reader, enum)
        following: int | None = 0
        for member in parts(field(enum.node, "body")):
            key, written = unquoted(field(member, "name") or member), unwrapped(field(member, "value"))
            value = Type("literal", str(following)) if written is None and following is not None else None
            value = value or literal_type(written)
            following = int(value.text) + 1 if value and re.fullmatch(r"-?\d{1,20}", value.text) else None
            if name is None:
                fields[key] = value or unsupported(f"{text_of(field(enum.node, 'name'))}.{key}")
                continue
            access = f".{key}" if re.fullmatch(r"[\w$]+", key) else f"[{string_literal(key).text}]"
            fields[key] = Type("literal", name + access)
            reader.enum_values[fields[key]] = value or unsupported(name + access)
    return object_of(fields)
