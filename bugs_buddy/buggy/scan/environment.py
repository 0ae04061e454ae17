"""Hashes what a result depends on besides the project's code: Buggy itself, the settings and the installed packages."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import bugs_buddy
from bugs_buddy.buggy.project.files import content_of, entries_of
from bugs_buddy.buggy.project.open_project import OpenProject
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.sandbox.interpreter import Interpreter

_SCRIPT_CONFIGS = ("package.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "deno.json")


def environment_hash(project: OpenProject, workspace: Workspace, *, scripts: bool) -> str:
    """Returns the hash for one language. It blocks."""
    plugs = project.settings.plugs
    files = [project.root / each for each in (plugs.parsing, plugs.sandbox_executor, *plugs.oracles) if each]
    installed = _for_scripts(project, workspace) if scripts else _for_python(project)
    return _hash_all([_own_code_hash(), project.settings.model_dump_json(), *map(_file_hash, files), *installed])


@cache
def _own_code_hash() -> str:
    """Hashes Buggy's code and not its version, which stays the same between releases."""
    files = Path(bugs_buddy.__file__).parent.rglob("*.*")
    return _hash_all(map(_file_hash, sorted(file for file in files if file.suffix != ".pyc")))


def _for_python(project: OpenProject) -> Iterator[str]:
    interpreter = Interpreter.of_project(project.root, project.settings.sandbox.python)
    yield interpreter.runtime
    yield from (e.name for folder in interpreter.path for e in entries_of(Path(folder)) if e.name.endswith("-info"))


def _for_scripts(project: OpenProject, workspace: Workspace) -> Iterator[str]:
    yield shutil.which(project.settings.sandbox.script_runtime) or ""
    for path, file in workspace.files.items():
        name = path.rpartition("/")[2]
        if name in _SCRIPT_CONFIGS or name.startswith(("tsconfig.", "jsconfig.")):
            yield file.digest
        if name == "package.json":
            packages = entries_of((project.root / path).with_name("node_modules"))
            yield from (each.name for each in packages if not each.name.startswith("."))


def _file_hash(file: Path) -> str:
    return hashlib.sha256(content_of(file) or b"").hexdigest()


def _hash_all(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()
