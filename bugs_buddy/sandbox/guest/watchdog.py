"""Holds a child to the limits that the kernel doesn't, and says how it ended."""

from __future__ import annotations

import contextlib
import itertools
import os
import select
import shutil
import signal
import stat
import subprocess
import time
from collections.abc import Callable

from .child import OUT_OF_MEMORY_EXIT, TIME_LIMIT_EXIT
from .protocol import OUTPUT_FILE, RESULT_FILE, SCRATCH_FOLDER, Ending, Limits

Report = dict[str, str | bool]
_POLL_SECONDS = 0.05
_SLOW_SECONDS = 0.5
_ENTRY_BYTES = 16 << 10  # What any file or folder counts for at least, which bounds their number too.
_MOST_THREADS = 128
_LEAST_FREE_BYTES = 4 << 20
_STARVED_AFTER = 40  # Times the CPU limit, spent runnable. Then the machine is overloaded.
_CPU_SLACK = 0.9  # The kernel enforces the limit by ticks, and reports by a finer clock.


class Watchdog:
    def __init__(self, folder: str, limits: Limits, on_slow: Callable[[], None]) -> None:
        self.folder = folder
        self.scratch = os.path.join(folder, SCRATCH_FOLDER)
        self._limits = limits
        self._on_slow: Callable[[], None] | None = on_slow
        self._idle = self._runnable = 0.0

    def forked(self, pid: int) -> Report:
        try:
            handles = [os.pidfd_open(pid)]
        except (AttributeError, OSError):
            handles = []
        breach: Ending | None = None
        while True:
            began = time.monotonic()
            select.select(handles, [], [], _POLL_SECONDS if handles else _POLL_SECONDS / 25)
            ended, status, usage = os.wait4(pid, os.WNOHANG)
            if ended:
                break
            # A long gap means that this process was starved, and knows nothing of what the child did meanwhile.
            breach = breach or self._breach(pid, min(time.monotonic() - began, 2 * _POLL_SECONDS))
            if breach or self._is_starved:
                os.kill(pid, signal.SIGKILL)
        for handle in handles:
            os.close(handle)
        code = os.waitstatus_to_exitcode(status)
        is_spent = usage.ru_utime + usage.ru_stime >= _CPU_SLACK * self._limits.cpu_seconds
        if code == -signal.SIGXCPU or (code < 0 and is_spent):
            breach = breach or "time"
        if code == -signal.SIGKILL and not breach:
            return {
                "failure": "the run was ended from outside, or starved of CPU or memory",
                "killed": not self._is_starved,
            }
        return self._report(breach, code)

    def spawned(self, run: subprocess.Popen[bytes]) -> Report:
        began, allowed = time.monotonic(), self._limits.cpu_seconds + self._limits.idle_seconds
        breach: Ending | None = None
        while run.poll() is None:
            time.sleep(_POLL_SECONDS)
            self._note_time(spent := time.monotonic() - began)
            breach = breach or self._files_breach() or ("time" if spent > allowed else None)
            if breach:
                run.kill()
        return self._report(breach, run.returncode)

    @property
    def _is_starved(self) -> bool:
        return self._runnable > _STARVED_AFTER * self._limits.cpu_seconds

    def _note_time(self, spent: float) -> None:
        if self._on_slow and spent > _SLOW_SECONDS:
            self._on_slow()
            self._on_slow = None

    def _report(self, breach: Ending | None, code: int) -> Report:
        ending = breach or self._files_breach() or ("memory" if code == OUT_OF_MEMORY_EXIT else None)
        if not ending and shutil.disk_usage(self.folder).free < _LEAST_FREE_BYTES:
            return {"failure": "the disk for temporary files is full"}
        finished = code in (0, TIME_LIMIT_EXIT) and _size(os.path.join(self.folder, RESULT_FILE)) > 0
        return {"ending": ending or ("finished" if finished else "exited"), "hit_time_limit": code == TIME_LIMIT_EXIT}

    def _breach(self, pid: int, elapsed: float) -> Ending | None:
        states = _thread_states(pid)
        if "R" in states or "D" in states:
            self._runnable += elapsed
        else:
            self._idle += elapsed
        # Waiting for a core does not make a run slow, or a busy machine would be given ever more to do.
        self._note_time(self._idle + _cpu_seconds(pid) if self._on_slow else 0)
        # Without /proc, running can't be told from sleeping.
        if self._idle > self._limits.idle_seconds + (0 if states else self._limits.cpu_seconds):
            return "time"
        is_large = len(states) > _MOST_THREADS or _resident_bytes(pid) > self._limits.memory_bytes
        return "memory" if is_large else self._files_breach(_deleted_bytes(pid))

    def _files_breach(self, hidden_bytes: int = 0) -> Ending | None:
        if _size(os.path.join(self.folder, OUTPUT_FILE)) > self._limits.output_bytes:
            return "output"
        return "disk" if _holds_more(self.scratch, self._limits.disk_bytes - hidden_bytes) else None


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:
        return 0


def _thread_states(pid: int) -> list[str]:
    states = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/task/{thread}/stat", "rb", 0) as file:
                states.append(file.read().rpartition(b") ")[2].decode()[0])
    return states


def _cpu_seconds(pid: int) -> float:
    with contextlib.suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb", 0) as file:
        user, system = map(int, file.read().rpartition(b") ")[2].split()[11:13])
        return (user + system) / os.sysconf("SC_CLK_TCK")
    return 0


def _resident_bytes(pid: int) -> int:
    with contextlib.suppress(OSError, ValueError), open(f"/proc/{pid}/statm", "rb", 0) as file:
        _, resident, shared, *_ = map(int, file.read().split())
        return (resident - shared) * os.sysconf("SC_PAGE_SIZE")
    return 0


def _deleted_bytes(pid: int) -> int:
    """Files that are open but have no name still take space."""
    sizes = {}
    with contextlib.suppress(OSError):
        for name in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                status = os.stat(f"/proc/{pid}/fd/{name}")
                if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                    sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def _holds_more(folder: str, budget: int) -> bool:
    pending = [folder]
    while pending and budget >= 0:
        try:
            for entry in list(os.scandir(pending.pop())):
                budget -= max(entry.stat(follow_symlinks=False).st_size, _ENTRY_BYTES)
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            return True  # Too deep or closed to us, so it could hide anything.
    return budget < 0


def discard(scratch: str) -> None:
    """Removes a child's files. `shutil.rmtree` gives up on folders that are very deep or have no permissions."""
    pending, spare_names = [scratch], (f"{scratch}-{number}" for number in itertools.count())
    while pending:
        folder = pending.pop()
        with contextlib.suppress(OSError):
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    os.chmod(entry.path, 0o700)
                    pending.append(next(spare_names))
                    os.rename(entry.path, pending[-1])
                else:
                    os.unlink(entry.path)
            os.rmdir(folder)
