"""Confines a process's files with Landlock, which needs Linux 5.13 and no privileges."""

from __future__ import annotations

import errno
import functools
import os
import shutil
import stat
import struct
import tempfile
from collections.abc import Callable, Iterable
from typing import Any

from .grants import Grants
from .kernel import syscall

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # The same on x86-64 and arm64.
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 1 << 1, 1 << 2, 1 << 3
_MAKE_DEVICE, _MAKE_SOCKET = (1 << 6) | (1 << 11), 1 << 9
_CONNECT, _FIRST_ABI_WITH_CONNECT = 1 << 16, 9  # To a Unix socket, by its path.
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | (1 << 14)  # The last is truncation.
_RIGHTS_IN_ABI = {1: 13, 2: 14}  # Later versions have 15 that matter here.
_READ, _WRITE = _READ_DIR | _READ_FILE | _CONNECT, ~(_EXECUTE | _MAKE_DEVICE)


class Ruleset:
    """What will be allowed once `enforce` is called."""

    def __init__(self, *, has_sockets: bool = False) -> None:
        """With `has_sockets`, a Unix socket can be made where a file can, and reached where one can be read."""
        abi = syscall(_CREATE_RULESET, None, 0, 1)
        self._handled = (1 << _RIGHTS_IN_ABI.get(abi, 15)) - 1
        if has_sockets and abi >= _FIRST_ABI_WITH_CONNECT:
            self._handled |= _CONNECT
        self._write = _WRITE if has_sockets else _WRITE & ~_MAKE_SOCKET
        self._descriptor = syscall(_CREATE_RULESET, struct.pack("Q", self._handled), 8, 0)

    def grant(self, grants: Grants) -> None:
        listable, readable = around(grants.readable, grants.hidden)
        self._allow([*grants.listable, *listable], _READ_DIR)
        self._allow(readable, _READ)
        self._allow(grants.runnable, _READ | _EXECUTE)
        self._allow(grants.writable, self._write)

    def enforce(self) -> None:
        syscall(_RESTRICT_SELF, self._descriptor, 0)
        self.close()

    def close(self) -> None:
        os.close(self._descriptor)

    def _allow(self, paths: Iterable[str], rights: int) -> None:
        for path in paths:
            try:
                target = os.open(path, os.O_PATH)
            except FileNotFoundError:  # The system has been upgraded since the server started.
                continue
            possible = self._handled if stat.S_ISDIR(os.fstat(target).st_mode) else self._handled & _FOR_FILES
            syscall(_ADD_RULE, self._descriptor, 1, struct.pack("=Qi", rights & possible, target), 0)
            os.close(target)


@functools.cache
def around(paths: tuple[str, ...], hidden: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Landlock cannot take a right away, so a folder with a hidden part is listed, and the rest granted by name."""
    listable, readable, pending = [], [], list(paths)
    while pending:
        path = pending.pop()
        if any(each.startswith(f"{path}/") for each in hidden):
            listable.append(path)
            inside = (os.path.join(path, name) for name in os.listdir(path))
            pending += [each for each in inside if each not in hidden and os.path.exists(each)]
        else:
            readable.append(path)
    return listable, readable


def move_by_copying() -> None:
    """Makes `os.rename` and `os.replace` work across folders, which Landlock refused before Linux 5.19."""
    vars(os).update(rename=_copying(os.rename), replace=_copying(os.replace))


def _copying(rename: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(rename)
    def move(src: Any, dst: Any, **folders: Any) -> None:
        try:
            rename(src, dst, **folders)
            return
        except OSError as error:
            if error.errno != errno.EXDEV or folders:
                raise
        source, target = (os.path.abspath(os.fsdecode(each)) for each in (src, dst))
        rename(source, source)  # This fails, before anything has changed, if the source may not be moved.
        copy = tempfile.mktemp(dir=os.path.dirname(target))
        is_folder = stat.S_ISDIR(os.lstat(source).st_mode)
        remove = shutil.rmtree if is_folder else os.unlink
        if is_folder:
            shutil.copytree(source, copy, symlinks=True)
        else:
            shutil.copy2(source, copy, follow_symlinks=False)
        try:
            rename(copy, target)
        except OSError as error:
            remove(copy)
            raise OSError(error.errno, error.strerror, src, None, dst) from None
        remove(source)

    return move
