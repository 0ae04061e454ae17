"""Which files a fix may add, and how much it may change. The sandbox must be able to write whatever passes."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from bugs_buddy.core.errors import BadInputError, quoted
from bugs_buddy.core.workspace import Workspace

MAX_CHANGED_FILES, MAX_CHANGED_BYTES = 200, 8 << 20
_LONGEST_NAME, _LONGEST_PATH, _MOST_FOLDERS = 255, 500, 30
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def name_flaw(path: str) -> str | None:
    """Says why no file can have this relative path, or returns None if one can."""
    if _CONTROL.search(path):
        return "it holds a control character"
    if len(path.encode()) > _LONGEST_PATH or any(len(part.encode()) > _LONGEST_NAME for part in path.split("/")):
        return f"it is too long, at over {_LONGEST_NAME} bytes for a name or {_LONGEST_PATH} in all"
    if path.count("/") > _MOST_FOLDERS:
        return f"it is over {_MOST_FOLDERS} folders deep"
    return None


class TakenPaths:
    """The paths of some files, compared as on the many disks that don't tell the cases apart."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._files: dict[str, str] = {}
        self._folders: dict[str, str] = {}
        for path in paths:
            self.add(path)

    def add(self, path: str) -> None:
        self._files[_folded(path)] = path
        self._folders.update(dict.fromkeys(_folders_of(_folded(path)), path))

    def obstacle(self, path: str) -> str | None:
        """Finds a file that has this path, lies under it, or is where one of its folders would be."""
        folded = _folded(path)
        files = (self._files[each] for each in (folded, *_folders_of(folded)) if each in self._files)
        return next(files, None) or self._folders.get(folded)


def check_new_paths(before: Workspace, after: Workspace) -> None:
    """Raises BadInputError unless each file that `after` adds can be written beside the rest."""
    if not (added := [path for path in after.changed_since(before) if path not in before.files]):
        return
    taken = TakenPaths(path for path in after.files if path in before.files)
    for path in added:
        if flaw := name_flaw(path):
            raise BadInputError(f"{quoted(path)} cannot be made: {flaw}. Choose another name.")
        if other := taken.obstacle(path):
            raise BadInputError(f"{quoted(path)} cannot be made, since {other} is in its way. Choose another name.")
        taken.add(path)


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def _folders_of(path: str) -> list[str]:
    return [path[: slash.start()] for slash in re.finditer("/", path)]
