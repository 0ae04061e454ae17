"""Splits a codebase into parts, each a function or a constant. The bugs in one part share their hidden checks."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from cachetools import LRUCache, cached

from bugs_buddy.checks.guest.scripts import Span
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.grading.function_diff import changed_code
from bugs_buddy.languages.callgraph import Symbol
from bugs_buddy.languages.python.changes import Difference
from bugs_buddy.languages.python.mutations import Module
from bugs_buddy.languages.python.mutations.syntax import is_docstring
from bugs_buddy.languages.python.statements import FUNCTIONS, first_line


@dataclass(frozen=True)
class Part:
    own: list[Span]
    """The lines that define it, in the healthy code."""
    spans: list[Span]
    """The functions that it can affect: itself, or for a constant, those that name it."""
    function: Symbol | None
    statements: int = 1
    lines: frozenset[int] = frozenset()
    """For a function, the first line of each statement in its body."""

    def holds(self, path: str, line: int) -> bool:
        return any(path == own and first <= line <= last for own, first, last in self.own)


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


def _definitions(healthy: Workspace, path: str) -> Iterator[tuple[str, ast.stmt, Span]]:
    for name, node in _outermost(module_of(healthy, path).tree):
        if isinstance(node, FUNCTIONS) or not name.endswith("__"):
            yield name, node, (path, first_line(node), node.end_lineno or 0)


def parts_of(healthy: Workspace) -> list[Part]:
    """Returns the parts of the library's own files. A constant that no function names is left out."""
    found = [each for path in filter(healthy.layout.is_library, healthy.files) for each in _definitions(healthy, path)]
    users: dict[object, list[Span]] = {}
    for _, node, span in found:
        if isinstance(node, FUNCTIONS):
            for word in {getattr(each, "id", None) or getattr(each, "attr", None) for each in ast.walk(node)}:
                users.setdefault(word, []).append(span)
    parts = []
    for name, node, span in found:
        if isinstance(node, FUNCTIONS):
            inside = (each for statement in node.body for each in ast.walk(statement))
            body = [each.lineno for each in inside if isinstance(each, ast.stmt) and not is_docstring(each)]
            parts.append(Part([span], [span], Symbol(span[0], name), 1 + len(body), frozenset(body)))
        elif spans := users.get(name.rpartition(".")[2]):
            parts.append(Part([span], spans, None))
    return parts


def part_of(fault: FaultDiff) -> Part:
    """Returns one part that covers everything that a bug changes. Where it can act is decided as the grader does."""
    healthy, own = fault.reference, set[Span]()
    for change in Difference(healthy, fault.served).changes:
        line = change.old.first if change.old else change.scope.first
        own.update(span for _, _, span in _definitions(healthy, change.path) if span[1] <= line <= span[2])
    whole = [(path, 1, len(healthy.lines(path))) for path in fault.paths]
    spans = changed_code(healthy, fault.served).spans
    outermost = [span for span in spans if not any(_is_inside(span, other) for other in spans)]
    return Part(sorted(own), outermost or whole, fault.entry)


def _is_inside(inner: Span, outer: Span) -> bool:
    return inner[0] == outer[0] and outer[1] < inner[1] <= outer[2]
