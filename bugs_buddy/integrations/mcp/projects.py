"""Decides which project a tool call means, and keeps projects open between calls."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from cachetools import LRUCache

from bugs_buddy.buggy.debugger import ProofDebugger, parts_of
from bugs_buddy.buggy.project.files import content_of, find_root
from bugs_buddy.buggy.project.settings import FILE_NAME
from bugs_buddy.buggy.stages import Stages
from bugs_buddy.core.errors import BadInputError, quoted

_MOST_OPEN, _MOST_IDS = 4, 10_000


class Project:
    """A project whose debugger is open, with the files of settings that it was opened with."""

    def __init__(self, debugger: ProofDebugger, settings: bytes | None) -> None:
        parts = parts_of(debugger)
        self.debugger, self.opened = debugger, parts.project
        self.opened.serves_assistant = True
        self.stages = Stages(parts.project, parts.investigations)
        self.calls = 0
        root = self.opened.root
        # An environment that appears changes which interpreter runs the code.
        others = [root / each for each in (".venv/pyvenv.cfg", "venv/pyvenv.cfg", ".debugger/.gitignore")]
        self._read = {root / FILE_NAME: settings, **{file: content_of(file) for file in others}}

    @property
    def is_current(self) -> bool:
        return self.opened.trust.is_current and all(content_of(file) == content for file, content in self._read.items())

    def inside(self, path: str | None) -> str | None:
        """Refuses a path outside the project before anything is read, so that not even an error reveals anything."""
        if path:
            _inside(self.opened.root, path)
        return path or None

    def node(self, node_id: str) -> str:
        """Refuses a node's id if the path that it begins with is outside the project."""
        file, separator, _ = node_id.partition("::")
        self.inside(file if separator else None)
        return node_id


class Projects:
    def __init__(self, only: Path | None) -> None:
        """With `only`, every project must be that folder or lie in it."""
        self._only = only and _folder(Path.cwd(), str(only))
        self.default = self._only
        self.root_by_id = LRUCache[str, Path](_MOST_IDS)
        """The project of each investigation that this server began."""
        self._current: dict[Path, Project] = {}
        self._open: set[Project] = set()
        self._opening = asyncio.Lock()

    def root(self, project_path: str | None, investigation_id: str | None = None) -> Path:
        if project_path:
            root = _folder(self._only or Path.cwd(), project_path)
        else:
            root = self.root_by_id.get(investigation_id or "") or self.default or find_root()
        if self._only and not root.is_relative_to(self._only):
            raise BadInputError(
                f"This server was started for {self._only}, and {root} is outside it. Name a folder in it."
            )
        if root in (Path.home().resolve(), Path(root.anchor)) and not (root / FILE_NAME).is_file():
            raise BadInputError(f"{root} is not a project. Give your project's folder as project_path.")
        return root

    def place(self, path: str, project_path: str | None) -> Path | None:
        """Resolves a path for a tool that needs no open project. If none was given, an absolute path stands for one."""
        if os.path.isabs(path) and not (project_path or self.default):
            project_path = path if os.path.isdir(path) else os.path.dirname(path)
        return _inside(self.root(project_path), path) if path.strip() else None

    @asynccontextmanager
    async def use(self, project_path: str | None, investigation_id: str | None = None) -> AsyncIterator[Project]:
        """Yields an open project, reopened if its settings have changed. Calls in progress keep the old one."""
        root = self.root(project_path, investigation_id)
        async with self._opening:
            project = self._current.pop(root, None)
            if project is None or not project.is_current:
                settings, debugger = content_of(root / FILE_NAME), ProofDebugger(root)
                await debugger.initialize()
                project = Project(debugger, settings)
                self._open.add(project)
            self._current[root] = project
            project.calls += 1
            if len(self._current) > _MOST_OPEN:
                del self._current[next(iter(self._current))]
        try:
            yield project
        finally:
            project.calls -= 1
            await self._shut({each for each in self._open - set(self._current.values()) if not each.calls})

    async def close(self) -> None:
        await self._shut(set(self._open))

    async def _shut(self, projects: set[Project]) -> None:
        self._open -= projects
        await asyncio.shield(asyncio.gather(*(each.debugger.shutdown() for each in projects)))


def _inside(root: Path, path: str) -> Path:
    if not (place := _resolved(root, path)).is_relative_to(root):
        raise BadInputError(f"{quoted(path)} is outside the project, {root}. Name a path in it.")
    return place


def _resolved(base: Path, path: str) -> Path:
    try:
        return Path(os.path.realpath(base / path))
    except ValueError:
        raise BadInputError(f"{quoted(path)} has a character that no path can have. Remove it.") from None


def _folder(base: Path, path: str) -> Path:
    folder = _resolved(base, os.path.expanduser(path))
    if not os.path.isdir(folder):
        raise BadInputError(f"The project {quoted(path)} is not a folder. Give the absolute path of its top folder.")
    return folder
