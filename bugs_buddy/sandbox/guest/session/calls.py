"""Answers the system calls that seccomp hands to the supervisor, because their arguments need a closer look.

A signal may go only to the session's own processes. `chmod` and `utimensat` may change only the session's own files,
and under Landlock `stat` may measure only what can be read. The supervisor does those three itself. It opens the file
once, and then both judges and uses what it opened, so another thread gains nothing by changing the path meanwhile.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import platform
import stat
from collections.abc import Collection, Iterator

from .. import kernel, seccomp
from ..grants import Grants, covers
from ..protocol import ROOT_FOLDER, WORK_FOLDER
from . import ptrace

_WORKING_FOLDER, _NO_FOLLOW, _EMPTY_PATH = -100, 0x100, 0x1000
_LONGEST_PATH, _TWO_TIMES, _CONTROL_LENGTH_AT = 4096, 32, 40
_STAT_LAYOUTS = {"x86_64": (144, 24), "aarch64": (128, 16)}  # The size of `struct stat`, and where its mode is.


class Calls:
    def __init__(self, grants: Grants, folder: str) -> None:
        """Takes what the session may use, and the folder of its run."""
        real = grants.with_real_paths()
        self._visible, self._hidden = set(real.visible), set(real.hidden)
        work = os.path.join(folder, WORK_FOLDER, "")
        self._writable = (work, os.path.join(folder, ROOT_FOLDER) + work)  # The second is its name in a namespace.
        self._numbers = seccomp.numbers(f"{seccomp.TRACED} fstat:5:80")
        self._names = {number: name for name, number in self._numbers.items()}

    def answer(self, call: ptrace.Call, threads: Collection[int]) -> None:
        name = self._names[call.number]
        if name.endswith("kill"):
            if not _is_in_session(_as_int(call.arguments[0]), threads):
                call.answer(-errno.ESRCH)
            return
        try:
            if name == "sendmsg":
                _refuse_descriptors(call.thread, call.arguments[1])
                return
            self._do(name, call.thread, *call.arguments)
        except OSError as error:
            call.answer(-(error.errno or errno.EINVAL))
        except (OverflowError, ValueError):  # No memory has such an address.
            call.answer(-errno.EFAULT)
        else:
            call.answer(0)

    def _do(self, name: str, thread: int, first: int, second: int, third: int, fourth: int) -> None:
        if name in ("stat", "lstat"):
            self._stat(thread, _WORKING_FOLDER, first, second, _NO_FOLLOW if name == "lstat" else 0)
        elif name == "newfstatat":
            self._stat(thread, first, second, third, fourth)
        elif name == "chmod":
            self._chmod(thread, _WORKING_FOLDER, first, second)
        elif name == "fchmodat":
            self._chmod(thread, first, second, third)
        elif name == "fchmod":
            self._chmod(thread, first, 0, second)
        else:
            times = _read(thread, third, _TWO_TIMES).ljust(_TWO_TIMES, b"\0") if third else None
            with _opened(thread, first, _path_at(thread, second), fourth) as file:
                self._require_writable(file)
                kernel.syscall(self._numbers[name], _WORKING_FOLDER, _link_to(file).encode(), times, 0)

    def _stat(self, thread: int, folder: int, path_address: int, address: int, flags: int) -> None:
        """As on the quick path, this tells only the type of other folders and links, and finds no other file."""
        size, mode_at = _STAT_LAYOUTS[platform.machine()]
        status, path = ctypes.create_string_buffer(size), _path_at(thread, path_address)
        if not path and not flags & _EMPTY_PATH:
            raise OSError(errno.ENOENT, "")
        with _opened(thread, folder, path, flags) as file:
            if not path or covers(os.readlink(_link_to(file)), self._visible, self._hidden):
                kernel.syscall(self._numbers["fstat"], file, ctypes.addressof(status))
            elif (kind := stat.S_IFMT(os.fstat(file).st_mode)) in (stat.S_IFDIR, stat.S_IFLNK):
                ctypes.c_uint32.from_buffer(status, mode_at).value = kind | 0o755
            else:
                raise OSError(errno.ENOENT, "")
        with _memory_of(thread) as memory:
            os.pwrite(memory, status.raw, address)

    def _chmod(self, thread: int, folder: int, path_address: int, mode: int) -> None:
        with _opened(thread, folder, _path_at(thread, path_address), 0) as file:
            self._require_writable(file)
            os.chmod(_link_to(file), mode & 0o7777)

    def _require_writable(self, file: int) -> None:
        if not os.readlink(_link_to(file)).startswith(self._writable):
            raise OSError(errno.EPERM, "")


def _refuse_descriptors(thread: int, message: int) -> None:
    """The kernel limits descriptors in flight for each user, so whether one could be sent would hang on other runs."""
    if any(_read(thread, message + _CONTROL_LENGTH_AT, 8)):
        raise OSError(errno.EPERM, "")


def _is_in_session(target: int, threads: Collection[int]) -> bool:
    """A group of processes lies wholly inside the session or wholly outside, since the child called `setsid`."""
    if target == 0 or ptrace.is_traced(abs(target)):
        return True
    for thread in threads if target < -1 else ():
        with contextlib.suppress(ProcessLookupError):
            if os.getpgid(thread) == -target:
                return True
    return False


@contextlib.contextmanager
def _opened(thread: int, folder: int, path: bytes, flags: int) -> Iterator[int]:
    """Opens what a thread means by a path and a folder's descriptor. With no path, it is the descriptor's file."""
    folder = _as_int(folder)
    base = f"/proc/{thread}/cwd" if folder == _WORKING_FOLDER else f"/proc/{thread}/fd/{folder}"
    if not path.startswith(b"/") and not os.path.lexists(base):
        raise OSError(errno.EBADF, "")
    how = os.O_PATH | (os.O_NOFOLLOW if path and flags & _NO_FOLLOW else 0)
    file = os.open(os.path.join(base.encode(), path) if path else base, how)
    try:
        yield file
    finally:
        os.close(file)


def _path_at(thread: int, address: int) -> bytes:
    if not address:
        return b""
    path, end, _ = _read(thread, address, _LONGEST_PATH).partition(b"\0")
    if not end:
        raise OSError(errno.ENAMETOOLONG, "")
    return path


def _read(thread: int, address: int, size: int) -> bytes:
    with _memory_of(thread) as memory:
        return os.pread(memory, size, address)


@contextlib.contextmanager
def _memory_of(thread: int) -> Iterator[int]:
    memory = os.open(f"/proc/{thread}/mem", os.O_RDWR)
    try:
        yield memory
    finally:
        os.close(memory)


def _link_to(file: int) -> str:
    return f"/proc/self/fd/{file}"


def _as_int(register: int) -> int:
    """The kernel reads only the low half of a register that holds an `int`."""
    return ctypes.c_int(register).value
