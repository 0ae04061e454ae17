"""Chooses the files to scan: the project's own source, without tests, builds and dependencies."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path, PurePosixPath

from bugs_buddy.buggy.project.files import path_in
from bugs_buddy.buggy.project.gitignore import IgnoredPaths
from bugs_buddy.buggy.project.open_project import PathLike
from bugs_buddy.buggy.project.suite import SuiteFiles
from bugs_buddy.core.errors import BadInputError, quoted
from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.source_files import MINIFIED_NAME

_DECLARATIONS = re.compile(r"\.d(\.\w+)?\.[cm]?ts$")
_COMPILED = re.compile(r"\.([cm]?)jsx?$")
_MIGRATION = re.compile(r"(^|/)(migrations/\d\w*|(migrations|alembic)/(env|versions/.*))\.py$")
_OUTPUT_FOLDERS = frozenset({"dist", "build", "out", "coverage", "storybook-static"})
_PACKAGE_FILES = ("package.json", "deno.json", "pyproject.toml", "setup.py")
_DEPENDENCY_FOLDERS = frozenset({"site-packages", "bower_components", "jspm_packages"})
_LONGEST_USUAL_LINE = 250


def resolve_targets(root: Path, paths: Sequence[PathLike]) -> list[str]:
    """Checks the files and folders that the user named, and returns them as paths from the project's root."""
    targets = []
    for path in paths:
        if (whole := (root / path).resolve()).is_dir():
            if not whole.is_relative_to(root):
                raise BadInputError(f"{quoted(str(path))} is outside the project, {root}. Scan it on its own.")
            targets.append(whole.relative_to(root).as_posix())
        elif whole.exists() or is_code(whole.name):
            targets.append(path_in(root, path))
        else:
            raise BadInputError(f"No file or folder {quoted(str(path))} in {root}.")
    return targets or ["."]


def is_within(path: str, targets: Sequence[str]) -> bool:
    return any(target in (".", path) or path.startswith(f"{target}/") for target in targets)


class Selection:
    def __init__(self, root: Path, workspace: Workspace, language: str | None = None) -> None:
        self._workspace, self._ignored, self._language = workspace, IgnoredPaths(root), language
        self._is_output, self.tests = cache(self._holds_output), SuiteFiles(workspace)

    def within(self, targets: Sequence[str]) -> tuple[list[str], list[str]]:
        """Returns the files to scan, and a note for each target that has none."""
        code = [path for path in self._workspace.files if is_code(path) and is_within(path, targets)]
        own = [path for path in code if not self.reason_to_leave_out(path)]
        files = [path for path in own if path in targets or self.is_in_the_language(path)]
        notes = [
            f"{target} was left out: {self.reason_to_leave_out(target)}."
            if is_code(target)
            else f"{'The project' if target == '.' else target} has no source files, once tests, builds and "
            "ignored files are left out."
            for target in targets
            if not any(is_within(path, [target]) for path in own)
        ]
        if others := len(own) - len(files):
            notes.append(f"The setting `language` is {self._language}, so files in another were left out: {others}.")
        return files, notes

    def is_in_the_language(self, path: str) -> bool:
        return self._language is None or is_script(path) == (self._language != "python")

    def reason_to_leave_out(self, path: str) -> str | None:
        if path not in self._workspace.files or self._is_output(posixpath.dirname(path)):
            return "it is in a hidden, build or dependency folder"
        if path in self.tests:
            return "it is a test"
        if path in self._ignored:
            return "git ignores it"
        if _MIGRATION.search(path):
            return "it is a database migration"
        if _DECLARATIONS.search(path):
            return "it only declares types"
        return self._why_generated(path) if _COMPILED.search(path) else None

    def _holds_output(self, path: str) -> bool:
        files = self._workspace.files
        return any(
            folder.name.startswith(".")
            or folder.name in _DEPENDENCY_FOLDERS
            or (
                folder.name in _OUTPUT_FOLDERS
                and f"{folder}/__init__.py" not in files
                and any(str(folder.parent / name) in files for name in _PACKAGE_FILES)
            )
            for folder in (PurePosixPath(path), *PurePosixPath(path).parents)
        )

    def _why_generated(self, path: str) -> str | None:
        files, data = self._workspace.files, self._workspace.files[path].data
        lines = data.split(b"\n")
        in_long_lines = sum(len(line) for line in lines if len(line) > _LONGEST_USUAL_LINE and b"function" in line)
        if MINIFIED_NAME.search(path) or len(data) > _LONGEST_USUAL_LINE * len(lines) or in_long_lines > len(data) / 2:
            return "it is minified"
        has_source = any(_COMPILED.sub(ending, path) in files for ending in (r".\1ts", ".tsx"))
        has_map = b"\n//# sourceMappingURL=" in data and self._has_typescript
        return "it is compiled from TypeScript" if has_source or has_map else None

    @cached_property
    def _has_typescript(self) -> bool:
        scripts = filter(is_script, self._workspace.files)
        return any(not _COMPILED.search(path) and not _DECLARATIONS.search(path) for path in scripts)
