"""The jobs that find which scripts and which tests reach each part of the codebase."""

from __future__ import annotations

import contextlib
import sys
import threading
import warnings
from collections import defaultdict
from types import FrameType
from typing import Any

from ...checks.guest import commands
from ...checks.guest.replay import new_names, run_script
from ...checks.guest.scripts import Script, Span, is_import
from ...checks.guest.variation import interleaved
from ...checks.guest.watching import MOST_LINES, is_entry
from ...languages.python.guest import suite
from ...languages.python.guest.snippet import execute
from ...sandbox.guest import codebase, determinism
from ...sandbox.guest.tracer import LineMeter, OverBudget, TraceFunction, Tracer, backstop, following_threads
from .many_runs import prepare_for_many_runs
from .messages import ScriptTraces, TestTraces

EVERY_TEST = "*"
_MOST_CPU_SECONDS, _MOST_SECONDS = 2, 4
_FURTHEST, _MOST_SCRIPTS, _MOST_USED = 4, 200, 40
_MOST_WORK = 16_000_000  # In lines run. Where results are large, the longest scripts go unread.


def _parts_by_line(parts: list[list[Span]]) -> dict[tuple[str, int], list[int]]:
    found = defaultdict(list)
    for at, spans in enumerate(parts):
        for path, first, last in spans:
            for line in range(first, last + 1):
                found[path, line].append(at)
    return found


def scripts_reaching(scripts: list[Script], parts: list[list[Span]], imports: Script) -> list[ScriptTraces]:
    """Lists each part's scripts: first those that take a new branch, then the shortest of each route, in turns."""
    warnings.simplefilter("ignore")
    determinism.stop_clocks()
    commands.run_in_process(afresh=False)
    prepare_for_many_runs()
    run_script(imports, new_names())  # Or the first script would be timed with them.
    owners = _parts_by_line(parts)
    routes: list[dict[object, list[int]]] = [{} for _ in parts]
    fresh: list[list[int]] = [[] for _ in parts]
    lines: list[set[int]] = [set() for _ in parts]
    costs: dict[int, int] = {}
    seen, entered, work = set[object](), set[str | None](), 0

    def note_entry(frame: FrameType) -> None:
        if is_entry(frame):
            entered.add(codebase.relative(frame.f_code.co_filename))

    for index in sorted(range(len(scripts)), key=lambda at: len(scripts[at])):
        if work > _MOST_WORK:
            break
        determinism.restart(0)
        entered.clear()
        meter, names = LineMeter(MOST_LINES, note_entry), new_names()
        try:
            with backstop(_MOST_CPU_SECONDS, _MOST_SECONDS), following_threads(meter), meter:
                behaviour = run_script(scripts[index], names)
        except (OverBudget, MemoryError):
            work += 2 * MOST_LINES
            continue
        costs[index] = meter.count + len(repr(behaviour)) // 3
        work += costs[index]
        arcs = defaultdict(set)
        for arc in meter.arcs:
            for part in owners.get((arc[0], arc[2]), ()):
                arcs[part].add((arc, parts[part][0][0] in entered))
        for part, route in arcs.items():
            if route <= seen:
                routes[part].setdefault(frozenset(route), []).append(index)
            else:
                fresh[part].append(index)
            lines[part].update(arc[2] for arc, _ in route)
        seen.update(*arcs.values())
    found = []
    for first, rest, ran in zip(fresh, routes, lines, strict=True):
        numbers = [*first, *interleaved(rest.values())][:_MOST_SCRIPTS]
        most_used = [costs[each] for each in numbers[:_MOST_USED]]
        found.append(ScriptTraces(numbers, sorted(ran), sum(most_used) // max(len(most_used), 1)))
    return found


def tests_reaching(args: list[str], parts: list[list[Span]], sources: list[str]) -> TestTraces:
    plugin = _TestTracer(parts, sources)
    commands.run_in_process()
    with plugin.tracer:
        threading.settrace(sys.gettrace())
        suite.run_pytest([*args, "--tb=no"], [plugin])
    numbers = {test: at for at, test in enumerate([*plugin.tests, EVERY_TEST])}
    distances = [{numbers[test]: distance for test, distance in each.items()} for each in plugin.distances]
    places = defaultdict(list)
    for place, tests in plugin.lines.items():
        places[f"{tests:x}"].append(place)
    return TestTraces(plugin.tests, distances, places, plugin.costs)


def lines_run_by(code: str) -> list[tuple[str, int]]:
    """Lists the lines that the code runs, less those that its imports run."""
    commands.run_in_process(afresh=False)
    run_script([line for line in code.splitlines() if is_import(line)], new_names())
    meter = LineMeter(MOST_LINES)
    with contextlib.suppress(Exception, SystemExit, OverBudget), following_threads(meter), meter:
        execute(code, "example.py")
    return sorted(meter.lines)


class _TestTracer:
    """A pytest plugin that notes the lines that each test runs, and how far it is from each part.

    It sees every call of a whole suite, so it does as little as it can for each. A frame's trace function stands for
    its file and for its distance from the test, which saves looking at the stack.
    """

    def __init__(self, parts: list[list[Span]], sources: list[str]) -> None:
        self.tracer = Tracer(on_any_call=self._note_call)
        self._owners = _parts_by_line(parts)
        self._files = {f"{codebase.root}/{path}": _TracedFile(path) for path in sources}
        self._depths: dict[object, int] = {
            trace: at for file in self._files.values() for at, trace in enumerate(file.trace_functions)
        }
        self._entered: set[_TracedFile] = set()
        self._test, self._calls = EVERY_TEST, 0
        self.costs: list[int] = []
        self.distances: list[dict[str, int]] = [{} for _ in parts]
        self.tests: list[str] = []
        self.lines: dict[tuple[str, int], int] = defaultdict(int)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._test, self._calls = nodeid, 0
        self.tests.append(nodeid)
        self.costs.append(0)
        for file in self._entered.copy():
            file.lines.clear()
            file.nearest.clear()
        self.tracer.start()  # A doctest, or a test that overflows the stack, switches it off.
        threading.settrace(sys.gettrace())  # A test client may serve each request on another thread.

    def pytest_runtest_logfinish(self) -> None:
        self.costs[-1] = self._calls
        bit = 1 << (len(self.tests) - 1)
        for file in self._entered.copy():
            for line in file.lines.copy():
                self.lines[file.path, line or 0] |= bit

    def _note_call(self, frame: FrameType, event: str, argument: Any) -> TraceFunction | None:
        code = frame.f_code
        if (file := self._files.get(code.co_filename)) is None:
            return None
        self._calls += 1
        distance = self._depths.get(caller.f_trace, 0) if (caller := frame.f_back) else 0
        if code.co_name[0] == "<":
            self._entered.add(file)
            return file.trace_functions[distance]
        if distance < file.nearest.get(code.co_firstlineno, _FURTHEST + 1):
            self._note_nearer(file, code.co_firstlineno, distance)
        return file.trace_functions[distance + 1 if distance < _FURTHEST else distance]

    def _note_nearer(self, file: _TracedFile, first: int, distance: int) -> None:
        self._entered.add(file)
        file.nearest[first] = distance
        for part in self._owners.get((file.path, first), ()):
            self.distances[part][self._test] = min(distance, self.distances[part].get(self._test, distance))


class _TracedFile:
    """What the present test has done in one file."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.lines: set[int] = set()
        self.nearest: dict[int, int] = {}
        """The least distance at which each function has run, by its first line."""
        self.trace_functions = [self._line_noter() for _ in range(_FURTHEST + 1)]
        """One for each distance that a frame's callees can have. They all do the same."""

    def _line_noter(self) -> TraceFunction:
        add = self.lines.add

        def note_line(frame: FrameType, event: str, argument: Any) -> TraceFunction:
            add(frame.f_lineno)
            return note_line

        return note_line
