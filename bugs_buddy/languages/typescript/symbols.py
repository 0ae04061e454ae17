"""Reads the definitions and calls of one TypeScript or JavaScript file into the same `Symbols` as Python's.

A value is written as a dotted name, in which `()` is a call or an instance and `@n` is the module `imports["@n"]`.
`types` holds the value of each name that a scope binds, or `?` if it is unknown. A function's result is under `return`.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping

from cachetools import LRUCache, cached
from tree_sitter import Language, Node

from bugs_buddy.core.workspace import File
from bugs_buddy.languages.parsing import first_line, last_line, nodes_of, syntax_faults, text_of
from bugs_buddy.languages.symbols import CallSite, Definition, Symbols, place_of
from bugs_buddy.languages.typescript.declarations import Declaration, declarations
from bugs_buddy.languages.typescript.syntax import (
    CLASSES,
    FUNCTIONS,
    bound_names,
    field,
    grammar_for,
    parts,
    tree_of,
    unquoted,
    unwrapped,
)

UNKNOWN, RETURNED = "?", "return"
_CALLED = {"call_expression": "function", "new_expression": "constructor"}
_ELEMENTS = ("jsx_opening_element", "jsx_self_closing_element")
_BINDINGS = ("variable_declarator", "public_field_definition", "assignment_expression", "return_statement")
_DECLARABLE = FUNCTIONS | CLASSES
_KINDS = frozenset({*_DECLARABLE, *_CALLED, *_BINDINGS, "for_in_statement", "catch_clause", "decorator"})
_JSX = frozenset({*_ELEMENTS, "jsx_expression"})
_NAMES = ("identifier", "member_expression", "shorthand_property_identifier")
_TRANSPARENT_TYPES = ("Promise", "Readonly", "Partial", "Required", "NonNullable")
_LONGEST_TEXT = 2000
Shadowing = Mapping[str, str]
"""The values of the parameters of the anonymous functions around a node, which hide outer names."""


@cached(LRUCache(4096), key=lambda path, file: (path.rpartition(".")[2], file.digest), condition=threading.Condition())
def script_symbols(path: str, file: File) -> Symbols:
    root = tree_of(path, file)
    symbols = Symbols(faults=list(syntax_faults(root, file.text or "")))
    return _Reader(symbols, may_decorate=b"@" in file.data).read(root, grammar_for(path))


class _Reader:
    def __init__(self, symbols: Symbols, *, may_decorate: bool) -> None:
        self._symbols, self._may_decorate = symbols, may_decorate

    def read(self, root: Node, grammar: Language) -> Symbols:
        nodes = nodes_of(root, grammar, _KINDS | _JSX if grammar != grammar_for(".ts") else _KINDS)
        starts = [node.start_byte for node in nodes if node.type in _DECLARABLE]
        declared = {each.node.id: each for each in declarations(root, starts).values()}
        scopes: list[tuple[int, str, Shadowing]] = [(root.end_byte + 1, "", {})]
        nodes.reverse()
        while nodes:  # Each is let go once read, since a node keeps the children that it was asked for.
            node = nodes.pop()
            while node.start_byte >= scopes[-1][0]:
                scopes.pop()
            kind, (_, scope, shadowing) = node.type, scopes[-1]
            if node.id in declared:
                scope = self._define(declared.pop(node.id))
                shadowing = {
                    name: value for name, value in shadowing.items() if (scope, name) not in self._symbols.types
                }
                scopes.append((node.end_byte, scope, shadowing))
            elif kind in FUNCTIONS:
                scopes.append((node.end_byte, scope, {**shadowing, **dict(self._parameters(node))}))
            elif kind in _CALLED:
                self._add_call(node, scope, shadowing)
            elif kind in _ELEMENTS and not text_of(field(node, "name")).rpartition(".")[2][:1].islower():
                self._add_site(node, field(node, "name"), scope, shadowing)
            elif kind == "decorator" and parts(node) and parts(node)[0].type in _NAMES:
                self._add_site(node, parts(node)[0], scope, shadowing)
            elif kind == "jsx_expression":
                self._add_passed(parts(node), scope, shadowing)
            else:
                for owner, name, value in self._bindings(node, scope, shadowing):
                    self._bind(owner, name, value)
        return self._symbols

    def _define(self, declared: Declaration) -> str:
        node, name, whole = declared.node, declared.name, declared.whole
        header = node.children if declared.is_class else ()
        heritage = next((each.named_child(0) for each in header if each.type == "class_heritage"), None)
        bases = (self._value(base, {}),) if (base := field(heritage, "value")) else ()
        first, decorators = _start_and_decorators(declared) if self._may_decorate else (whole, [])
        names = (self._value(parts(each)[0], {}).removesuffix("()") for each in decorators if parts(each))
        self._symbols.definitions[name] = Definition(
            name,
            "class" if declared.is_class else "function",
            first_line(first),
            max(last_line(node), last_line(whole)),
            tuple(dict.fromkeys(each.rpartition(".")[2] for each in names)),
            bases,
        )
        self._symbols.named_at |= {place_of(each): name for each in _naming_nodes(declared)}
        for parameter, value in self._parameters(node):
            self._bind(name, parameter, value)
            if name.endswith(".constructor"):  # `private x: T` declares a field, and `this.x = x` is the custom.
                self._bind(name.rpartition(".")[0], f"this.{parameter}", value)
        self._bind(name, RETURNED, _annotation_value(field(node, "return_type")))
        return name

    def _parameters(self, function: Node) -> Iterator[tuple[str, str]]:
        for each in parts(field(function, "parameters")) or filter(None, [field(function, "parameter")]):
            pattern = field(each, "pattern") or each
            value = _annotation_value(field(each, "type")) if pattern.type == "identifier" else UNKNOWN
            yield from ((name, value) for name in bound_names(pattern))

    def _bindings(self, node: Node, scope: str, shadowing: Shadowing) -> Iterator[tuple[str, str, str]]:
        kind = node.type
        if kind in ("variable_declarator", "public_field_definition"):
            name, given = field(node, "name"), unwrapped(field(node, "value"))
            value = _annotation_value(field(node, "type"))
            value = self._value(given, shadowing) if value == UNKNOWN else value
            if kind == "public_field_definition":
                yield scope, f"this.{text_of(name)}", value
            elif name is not None and name.type == "identifier":
                yield scope, text_of(name), value
                for each in parts(given) if given is not None and given.type == "object" else ():
                    key = f"{text_of(name)}.{unquoted(field(each, 'key') or each)}"
                    if (member := field(each, "value") or each).type in _NAMES:
                        yield scope, key, self._value(member, shadowing)
            else:
                for each in parts(name):
                    for local in bound_names(each):
                        yield scope, local, f"{value}.{unquoted(field(each, 'key')) or local}"
        elif kind == "assignment_expression" and (left := field(node, "left")) is not None:
            value = self._value(field(node, "right"), shadowing)
            if left.type == "identifier" and (scope, text_of(left)) in self._symbols.types:
                yield scope, text_of(left), value
            elif text_of(field(left, "object")) == "this":
                yield scope.rpartition(".")[0], text_of(left), self._symbols.types.get((scope, value), value)
        elif kind == "return_statement" and parts(node) and parts(node)[0].type in ("new_expression", "this"):
            yield scope, RETURNED, self._value(parts(node)[0], shadowing)
        elif kind in ("for_in_statement", "catch_clause") and scope:
            yield from ((scope, name, UNKNOWN) for name in bound_names(field(node, "left") or field(node, "parameter")))

    def _bind(self, scope: str, name: str, value: str) -> None:
        if self._symbols.types.get((scope, name), UNKNOWN) == UNKNOWN:
            self._symbols.types[scope, name] = value

    def _add_call(self, call: Node, scope: str, shadowing: Shadowing) -> None:
        callee = unwrapped(field(call, _CALLED[call.type]))
        if text_of(field(callee, "property")) in ("call", "apply", "bind"):
            self._add_passed(list(filter(None, [field(callee, "object")])), scope, shadowing)
        self._add_site(call, callee, scope, shadowing)
        self._add_passed(parts(field(call, "arguments")), scope, shadowing)

    def _add_passed(self, arguments: list[Node], scope: str, shadowing: Shadowing) -> None:
        for each in filter(None, map(unwrapped, arguments)):
            if each.type == "object":
                self._add_passed([field(member, "value") or member for member in parts(each)], scope, shadowing)
            elif each.type in _NAMES:
                self._add_site(each, each, scope, shadowing, is_passed=True)

    def _add_site(
        self, node: Node, callee: Node | None, scope: str, shadowing: Shadowing, is_passed: bool = False
    ) -> None:
        if callee is not None:
            at, text = place_of(field(callee, "property") or callee), "" if is_passed else text_of(node)[:_LONGEST_TEXT]
            site = CallSite(scope, self._value(callee, shadowing), first_line(node), text, at, is_passed)
            self._symbols.calls.append(site)

    def _value(self, node: Node | None, shadowing: Shadowing) -> str:
        suffix = ""
        while (node := unwrapped(node)) is not None:
            if (kind := node.type) == "member_expression":
                suffix, node = f".{text_of(field(node, 'property'))}{suffix}", field(node, "object")
            elif kind == "await_expression":
                node = next(iter(parts(node)), None)
            elif kind in _CALLED:
                callee, arguments = field(node, _CALLED[kind]), parts(field(node, "arguments"))
                if text_of(callee) in ("require", "import") and arguments and arguments[0].type == "string":
                    self._symbols.imports[name := f"@{len(self._symbols.imports)}"] = unquoted(arguments[0])
                    return name + suffix
                suffix, node = "()" + suffix, callee
            elif kind in _NAMES or kind in ("this", "super"):
                return shadowing.get(name := text_of(node), name) + suffix
            else:
                break
        return UNKNOWN + suffix


def _start_and_decorators(declared: Declaration) -> tuple[Node, list[Node]]:
    """Returns the node that a declaration begins with, and its decorators."""
    first = declared.whole
    decorators = [each for each in (*first.children, *declared.node.children) if each.type == "decorator"]
    while (above := first.prev_named_sibling) is not None and above.type == "decorator":
        decorators.append(first := above)
    return first, decorators


def _annotation_value(node: Node | None) -> str:
    """Returns the value for an instance of the one class that a type annotation names."""
    while node is not None:
        inner = [each for each in parts(node) if each.type != "literal_type"]
        if node.type in ("type_identifier", "nested_type_identifier"):
            return f"{text_of(node)}()"
        if node.type == "this_type":
            return "this"
        if node.type == "generic_type":
            node = inner[-1] if text_of(field(node, "name")) in _TRANSPARENT_TYPES else field(node, "name")
        elif node.type in ("type_annotation", "type_arguments", "union_type", "parenthesized_type") and len(inner) == 1:
            node = inner[0]
        else:
            break
    return UNKNOWN


def _naming_nodes(declared: Declaration) -> Iterator[Node]:
    """Yields the nodes that a language server may give as the location of a definition."""
    node = declared.node
    holder = None if node.type.endswith(("_declaration", "_definition")) else node.parent
    start = None if field(node, "parameter") else node  # `x => x()` starts with its parameter.
    yield from filter(None, (start, declared.whole, field(node, "name")))
    while holder is not None and unwrapped(holder) != holder:
        holder = holder.parent
    left = field(holder, "left")
    yield from filter(None, (field(holder, "name"), field(holder, "key"), left, field(left, "property")))
    above = None if holder else declared.whole.prev_named_sibling
    while above is not None:
        signature = field(above, "declaration") or above
        if signature.type.endswith("_signature") and text_of(field(signature, "name")) == text_of(field(node, "name")):
            yield from filter(None, (above, field(signature, "name")))
        elif above.type != "comment":
            break
        above = above.prev_named_sibling
