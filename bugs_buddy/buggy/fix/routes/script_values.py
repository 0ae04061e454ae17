"""Evaluates TypeScript and JavaScript expressions for the route finder and for navigation."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from bugs_buddy.buggy.fix.routes.values import Evaluator, Value
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.typescript.links import WHOLE, required
from bugs_buddy.languages.typescript.nodes import parameters_of
from bugs_buddy.languages.typescript.resolver import resolver_for
from bugs_buddy.languages.typescript.syntax import (
    CLASSES,
    FUNCTIONS,
    bound_names,
    has_keyword,
    unquoted,
    unwrapped,
)

_SHORTHAND = "shorthand_property_identifier"
_IDENTIFIERS = ("identifier", "type_identifier", _SHORTHAND, "shorthand_property_identifier_pattern")
_DECLARATIONS = (
    "function_declaration",
    "class_declaration",
    "abstract_class_declaration",
    "enum_declaration",
    "interface_declaration",
    "type_alias_declaration",
    "generator_function_declaration",
)
_BINDINGS = (
    *_DECLARATIONS,
    *("variable_declarator", "assignment_expression", "export_statement", "return_statement"),
    *("method_definition", "public_field_definition"),
)


class ScriptEvaluator(Evaluator):
    functions, classes = FUNCTIONS, CLASSES
    names = frozenset({"identifier", "member_expression", _SHORTHAND})
    lists, spreads = frozenset({"array"}), frozenset({"spread_element"})

    def __init__(self, workspace: Workspace, paths: list[str]) -> None:
        super().__init__(workspace, paths)
        self._resolver = resolver_for(workspace)

    def definition(self, value: Value) -> Value:
        """Also follows `require`, which looks like a call but is an import."""
        found = (each for each in self.references(value) if each.kind not in self.names and required(each.node) is None)
        return next(found, value)

    def declaration(self, name: Value) -> Value | None:
        """Returns the nearest node that gives a name its value, past any imports and exports."""
        for each in list(self.references(name))[1:]:
            holder = next(each.around(), each)
            is_passed_on = each.kind in self.names and holder.kind != "variable_declarator"
            if required(each.node) is None and not is_passed_on:
                return holder if each.node in map(holder.node.child_by_field_name, ("value", "right")) else each
        return None

    def member(self, owner: Value, name: str) -> Value | None:
        if owner.kind == "program":
            return self._declared(self._resolver.exported(owner.path, name))
        if owner.kind == "new_expression" and (kind := owner.field("constructor")):
            owner = self.resolve(kind)
        if owner.kind in CLASSES:
            return self._last_bound(replace(owner, bound=()), f"this.{name}")
        members = body.parts if (body := owner.field("body")) and body.kind == "enum_body" else owner.parts
        for each in members if owner.kind in ("object", "enum_declaration") else ():
            if unquoted((each.field("key") or each.field("name") or each).node) == name:
                return each.field("value") or each
        return None

    def _follow(self, value: Value) -> Value | None:
        if (inner := unwrapped(value.node)) != value.node:
            return inner and replace(value, node=inner)
        if (specifier := required(value.node)) is not None:
            file = self._resolver.file(value.path, specifier)
            return self._declared(self._resolver.exported(file, WHOLE)) if file and is_script(file) else None
        if value.kind in _IDENTIFIERS:
            return dict(value.bound).get(value.code) or self._in_scope(value)
        match value.kind:
            case "this":
                return next((each for each in value.around() if each.kind in CLASSES), None)
            case "member_expression" if owner := value.field("object"):
                name = value.code_of("property")
                return self.member(self.resolve(owner), name) or (owner if name == "default" else None)
            case "assignment_expression":
                return value.field("right")
            case "await_expression":
                return next(iter(value.parts), None)
            case "call_expression" if callee := value.field("function"):
                return self._result(value, callee)
        return None

    def _result(self, call: Value, callee: Value) -> Value | None:
        if callee.code == "Object.freeze":
            return next(iter(arguments(call)), None)
        function = self.resolve(callee)
        if function.kind not in FUNCTIONS or (body := function.field("body")) is None:
            return None
        return self._last_bound(function, "return") if body.kind == "statement_block" else body

    def _in_scope(self, name: Value) -> Value | None:
        for scope in self._scopes(name):
            is_module = scope.kind == "program"
            if is_module and (origin := self._resolver.origin(name.path, name.code)) != (name.path, name.code):
                return self._declared(origin)
            if found := self._bindings(name.path)[scope, name.code]:
                before = [each for each in found if each.node.end_byte <= name.node.start_byte]
                return self._destructured(
                    replace((before or found)[-1], bound=() if is_module else name.bound), name.code
                )
            for position, each in enumerate(parameters(scope)):
                if name.code in bound_names(each.node):
                    given = self.argument_for(scope, position, name.code)
                    return given and dict(self._unpacked(each.field("pattern") or each, given)).get(name.code)
        return None

    def _destructured(self, value: Value, name: str) -> Value | None:
        """Returns the member that a name was destructured from, or else the value itself."""
        if value.kind != "variable_declarator":
            return value
        pattern, whole = value.field("name"), value.field("value")
        return dict(self._unpacked(pattern, whole)).get(name) if pattern and whole else None

    def _declared(self, origin: tuple[str, str] | None) -> Value | None:
        if origin is None or not is_script(origin[0]):
            return None
        module, name = self.module(origin[0]), origin[1]
        if name == WHOLE:
            return module
        if own := self._last_bound(module, name) or self._last_bound(module, f"exports.{name}"):
            return self._destructured(own, name)
        whole = self._last_bound(module, "exports")
        return whole and (self.member(whole, name) or whole)

    def _scopes(self, value: Value) -> Iterator[Value]:
        return (each for each in replace(value, bound=()).around() if each.kind in FUNCTIONS or each.kind == "program")

    def _find_bindings(self, path: str) -> dict[tuple[Value, str], list[Value]]:
        """A class also binds its `this.x`, a function its `return`, and a module its `exports`."""
        found = defaultdict[tuple[Value, str], list[Value]](list)
        for each in self.nodes(path, *_BINDINGS):
            scope, name, value = next(self._scopes(each), self.module(path)), each.code_of("name"), each.field("value")
            if each.kind == "assignment_expression":
                name, value = re.sub(r"^module\.(?=exports)", "", each.code_of("left")), each.field("right")
            elif each.kind == "export_statement":
                is_default = has_keyword(each.node, "default")
                name, value = "exports", value or (each.field("declaration") if is_default else None)
            elif each.kind == "return_statement":
                name, value = "return", next(iter(each.parts), None)
            elif each.kind in _DECLARATIONS:
                value = each
            elif each.kind != "variable_declarator":
                name, value = f"this.{name}", each if each.kind in FUNCTIONS else value
            elif name.startswith("{"):
                for local in bound_names(each.node.child_by_field_name("name")):
                    found[scope, local].append(each)
            if name.startswith("this."):
                scope = next((outer for outer in each.around() if outer.kind in CLASSES), scope)
            found[scope, name] += filter(None, [value])
        return found

    def _string_parts(self, value: Value) -> list[str | Value] | None:
        if value.kind == "binary_expression" and value.code_of("operator") == "+":
            return list(value.parts)
        if value.kind not in ("string", "template_string"):
            return None
        return [next(iter(each.parts), None) or each.code.removeprefix("\\") for each in value.parts]

    def _loop(self, value: Value) -> tuple[Value | None, Value | None]:
        if value.kind == "for_in_statement":
            return value.field("left"), value.field("right")
        callee, given = value.field("function"), arguments(value)
        if callee and given and callee.code_of("property") in ("forEach", "map"):
            first = next(iter(parameters(given[0])), None)
            return first and (first.field("pattern") or first), callee.field("object")
        return None, None

    def _unpacked(self, variable: Value, item: Value) -> Iterator[tuple[str, Value]]:
        if variable.kind != "object_pattern":
            yield from super()._unpacked(variable, item)
            return
        for each in variable.parts:
            for local in bound_names(each.node)[:1]:
                if member := self.member(self.resolve(item), each.code_of("key") or local):
                    yield local, member


def arguments(call: Value) -> list[Value]:
    return given.parts if (given := call.field("arguments")) else []


def parameters(function: Value) -> list[Value]:
    return [replace(function, node=each) for each in parameters_of(function.node)]
