"""Applies a project's `.gitignore` files, whether or not it is in a repository."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def repository_of(root: Path) -> Path:
    """Returns the top of the git repository that a project is in, or else the project's own root."""
    return next((each for each in (root, *root.parents) if (each / ".git").exists()), root)


class IgnoredPaths:
    """Holds the paths in a project that git would ignore. Each `.gitignore` is read once."""

    def __init__(self, root: Path, global_excludes: Sequence[str] = ()) -> None:
        """`global_excludes` are the user's patterns, which rank below the project's own."""
        self._global_rules = [(0, compile_patterns(global_excludes))] if global_excludes else []
        self._start_at(repository_of(root), root)
        if self._ignores(self._prefix.rstrip("/"), "/"):  # Such as a dependency that someone wants scanned.
            self._start_at(root, root)

    def __contains__(self, path: str) -> bool:
        return self._ignores(self._prefix + path, "")

    def _start_at(self, top: Path, root: Path) -> None:
        self._top, self._prefix = top, "".join(f"{name}/" for name in root.relative_to(top).parts)
        self._ignores, self._rules = cache(self._is_ignored), cache(self._rules_for)

    def _is_ignored(self, path: str, ending: str) -> bool:
        if not path:
            return False
        if self._ignores(folder := posixpath.dirname(path), "/"):  # Nothing in it can be brought back.
            return True
        verdicts = (spec.check_file(path[start:] + ending).include for start, spec in self._rules(folder))
        return next((each for each in verdicts if each is not None), False)

    def _rules_for(self, folder: str) -> list[tuple[int, GitIgnoreSpec]]:
        """Returns the rules for a folder, the nearest first, each with the length of the prefix that it doesn't see."""
        lines: list[str] = []
        for name in (".git/info/exclude", ".gitignore"):
            with suppress(OSError):
                lines += (self._top / folder / name).read_text(encoding="utf-8-sig", errors="replace").splitlines()
        own = [(len(f"{folder}/") if folder else 0, compile_patterns(lines))] if lines else []
        return own + (self._rules(posixpath.dirname(folder)) if folder else self._global_rules)


def compile_patterns(lines: Sequence[str]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    def is_valid(line: str) -> bool:
        """Git passes over a pattern that is malformed."""
        try:
            GitIgnoreSpec.from_lines([line], backend="simple")
        except (ValueError, re.error):
            return False
        return True

    return GitIgnoreSpec.from_lines(filter(is_valid, lines), backend="simple")
