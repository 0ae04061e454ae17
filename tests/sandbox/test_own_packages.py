"""A codebase may be one of the packages that pytest imports."""

import importlib
from pathlib import Path

import pytest

from bugs_buddy.core.layout import Layout
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.python.guest.jobs import RunSnippet
from bugs_buddy.languages.python.suite import run_suite

LEXERS = ("__init__", "_mapping", "diff", "python")  # Those that pytest uses, of hundreds.
TESTS = """
import gc, types, pytest
import {name}

def test_the_codebase_is_imported():
    assert {name}.CHANGED

def test_the_installed_copy_cannot_be_read():
    with pytest.raises((PermissionError, FileNotFoundError)):
        open({installed!r} + "/__init__.py")

def test_the_installed_copy_is_not_in_memory():
    files = {{each.__code__.co_filename for each in gc.get_objects() if type(each) is types.FunctionType}}
    assert any("_pytest" in file for file in files)
    assert not any(file.startswith({installed!r}) for file in files)
"""


@pytest.mark.parametrize("name", ["iniconfig", "packaging", "pluggy", "pygments"])
async def test_the_installed_copy_is_neither_read_nor_run(sandbox, name):
    if await sandbox.level() != "full":
        pytest.skip("Only full confinement stops reads.")
    installed = Path(importlib.import_module(name).__path__[0])
    paths = [path for path in installed.rglob("*.py") if path.parent.name != "lexers" or path.stem in LEXERS]
    files = {f"{name}/{path.relative_to(installed).as_posix()}": File(path.read_bytes()) for path in paths}
    files[f"{name}/__init__.py"] = File(files[f"{name}/__init__.py"].data + b"\nCHANGED = True\n")
    files["test_own.py"] = File(TESTS.format(name=name, installed=str(installed)).encode())

    run = await run_suite(sandbox, Workspace(files))

    assert run.output.splitlines()[-1] == "3 passed", run.output


@pytest.mark.parametrize("needs_session", [False, True])
@pytest.mark.parametrize("deleted", [["__init__"], ["__init__", "utils"]])
async def test_the_installed_copy_does_not_stand_in_for_deleted_files(sandbox, deleted, needs_session):
    if needs_session and not (await sandbox.sessions()).available:
        pytest.skip("This host has no sessions.")
    files = {"packaging/__init__.py": "", "packaging/utils.py": ""}
    served = Workspace.of_texts(files, Layout(needs_session=needs_session))
    edited = served.with_files({f"packaging/{name}.py": None for name in deleted})

    run = await sandbox.run(edited, RunSnippet("from packaging.utils import canonicalize_name"))

    assert "ImportError" in run.output or "ModuleNotFoundError" in run.output, run.output


@pytest.mark.parametrize("module", ["_pytest.py", "encodings/__init__.py"])
async def test_compiling_runs_none_of_the_codebase(sandbox, module):
    """Other episodes get the code that it compiles."""
    texts = {module: "raise SystemExit", "odd.py": "# coding: unknown\n", "lib.py": f"BESIDE = {module!r}"}
    files = Workspace({path: File(text.encode()) for path, text in texts.items()}, Layout())
    assert await sandbox.compiled_paths(files) == {module, "lib.py"}
