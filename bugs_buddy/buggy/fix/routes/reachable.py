"""Finds the code behind a route: what its steps call, and what they name."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass

from bugs_buddy.buggy.fix.routes.routers import Route, Step
from bugs_buddy.buggy.fix.routes.values import Evaluator, Value
from bugs_buddy.languages.callgraph import CallGraph, Symbol
from bugs_buddy.languages.source_files import name_row
from bugs_buddy.languages.symbols import Place

_MOST_REACHED = 2000
_IMPLICIT_METHODS = ("__init__", "__call__", "dispatch", "constructor")


@dataclass(frozen=True)
class Reached:
    path: str
    name: str
    start: Place
    end: Place
    is_certain: bool = True
    """False if, somewhere on the way, only a method's name matched."""
    is_followed: bool = True

    @property
    def line(self) -> int:
        return self.start[0] + 1


def reached_by(route: Route, evaluator: Evaluator, graph: CallGraph) -> list[Reached]:
    """Returns what the handler reaches, the nearest first, then what the other steps reach, and last the guesses."""
    found: dict[tuple[str, int], Reached] = {}
    followed = set[tuple[str, Place, Place]]()
    own = [step for step in route.steps if step.role in ("handler", "view", "uses")]
    guesses = deque[Reached]()

    def start_of(step: Step) -> Reached:
        is_listed = step.role == "uses" and step.code.kind not in evaluator.names
        return _reached_value(step.code, step.name if is_listed else "")

    for steps in (own, route.steps, ()):
        pending = deque(map(start_of, steps)) if steps else guesses
        while pending and len(found) < _MOST_REACHED:
            each = pending.popleft()
            if each.name:
                found.setdefault((each.path, each.start[0]), each)
            if each.is_followed and (each.path, each.start, each.end) not in followed:
                followed.add((each.path, each.start, each.end))
                for other in _reached_from(each, evaluator, graph):
                    (pending if other.is_certain and each.is_certain else guesses).append(other)
    return [each for each in found.values() if not evaluator.workspace.layout.is_test(each.path)]


def _reached_value(value: Value, name: str, *, is_certain: bool = True, is_followed: bool = True) -> Reached:
    (row, offset), (end_row, end_offset) = value.node.start_point, value.node.end_point
    return Reached(value.path, name, (row, offset), (end_row, end_offset), is_certain, is_followed)


def _reached_from(code: Reached, evaluator: Evaluator, graph: CallGraph) -> Iterator[Reached]:
    edges = [edge for edge in graph.edges_from(code.path) if code.start <= edge.site.at < code.end]
    choices = Counter(edge.site.at for edge in edges)
    for edge in edges:
        yield _reached_definition(
            graph, edge.callee, code.is_certain and edge.certain, is_followed=choices[edge.site.at] == 1
        )
    for name, value in evaluator.mentions(code.path, code.start, code.end):
        name = value.code_of("name") or name
        # An object or a class holds much that this code doesn't use.
        is_container = value.kind in (*evaluator.classes, "object")
        yield _reached_value(value, name, is_certain=code.is_certain, is_followed=not is_container)
        for method in _IMPLICIT_METHODS if is_container else ():
            if f"{name}.{method}" in graph.symbols(value.path).definitions:
                yield _reached_definition(
                    graph, Symbol(value.path, f"{name}.{method}"), code.is_certain, is_followed=True
                )


def _reached_definition(graph: CallGraph, symbol: Symbol, is_certain: bool, *, is_followed: bool) -> Reached:
    """The range starts at the definition's name, since a decorator above it may register another route."""
    definition = graph.definition(symbol)
    start = name_row(graph.symbols(symbol.path), definition), 0
    is_followed = is_followed and definition.kind == "function"
    return Reached(symbol.path, symbol.name, start, (definition.last, 0), is_certain, is_followed)
