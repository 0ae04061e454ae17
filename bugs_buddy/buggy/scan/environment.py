"""Hashes what a result depends on besides the project's code: Buggy itself, the settings and the installed packages."""

from __future__ import annotations

import hashlib
import os
import shutil
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from bugs_buddy.buggy.project.files import content_of, entries_of
from bugs_buddy.buggy.project.open_project import OpenProject
from bugs_buddy.buggy.project.set_up import bears_on_set_up
from bugs_buddy.core.workspace import Workspace

_SCRIPT_CONFIGS = ("package.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "deno.json")
_MOST_BYTES_READ = 1 << 20


def environment_hash(project: OpenProject, workspace: Workspace, *, scripts: bool) -> str:
    """Returns the hash for one language. It blocks."""
    installed = _for_scripts(project, workspace) if scripts else _for_python(project, workspace)
    return hash_all([_own_code_hash(), project.settings.model_dump_json(), project.trust.fingerprint, *installed])


def package_hash(place: Path) -> str:
    """Hashes contents and not times, so that installing a package again, as CI does, changes nothing."""
    files = [Path(folder, name) for folder, _, names in os.walk(place) for name in names if not name.endswith(".pyc")]
    return hash_all(f"{file.name} {_file_hash(file)}" for file in sorted(files) or [place])


@cache
def _own_code_hash() -> str:
    """Hashes Buggy's code and not its version, which stays the same between releases."""
    return hash_all([package_hash(Path(__file__).parents[2]), *_versions_in(sysconfig.get_path("purelib"))])


def _for_python(project: OpenProject, workspace: Workspace) -> Iterator[str]:
    interpreter = project.interpreter()
    yield from (interpreter.runtime, interpreter.abi, *interpreter.path, *_versions_in(*interpreter.path))
    yield from (f"{path} {file.digest}" for path, file in workspace.files.items() if bears_on_set_up(workspace, path))


def _versions_in(*folders: str) -> list[str]:
    return [each.name for folder in folders for each in entries_of(Path(folder)) if each.name.endswith("-info")]


def _for_scripts(project: OpenProject, workspace: Workspace) -> Iterator[str]:
    yield _file_hash(Path(shutil.which(project.settings.sandbox.script_runtime) or ""))
    for path, file in workspace.files.items():
        name = path.rpartition("/")[2]
        if name in _SCRIPT_CONFIGS or name.startswith(("tsconfig.", "jsconfig.")):
            yield file.digest
        if name == "package.json":
            packages = (project.root / path).with_name("node_modules")
            manifests = (*packages.glob("*/package.json"), *packages.glob("@*/*/package.json"))
            yield from (f"{each.parent.name} {_file_hash(each)}" for each in sorted(manifests))


def _file_hash(file: Path) -> str:
    """A large file goes by its size."""
    with suppress(OSError):
        if (size := file.stat().st_size) > _MOST_BYTES_READ:
            return str(size)
    return hashlib.sha256(content_of(file) or b"").hexdigest()


def hash_all(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()
