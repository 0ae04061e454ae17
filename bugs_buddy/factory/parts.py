"""Splits a codebase into parts, each a function or a constant. The bugs in one part share their hidden checks."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from cachetools import LRUCache, cached

from bugs_buddy.checks.guest.scripts import Span
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault import Fault
from bugs_buddy.languages.callgraph import Symbol
from bugs_buddy.languages.python.changes import Difference
from bugs_buddy.languages.python.mutations import Module
from bugs_buddy.languages.python.mutations.site import is_docstring
from bugs_buddy.languages.python.statements import FUNCTIONS, first_line


@dataclass(frozen=True)
class Part:
    own: list[Span]
    """The lines that define it, in the healthy code."""
    spans: list[Span]
    """The functions that it can affect: itself, or for a constant, those that name it."""
    function: Symbol | None
    statements: int = 1


@cached(LRUCache(32), key=lambda workspace, path: (path, workspace.files[path].digest))
def module_of(workspace: Workspace, path: str) -> Module:
    return Module(path, workspace.files[path].text or "")


def _outermost(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.stmt]]:
    """Yields the functions and assignments that are not inside a function, with their dotted names."""
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                yield prefix + name, child
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr()):
                yield prefix + name, child
            case ast.ClassDef(name=name):
                yield from _outermost(child, f"{prefix}{name}.")
            case ast.stmt() | ast.ExceptHandler():
                yield from _outermost(child, prefix)


def parts_of(healthy: Workspace) -> list[Part]:
    """Returns the parts of the library's own files."""
    return _parts(healthy, list(filter(healthy.layout.is_library, healthy.files)))


def _parts(healthy: Workspace, paths: list[str]) -> list[Part]:
    found = [
        (name, node, (path, first_line(node), node.end_lineno or 0))
        for path in paths
        for name, node in _outermost(module_of(healthy, path).tree)
    ]
    users: dict[object, list[Span]] = {}
    for _, node, span in found:
        if isinstance(node, FUNCTIONS):
            for word in {getattr(each, "id", None) or getattr(each, "attr", None) for each in ast.walk(node)}:
                users.setdefault(word, []).append(span)
    parts = []
    for name, node, span in found:
        if isinstance(node, FUNCTIONS):
            parts.append(Part([span], [span], Symbol(span[0], name), _count_statements(node)))
        elif not name.endswith("__") and (spans := users.get(name.rpartition(".")[2])):
            parts.append(Part([span], spans, None))
    return parts


def _count_statements(function: ast.stmt) -> int:
    return sum(isinstance(each, ast.stmt) and not is_docstring(each) for each in ast.walk(function))


def part_of(fault: Fault) -> Part:
    """Returns one part that covers everything that a bug changes."""
    healthy, own, spans = fault.reference, list[Span](), list[Span]()
    sources = [path for path in healthy.files if healthy.layout.is_library(path) or path in fault.paths]
    parts = _parts(healthy, sources)
    for change in Difference(healthy, fault.served).changes:
        line = change.old.first if change.old else change.scope.first
        here = [part for part in parts if part.own[0][0] == change.path]
        around = [part for part in here if part.own[0][1] <= line <= part.own[0][2]]
        own += [part.own[0] for part in around]
        # Anything else at the top of a file may act in any of its functions.
        spans += [span for part in around or [each for each in here if each.function] for span in part.spans]
    whole = [(path, 1, len(healthy.lines(path))) for path in fault.paths]
    return Part(sorted(set(own)), sorted(set(spans)) or whole, fault.entry)
