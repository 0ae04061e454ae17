"""A folder on the host that holds a disk, for commands to run in."""

from __future__ import annotations

import os
import posixpath
import stat
import sys
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bugs_buddy.core.workspace import File
from bugs_buddy.sandbox.guest.discarding import discard
from bugs_buddy.sandbox.guest.grants import kept_beneath, translated
from bugs_buddy.sandbox.guest.protocol import ENTRY_BYTES, FILE_TIME, READ_TIME, USER_IN_JAIL, Confinement, Mounts
from bugs_buddy.sandbox.temporary import CleanedError, Inventory, leave_marker
from bugs_buddy.shell.disk import FOLDER, Changes, Disk, Entry
from bugs_buddy.shell.guest.places import PASSING
from bugs_buddy.shell.image import Image
from bugs_buddy.shell.writing import pin_entry, write_entry

_LONGEST_PATH, _MOST_NEW_ENTRIES = 1000, 20_000
_PASSING_FOLDER = "/.passing"


class Checkout:
    """It serves one owner's disks, since times and inodes would show what another had edited. Every method blocks.

    No command is running while these methods are. They go by what they have written or seen, and follow no link. The
    folder is removed once nothing refers to it.

    Attributes:
        base: What a disk with no changes has.
        is_sound: False once it holds something that it has not recorded. It must not be used again.
    """

    def __init__(self, image: Image, folders: tuple[str, ...], confinement: Confinement) -> None:
        self.image, self.is_sound = image, True
        self._folders, self._method = folders, confinement.method
        folder = tempfile.mkdtemp(dir=confinement.home)
        self.remove = weakref.finalize(self, discard, folder)
        self._marker = leave_marker(Path(folder))
        self._root = f"{folder}/root"  # The jail gives the outer folder a group, which `ls -la` would show.
        os.mkdir(self._root)
        self._writable = {each: self._root + each for each in folders} | {PASSING: self._root + _PASSING_FOLDER}
        self.base = dict.fromkeys(folders, FOLDER) | image.entries
        if confinement.method == "namespaces":  # If Python or pytest is installed in /tmp, it needs a place there.
            self.base |= dict.fromkeys(kept_beneath(folders, [sys.base_prefix, *image.shared]), FOLDER)
        self._changes: Changes = {}
        self._stale = set(self.base)
        """Paths at which the folder may differ from its last disk."""
        self._stamps: dict[str, int] = {}
        """For each path that exists, a hash that changes if the file is touched."""
        self._bytes = sum(max(len(entry.content.data), ENTRY_BYTES) for entry in self.base.values())
        self._empty_passing_folder()

    @property
    def is_whole(self) -> bool:
        """Whether it has all that the last command left."""
        return Inventory(self._root + path for path in self._stamps).is_whole

    def check_for_cleaning(self) -> None:
        """Raises `CleanedError` if files have gone that no command can delete. Others may then have gone with them."""
        self.image.inventory.check()
        if not self._marker.exists():
            raise CleanedError

    @property
    def size(self) -> int:
        """Its bytes, as the sandbox's limit on disk counts them."""
        changed = (max(len(entry.content.data), ENTRY_BYTES) for entry in self._changes.values() if entry)
        return self._bytes + sum(changed)

    def mounts(self) -> Mounts:
        image = self.image
        return Mounts(
            self._writable, image.readable, image.shared, self._root, self.size, image.served.layout.needs_session
        )

    def entry(self, path: str) -> Entry | None:
        """Returns what its last disk has at a path."""
        return self._changes[path] if path in self._changes else self.base.get(path)

    def restore(self, disk: Disk) -> None:
        """Makes the folder hold this disk, and writes only what differs."""
        paths = {*self._changes, *disk.changes} if disk.changes is not self._changes else set()
        before = {path: self.entry(path) for path in paths}
        self._changes = disk.changes
        stale = sorted(self._stale.union(path for path in paths if self.entry(path) != before[path]))
        for path in reversed(stale):
            self._clear(path)
        for path in stale:
            if (entry := self.entry(path)) and path not in self._stamps:
                self._write(path, entry)
        folders = {path for each in stale for path in (each, posixpath.dirname(each)) if self.entry(path) == FOLDER}
        for path in folders:
            pin_entry(self._root + path, FOLDER)
        for path in folders.union(stale):
            if self.entry(path):
                self._stamps[path] = _stamp(os.lstat(self._root + path))
        os.utime(self._root, (READ_TIME, FILE_TIME))
        self._stale = set()

    def touched(self) -> dict[str, os.stat_result | None]:
        """Returns the status of each path that the last command touched, or None where it deleted something."""
        self._empty_passing_folder()
        touched: dict[str, os.stat_result | None] = {}
        stamps: dict[str, int] = {}
        for path, status in self._walk():
            stamps[path] = _stamp(status)
            if stamps[path] != self._stamps.get(path):
                touched[path] = status
        touched |= dict.fromkeys(self._stamps.keys() - stamps.keys())
        self._stamps, self._stale = stamps, set(touched)
        return touched

    def read(self, path: str, status: os.stat_result, age: int) -> Entry | None:
        """Reads a path that `touched` gave. It is None for what no disk can hold, such as a pipe."""
        real = self._root + path
        if stat.S_ISDIR(status.st_mode):
            return FOLDER
        if stat.S_ISLNK(status.st_mode):
            target = translated(os.readlink(os.fsencode(real)), {to: seen for seen, to in self._redirected.items()})
            return Entry("link", File(target), age) if len(target) <= _LONGEST_PATH else None
        if not stat.S_ISREG(status.st_mode):
            return None
        if not status.st_mode & stat.S_IRUSR:
            os.chmod(real, 0o600)
        with open(real, "rb") as file:
            return Entry("program" if status.st_mode & stat.S_IXUSR else "file", File(file.read()), age)

    def as_seen(self, text: str) -> str:
        """Replaces real paths by fixed ones. Where the supervisor stands in for mounts, a few real ones get out."""
        for fixed, real in self._redirected.items():
            text = text.replace(real, fixed)
        return text

    @property
    def _redirected(self) -> dict[str, str]:
        """The real path for each fixed one that the supervisor stands in for. A link must name the real one."""
        return {} if self._method == "namespaces" else self._writable | self.image.readable

    def _walk(self) -> Iterator[tuple[str, os.stat_result]]:
        """Gives every path, but for those too deep or too many to keep."""
        pending, room = [(folder, os.lstat(self._root + folder)) for folder in self._folders], _MOST_NEW_ENTRIES
        while pending:
            path, status = pending.pop()
            if path not in self._stamps:
                room -= 1
                if room < 0 or len(os.fsencode(path)) > _LONGEST_PATH:
                    self.is_sound = False
                    continue
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
                    os.chmod(self._root + path, 0o755)
                with os.scandir(self._root + path) as entries:
                    pending += [(f"{path}/{each.name}", each.stat(follow_symlinks=False)) for each in entries]

    def _clear(self, path: str) -> None:
        """Removes what is at a path, unless it is a folder that is to stay. What was in it has been removed."""
        if path not in self._stamps:
            return
        if not stat.S_ISDIR(os.lstat(self._root + path).st_mode):
            os.unlink(self._root + path)
        elif self.entry(path) == FOLDER:
            return
        else:
            os.rmdir(self._root + path)
        del self._stamps[path]

    def _write(self, path: str, entry: Entry) -> None:
        assert path in self._folders or self.entry(posixpath.dirname(path)) == FOLDER, path
        if entry.kind == "link":
            entry = replace(entry, content=File(translated(entry.content.data, self._redirected)))
        self._make(self._root + path, entry)

    def _make(self, real: str, entry: Entry) -> None:
        write_entry(real, entry)
        if self._method == "chroot":
            os.chown(real, USER_IN_JAIL, USER_IN_JAIL, follow_symlinks=False)

    def _empty_passing_folder(self) -> None:
        folder = self._root + _PASSING_FOLDER
        if os.path.isdir(folder) and os.lstat(folder).st_mode & 0o7777 == 0o755 and not os.listdir(folder):
            return
        discard(folder)
        self._make(folder, FOLDER)


def _stamp(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_mode))
