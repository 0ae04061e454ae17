"""Finds the functions and classes of a script, under the names that a person would use for them."""

from __future__ import annotations

import re
import threading
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cachetools import LRUCache, cached
from tree_sitter import Node

from bugs_buddy.core.workspace import File
from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.syntax import (
    CLASSES,
    FUNCTIONS,
    field,
    has_keyword,
    parts,
    tree_of,
    unquoted,
    unwrapped,
)

_DOTTED = re.compile(r"[\w$]+(\.[\w$]+)*")
_EXPORTS = re.compile(r"^(module\.)?exports(\.|$)")
_STATEMENTS_AROUND = ("export_statement", "lexical_declaration", "variable_declaration", "expression_statement")
_CONTAINERS = FUNCTIONS | CLASSES | {"object"}
_DECLARING = (
    FUNCTIONS | CLASSES | {"variable_declarator", "export_statement", "internal_module", "assignment_expression"}
)


@dataclass(frozen=True)
class Declaration:
    name: str
    """The qualified name: `f`, `Class.f`, `object.f` or `outer.inner`. An anonymous default export is `default`."""
    node: Node
    """The function or class itself."""
    whole: Node
    """The function or class together with its `export`, `const` or key."""
    reach: str | None
    """An expression that reaches it, or a method's class, from the top of the module. None inside a function."""
    is_method: bool = False
    """Calling it needs an instance."""

    @property
    def is_class(self) -> bool:
        return self.node.type in CLASSES

    @property
    def comment(self) -> str:
        """The block comment or run of line comments just above it, and above any overloads and decorators."""
        node, texts = self.whole.prev_named_sibling, []
        while node is not None and (node.type == "decorator" or _is_overload(node)):
            node = node.prev_named_sibling
        while node is not None and node.type == "comment":
            texts.append(text_of(node))
            node = None if texts[-1].startswith("/*") else node.prev_named_sibling
        return "\n".join(reversed(texts))


@cached(LRUCache(16), key=lambda path, file: (path, file.digest), condition=threading.Condition())
def declared_in(path: str, file: File) -> dict[str, Declaration]:
    return declarations(tree_of(path, file))


def declarations(root: Node, starts: Sequence[int] | None = None) -> dict[str, Declaration]:
    """Returns the declarations in the order of the file. Of a getter and a setter, it keeps the getter.

    `starts` are the sorted offsets of all functions and classes. A caller that has them saves most of the walk.
    """

    def may_declare(node: Node) -> bool:
        if starts is None:
            return node.named_child_count > 0
        return (at := bisect_left(starts, node.start_byte)) < len(starts) and starts[at] < node.end_byte

    found: dict[str, Declaration] = {}
    pending: list[tuple[Node, str, bool]] = [(root, "", True)]
    while pending:
        node, scope, is_top = pending.pop()
        named = list(_declared_by(node, scope, is_top)) if node.type in _DECLARING else []
        for each in named:
            if each.node.type != "method_definition" or not has_keyword(each.node, "set"):
                found.setdefault(each.name, each)
        if named:
            bodies = ((field(each.node, "body") or each.node, each.name) for each in reversed(named))
            pending += [(body, name, False) for body, name in bodies if may_declare(body)]
        else:
            stays_top = is_top and (node == root or node.type in _STATEMENTS_AROUND)
            pending += [(child, scope, stays_top) for child in reversed(node.named_children) if may_declare(child)]
    return dict(sorted(found.items(), key=lambda pair: pair[1].node.start_byte))


def _declared_by(node: Node, scope: str, is_top: bool) -> Iterator[Declaration]:
    def of(value: Node | None, name: str, reach: str, *, is_method: bool = False) -> Iterator[Declaration]:
        if (value := unwrapped(value)) is not None and value.type in _CONTAINERS:
            yield from _declared_in_value(
                value, _whole_statement(node), _qualified(scope, name), reach if is_top else None, is_method
            )

    name = field(node, "name")
    if node.type.endswith("_declaration") and node.type in FUNCTIONS | CLASSES:
        yield from of(node, text_of(name), text_of(name))
    elif node.type == "variable_declarator" and name is not None and name.type == "identifier":
        value = unwrapped(field(node, "value"))
        while value is not None and value.type == "assignment_expression":  # const f = exports.f = () => {}
            value = unwrapped(field(value, "right"))
        yield from of(value, text_of(name), text_of(name))
    elif node.type == "export_statement" and field(node, "value"):
        yield from of(value := field(node, "value"), _own_name(value), "exports.default")
    elif node.type == "internal_module" and (body := field(node, "body")):
        for each in declarations(body).values():
            is_exported = is_top and (each.whole.type == "export_statement" or "." in each.name)
            reach = f"{text_of(name)}.{each.reach}" if is_exported and each.reach else None
            yield Declaration(_qualified(scope, text_of(name), each.name), each.node, each.whole, reach, each.is_method)
    elif node.type == "assignment_expression" and _DOTTED.fullmatch(left := text_of(field(node, "left"))):
        value = unwrapped(field(node, "right"))
        while value is not None and value.type == "assignment_expression":  # module.exports = exports = f
            value = unwrapped(field(value, "right"))
        owner, is_method, member = left.partition(".prototype.")
        short = _EXPORTS.sub("", f"{owner}.{member}" if is_method else left.removeprefix("this."))
        yield from of(value, short or _own_name(value), owner, is_method=bool(is_method))


def _declared_in_value(
    value: Node | None, whole: Node, name: str, reach: str | None, is_method: bool
) -> Iterator[Declaration]:
    value = unwrapped(value)
    if value is None:
        return
    if value.type in FUNCTIONS | CLASSES:
        yield Declaration(name, value, whole, reach, is_method)
    members = parts(field(value, "body")) if value.type in CLASSES else parts(value) if value.type == "object" else []
    for member in members:
        key = unquoted(field(member, "name") or field(member, "key"))
        if not re.fullmatch(r"#?[\w$]+", key):
            continue
        needs_instance = value.type in CLASSES and not has_keyword(member, "static")
        inner = member if member.type in FUNCTIONS else field(member, "value")
        member_reach = None if reach is None or key.startswith("#") else reach if needs_instance else f"{reach}.{key}"
        yield from _declared_in_value(inner, member, _qualified(name, key), member_reach, needs_instance)


def _own_name(value: Node | None) -> str:
    """Returns the name of a default export. An object has none, so that its members go by their own names."""
    value = unwrapped(value)
    return "" if value is not None and value.type == "object" else text_of(field(value, "name")) or "default"


def _whole_statement(node: Node) -> Node:
    while (parent := node.parent) is not None and parent.type in _STATEMENTS_AROUND:
        if len([each for each in parts(parent) if each.type == node.type]) > 1:
            break
        node = parent
    return node


def _is_overload(node: Node) -> bool:
    return (field(node, "declaration") or node).type in ("function_signature", "method_signature")


def _qualified(*names: str) -> str:
    return ".".join(filter(None, names))
