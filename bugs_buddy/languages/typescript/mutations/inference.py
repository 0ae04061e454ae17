"""Infers a rough type for each expression of a file, which keeps mutations from writing `name - 1`.

Unlike the reader in `types/`, it looks at one file only, and knows the results of the standard library's methods.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.mutations.scopes import Binding, Scopes
from bugs_buddy.languages.typescript.nodes import (
    COMPARISONS,
    enclosing,
    function_around,
    kind_of,
    name_of,
    operator_of,
    parameters_of,
)
from bugs_buddy.languages.typescript.syntax import CLASSES, FUNCTIONS, field, has_keyword, parts, unquoted


@dataclass(frozen=True)
class RoughType:
    name: str = ""
    """Such as `number`, `Array`, `Map` or a type that the file declares. It is empty if the type is not known."""
    item: RoughType | None = None
    """What a collection or a promise holds."""
    is_optional: bool = False

    def may_be(self, *names: str) -> bool:
        return not self.name or self.name in names

    def accepts(self, other: RoughType) -> bool:
        if not self.name or not other.name:
            return True
        return self.name == other.name and self.inner.accepts(other.inner) and self.is_optional >= other.is_optional

    @property
    def inner(self) -> RoughType:
        return self.item or UNKNOWN

    @property
    def awaited(self) -> RoughType:
        return self.inner if self.name == "Promise" else self

    @property
    def may_be_absent(self) -> bool:
        return self.is_optional or not self.name


UNKNOWN, NUMBER, STRING, BOOLEAN = RoughType(), RoughType("number"), RoughType("string"), RoughType("boolean")
_PLAIN = {"number": NUMBER, "update_expression": NUMBER, "string": STRING, "template_string": STRING}
_PLAIN |= {
    "true": BOOLEAN,
    "false": BOOLEAN,
    "regex": RoughType("RegExp"),
    **dict.fromkeys(FUNCTIONS, RoughType("Function")),
}
_BUILT_IN = ("Array", "Map", "Set", "Record", "Promise", "Date", "RegExp")
_RESULTS = {
    name: type_
    for type_, names in (
        (NUMBER, "indexOf lastIndexOf findIndex charCodeAt localeCompare parseInt parseFloat Number push getTime"),
        (NUMBER, "getMonth getDate getDay getFullYear getHours getUTCMonth getUTCDate getUTCDay getUTCFullYear"),
        (STRING, "join trim trimStart trimEnd toLowerCase toUpperCase toString toFixed padStart padEnd String"),
        (STRING, "replace replaceAll substring substr charAt repeat stringify toISOString"),
        (BOOLEAN, "includes has some every startsWith endsWith test isArray isInteger isNaN isFinite Boolean"),
        (RoughType("Array", STRING), "split"),
        (RoughType("Array"), "map flatMap flat from"),
    )
    for name in names.split()
}
_KEEP_THE_TYPE = ("slice", "splice", "filter", "sort", "toSorted", "reverse", "toReversed", "concat")
_CALLS_BACK = ("map", "flatMap", "filter", "forEach", "some", "every", "find", "findIndex", "findLast")
_OWNERS = dict.fromkeys(("map", "filter", "reduce", "push", "pop", "shift", "sort", "join", "some", "every"), "Array")
_OWNERS |= dict.fromkeys(("trim", "split", "replace", "toLowerCase", "toUpperCase", "startsWith", "match"), "string")
_DEEPEST = 12


class TypeInference:
    def __init__(self, nodes: list[Node], scopes: Scopes) -> None:
        self._scopes, self._known, self._depth = scopes, dict[int, RoughType](), 0
        self.aliases: dict[str, Node | None] = {}
        self.fields: dict[str, dict[str, Node]] = {}
        """The members of each interface, class, enum and object type."""
        for node in nodes:
            if node.type == "type_alias_declaration":
                self.aliases[name_of(node)] = field(node, "value")
            elif node.type == "type_parameter" and not field(node, "constraint"):
                self.fields.setdefault(name_of(node), {})
            elif node.type in ("interface_declaration", "enum_declaration", "object_type", *CLASSES):
                members = parts(field(node, "body") or node)
                members += [each for one in members for each in parameters_of(one) if _is_property(each)]
                named = ((field(each, "name") or field(each, "pattern") or each, each) for each in members)
                self.fields[text_of(field(node, "name") or node)] = {unquoted(name): each for name, each in named}

    def of(self, node: Node | None) -> RoughType:
        """Returns the type of an expression, of a type annotation, or of the name that a node declares."""
        if node is None or self._depth > _DEEPEST:
            return UNKNOWN
        if node.id not in self._known:
            self._known[node.id], self._depth = UNKNOWN, self._depth + 1
            found = _PLAIN.get(node.type) or self._annotated(node) or self._inferred(node)
            self._known[node.id] = found if found.name else replace(found, name=_used_as(node))
            self._depth -= 1
        return self._known[node.id]

    def of_binding(self, binding: Binding) -> RoughType:
        node, name = binding.node, binding.name
        pattern = field(node, "name") or field(node, "pattern") or field(node, "left") or node
        if node.type == "enum_declaration":
            return RoughType(name)
        if node.type == "for_in_statement":
            source = self.of(field(node, "right"))
            whole = STRING if has_keyword(node, "in") or source == STRING else source.inner
            whole = UNKNOWN if source.name == "Map" else whole
        else:
            whole = self._given(node) if node.type == "identifier" else self.of(node)
        if pattern.type == "array_pattern":
            return whole.inner if "..." not in text_of(pattern) else UNKNOWN
        return whole if pattern.type == "identifier" or text_of(pattern) == f"...{name}" else self.member(whole, name)

    def member(self, owner: RoughType, name: str) -> RoughType:
        if declared := self.fields.get(owner.name, {}).get(name):
            is_constant = declared.type in ("enum_assignment", "property_identifier")
            return RoughType(owner.name) if is_constant else self.of(declared)
        return NUMBER if name == "length" or (name == "size" and owner.name in ("Map", "Set")) else UNKNOWN

    def returned_by(self, function: Node | None) -> RoughType:
        declared = self.of(field(function, "return_type"))
        return RoughType("Promise") if function and not declared.name and has_keyword(function, "async") else declared

    def callee(self, call: Node) -> Node | None:
        """Returns the function that is called, if the file declares it."""
        called = field(call, "function")
        if owner := field(called, "object"):
            found = self.fields.get(self.of(owner).name, {}).get(text_of(field(called, "property")))
        else:
            found = getattr(self._scopes.at(call).get(text_of(called)), "node", None)
        found = field(found, "value") or found
        return found if found and (found.type in FUNCTIONS or found.type == "method_signature") else None

    def _annotated(self, node: Node) -> RoughType | None:
        inner, text = parts(node), text_of(node) if node.type.endswith(("_type", "type_identifier")) else ""
        match node.type:
            case "type_annotation" | "parenthesized_type" | "readonly_type" | "literal_type":
                return self.of(inner[0]) if inner else UNKNOWN
            case "predefined_type":
                return RoughType(text) if text in ("number", "string", "boolean", "bigint", "void") else UNKNOWN
            case "array_type":
                return RoughType("Array", self.of(inner[0]))
            case "tuple_type":
                items = {self.of(each) for each in inner}
                return RoughType("Array", items.pop() if len(items) == 1 else None)
            case "object_type":
                is_table = any(each.type == "index_signature" for each in inner)
                return RoughType("Record", self.of(field(inner[0], "type"))) if is_table else RoughType(text)
            case "function_type":
                return RoughType("Function")
            case "generic_type" | "new_expression":
                name = text_of(inner[0]).removeprefix("Readonly")
                held = next(map(self.of, parts(field(node, "type_arguments"))[::-1]), None)
                if name in ("", "Partial", "Required") and held:  # "" is what is left of Readonly.
                    return held
                return RoughType(name, held) if name in _BUILT_IN or name in self.fields else UNKNOWN
            case "type_identifier":
                return RoughType(text) if text in _BUILT_IN or text in self.fields else self.of(self.aliases.get(text))
            case "union_type":
                present = [self.of(each) for each in inner if text_of(each) not in ("null", "undefined")]
                is_optional = len(present) < len(inner) or any(each.is_optional for each in present)
                if len(present) > 1 and all(each.name in self.fields for each in present):
                    self.fields[text] = {k: v for each in present for k, v in self.fields[each.name].items()}
                    return RoughType(text, is_optional=is_optional)
                is_one = len({each.name for each in present}) == 1
                return replace(present[0] if is_one else UNKNOWN, is_optional=is_optional)
        return None

    def _inferred(self, node: Node) -> RoughType:
        inner, operator = parts(node), operator_of(node)
        match node.type:
            case "identifier" | "shorthand_property_identifier":
                binding = self._scopes.at(node).get(text_of(node))
                return self.of_binding(binding) if binding else NUMBER if text_of(node) == "Infinity" else UNKNOWN
            case "this":
                return RoughType(name_of(enclosing(node, CLASSES)))
            case "parenthesized_expression" | "as_expression" if inner:
                return self.of(inner[0] if text_of(node).endswith("as const") else inner[-1])
            case "non_null_expression":
                return replace(self.of(inner[0]), is_optional=False)
            case "await_expression":
                return self.of(inner[0]).awaited
            case "array":
                is_spread = bool(inner) and inner[0].type == "spread_element"
                first = self.of(parts(inner[0])[0]).inner if is_spread else self.of(inner[0]) if inner else None
                return RoughType("Array", first)
            case "member_expression":
                found = self.member(self.of(inner[0]), text_of(field(node, "property")))
                return replace(found, is_optional=True) if field(node, "optional_chain") else found
            case "subscript_expression":
                return STRING if self.of(inner[0]) == STRING else self.of(inner[0]).inner
            case "call_expression":
                return self._result(node)
            case "unary_expression":
                return {"!": BOOLEAN, "typeof": STRING, "-": NUMBER, "+": NUMBER, "~": NUMBER}.get(operator, UNKNOWN)
            case "ternary_expression":
                return self.of(inner[1]) if self.of(inner[1]) == self.of(inner[2]) else UNKNOWN
            case "binary_expression":
                return _combined(self.of(inner[0]), operator, self.of(inner[-1]))
            case "variable_declarator" | "public_field_definition" | "property_signature":
                found = self.of(field(node, "type") or field(node, "value"))
                return replace(found, is_optional=True) if has_keyword(node, "?") else found
            case "required_parameter" | "optional_parameter":
                source = field(node, "type") or field(node, "value")
                found = self.of(source) if source else self._given(node)
                return replace(found, is_optional=True) if has_keyword(node, "?") else found
        return UNKNOWN

    def _result(self, call: Node) -> RoughType:
        called = field(call, "function")
        name, owner = text_of(field(called, "property") or called), self.of(field(called, "object"))
        if name == "exec":
            return RoughType("Array", STRING, is_optional=True)
        if name in ("forEach", "clear"):
            return RoughType("void")
        if name in ("set", "add") and owner.name in ("Map", "Set"):
            return owner
        if declared := self.callee(call):
            return self.returned_by(declared)
        if text_of(field(called, "object")) == "Math":
            return NUMBER
        if name in _KEEP_THE_TYPE:
            return replace(owner, is_optional=False)
        if name == "values":
            given = parts(field(call, "arguments"))
            return RoughType("Array", self.of(given[0]).item) if given else RoughType("Iterator", owner.item)
        if name in ("get", "find", "findLast", "pop", "shift", "at"):
            return replace(owner.inner, is_optional=True)
        if name == "reduce" and len(arguments := parts(field(call, "arguments"))) == 2:
            return self.of(arguments[1])
        return _RESULTS.get(name, UNKNOWN)

    def _given(self, parameter: Node) -> RoughType:
        """Returns the type that an array's method, such as `map`, passes to this parameter of its callback."""
        function = function_around(parameter)
        call = function.parent.parent if function and function.parent and function.parent.type == "arguments" else None
        called = field(call, "function")
        name, owner = text_of(field(called, "property")), self.of(field(called, "object"))
        if call is None or owner.name != "Array" or parameter not in parameters_of(function):
            return UNKNOWN
        given = [owner.inner, NUMBER] if name in _CALLS_BACK else [owner.inner] * 2 if name == "sort" else []
        given = [self._result(call), owner.inner, NUMBER] if name == "reduce" else given
        return dict(enumerate(given)).get(parameters_of(function).index(parameter), UNKNOWN)


def _combined(left: RoughType, operator: str, right: RoughType) -> RoughType:
    if operator in ("??", "||", "&&"):
        found = left if right.name == left.name else right if operator == "??" else UNKNOWN
        return replace(found, is_optional=right.is_optional)
    if operator == "+" and "string" in (left.name, right.name):
        return STRING
    if operator == "+":
        return NUMBER if left.name == right.name == "number" else UNKNOWN
    if operator in COMPARISONS:
        return BOOLEAN
    return RoughType("bigint") if "bigint" in (left.name, right.name) else NUMBER


def _used_as(node: Node) -> str:
    """Returns the name of the type that the surrounding expression treats the node as, if that shows."""
    parent = node.parent
    if kind_of(parent) == "binary_expression" and operator_of(parent) in ("-", "*", "/", "%", "**"):
        return "number"
    return _OWNERS.get(text_of(field(parent, "property")), "") if node == field(parent, "object") else ""


def _is_property(parameter: Node) -> bool:
    return has_keyword(parameter, "accessibility_modifier") or has_keyword(parameter, "readonly")
