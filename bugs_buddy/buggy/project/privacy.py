"""Decides which of a project's files a model may see."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

from bugs_buddy.buggy.project.gitignore import IgnoredPaths
from bugs_buddy.core.credentials import is_secret
from bugs_buddy.core.git import GitError, GitMissingError, run_git
from bugs_buddy.core.workspace import Workspace

# It needs some of the key itself, since code that only reads keys also holds the first line.
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----.{0,200}?[A-Za-z0-9+/]{40}", re.S)
_SECONDS_FOR_GIT = 10


def visible_to_model(root: Path, workspace: Workspace) -> Workspace:
    """Removes ignored files, environment files, private keys, and links to any of those. It blocks."""
    withheld = PrivatePaths(root)
    files = {
        path: file
        for path, file in workspace.files.items()
        if path not in withheld and not _PRIVATE_KEY.search(file.data)
    }
    return Workspace(files, workspace.layout)


class PrivatePaths:
    """Holds the paths that a model is not shown, whatever is in them and whether or not they exist."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._ignored = IgnoredPaths(self._root, _global_excludes(self._root))

    def __contains__(self, path: str) -> bool:
        target = Path(os.path.realpath(self._root / path))
        if not target.is_relative_to(self._root):
            return True
        names = {path, target.relative_to(self._root).as_posix()}
        return any(is_secret(name) or name in self._ignored for name in names)


def _global_excludes(root: Path) -> list[str]:
    file = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", "ignore")
    with suppress(OSError, GitMissingError, GitError):  # There is no git, or no such setting.
        setting = run_git(root, "config", "--path", "--get", "core.excludesFile", timeout=_SECONDS_FOR_GIT)
        file = root / os.fsdecode(setting).rstrip("\r\n")
    with suppress(OSError):
        return file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return []
