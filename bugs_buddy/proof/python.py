"""Implements `Language` for Python."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Edge, Symbol, call_graph
from bugs_buddy.languages.python.mutations import Hints, Module, Mutation, mutations_at
from bugs_buddy.languages.python.statements import compile_error, parse_python
from bugs_buddy.languages.symbols import Symbols
from bugs_buddy.proof.classify import shape
from bugs_buddy.proof.specification import Specification

_MOST_CALL_SITES = 40


class _Mutator:
    def __init__(self, path: str, text: str) -> None:
        self._module = Module(path, text)

    def definitions_used_on(self, lines: Collection[int]) -> Iterable[int]:
        return self._module.definitions_used_on(list(lines))

    def mutations_at(self, lines: Collection[int], conditions: Sequence[str], *, guards: bool) -> Iterator[Mutation]:
        trees = (parse_python(text.strip()) for text in conditions)
        stated = [tree.body[0].value for tree in trees if tree and isinstance(tree.body[0], ast.Expr)]
        return mutations_at(self._module, lines, Hints(stated, guards=guards))


class Python:
    has_engines = runs_tests = True
    compile_error = staticmethod(compile_error)

    def check(self, specification: Specification) -> None:
        """Does nothing, since a condition that is not Python fails when the sandbox reads it."""

    def is_internal(self, workspace: Workspace, function: Symbol) -> bool:
        *owners, name = function.name.split(".")
        if any(map(_is_private, owners)):
            return True
        if not _is_private(name) and not _is_hidden_by_module(workspace, function):
            return False
        own, lines = call_graph(workspace).definition(function), workspace.lines(function.path)
        others = (path for path in filter(workspace.layout.is_source, workspace.files) if path != function.path)
        elsewhere = [*lines[: own.first - 1], *lines[own.last :], *(workspace.files[p].text or "" for p in others)]
        return bool(owners) or any(map(re.compile(rf"\b{re.escape(name)}\b").search, elsewhere))

    def call_sites(self, workspace: Workspace, function: Symbol) -> list[str]:
        graph, owner = call_graph(workspace), function.name.rpartition(".")[0]
        return _texts(graph.callers(function)) + _texts(graph.callers(Symbol(function.path, owner)) if owner else [])

    def mutator(self, path: str, text: str) -> _Mutator:
        return _Mutator(path, text)

    def shape_of(self, path: str, before: str, after: str, inputs: Iterable[str], stated: Iterable[str]) -> shape.Shape:
        return shape.shape_of(before, after, inputs, stated)

    def redefined(self, path: str, before: str, after: str) -> set[str]:
        return shape.redefined(before, after)

    def names_read(self, condition: str) -> set[str]:
        tree = parse_python(condition.strip())
        nodes = list(ast.walk(tree)) if tree else []
        attributes = {f".{node.attr}" for node in nodes if isinstance(node, ast.Attribute)}
        return attributes | {node.id for node in nodes if isinstance(node, ast.Name)}


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def _is_hidden_by_module(workspace: Workspace, function: Symbol) -> bool:
    """Whether it is in a private module, and the top package does not import it from there."""
    package, *inner = workspace.layout.module_name(function.path).split(".")
    if not any(part.startswith("_") for part in inner):
        return False
    inits = (path for path in workspace.files if path.endswith("__init__.py"))
    top = next((path for path in inits if workspace.layout.module_name(path) == package), None)
    symbols = call_graph(workspace).symbols(top) if top else Symbols()
    is_starred = any(each.endswith(inner[-1]) for each in symbols.star_imports)
    return not is_starred and function.name.partition(".")[0] not in symbols.imports


def _texts(edges: list[Edge]) -> list[str]:
    return list(dict.fromkeys(edge.site.text for edge in edges if edge.certain))[:_MOST_CALL_SITES]
