"""Tells a project's tests from its source, where a name such as `run_tests.py` or `ab-test.ts` could be either."""

from __future__ import annotations

import posixpath
import re
from functools import cache

from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import Workspace

_SURE_NAME = re.compile(r"(^|/)(tests/|__tests__/|__mocks__/|e2e/|conftest\.py$)|^test/|\.(test|spec|test-d)\.\w+$")
_DOUBTFUL_FOLDER = re.compile(r"(.*?/)??(test|specs?)/")
_SCRIPT_TEST = re.compile(r"(?m)^\s*(await )?(\w+\.)?(describe|it|test|suite)(\.\w+)*\(\s*[\"'`\[{]|^assert[.(]")
_PYTHON_TEST = re.compile(
    r"(?m)^\s*(async )?def test\w*\((self)?\)|^@(pytest\.)?(fixture|mark\.)|^assert |^from django\.test import"
)
# With parameters, `test_odd(value)` is as likely to be a predicate as a test that takes a fixture.
_TEST_FUNCTION, _ASSERTION = (
    re.compile(r"(?m)^\s*(async )?def test\w*\("),
    re.compile(r"(?m)^\s*(self\.)?assert|raises\("),
)


class SuiteFiles:
    """The files of the test suite. A file is one if its name suggests it, and its place or its contents agree."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._is_suite = workspace, cache(self._holds_a_suite)

    def __contains__(self, path: str) -> bool:
        layout = self._workspace.layout
        if not layout.is_test(path):
            return False
        if _SURE_NAME.search(path) or path in layout.test_files:
            return True
        parent, name = posixpath.split(path)
        if name.startswith("test_") and posixpath.join(parent, "__init__.py") not in self._workspace.files:
            return True  # In a package it may be a module like any other, such as `test_runner.py`.
        folder = _DOUBTFUL_FOLDER.match(path)
        return self._has_tests(path) or (folder is not None and self._is_suite(folder[0]))

    def _holds_a_suite(self, folder: str) -> bool:
        """A library may have a `test` package for its users, or a `spec` folder for a format. Neither holds tests."""
        return any(self._has_tests(path) for path in self._workspace.files if path.startswith(folder) and is_code(path))

    def _has_tests(self, path: str) -> bool:
        text = self._workspace.files[path].data.decode("utf-8-sig", "replace")
        if is_script(path):
            return bool(_SCRIPT_TEST.search(text))
        return bool(_PYTHON_TEST.search(text) or (_TEST_FUNCTION.search(text) and _ASSERTION.search(text)))
