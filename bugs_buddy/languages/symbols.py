"""One file's definitions, imports and calls."""

from __future__ import annotations

import re
import threading
from dataclasses import dataclass, field
from typing import Literal

from cachetools import LRUCache, cached
from tree_sitter import Node

from bugs_buddy.core.workspace import File
from bugs_buddy.languages.parsing import SyntaxFault, first_line, last_line, nodes_of, parse, syntax_faults, text_of

_DOTTED = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")
_DEFINITIONS, _IMPORTS = ("function_definition", "class_definition"), ("import_statement", "import_from_statement")
_BINDINGS = ("assignment", "typed_parameter", "typed_default_parameter")
_KINDS = frozenset({*_DEFINITIONS, *_IMPORTS, *_BINDINGS, "call", "decorator"})
MOST_GUESSES = 3
"""A method's name that more classes have says nothing of which is called."""
Place = tuple[int, int]
"""A row, and an offset in its UTF-8, both from 0."""


@dataclass(frozen=True, slots=True)
class Definition:
    name: str
    """With what encloses it: `f`, `Class.f` or `outer.inner`."""
    kind: Literal["function", "class"]
    first: int
    """The line of its first decorator, if it has any."""
    last: int
    decorators: tuple[str, ...] = ()
    bases: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class CallSite:
    scope: str
    """The definition that it is in, or nothing at the top level."""
    callee: str
    """A dotted name. A receiver that is not a name shows as `?`, and a call in it as `()`."""
    line: int
    text: str
    at: Place = field(default=(0, 0), compare=False)
    """Where the last name of `callee` begins."""
    is_passed: bool = False
    """It is only an argument, which counts as a call if it is a function."""


@dataclass
class Symbols:
    definitions: dict[str, Definition] = field(default_factory=dict)
    imports: dict[str, str] = field(default_factory=dict)
    """Each local name's full dotted one. A relative import keeps its dots."""
    star_imports: list[str] = field(default_factory=list)
    calls: list[CallSite] = field(default_factory=list)
    types: dict[tuple[str, str], str] = field(default_factory=dict)
    """The class that a scope's variable was annotated with or built from. `self.x` is kept under its class."""
    faults: list[SyntaxFault] = field(default_factory=list)
    named_at: dict[Place, str] = field(default_factory=dict)
    """The definition that each of these places names, overloads included."""


@dataclass(frozen=True, order=True, slots=True)
class Symbol:
    path: str
    name: str
    """A definition's, or nothing for the module itself."""


@dataclass(frozen=True, slots=True)
class Edge:
    caller: Symbol
    callee: Symbol
    site: CallSite
    certain: bool
    """False where only the method's name matched, since the receiver's class is not known."""


def place_of(node: Node) -> Place:
    row, offset = node.start_point
    return row, offset


@cached(LRUCache(4096), key=lambda file: file.digest, condition=threading.Condition())
def symbols_of(file: File) -> Symbols:
    root = parse(file.text or "")
    symbols = Symbols(faults=list(syntax_faults(root, file.text or "")))
    scopes = [(root.end_byte + 1, "")]
    for node in nodes_of(root, None, _KINDS):
        while node.start_byte >= scopes[-1][0]:
            scopes.pop()
        kind, scope = node.type, scopes[-1][1]
        if kind in _DEFINITIONS:
            definition = _definition(node, scope)
            if "overload" not in definition.decorators and not _is_accessor(definition):
                symbols.definitions[definition.name] = definition
            symbols.named_at[place_of(node.child_by_field_name("name") or node)] = definition.name
            scopes.append((node.end_byte, definition.name))
        elif kind in _IMPORTS:
            _add_import(node, symbols)
        elif kind == "call":
            symbols.calls.append(_site(scope, node, node.child_by_field_name("function") or node, text_of(node)[:2000]))
        elif kind == "decorator" and node.named_children and node.named_children[0].type != "call":
            symbols.calls.append(_site(scope, node, node.named_children[0], ""))
        elif kind in _BINDINGS:
            _add_type(node, scope, symbols)
    return symbols


def _site(scope: str, node: Node, callee: Node, text: str) -> CallSite:
    at = place_of(callee.child_by_field_name("attribute") or callee)
    return CallSite(scope, _dotted(callee), first_line(node), text, at)


def _definition(node: Node, scope: str) -> Definition:
    name = ".".join(filter(None, [scope, text_of(node.child_by_field_name("name"))]))
    whole = node.parent if node.parent and node.parent.type == "decorated_definition" else node
    decorators = [_dotted(each.named_child(0)) for each in whole.named_children if each.type == "decorator"]
    bases = node.child_by_field_name("superclasses")
    return Definition(
        name,
        "class" if node.type == "class_definition" else "function",
        first_line(whole),
        last_line(node),
        tuple(each.removesuffix("()").rpartition(".")[2] for each in decorators),
        tuple(_dotted(each) for each in bases.named_children) if bases else (),
    )


def _is_accessor(definition: Definition) -> bool:
    return not {"setter", "deleter"}.isdisjoint(definition.decorators)


def _dotted(node: Node | None) -> str:
    suffix = ""
    while node is not None and node.type in ("attribute", "call"):
        if node.type == "call":
            suffix, node = "()" + suffix, node.child_by_field_name("function")
        else:
            suffix = f".{text_of(node.child_by_field_name('attribute'))}{suffix}"
            node = node.child_by_field_name("object")
    if node is not None and node.type == "subscript" and not suffix:
        return text_of(node.child_by_field_name("value"))  # A generic base, such as `Base[T]`.
    return (text_of(node) if node is not None and node.type == "identifier" else "?") + suffix


def _add_import(node: Node, symbols: Symbols) -> None:
    module = text_of(node.child_by_field_name("module_name"))
    prefix = module if module.endswith(".") or not module else module + "."
    if any(child.type == "wildcard_import" for child in node.children):
        symbols.star_imports.append(module)
    for each in node.children_by_field_name("name"):
        if each.type == "aliased_import":
            target, alias = text_of(each.child_by_field_name("name")), text_of(each.child_by_field_name("alias"))
        else:
            target = alias = text_of(each).partition(".")[0]
        symbols.imports[alias] = prefix + target


def _add_type(node: Node, scope: str, symbols: Symbols) -> None:
    target = text_of(node.child_by_field_name("left") or node.child_by_field_name("name") or node.named_child(0))
    value = node.child_by_field_name("right")
    annotation = _DOTTED.search(text_of(node.child_by_field_name("type")).removeprefix("Optional["))
    if annotation:
        kind = annotation[0]
    elif value is not None and value.type == "call":
        kind = _dotted(value.child_by_field_name("function"))
    else:
        kind = symbols.types.get((scope, text_of(value)), "")
    if kind:
        symbols.types.setdefault((scope.rpartition(".")[0] if target.startswith("self.") else scope, target), kind)
