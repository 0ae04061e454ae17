"""The pytest plugins that leave tests out."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import pytest

DESELECT = "--deselect="


class SetAside:
    """Leaves tests out by id. pytest's `--deselect` takes any prefix, still imports the file, and prints a count."""

    def __init__(self, args: Iterable[str]) -> None:
        self._ids = frozenset(each.removeprefix(DESELECT) for each in args if each.startswith(DESELECT))

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        return pytest.CollectReport(collector.nodeid, "passed", None, []) if collector.nodeid in self._ids else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str) -> list[pytest.Item] | None:
        """Skips a test before its cases are made, which costs about as much as running them."""
        return [] if f"{collector.nodeid}::{name}" in self._ids else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if not self.has(item)]

    def has(self, node: pytest.Item | pytest.Collector) -> bool:
        return not self._ids.isdisjoint((node.nodeid, node.nodeid.partition("[")[0]))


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
