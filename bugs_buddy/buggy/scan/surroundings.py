"""What a result rests on besides the project's code: Buggy itself, the settings and the installed packages."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import bugs_buddy
from bugs_buddy.buggy.project.opened import OpenProject
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.sandbox.interpreter import Interpreter

_SCRIPT_CONFIGS = ("package.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "deno.json")


def surroundings(opened: OpenProject, workspace: Workspace, *, scripts: bool) -> str:
    """A hash, for one language. It blocks."""
    plugs = opened.settings.plugs
    files = [opened.root / each for each in (plugs.parsing, plugs.sandbox_executor, *plugs.oracles) if each]
    installed = _for_scripts(opened, workspace) if scripts else _for_python(opened)
    return _hashed([_buggy(), opened.settings.model_dump_json(), *map(_content, files), *installed])


@cache
def _buggy() -> str:
    """Its code and not its version, which stays the same between releases."""
    package = Path(bugs_buddy.__file__).parent
    folders = [package / name for name in ("developer", "proof", "source", "sandbox")]
    files = (file for folder in folders for file in folder.rglob("*.*") if file.suffix != ".pyc")
    return _hashed(map(_content, sorted(files)))


def _for_python(opened: OpenProject) -> Iterator[str]:
    interpreter = Interpreter.of_project(opened.root, opened.settings.sandbox.python)
    yield interpreter.runtime
    yield from (name for folder in interpreter.path for name in _names(Path(folder)) if name.endswith("-info"))


def _for_scripts(opened: OpenProject, workspace: Workspace) -> Iterator[str]:
    yield shutil.which(opened.settings.sandbox.script_runtime) or ""
    for path, file in workspace.files.items():
        name = path.rpartition("/")[2]
        if name in _SCRIPT_CONFIGS or name.startswith(("tsconfig.", "jsconfig.")):
            yield file.digest
        if name == "package.json":
            yield from (each for each in _names((opened.root / path).with_name("node_modules")) if each[0] != ".")


def _names(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(os.listdir(folder))
    return []


def _content(file: Path) -> str:
    with suppress(OSError):
        return hashlib.sha256(file.read_bytes()).hexdigest()
    return ""


def _hashed(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()
