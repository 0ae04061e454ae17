"""Runs a witness or a check that is a pytest module, and so can use the project's fixtures and plugins.

Its first line is a comment with a path, such as `# tests/test_bug_report.py`. That folder's `conftest.py` applies.
A check of this kind is a script whose steps are the module's lines.
"""

from __future__ import annotations

import ast
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.core.workspace import File, Workspace, per_origin
from bugs_buddy.languages.python.statements import FUNCTIONS, parse_python
from bugs_buddy.languages.python.suite import pytest_args

_HEADER = re.compile(r"\s*# ((?:[\w-][\w.-]{0,80}/){0,12})test_\w+\.py[ \t\r]*(?:\n|\Z)", re.ASCII)
_TEST_FILE = re.compile(r"(^|/)(test[^/]*|[^/]*_tests?)\.py$")
_NAME = "test_bug_report"
USUAL_NAMES = ("-o", "python_functions=test", "-o", "python_classes=Test")  # A project may have set others.


class Placed(NamedTuple):
    """A workspace with some modules added, their paths, and the arguments with which pytest runs only those."""

    workspace: Workspace
    paths: list[str]
    args: list[str]


def header_beside(path: str) -> str:
    """Returns the first line of a module that has the same fixtures as the test file at `path`."""
    return f"# {posixpath.join(posixpath.dirname(path), _NAME)}.py"


def path_for(workspace: Workspace, code: str) -> str:
    """Returns a path in the folder where the module would be run."""
    return f"{_folder_for(workspace, code)}{_NAME}.py"


def named_path(code: str) -> str | None:
    """Returns the path in the module's first line, if it has one."""
    return found[0].strip().removeprefix("# ") if (found := _HEADER.match(code)) else None


def is_pytest_check(script: Sequence[str]) -> bool:
    return bool(script) and script[0].startswith("# ") and bool(_HEADER.fullmatch(script[0]))


def is_pytest_module(code: str) -> bool:
    """Says whether the code has tests that it never calls, and either names a path or needs more than a plain call."""
    if "def test" not in code or not (tree := parse_python(code)):
        return False
    used = {getattr(node, "id", None) or getattr(node, "attr", None) for node in ast.walk(tree)}
    tests = [(owner, test) for owner, test in tests_in(tree) if test.name not in used]
    if not tests or (any(owner for owner, _ in tests) and re.search(r"\bunittest\.main\(", code)):
        return False
    return bool(_HEADER.match(code)) or any(
        isinstance(test, ast.AsyncFunctionDef)
        or len(test.args.args + test.args.kwonlyargs) > bool(owner)
        or any(".mark." in ast.unparse(each) for each in test.decorator_list)
        for owner, test in tests
    )


def tests_in(tree: ast.Module) -> list[tuple[ast.ClassDef | None, ast.FunctionDef | ast.AsyncFunctionDef]]:
    """Lists the module's test functions, each with its class if it has one."""
    found: list[tuple[ast.ClassDef | None, ast.stmt]] = [(None, each) for each in tree.body]
    found += [(each, member) for each in tree.body if isinstance(each, ast.ClassDef) for member in each.body]
    return [(owner, node) for owner, node in found if isinstance(node, FUNCTIONS) and node.name.startswith("test")]


def placed(workspace: Workspace, modules: Sequence[str]) -> Placed:
    """Adds each module under a name that is free."""
    files, similar = dict[str, File](), [path for path in workspace.files if _NAME in path]
    for number, code in enumerate(modules):
        stem = f"{_folder_for(workspace, code)}{_NAME}{f'_{number}' if number else ''}"
        while any(f"{path}/".startswith((f"{stem}.py/", f"{stem}/")) for path in similar):
            stem += "_"
        files[f"{stem}.py"] = File(code.encode(errors="backslashreplace"))
    args = [*USUAL_NAMES, *pytest_args(workspace.layout, [f"./{path}" for path in files])]
    return Placed(workspace.with_files(files), list(files), args)


def placed_checks(workspace: Workspace, scripts: Sequence[Script]) -> Placed:
    return placed(workspace, ["\n".join([*script, ""]) for script in scripts])


def _folder_for(workspace: Workspace, code: str) -> str:
    """Returns the folder that the code names, with its slash. If it names none, that is where most tests are."""
    named, folders = _HEADER.match(code), _test_folders(workspace)
    folder = named[1] if named and (named[1] or "" in folders) else max(folders, key=folders.__getitem__, default="")
    is_blocked = any(folder[:at] in workspace.files for at, mark in enumerate(folder) if mark == "/")
    return "" if is_blocked else folder


@per_origin
def _test_folders(workspace: Workspace) -> Counter[str]:
    tests = (path for path in workspace.files if _TEST_FILE.search(path) and workspace.layout.is_test(path))
    return Counter(path[: path.rfind("/") + 1] for path in sorted(tests))
