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
from .messages import TestTraces

EVERY_TEST = "*"
_MOST_CPU_SECONDS, _MOST_SECONDS = 2, 4
_FURTHEST, _MOST_SCRIPTS = 4, 200
_MOST_WORK = 8_000_000  # In lines run. Where results are large, the longest scripts go unread.


def _parts_by_line(parts: list[list[Span]]) -> dict[tuple[str, int], list[int]]:
    found = defaultdict(list)
    for at, spans in enumerate(parts):
        for path, first, last in spans:
            for line in range(first, last + 1):
                found[path, line].append(at)
    return found


def scripts_reaching(scripts: list[Script], parts: list[list[Span]], imports: Script) -> list[list[int]]:
    """Lists each part's scripts: first those that take a new branch, then the shortest of each route, in turns."""
    warnings.simplefilter("ignore")
    determinism.stop_clocks()
    commands.run_in_process(afresh=False)
    run_script(imports, new_names())  # Or the first script would be charged for them.
    owners = _parts_by_line(parts)
    routes: list[dict[object, list[int]]] = [{} for _ in parts]
    fresh: list[list[int]] = [[] for _ in parts]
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
        work += meter.count + len(repr(behaviour)) // 3
        arcs = defaultdict(set)
        for arc in meter.arcs:
            for part in owners.get((arc[0], arc[2]), ()):
                arcs[part].add((arc, parts[part][0][0] in entered))
        for part, route in arcs.items():
            if route <= seen:
                routes[part].setdefault(frozenset(route), []).append(index)
            else:
                fresh[part].append(index)
        seen.update(*arcs.values())
    return [[*first, *interleaved(rest.values())][:_MOST_SCRIPTS] for first, rest in zip(fresh, routes, strict=True)]


def tests_reaching(args: list[str], parts: list[list[Span]], sources: list[str]) -> TestTraces:
    plugin = _TestTracer(parts, sources)
    commands.run_in_process()
    with following_threads(plugin.tracer), plugin.tracer:
        suite.run_pytest([*args, "--tb=no"], [plugin])
    numbers = {test: at for at, test in enumerate([*plugin.tests, EVERY_TEST])}
    distances = [{numbers[test]: distance for test, distance in each.items()} for each in plugin.distances]
    places = defaultdict(list)
    for place, tests in plugin.lines.items():
        places[f"{tests:x}"].append(place)
    return TestTraces(plugin.tests, distances, places)


def lines_run_by(code: str) -> list[tuple[str, int]]:
    """Lists the lines that the code runs, less those that its imports run."""
    commands.run_in_process(afresh=False)
    run_script([line for line in code.splitlines() if is_import(line)], new_names())
    meter = LineMeter(MOST_LINES)
    with contextlib.suppress(Exception, SystemExit, OverBudget), following_threads(meter), meter:
        execute(code, "example.py")
    return sorted(meter.lines)


class _TestTracer:
    """A pytest plugin that notes the lines that each test runs, and how far it is from each part."""

    def __init__(self, parts: list[list[Span]], sources: list[str]) -> None:
        self.tracer = Tracer(on_call=self._note_call)
        self._owners = _parts_by_line(parts)
        self._files = {f"{codebase.root}/{path}": path for path in sources}
        self._test = EVERY_TEST
        self._nearest: dict[tuple[str, int], int] = {}
        self.distances: list[dict[str, int]] = [{} for _ in parts]
        self.tests: list[str] = []
        self.lines: dict[tuple[str, int], int] = defaultdict(int)
        self._seen: set[tuple[str, int]] = set()

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._test, self._nearest, self._seen = nodeid, {}, set()
        self.tests.append(nodeid)
        self.tracer.start()  # A doctest, or a test that overflows the stack, switches it off.
        threading.settrace(sys.gettrace())  # A test client may serve each request on another thread.

    def pytest_runtest_logfinish(self) -> None:
        for filename, line in self._seen.copy():
            self.lines[self._files[filename], line] |= 1 << (len(self.tests) - 1)

    def _note_line(self, frame: FrameType, event: str, argument: Any) -> TraceFunction:
        self._seen.add((frame.f_code.co_filename, frame.f_lineno or 0))
        return self._note_line

    def _note_call(self, frame: FrameType, path: str) -> TraceFunction | None:
        if frame.f_code.co_filename not in self._files:
            return None
        place = path, frame.f_code.co_firstlineno
        nearest, distance, caller = self._nearest.get(place, _FURTHEST + 1), 0, frame.f_back
        while caller and distance < min(nearest, _FURTHEST) and caller.f_code.co_filename in self._files:
            distance += not caller.f_code.co_name.startswith("<")
            caller = caller.f_back
        if distance < nearest and not frame.f_code.co_name.startswith("<"):
            self._nearest[place] = distance
            for part in self._owners.get(place, ()):
                self.distances[part][self._test] = min(distance, self.distances[part].get(self._test, distance))
        return self._note_line
