"""Evaluates Python expressions for the route finder."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from bugs_buddy.buggy.fix.routes.values import Evaluator, Value
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.resolver import PythonResolver
from bugs_buddy.languages.python.symbols import IMPORT_STATEMENTS, read_import
from bugs_buddy.languages.symbols import Symbol

_IMPORT_ITEMS = ("dotted_name", "aliased_import")
_BINDINGS = ("assignment", "function_definition", "class_definition", "return_statement", *IMPORT_STATEMENTS)


class PythonEvaluator(Evaluator):
    functions, classes = frozenset({"function_definition", "lambda"}), frozenset({"class_definition"})
    names = frozenset({"identifier", "attribute", *_IMPORT_ITEMS})
    lists, spreads = frozenset({"list", "tuple", "set"}), frozenset({"list_splat"})

    def __init__(self, workspace: Workspace, paths: list[str]) -> None:
        super().__init__(workspace, paths)
        self._resolver = PythonResolver(workspace)

    def unroll(self, value: Value) -> list[Value]:
        """In a helper such as `register(app, paths, view)`, also repeats the value for each call to the helper."""
        function = next((each for each in value.around() if each.kind == "function_definition"), value)
        name, parameters = function.code_of("name"), _parameters(function)
        is_helper = not set(parameters).isdisjoint(re.findall(r"\w+", value.code))
        paths = self.files_matching(rf"\b{name}\(") if is_helper else []
        bound_calls = [
            replace(value, bound=tuple((n, v) for at, n in enumerate(parameters) if (v := argument(call, n, at=at))))
            for call in (call for path in paths for call in self.calls(path) if method_call(call)[1] == name)
            if self.resolve(call.field("function") or call) == function
        ]
        return [each for bound_call in bound_calls or [value] for each in Evaluator.unroll(self, bound_call)]

    def imported(self, importer: str, *targets: str) -> Value | None:
        """Returns the module, or the value in one, that the first of these full dotted names to be found means."""
        return self._first_bound(self._resolver.lookup_dotted(importer, *targets))

    def member(self, owner: Value, name: str) -> Value | None:
        """Looks up an attribute of a module, a class or an instance."""
        if owner.kind == "call" and (callee := owner.field("function")):
            owner = self.resolve(callee)
        if owner.kind == "module":
            return self._first_bound(self._resolver.lookup(owner.path, name)) or self._last_bound(owner, name)
        classes = self.class_and_bases(owner)
        found = (self._last_bound(kind, each) for kind in classes for each in (f"self.{name}", name))
        return next(filter(None, found), None)

    def class_and_bases(self, kind: Value) -> list[Value]:
        """Returns a class, and those of its ancestors that are in the project."""
        found, pending = list[Value](), [replace(kind, bound=())]
        while pending:
            if (each := pending.pop()).kind in self.classes and each not in found:
                found.append(each)
                pending += map(self.resolve, reversed(positional(each, "superclasses")))
        return found

    def ancestor_names(self, kind: Value) -> set[str]:
        """Returns the names of a class and of all its bases, including those from libraries."""
        bases = (base for each in self.class_and_bases(self.resolve(kind)) for base in positional(each, "superclasses"))
        return {self.last_name(each) for each in (kind, *bases)}

    def last_name(self, name: Value) -> str:
        """Returns the name that something has where it is defined, whatever it is imported as."""
        return self._resolver.symbols(name.path).imports.get(name.code, name.code).rpartition(".")[2]

    def _follow(self, value: Value) -> Value | None:
        match value.kind:
            case "identifier":
                return dict(value.bound).get(value.code) or self._in_scope(value)
            case "attribute":
                return self._attribute(value)
            case "dotted_name" | "aliased_import":
                return self.imported(value.path, read_import(next(value.around()).node, value.node)[1])
            case "parenthesized_expression":
                return next(iter(value.parts), None)
            case "call" if callee := value.field("function"):
                function = self.resolve(callee)
                if function.kind == "function_definition":
                    return self._last_bound(function, "return")
        return None

    def _attribute(self, value: Value) -> Value | None:
        owner, name = value.field("object"), value.code_of("attribute")
        if owner is None:
            return None
        if owner.code in ("self", "cls"):
            kind = next((each for each in value.around() if each.kind in self.classes), None)
            return kind and self.member(kind, name)
        if member := self.member(self.resolve(owner), name):
            return member
        callees = (self.resolve(callee) for each in self.references(owner) if (callee := each.field("function")))
        for kind in (
            kind for each in callees if (annotation := each.field("return_type")) for kind in annotation.parts
        ):
            if member := self.member(self.resolve(kind), name):
                return member
        return None

    def _in_scope(self, name: Value) -> Value | None:
        scopes = list(self._scopes(name))
        for scope in scopes:
            if scope.kind in self.classes and scope != scopes[0]:
                continue
            found = self._bindings(name.path)[scope, name.code]
            if scope == scopes[0]:  # An outer scope has run to its end by the time that a function is called.
                found = [each for each in found if each.node.end_byte <= name.node.start_byte]
            if found:
                return replace(found[-1], bound=name.bound if scope == scopes[0] else ())
            if name.code in (parameters := _parameters(scope)):
                return self.argument_for(scope, parameters.index(name.code), name.code)
        return self.imported(name.path, *self._resolver.targets(name.path, name.code))

    def _scopes(self, value: Value) -> Iterator[Value]:
        """Yields the enclosing scopes. A parameter's default and annotation are outside their function."""
        for each in replace(value, bound=()).around():
            body = each.field("body") if each.kind in self.functions | self.classes else None
            if each.kind == "module" or (body and body.node.start_byte <= value.node.start_byte):
                yield each

    def _first_bound(self, candidates: Iterable[Symbol]) -> Value | None:
        """Returns the first candidate that is a module, or that its module defines and does not just import."""
        for each in candidates:
            found = self._last_bound(self.module(each.path), each.name) if each.name else self.module(each.path)
            if found and found.kind not in _IMPORT_ITEMS:
                return found
        return None

    def _find_bindings(self, path: str) -> dict[tuple[Value, str], list[Value]]:
        """A class also binds its `self.x`, and a function its `return`."""
        found = defaultdict[tuple[Value, str], list[Value]](list)
        for each in self.nodes(path, *_BINDINGS):
            scope, *outer = list(self._scopes(each)) or [self.module(path)]
            if each.kind in IMPORT_STATEMENTS:
                for item in each.node.children_by_field_name("name"):
                    found[scope, read_import(each.node, item)[0]].append(Value(path, item))
            elif each.kind == "return_statement":
                found[scope, "return"] += each.parts
            elif each.kind != "assignment":
                found[scope, each.code_of("name")].append(each)
            elif right := each.field("right"):
                while right.kind == "assignment" and (inner := right.field("right")):
                    right = inner
                left = each.code_of("left")
                found[outer[0] if outer and left.startswith("self.") else scope, left].append(right)
        return found

    def _string_parts(self, value: Value) -> list[str | Value] | None:
        is_sum = value.kind == "binary_operator" and value.code_of("operator") == "+"
        if is_sum or value.kind == "concatenated_string":
            return list(value.parts)
        if value.kind != "string":
            return None
        start, *inside = value.parts[:-1] or [value]
        is_raw, is_formatted = ("r" in start.code.lower()), ("f" in start.code.lower())

        def plain(text: str) -> str:
            text = text if is_raw else text.replace("\\\\", "\\")
            return text.replace("{{", "{").replace("}}", "}") if is_formatted else text

        return [each.field("expression") or plain(each.code) for each in inside]

    def _loop(self, value: Value) -> tuple[Value | None, Value | None]:
        return (value.field("left"), value.field("right")) if value.kind == "for_statement" else (None, None)


def positional(call: Value, field: str = "arguments") -> list[Value]:
    given = call.field(field)
    return [each for each in given.parts if each.kind != "keyword_argument"] if given else []


def argument(call: Value, *keywords: str, at: int | None = None) -> Value | None:
    for each in given.parts if (given := call.field("arguments")) else ():
        if each.kind == "keyword_argument" and each.code_of("name") in keywords:
            return each.field("value")
    return None if at is None else next(iter(positional(call)[at:]), None)


def method_call(call: Value) -> tuple[Value | None, str]:
    """Returns a call's receiver and the method's name. It also takes a decorator without brackets."""
    callee = call.field("function") or call
    return callee.field("object"), callee.code_of("attribute") or callee.code


def decorators(definition: Value) -> list[Value]:
    holder = next(definition.around(), definition)
    return [each.parts[0] for each in holder.parts if each.kind == "decorator" and each.parts]


def _parameters(function: Value) -> list[str]:
    names = (next(iter(each.parts), each).code for each in positional(function, "parameters"))
    return [name for name in names if name not in ("self", "cls")]
