"""Does the `SurveyTests` job. A function's lines are traced only until enough tests have run each, so it is quick."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from types import CodeType, FrameType
from typing import Any

from ....sandbox.guest import codebase
from ....sandbox.guest.tracer import LineMeter, OverBudget, TraceFunction, Tracer, following_threads
from ...repair.guest.checks import CheckRunner
from ...repair.guest.messages import Place
from .messages import ENOUGH_TESTS, Survey, SurveyRequest

_MOST_WORK_A_TEST, _MOST_LINES_A_FUNCTION, _MOST_FAILING = 300_000, 400, 8
_MOST_SECONDS_A_TEST = 3


class _Function:
    def __init__(self, path: str, code: CodeType, wanted: set[Place]) -> None:
        self.path, self.code, self.is_wanted = path, code, bool(wanted)
        self.open = {line for _, _, line in code.co_lines() if line and (path, line) in wanted}
        """The witness's lines that too few tests have run."""
        self.seen: set[int] = set()
        self.lines_left = _MOST_LINES_A_FUNCTION

    def trace(self, frame: FrameType, event: str, argument: Any) -> TraceFunction | None:
        self.seen.add(frame.f_lineno)
        self.lines_left -= 1
        if self.lines_left < 0:
            frame.f_trace_lines = False
        return self.trace


class _Meter(Tracer):
    """Counts one test's calls, and notes what it does in the witness's functions."""

    def __init__(self, known: dict[int, _Function | CodeType], first_lines: set[Place], lines: set[Place]) -> None:
        super().__init__(_MOST_WORK_A_TEST)
        self._known, self._first_lines, self._lines = known, first_lines, lines
        self.called: dict[_Function, None] = {}

    def _enter(self, frame: FrameType, event: str, argument: Any) -> TraceFunction | None:
        code = frame.f_code
        function = self._known.get(id(code))
        if function is None:
            path = codebase.relative(code.co_filename) or ""
            wanted = self._lines if (path, code.co_firstlineno) in self._first_lines else set()
            function = self._known[id(code)] = _Function(path, code, wanted) if path else code
        if type(function) is not _Function:
            return None
        self.count += 1
        if self.count > self.budget:
            raise OverBudget
        if not function.is_wanted:
            return None
        self.called[function] = None
        return function.trace if function.lines_left > 0 and not function.open <= function.seen else None


def survey(request: SurveyRequest) -> Survey:
    runner, found = CheckRunner(request.checks, "lines", request.budget), Survey()
    known: dict[int, _Function | CodeType] = {}  # It holds each code object, so that no id is used again.
    first_lines, lines = set(request.functions), set(request.lines)
    by_line, by_function = defaultdict[Place, list[int]](list), defaultdict[tuple[str, str], list[int]](list)
    work = 0

    def note(function: _Function, test: int) -> None:
        name = function.code.co_qualname.replace(".<locals>", "")
        by_function[function.path, name].append(test)
        for line in function.open & function.seen:
            tests = by_line[function.path, line]
            tests += [test] if test not in tests else []
            if len(tests) >= ENOUGH_TESTS:
                function.open.remove(line)

    def run_tests() -> None:
        nonlocal work
        names = _spread(list(runner.tests), request.most_tests)
        for name, following in itertools.zip_longest(names, names[1:]):
            if work > request.budget:
                return
            meter = _Meter(known, first_lines, lines)
            with following_threads(meter):
                passed = runner.run_under(meter, name, following, (_MOST_SECONDS_A_TEST, 0))
            # A loop that calls nothing is stopped only by the clock.
            work += _MOST_WORK_A_TEST if isinstance(runner.error, OverBudget) else meter.count
            for function in meter.called:
                if passed:
                    note(function, len(found.tests))
                function.seen, function.lines_left = set(), _MOST_LINES_A_FUNCTION
            if passed:
                found.tests.append(name)
                found.costs.append(meter.count)
            elif meter.called and not meter.is_spent and len(found.failing) < _MOST_FAILING:
                whole = LineMeter(_MOST_WORK_A_TEST)
                if not runner.run_under(whole, name):
                    found.failing[name] = sorted(lines & whole.lines)
                work += whole.count

    runner.serve(run_tests)
    by_lines = [(path, line, tests) for (path, line), tests in sorted(by_line.items())]
    by_functions = [(path, name, tests) for (path, name), tests in sorted(by_function.items())]
    return Survey(found.tests, found.costs, by_lines, by_functions, found.failing)


def _spread(names: list[str], most: int) -> list[str]:
    """Keeps the first case of each test before any second case, and so on. The order stays as it was."""
    seen, turns = Counter[str](), {}
    for name in names:
        seen[test := name.partition("[")[0]] += 1
        turns[name] = seen[test]
    kept = set(sorted(names, key=turns.__getitem__)[:most])
    return [name for name in names if name in kept]
