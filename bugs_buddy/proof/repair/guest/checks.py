"""Runs tests, scripts and snippets again and again in one process, and measures the work that they do."""

from __future__ import annotations

import contextlib
import io
import os
import sys
import time
import types
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest
from _pytest.runner import runtestprotocol

from ....checks.guest.witness import run_uncalled_tests
from ....languages.python.guest import snippet, suite
from ....sandbox.guest import codebase
from ....sandbox.guest.tracer import LineMeter, OverBudget, Tracer, backstop
from .messages import Checks, Unit

_cpu_clock, _wall_clock = time.process_time, time.monotonic  # A test may patch these.
_WALL_PER_CPU = 10  # Tests that wait, or a busy machine, may take this much longer.
_PYTEST_LINES_PER_TEST, _MOST_LINES_TRACED = 1500, 500_000
_BACKSTOP_SECONDS, _MOST_SECONDS_WAITING = 0.5, 3
_NEARLY = 0.8  # The timer counts in ticks, so it can fire early.


class Deadline:
    def __init__(self, cpu_seconds: float) -> None:
        self._cpu, self._wall = _cpu_clock() + cpu_seconds, _wall_clock() + _WALL_PER_CPU * cpu_seconds

    @property
    def has_passed(self) -> bool:
        return _cpu_clock() > self._cpu or _wall_clock() > self._wall


class CheckRun(NamedTuple):
    passed: bool
    cost: float
    meter: LineMeter
    is_out_of_time: bool


class CheckRunner:
    """It is a pytest plugin, which takes the place of pytest's own loop over the tests."""

    def __init__(self, checks: Checks, unit: Unit, budget: float) -> None:
        self._checks, self._unit, self._budget = checks, unit, budget
        self._lines_run, self._failed = 0, False
        self.tests: dict[str, pytest.Item] = {}
        self.scripts, self.snippets = [*checks.programs, *checks.snippets], dict(checks.snippets)
        self.compiled: dict[str, types.CodeType] = {}
        """Code to run in place of some snippets' text."""
        self.error: BaseException | None = None
        """What the last check raised. Before any has run, it is why tests could not be collected."""
        self.skipped = ""
        """Why the last test was skipped, if it was. Before any has run, it is why a whole file was."""

    def serve(self, work: Callable[[], None]) -> None:
        """Calls `work` once the tests are collected, or without them if pytest does not start."""
        self._pending = [work]
        os.environ.update(self._checks.environment)
        if self._checks.pytest_args:
            suite.run_pytest(self._checks.pytest_args, [self])
        if self._pending:
            self._begin()

    def _begin(self) -> None:
        self._deadline = Deadline(self._budget)
        self._pending.pop()()

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for item in session.items:  # Nobody reads the failures, and formatting them is slow.
            vars(item).update(dict.fromkeys(("repr_failure", "_repr_failure_py"), lambda *_, **__: ""))
        self.tests = {item.nodeid: item for item in session.items}
        self._begin()
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._failed |= report.failed  # A failed subtest is only reported here.

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.skipped = self.skipped or _reason_for_skip(report)

    def pytest_exception_interact(self, call: pytest.CallInfo[object]) -> None:
        self.error = call.excinfo.value if call.excinfo else None
        if call.when == "collect" and self.error:
            self.error = self.error.__cause__ or self.error

    @property
    def is_spent(self) -> bool:
        return self._lines_run > self._budget if self._unit == "lines" else self._deadline.has_passed

    def run(self, name: str, following: str | None, limit: float, *, trace: bool = False) -> CheckRun:
        """Runs one check, which fails beyond `limit`. If it passes, the `following` test's fixtures stay set up."""
        if self._unit == "lines":
            meter, timers = LineMeter(int(limit)), (_BACKSTOP_SECONDS, 0.0)
        else:
            meter, timers = LineMeter(_MOST_LINES_TRACED if trace else 0), (limit, limit + _MOST_SECONDS_WAITING)
        began = _cpu_clock()
        passed = self.run_under(meter, name, following, timers)
        self._lines_run += meter.count + _PYTEST_LINES_PER_TEST
        if self._unit == "lines":
            return CheckRun(passed, meter.count, meter, is_out_of_time=False)
        cost = _cpu_clock() - began
        was_stopped = isinstance(self.error, OverBudget) or meter.is_spent or cost >= _NEARLY * limit
        return CheckRun(passed, cost, meter, was_stopped and not passed)

    def run_under(
        self, meter: Tracer, name: str, following: str | None = None, timers: tuple[float, float] = (0, 0)
    ) -> bool:
        """Runs one check under this tracer and these limits on CPU and wall time, and says whether it passed."""
        item, passed = self.tests.get(name), False
        self.error, self._failed, self.skipped = None, False, ""
        with contextlib.suppress(OverBudget), backstop(*timers), meter:
            if item:
                reports = runtestprotocol(item, False, self.tests.get(following or ""))
                passed = not self._failed and not any(each.failed for each in reports)
                self.skipped = next(filter(None, map(_reason_for_skip, reports)), "")
            else:
                passed = self._script_passes(name)
        if item:
            if not passed:
                with contextlib.suppress(Exception, OverBudget), backstop(*timers):
                    item.session._setupstate.teardown_exact(None)
            item._report_sections.clear()  # Or what it prints piles up.
        return passed

    def _script_passes(self, name: str) -> bool:
        path, arguments = list(sys.path), list(sys.argv)
        try:
            with contextlib.redirect_stdout(_stream()), contextlib.redirect_stderr(_stream()):
                if code := self.snippets.get(name):
                    names = snippet.execute(code, codebase.SCRIPT_FILE, self.compiled.get(name))
                    if "def test" in code:
                        run_uncalled_tests(code, names)
                elif name in self._checks.programs:
                    _run_program(self._checks.programs[name])
        except BaseException as error:
            if isinstance(error, SystemExit) and not error.code:
                return True
            self.error = error
            return False
        finally:
            sys.path[:], sys.argv[:] = path, arguments
        return True


def _reason_for_skip(report: pytest.CollectReport | pytest.TestReport) -> str:
    return report.longrepr[2] if report.skipped and isinstance(report.longrepr, tuple) else ""


def _stream() -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(), "utf-8")


def _run_program(words: list[str]) -> None:
    file = Path(codebase.root, words[0])
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__, sys.argv[:] = str(file), words
    sys.path.insert(0, str(file.parent))
    exec(codebase.provided_code(str(file)) or compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(main))
