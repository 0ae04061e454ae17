"""The state of reading one signature, which every part of the type reader is given.

Types nest, so those parts need to read the types inside their own. They do so through this abstract class, which
`syntax_reader.py` completes. That way no part has to import the module that calls it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.nodes import first_part, kind_of, name_of, outwards
from bugs_buddy.languages.typescript.syntax import field, parts
from bugs_buddy.languages.typescript.types import model
from bugs_buddy.languages.typescript.types.index import Definition, Index, Scope
from bugs_buddy.languages.typescript.types.jsdoc import parsed_type, template_tags
from bugs_buddy.languages.typescript.types.model import Type, unsupported
from bugs_buddy.languages.typescript.types.table import TypeTable

_WRAPPERS = ("parenthesized_type", "readonly_type", "constraint", "default_type", "template_type")


class Reader(ABC):
    """Reads the types that one function's signature needs. `home` is the path of that function's file."""

    def __init__(self, index: Index, home: str) -> None:
        self.index, self.home, self.table = index, home, TypeTable()
        self.names: dict[str, tuple[str, str]] = {}
        """The classes and enums that inputs refer to, as in `Signature.names`."""
        self.enum_values: dict[Type, Type] = {}
        """The literal value of each enum member."""
        self.public_members: dict[str, Callable[[], Type]] = {}
        """For the `text` of each `instance` type, a function that reads its class as an object type."""
        self._functions: dict[int, tuple[Type, Node, Scope]] = {}

    @abstractmethod
    def named(self, name: str, arguments: Sequence[Type], scope: Scope) -> Type:
        """Returns the type that a name refers to, given its type arguments, or raises UnreadableError."""

    @abstractmethod
    def _read(self, node: Node, scope: Scope) -> Type:
        """Returns the type that a node spells out, or raises UnreadableError."""

    def read(self, node: Node | None, scope: Scope) -> Type:
        """Reads a type annotation. A missing one is `any`, and one that can't be read is `unsupported`."""
        while kind_of(node) in _WRAPPERS or kind_of(node).endswith("_annotation"):
            node = first_part(node)
        return model.ANY if node is None else self.table.attempt(text_of(node), partial(self._read, node, scope))

    def read_text(self, text: str, scope: Scope) -> Type:
        """Reads a type from a comment or the command line."""
        node = parsed_type(text)
        return unsupported(text) if node is None else self.read(node, replace(scope, is_lenient=True))

    def function(self, node: Node, scope: Scope) -> Type:
        """Reads a function's type, which holds only its result. `source_of` leads back to its parameters."""
        for each in parts(field(node, "type_parameters")):
            scope = scope.binding({name_of(each): self._unbound(each, scope)})
        shape = Type("function", of=(self.read(field(node, "return_type"), scope),))
        self._functions[id(shape)] = (shape, node, scope)
        return shape

    def source_of(self, function: Type) -> tuple[Node, Scope] | None:
        known = self._functions.get(id(function))
        return known[1:] if known else None

    def instantiated(self, generic: Definition, arguments: Sequence[Type]) -> Scope:
        """Returns the scope inside a generic declaration, with its type parameters bound to these arguments."""
        scope = generic.scope
        for at, each in enumerate(parts(field(generic.node, "type_parameters"))):
            if at < len(arguments):
                shape = arguments[at]
            else:
                shape = self.read(default, scope) if (default := field(each, "value")) else self._unbound(each, scope)
            scope = scope.binding({name_of(each): shape})
        return scope.binding(dict(zip(template_tags(generic.node), arguments, strict=False)))

    def type_parameter(self, name: str, scope: Scope) -> Type | None:
        """Returns a type for a type parameter that has no argument, or None if the name is not a type parameter."""
        for node in outwards(scope.node):
            for each in parts(field(node, "type_parameters")):
                if name_of(each) == name:
                    return self._unbound(each, scope)
            if scope.is_lenient and name in (templates := template_tags(node)):
                free = Type("any", name)
                return self.read_text(templates[name], scope.binding({name: free})) if templates[name] else free
        return None

    def _unbound(self, parameter: Node, scope: Scope) -> Type:
        """Uses a type parameter's constraint or its default, since a caller could give it either."""
        name, default = name_of(parameter), field(parameter, "value")
        limit = field(parameter, "constraint") or default
        if limit is None:
            return Type("any", name)
        shape = self.table.once((parameter, *scope.bound.values()), name, lambda: self.read(limit, scope))
        if shape.kind == "unsupported" and default:
            return self.read(default, scope)
        return Type("any", name) if shape.kind == "any" else shape
