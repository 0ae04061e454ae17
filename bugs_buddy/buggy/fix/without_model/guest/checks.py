"""Runs tests and scripts alike, again and again in one process."""

from __future__ import annotations

import contextlib
import io
import os
import sys
import types
from collections.abc import Callable
from pathlib import Path

import pytest

from .....languages.python.guest import snippet, suite
from .....proof.repair.guest.testing import Tests
from .....sandbox.guest import codebase
from .....sandbox.guest.tracer import Meter, OverBudget, backstop
from .messages import Plan

_MOST_SECONDS_WAITING = 3


class Checks(Tests):
    def __init__(self, plan: Plan) -> None:
        super().__init__(self._begin)
        self._plan, self._subtest_failed = plan, False
        self.tests: dict[str, pytest.Item] = {}
        self.scripts = [*plan.programs, *plan.snippets]
        self.raised: type[BaseException] | None = None
        """By the last check."""

    def serve(self, work: Callable[[], None]) -> None:
        """Calls it once the tests are collected, or without them if pytest does not start."""
        self._pending = [work]
        os.environ.update(self._plan.environment)
        if self._plan.pytest_args:
            suite.run_pytest(self._plan.pytest_args, [self])
        if self._pending:
            self._begin({})

    def _begin(self, tests: dict[str, pytest.Item]) -> None:
        self.tests = tests
        self._pending.pop()()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._subtest_failed |= report.failed

    def pytest_exception_interact(self, call: pytest.CallInfo[object]) -> None:
        self.raised = call.excinfo.type if call.excinfo else None

    def check(self, name: str, following: str | None, seconds: float, most_lines: int = 0) -> tuple[bool, Meter]:
        """Fixtures that the following test shares stay set up, unless this one fails."""
        limits, self.raised = (seconds, seconds + _MOST_SECONDS_WAITING), None
        if name not in self.tests:
            passed, meter = False, Meter(most_lines)
            with contextlib.suppress(OverBudget), backstop(*limits), meter:
                passed = self._script_passes(name)
            return passed, meter
        item, self._subtest_failed = self.tests[name], False
        passed, meter = self.run(item, self.tests.get(following or ""), most_lines, limits)
        if not passed or self._subtest_failed:
            with contextlib.suppress(Exception, OverBudget), backstop(*limits):
                item.session._setupstate.teardown_exact(None)
        item._report_sections.clear()  # Or what it prints piles up.
        return passed and not self._subtest_failed, meter

    def _script_passes(self, name: str) -> bool:
        path, arguments = list(sys.path), list(sys.argv)
        try:
            with contextlib.redirect_stdout(_stream()), contextlib.redirect_stderr(_stream()):
                if name in self._plan.snippets:
                    snippet.execute(self._plan.snippets[name], codebase.SCRIPT_FILE)
                else:
                    _run_program(self._plan.programs[name])
        except SystemExit as stop:
            return not stop.code
        except Exception as error:
            self.raised = type(error)
            return False
        finally:
            sys.path[:], sys.argv[:] = path, arguments
        return True


def _stream() -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(), "utf-8")


def _run_program(words: list[str]) -> None:
    file = Path(codebase.root, words[0])
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__, sys.argv[:] = str(file), words
    sys.path.insert(0, str(file.parent))
    exec(codebase.provided_code(str(file)) or compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(main))
