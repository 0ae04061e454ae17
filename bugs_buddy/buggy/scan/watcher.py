"""Waits for a project's files to be saved, so that they can be scanned again."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from watchfiles import Change, DefaultFilter, awatch

from bugs_buddy.buggy.project.gitignore import IgnoredPaths
from bugs_buddy.buggy.project.history import FOLDER
from bugs_buddy.buggy.project.settings import FILE_NAME
from bugs_buddy.core.layout import is_code
from bugs_buddy.core.project_folder import read_working_copy

_SETTINGS = (FILE_NAME, ".gitignore", "package.json", "tsconfig.json", "jsconfig.json", "pyproject.toml")
_QUIET_MS, _MOST_MS = 60, 500  # An editor's save is several changes in a row.


@asynccontextmanager
async def watching(root: Path) -> AsyncIterator[Callable[[], Awaitable[set[str]]]]:
    """Yields a function that waits for the paths saved since it last returned, so that none is lost during a scan."""
    saved: set[str] = set()
    has_changes, is_watching, stop = asyncio.Event(), asyncio.Event(), asyncio.Event()
    ignored = IgnoredPaths(root)

    def is_relevant(change: Change, name: str) -> bool:
        nonlocal ignored
        path = Path(name).relative_to(root)
        if not {FOLDER, *DefaultFilter.ignore_dirs}.isdisjoint(path.parts):
            return False
        if path.name == ".gitignore":
            ignored = IgnoredPaths(root)
        if change == Change.modified and Path(name).is_dir():
            return False
        return path.name in _SETTINGS or path.as_posix() not in ignored

    async def listen() -> None:
        try:
            async for changes in awatch(
                root,
                watch_filter=is_relevant,
                step=_QUIET_MS,
                debounce=_MOST_MS,
                stop_event=stop,
                rust_timeout=_QUIET_MS,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            ):
                is_watching.set()
                saved.update(Path(name).relative_to(root).as_posix() for _, name in changes)
                if changes:
                    has_changes.set()
        finally:
            is_watching.set()
            has_changes.set()

    async def next_saves() -> set[str]:
        while True:
            await has_changes.wait()
            if listener.done():
                listener.result()
            has_changes.clear()
            paths = saved.copy()
            saved.clear()
            if paths := await asyncio.to_thread(_without_unread_data, root, paths):
                return paths

    listener = asyncio.create_task(listen())
    try:
        await is_watching.wait()
        yield next_saves
    finally:
        stop.set()
        await asyncio.gather(listener, return_exceptions=True)


def _without_unread_data(root: Path, paths: set[str]) -> set[str]:
    """Drops data files that no code names. One may be a scan's own output, which would start the next scan."""
    others = (path for path in paths if not is_code(path) and Path(path).name not in _SETTINGS)
    data = {path for path in others if Path(path).suffix or (root / path).is_file()}  # The rest may be folders.
    code = [file.text or "" for path, file in read_working_copy(root).files.items() if is_code(path)] if data else []
    return paths - {path for path in data if not any(Path(path).name in text for text in code)}
