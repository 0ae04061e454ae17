"""The code behind a route: what its steps call, and what they name."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass

from bugs_buddy.buggy.fix.routes.table import Route
from bugs_buddy.buggy.fix.routes.values import Tracer, Value
from bugs_buddy.languages.callgraph import CallGraph, Symbol
from bugs_buddy.languages.readable import name_row
from bugs_buddy.languages.symbols import Place

_MOST_REACHED = 2000
_RUN_UNASKED = ("__init__", "__call__", "dispatch", "constructor")


@dataclass(frozen=True)
class Reached:
    path: str
    name: str
    start: Place
    end: Place
    is_certain: bool = True
    """False where only a method's name matched, somewhere on the way."""
    is_followed: bool = True

    @property
    def line(self) -> int:
        return self.start[0] + 1


def reached_by(route: Route, tracer: Tracer, graph: CallGraph) -> list[Reached]:
    """What the handler reaches comes first, the nearest first, and then what the rest do."""
    found: dict[tuple[str, int], Reached] = {}
    followed = set[tuple[str, Place, Place]]()
    own = [step for step in route.steps if step.role in ("handler", "view", "uses")]
    guesses = deque[Reached]()
    for steps in (own, route.steps, ()):
        pending = (
            deque(
                _of(step.code, step.name * (step.role == "uses" and step.code.kind not in tracer.names))
                for step in steps
            )
            if steps
            else guesses
        )
        while pending and len(found) < _MOST_REACHED:
            each = pending.popleft()
            if each.name:
                found.setdefault((each.path, each.start[0]), each)
            if each.is_followed and (each.path, each.start, each.end) not in followed:
                followed.add((each.path, each.start, each.end))
                for other in _from(each, tracer, graph):
                    (pending if other.is_certain and each.is_certain else guesses).append(other)
    return [each for each in found.values() if not tracer.workspace.layout.is_test(each.path)]


def _of(value: Value, name: str, *, is_certain: bool = True, is_followed: bool = True) -> Reached:
    (row, offset), (end_row, end_offset) = value.node.start_point, value.node.end_point
    return Reached(value.path, name, (row, offset), (end_row, end_offset), is_certain, is_followed)


def _from(code: Reached, tracer: Tracer, graph: CallGraph) -> Iterator[Reached]:
    edges = [edge for edge in graph.edges_from(code.path) if code.start <= edge.site.at < code.end]
    choices = Counter(edge.site.at for edge in edges)
    for edge in edges:
        yield _defined(graph, edge.callee, code.is_certain and edge.certain, is_followed=choices[edge.site.at] == 1)
    for name, value in tracer.mentions(code.path, code.start, code.end):
        name = value.code_of("name") or name
        # An object or a class holds much that this code doesn't use.
        is_holder = value.kind in (*tracer.classes, "object")
        yield _of(value, name, is_certain=code.is_certain, is_followed=not is_holder)
        for method in _RUN_UNASKED * is_holder:
            if f"{name}.{method}" in graph.symbols(value.path).definitions:
                yield _defined(graph, Symbol(value.path, f"{name}.{method}"), code.is_certain, is_followed=True)


def _defined(graph: CallGraph, symbol: Symbol, is_certain: bool, *, is_followed: bool) -> Reached:
    """From its name on, since a decorator may register another route."""
    definition = graph.definition(symbol)
    start = name_row(graph.symbols(symbol.path), definition), 0
    is_followed = is_followed and definition.kind == "function"
    return Reached(symbol.path, symbol.name, start, (definition.last, 0), is_certain, is_followed)
