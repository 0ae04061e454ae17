"""Cleans up after Buggy, however Buggy ends. It runs as a script, in a process of its own.

Its standard input is a pipe that only Buggy holds open, so the input ends when Buggy closes it or dies.

    _supervisor.py folder PATH            removes the folder once the input ends
    _supervisor.py run FD PROGRAM ARG...  runs a program, writes its status to FD, and kills it all once the input ends
"""

import ctypes
import os
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_TO_EXIT = 2  # A server that is asked to stop gets this long to close its files.


def supervise_folder(path: str) -> None:
    os.read(0, 1)
    for parent, folders, _ in os.walk(path):  # A test may have left one read-only.
        for folder in (os.path.join(parent, name) for name in folders):
            if not os.path.islink(folder):
                with suppress(OSError):
                    os.chmod(folder, 0o700)
    shutil.rmtree(path, ignore_errors=True)


def supervise_program(status: int, arguments: list[str]) -> None:
    if sys.platform == "linux":  # A daemon that leaves its parent and its session becomes our child.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    os.set_inheritable(status, False)
    # Some servers stop when their input ends, so a terminal is their input too. Nobody types on it.
    source = (os.POSIX_SPAWN_DUP2, 1, 0) if os.isatty(1) else (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)
    restored = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    closed = [(os.POSIX_SPAWN_CLOSE, int(os.environ.pop("BUGGY_HELD")))]
    leader = os.posix_spawn(
        arguments[0], arguments, os.environ, file_actions=[source, *closed], setpgroup=0, setsigdef=restored
    )
    reaper = threading.Thread(target=_reap, args=(leader, status), daemon=True)
    reaper.start()
    os.read(0, 1)
    _signal_all(leader, signal.SIGTERM)
    reaper.join(_SECONDS_TO_EXIT)
    deadline = time.monotonic() + _SECONDS_TO_EXIT  # What runs as another user can't be ended.
    while reaper.is_alive() and time.monotonic() < deadline:
        _signal_all(leader, signal.SIGKILL)
        reaper.join(0.02)


def _reap(leader: int, status: int) -> None:
    """Returns when nothing that we started is left."""
    with suppress(ChildProcessError):
        while True:
            child, ending = os.wait()
            if child == leader:
                with suppress(OSError):
                    os.write(status, b"%d\n" % os.waitstatus_to_exitcode(ending))


def _signal_all(leader: int, number: int) -> None:
    for each in _descendants() if sys.platform == "linux" else [-leader]:
        with suppress(OSError):
            os.kill(each, number)


def _descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            children.setdefault(int(file.read().rpartition(b")")[2].split()[1]), []).append(int(name))
    found = [os.getpid()]
    for each in found:
        found += children.pop(each, [])
    return found[1:]


if __name__ == "__main__":
    for _number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # Survive a signal to the whole group.
        signal.signal(_number, signal.SIG_IGN)
    if sys.argv[1] == "folder":
        supervise_folder(sys.argv[2])
    else:
        supervise_program(int(sys.argv[2]), sys.argv[3:])
