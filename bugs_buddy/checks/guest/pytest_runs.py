"""Runs small pytest modules one at a time, as often as needed, and reports what each observed and how it ended."""

from __future__ import annotations

import builtins
import contextlib
import json
import os
import re
import sys
import threading
import traceback
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest

from ...languages.python.guest import suite
from ...sandbox.guest import codebase, determinism
from ...sandbox.guest.tracer import OverBudget, backstop
from .messages import ENTRIES_VARIABLE, OBSERVE, Behaviour, Observation
from .snapshot.reader import outcome_of
from .snapshot.take import snapshot

SOCKET_EVENTS = ("socket.bind", "socket.connect")
"""The uses of a socket that some hosts deny."""
_MOST_CASES, _MOST_OBSERVED = 12, 200
_MOST_CPU_SECONDS, _MOST_SECONDS = 1.5, 12
_TMP_PATH = re.compile(r"(?<=<tmp>/pytest/)[\w.-]+")  # pytest numbers it by the tests that ran before.
_NOT_RUN = Observation(Behaviour([["crashed", "CollectError"]], [], {}), "No test could be run", is_usable=False)


def with_modules(args: list[str], work: Callable[[ModuleRunner], object]) -> ModuleRunner:
    """Has pytest collect the modules, and calls `work` in place of its loop. If pytest cannot start, it never is."""
    runner = ModuleRunner(work)
    suite.scrub_before_cutting()
    suite.run_pytest([*args, "--tb=no", "-rN"], [runner])
    return runner


def observe_modules(args: list[str], paths: list[str], seed: int, is_trial: bool) -> list[Observation]:
    """Does the `ObserveTests` job."""
    found: list[Observation] = []
    with_modules(args, lambda runner: found.extend(runner.observe(path, seed, is_trial) for path in paths))
    return found + [_NOT_RUN] * (len(paths) - len(found))


def failure_in(args: list[str], path: str) -> BaseException | None:
    """Runs one module's tests, and returns the first exception. It is a failure too if none of them passes."""
    errors: list[BaseException | None] = []
    runner = with_modules(args, lambda runner: errors.append(runner.run(path)))
    return errors[0] if errors else runner.collection_error or RuntimeError("pytest could not run it")


class ModuleRunner:
    """A pytest plugin. The session's fixtures are kept between runs, and all others are made afresh."""

    def __init__(self, work: Callable[[ModuleRunner], object]) -> None:
        self._work = work
        self._items: dict[str, list[pytest.Item]] = {}
        self._errors: list[BaseException] = []
        self._observed: list[Any] = []
        self._on_threads: list[Any] = []
        self._passed = self._used_sockets = self._is_listening = False
        self.collection_error: BaseException | None = None
        setattr(builtins, OBSERVE, self._note)

    def pytest_exception_interact(self, node: object, call: pytest.CallInfo[Any]) -> None:
        if call.excinfo and isinstance(node, pytest.Collector):
            self.collection_error = call.excinfo.value.__cause__ or call.excinfo.value

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for item in session.items:
            vars(item)["repr_failure"] = vars(item)["_repr_failure_py"] = lambda *_, **__: ""
            self._items.setdefault(codebase.relative(str(item.path)) or "", []).append(item)
        self._work(self)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[Any]) -> Generator[None, Any, Any]:
        report = yield
        if call.excinfo and not report.skipped:
            self._errors.append(call.excinfo.value)
        self._passed |= call.when == "call" and report.passed
        return report

    def run(self, path: str) -> BaseException | None:
        """Runs a module's tests until one fails, and returns its exception."""
        self._errors, self._passed = [], False
        for item in self._items.get(path, ()):
            item.ihook.pytest_runtest_protocol(item=item, nextitem=item.session)
            item._report_sections.clear()
            if self._errors:
                return self._errors[0]
        return None if self._passed else self.collection_error or RuntimeError("no test ran")

    def observe(self, path: str, seed: int, is_trial: bool) -> Observation:
        """Runs a module, and returns what it observed. A trial is stopped if it is slow, and notes more."""
        if not 0 < len(self._items.get(path, ())) <= _MOST_CASES:
            return _NOT_RUN
        determinism.restart(seed)
        self._observed, self._on_threads = [], []
        if is_trial:
            return self._trial(path)
        return Observation(self._behaviour(self.run(path)))

    def _trial(self, path: str) -> Observation:
        if not self._is_listening:
            sys.addaudithook(self._notice_sockets)
        self._used_sockets, self._is_listening = False, True
        entries, error = Path(codebase.scratch, f"entered-{Path(path).stem}"), None
        os.environ[ENTRIES_VARIABLE] = str(entries)
        try:
            with backstop(_MOST_CPU_SECONDS, _MOST_SECONDS, is_retried=True):
                error = self.run(path)
        except OverBudget as stop:
            error = stop
        frames = traceback.walk_tb(error.__traceback__) if error else ()
        lines = [line for frame, line in frames if codebase.relative(frame.f_code.co_filename) == path]
        return Observation(
            self._behaviour(error),
            failure=codebase.describe(error) if error else None,
            line=lines[0] if lines else 0,
            entries=sorted(set(entries.read_text().splitlines())) if entries.exists() else [],
            hangs=isinstance(error, OverBudget | MemoryError),
            is_usable=not self._used_sockets and (error is None or codebase.raised_on_purpose(error)),
        )

    def _behaviour(self, error: BaseException | None) -> Behaviour:
        values = self._observed + sorted(self._on_threads, key=json.dumps)  # Threads may take turns in any order.
        ending = ["gave", None] if error is None else outcome_of(error)
        return Behaviour([*(["gave", each] for each in values), ending], [], {})

    def _note(self, *values: object) -> None:
        found = self._observed if threading.current_thread() is threading.main_thread() else self._on_threads
        for value in values if len(found) < _MOST_OBSERVED else ():
            data: Any = type(value).__name__
            with contextlib.suppress(Exception):
                data = _without_paths(snapshot(value))
            found.append(data)

    def _notice_sockets(self, event: str, _: object) -> None:
        if event in SOCKET_EVENTS:
            self._used_sockets = True


def _without_paths(data: Any) -> Any:
    if type(data) is str:
        return _TMP_PATH.sub("test", codebase.stable(data))
    if type(data) is dict:
        return {key: _without_paths(each) for key, each in data.items()}
    return [_without_paths(each) for each in data] if type(data) is list else data
