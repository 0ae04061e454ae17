"""Temporary folders that are removed even if their process is killed, and that tell when they have been cleaned out."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from bugs_buddy.core.errors import SandboxError
from bugs_buddy.sandbox.guest.discarding import discard

_PREFIX, _MARKER = "bugs-buddy-", ".in-use"


class CleanedError(SandboxError):
    """Temporary files were deleted while they were in use."""

    def __init__(self, message: str = "Something deletes the sandbox's files. Give it a TMPDIR of its own.") -> None:
        super().__init__(message)


class Inventory:
    """Counts the entries of some folders, so that listing each is enough to find that a file has gone."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._counts = Counter(map(os.path.dirname, paths))

    @classmethod
    def of(cls, top: Path) -> Inventory:
        return cls(os.path.join(folder, name) for folder, inner, files in os.walk(top) for name in (*inner, *files))

    @property
    def is_whole(self) -> bool:
        try:
            return all(len(os.listdir(folder)) >= count for folder, count in self._counts.items())
        except FileNotFoundError:
            return False

    def check(self) -> None:
        if not self.is_whole:
            raise CleanedError


class TemporaryFolder:
    """A private folder, which is removed by `remove`, at the end of a `with`, or once nothing refers to it.

    Its process holds a lock on it, which also tells systemd-tmpfiles to leave it alone. Making one removes those whose
    lock has died with its process.
    """

    def __init__(self) -> None:
        parent = Path(tempfile.gettempdir()).resolve()
        parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(parent)
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        self.remove = weakref.finalize(self, _remove, self.path, _locked(self.path))
        # It comes after the lock, or another process could take the folder for an abandoned one.
        self._marker = leave_marker(self.path)

    def __enter__(self) -> Path:
        """Gives an empty folder inside it."""
        (inside := self.path / "files").mkdir()
        return inside

    def __exit__(self, *_: object) -> None:
        self.remove()

    @property
    def is_whole(self) -> bool:
        """Whether no cleaner has been at it."""
        return os.path.exists(self._marker)

    def give_up(self) -> None:
        """Takes it as cleaned from now on."""
        self._marker.unlink(missing_ok=True)


def leave_marker(folder: Path) -> Path:
    """Puts a file in a folder that any cleaner takes. One that goes by age finds none older."""
    (marker := folder / _MARKER).touch()
    os.utime(marker, (0, 0))
    return marker


def _locked(folder: Path) -> int | None:
    """Returns a descriptor that holds the folder's lock, or None if that is taken or the system has no such locks."""
    if sys.platform == "win32":
        return None
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        return None
    return descriptor


def _remove_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):  # It is another user's, or has just gone.
            if (folder / _MARKER).exists() and (lock := _locked(folder)) is not None:
                if os.fstat(lock).st_uid == os.geteuid():
                    _remove(folder, lock)
                else:
                    os.close(lock)


def _remove(folder: Path, lock: int | None) -> None:
    """The marker goes last, so that another process finishes the work if this one is killed."""
    with contextlib.suppress(OSError):
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                discard(entry.path)
    shutil.rmtree(folder, ignore_errors=True)
    if lock is not None:
        os.close(lock)
