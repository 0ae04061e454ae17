import pytest

from bugs_buddy.checks.pytest_modules import is_pytest_module, placed
from tests.support import workspace

PROJECT = workspace({"lib.py": "", "tests/test_a.py": "", "tests/test_bug_report.py": "", "tests/web/test_b.py": ""})
TEST = "def test_it(app): pass\n"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (TEST, True),
        ("async def test_it(): pass", True),
        ("class TestIt:\n    def test_it(self, app): pass", True),
        ("# tests/test_bug.py\ndef test_it(): pass", True),
        ("def test_it(): pass", False),
        ("class TestIt:\n    def test_it(self): pass", False),
        ("def test_it(app): pass\ntest_it(1)", False),
        ("# test_bug.py\nimport lib", False),
        ("def test_it(app", False),
    ],
)
def test_only_code_that_needs_pytest_gets_it(code, expected):
    assert is_pytest_module(code) == expected


@pytest.mark.parametrize(
    ("header", "path"),
    [
        ("", "tests/test_bug_report_.py"),
        ("# test_bug.py\n", "tests/test_bug_report_.py"),
        ("# tests/web/test_bug.py\n", "tests/web/test_bug_report.py"),
        ("# ../test_bug.py\n", "tests/test_bug_report_.py"),
        ("# /etc/test_bug.py\n", "tests/test_bug_report_.py"),
        ("# lib.py/test_bug.py\n", "test_bug_report.py"),
    ],
)
def test_a_module_gets_a_free_name_inside_the_codebase(header, path):
    assert placed(PROJECT, [header + TEST]).paths == [path]
