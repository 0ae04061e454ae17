"""The pytest plugins that leave tests out."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pytest

from ....sandbox.guest import codebase
from .suite_result import without_cases

_DESELECT, _USES_SOCKETS, _ONLY = OPTIONS = "--deselect=", "--uses-sockets=", "--only="


class SetAside:
    """Leaves tests out by id. pytest's `--deselect` takes any prefix, still imports the file, and prints a count."""

    def __init__(self, args: Sequence[str]) -> None:
        self._ids, self._only = _given(args, _DESELECT), _given(args, _ONLY)
        self._around_only = {test[:at] for test in self._only for at in range(len(test)) if test[at] in ":["}
        self._without_sockets, self._lost = frozenset() if codebase.has_sockets else _given(args, _USES_SOCKETS), 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        is_unwanted = isinstance(collector, pytest.File) and not self._may_want(collector.nodeid, collector)
        if is_unwanted or collector.nodeid in self._ids:
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str) -> list[pytest.Item] | None:
        """Skips a test before its cases are made, which costs about as much as running them."""
        test = f"{collector.nodeid}::{name}"
        return [] if test in self._ids or not self._may_want(test, collector) else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        wanted = [item for item in items if not self.has(item) and self._may_want(without_cases(item.nodeid), item)]
        items[:] = [item for item in wanted if item.nodeid not in self._without_sockets]
        self._lost = len(wanted) - len(items)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._lost:
            terminalreporter.line(f"Not run, since this host cannot keep sockets private: {self._lost} of the tests.")

    def _may_want(self, test: str, node: pytest.Item | pytest.Collector) -> bool:
        """Whether `--only` names this id, something inside it, or the node or one of its parents."""
        if not self._only or test in self._only or test in self._around_only:
            return True
        return any(each.nodeid in self._only for each in node.listchain())

    def has(self, node: pytest.Item | pytest.Collector) -> bool:
        return not self._ids.isdisjoint((node.nodeid, without_cases(node.nodeid)))


def _given(args: Sequence[str], option: str) -> frozenset[str]:
    return frozenset(each.removeprefix(option) for each in args if each.startswith(option))


class Budget:
    """Keeps the first tests, in pytest's order. Once there are enough, no more files are even imported."""

    def __init__(self, most_tests: int, most_files: int, set_aside: SetAside) -> None:
        self._most_tests, self._most_files, self._set_aside = most_tests, most_files, set_aside
        self._kept: set[pytest.Item] = set()
        self._files: set[Path] = set()
        self.left_out: dict[str, None] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        is_full = len(self._kept) >= self._most_tests or len(self._files) >= self._most_files
        if not is_full or not isinstance(collector, pytest.File) or self._set_aside.has(collector):
            return None
        self.left_out[collector.nodeid] = None
        return pytest.CollectReport(collector.nodeid, "passed", None, [])

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if self._set_aside.has(item):
            return
        if len(self._kept) < self._most_tests:
            self._kept.add(item)
            self._files.add(item.path)
        else:
            self.left_out[item.nodeid.partition("::")[0]] = None

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self.left_out:
            items[:] = [item for item in items if item in self._kept]
