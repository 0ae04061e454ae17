"""Finds which tests call each of the codebase's functions."""

from __future__ import annotations

import _lsprof  # `cProfile` would load `profile` or `profiling`, in place of any test helper of that name.
import sys
import threading
from collections import defaultdict
from types import CodeType

import pytest

from ....sandbox.guest import codebase
from .suite import Results, run_pytest
from .suite_result import Callers, without_cases


def find_callers(args: list[str], is_reversed: bool) -> Callers:
    """Does the `FindCallers` job."""
    results, watcher = Results(), _Watcher(is_reversed)
    watcher.begin()
    run_pytest([*args, "--tb=no"], [results, watcher])
    watcher.outside_tests |= watcher.end()
    numbers = {test: at for at, test in enumerate(sorted(watcher.calls))}
    masks = defaultdict[str, int](int)
    for test, functions in watcher.calls.items():
        for function in functions:
            masks[function] |= 1 << numbers[test]
    in_tests = {function: f"{mask:x}" for function, mask in masks.items() if function not in watcher.outside_tests}
    return Callers(results.outcomes, list(numbers), in_tests, sorted(watcher.unclear))


class _Watcher:
    """A pytest plugin that profiles each test. A profiler is in C, and so is far quicker than a trace function."""

    def __init__(self, is_reversed: bool) -> None:
        self.calls = defaultdict[str, set[str]](set)
        self.outside_tests, self.unclear = set[str](), set[str]()
        self._is_reversed = is_reversed
        self._profile = _lsprof.Profiler()
        self._names: dict[int, tuple[CodeType, str]] = {}  # By id, since a code object is slow to hash.

    def begin(self) -> None:
        self._has_threads = threading.active_count() > 1
        threading.setprofile(self._note_thread)
        self._profile.enable(subcalls=False, builtins=False)  # From Python 3.14, each call sets these afresh.
        self._profiler = sys.getprofile()

    def end(self) -> set[str]:
        """Returns the functions that were called since `begin`."""
        self._profile.disable()
        called = {self._name_of(entry.code) for entry in self._profile.getstats() if isinstance(entry.code, CodeType)}
        self._profile.clear()
        return called - {""}

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self._is_reversed:
            items.reverse()

    def pytest_collection_finish(self) -> None:
        self.outside_tests |= self.end()
        self.begin()

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if self._has_threads or sys.getprofile() is not self._profiler:
            self.unclear.add(without_cases(nodeid))
        self.calls[without_cases(nodeid)] |= self.end()
        self.begin()

    def _note_thread(self, *_: object) -> None:
        self._has_threads = True
        sys.setprofile(None)

    def _name_of(self, code: CodeType) -> str:
        """Names the outermost function around this code, or gives an empty name if it is not the codebase's."""
        if id(code) not in self._names:
            path = codebase.relative(code.co_filename)
            self._names[id(code)] = code, f"{path}::{code.co_qualname.partition('.<')[0]}" if path else ""
        return self._names[id(code)][1]
