"""Finds a project's root, and reads its files as they are now."""

from __future__ import annotations

import os
import re
import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PurePosixPath

from bugs_buddy.core.errors import BadInputError, did_you_mean, quoted
from bugs_buddy.core.layout import is_code
from bugs_buddy.core.project_folder import read_working_copy
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.python.import_roots import with_import_roots

_PROJECT_MARKERS = (".debugger.yaml", "pyproject.toml", "setup.py", "setup.cfg", "package.json", "deno.json", ".git")


def find_root(file: Path | None = None) -> Path:
    """Returns the project that the working folder is in. For a file outside that, returns the file's project."""
    root = project_above(Path.cwd().resolve())
    if file is None or not file.exists():
        return root
    folder = file.absolute().parent.resolve()
    own = project_above(folder)
    is_nested = own.is_relative_to(root) and any((own / marker).exists() for marker in _PROJECT_MARKERS)
    is_workspace = any((root / marker).exists() for marker in _PROJECT_MARKERS)
    return root if folder.is_relative_to(root) and (is_workspace or not is_nested) else own


def project_above(start: Path) -> Path:
    shared = {Path.home().resolve(), Path(tempfile.gettempdir()).resolve()}  # What lies in these marks no project.
    for folder in (start, *start.parents):
        if folder in shared and folder != start:
            break
        if any((folder / marker).exists() for marker in _PROJECT_MARKERS):
            return folder
        if folder.name in ("site-packages", "dist-packages") or any(folder.glob("*.dist-info")):
            return folder
    while (start / "__init__.py").exists() and start != start.parent:
        start = start.parent
    return start


def path_in(root: Path, file: str | os.PathLike[str]) -> str:
    """Checks that a source file is in the project, and returns its path from the root."""
    whole = root / file
    if whole.is_dir():
        raise BadInputError(f"{quoted(str(file))} is a folder. Name a file in it.")
    if not whole.is_file():
        siblings = [each.name for each in whole.parent.glob("*") if is_code(each.name)]
        raise BadInputError(f"No file {quoted(str(file))}. {did_you_mean(whole.name, siblings)}".strip())
    if not is_code(whole.name):
        raise BadInputError(f"{quoted(str(file))} is not a source file. Name a .py, .ts or .js file.")
    resolved = whole.parent.resolve() / whole.name
    if not resolved.is_relative_to(root) or not whole.resolve().is_relative_to(root):
        raise BadInputError(f"{quoted(str(file))} is outside the project, {root}. Make its project the root.")
    return resolved.relative_to(root).as_posix()


def read(root: Path, path: str | None) -> Workspace:
    """Reads the project, with `path` even if that is in a folder which is usually left out."""
    workspace = read_working_copy(root)
    if path and path not in workspace.files:
        siblings = (each for each in (root / path).parent.iterdir() if is_code(each.name) and each.is_file())
        siblings = (each for each in siblings if each.resolve().is_relative_to(root))
        workspace = workspace.with_files(
            {each.relative_to(root).as_posix(): File(each.read_bytes()) for each in siblings}
        )
    if path and workspace.files[path].text is None:
        raise BadInputError(f"{path} is not text in the encoding that its language expects. Save it as UTF-8.")
    return workspace


def with_roots(root: Path, workspace: Workspace, path: str | None, on_path: tuple[str, ...]) -> Workspace:
    """Adds the import roots that `path` needs. `on_path` is the interpreter's `sys.path`."""
    installed = [Path(each).relative_to(root).as_posix() for each in on_path if Path(each).is_relative_to(root)]
    roots = [
        *workspace.layout.import_roots,
        *(e for e in installed if any(p.startswith(f"{e}/") for p in workspace.files)),
    ]
    if path and path.endswith(".py"):
        roots += [each for each in _inferred_roots(workspace) if path.startswith(f"{each}/")][:1]
        roots += _script_folder(workspace, path, roots)
    return Workspace(workspace.files, replace(workspace.layout, import_roots=tuple(dict.fromkeys(roots))))


@lru_cache(1)  # A scan asks once for each folder.
def _inferred_roots(workspace: Workspace) -> tuple[str, ...]:
    return with_import_roots(workspace).layout.import_roots


def _script_folder(workspace: Workspace, path: str, roots: list[str]) -> list[str]:
    """A folder with no `__init__.py` holds scripts that import each other, unless it is used as a package."""
    folder = PurePosixPath(path).parent
    while f"{folder}/__init__.py" in workspace.files:
        folder = folder.parent
    if str(folder) in roots:
        return []
    top = replace(workspace.layout, import_roots=tuple(roots)).module_name(path).partition(".")[0]
    by_name = re.compile(rf"^\s*(from|import) {re.escape(top)}\b", re.M)
    texts = (file.text or "" for each, file in workspace.files.items() if each.endswith(".py"))
    is_relative = PurePosixPath(path).parent == folder and re.search(r"^\s*from \.", workspace.text(path), re.M)
    return [] if is_relative or any(map(by_name.search, texts)) else [str(folder)]


def content_of(file: Path) -> bytes | None:
    with suppress(OSError, ValueError):
        return file.read_bytes()
    return None


def entries_of(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.iterdir())
    return []
