"""Linux system calls that Python doesn't wrap."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import signal
import struct
import sys
from collections.abc import Iterator

PR_SET_SECCOMP, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 22, 36, 38
_PR_SET_PDEATHSIG, _PR_GET_PDEATHSIG, _PR_SET_DUMPABLE = 1, 2, 4
_CAPABILITIES_VERSION = 0x20080522


@functools.cache
def libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def syscall(number: int, *arguments: int | bytes | None) -> int:
    wide = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    return checked(libc().syscall(ctypes.c_long(number), *wide))


def prctl(option: int, first: int, second: int = 0) -> None:
    checked(libc().prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))))


def fork_bound_child() -> int:
    """Forks a child that the kernel kills if this process ends, however soon."""
    listening, answering = os.pipe()
    if pid := os.fork():
        os.close(answering)
        os.read(listening, 1)
        os.close(listening)
        return pid
    os.close(listening)
    if sys.platform == "linux":
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    try:  # The parent may have ended before that. `getppid` cannot tell, in a new namespace of process ids.
        os.write(answering, b"!")
    except BrokenPipeError:
        os._exit(1)
    os.close(answering)
    return 0


def drop_capabilities() -> None:
    checked(libc().capset(struct.pack("II", _CAPABILITIES_VERSION, 0), bytes(24)))


@contextlib.contextmanager
def keeping_process_flags() -> Iterator[None]:
    """Restores what a change of user resets: that this process ends with its parent, and can be seen in `/proc`."""
    on_parents_death = ctypes.c_int()
    prctl(_PR_GET_PDEATHSIG, ctypes.addressof(on_parents_death))
    try:
        yield
    finally:
        prctl(_PR_SET_PDEATHSIG, on_parents_death.value)
        prctl(_PR_SET_DUMPABLE, 1)


def checked(result: int) -> int:
    if result < 0:
        raise last_error()
    return result


def last_error(*path: str) -> OSError:
    code = ctypes.get_errno()
    return OSError(code, os.strerror(code), *path)
