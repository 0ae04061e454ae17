"""Starts a session's first process, and traces every process of the session until that one ends."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Callable
from typing import NoReturn

from .. import grants, jail, kernel, namespaces, usage
from ..protocol import MOST_THREADS, Ending, read_request
from ..watchdog import POLL_SECONDS, STARVED, Report, Watchdog
from . import files, ptrace
from .calls import Calls, OnReturn

# There is no job control. A traced thread also gets SIGSTOP when it begins, which is meant only for its tracer.
_STOPS = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_LOOK = os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT | ptrace.ALL_THREADS
_ENDINGS = (os.CLD_EXITED, os.CLD_KILLED, os.CLD_DUMPED)


def supervise(watch: Watchdog, run_child: Callable[[], NoReturn]) -> Report:
    """Does a session, in a process that is the supervisor and nothing else. If that is killed, so is the session."""
    request = read_request(watch.folder)
    if request.mounts:
        watch.watch_mounts(request.mounts)
    else:
        files.make(request, watch.folder)
        watch.allow_present_files()
    if request.mounts and request.confinement.method == "namespaces":
        namespaces.isolate_pids()
    shared, own = grants.shared_by(request), grants.for_run(request, watch.folder)
    if request.confinement.method == "chroot":  # The first time, this is too slow to do within the child's limits.
        jail.furnish(request.confinement, shared, own)
    with contextlib.suppress(OSError):  # Without it, as on an old gVisor, orphans are still traced and killed.
        kernel.prctl(kernel.PR_SET_CHILD_SUBREAPER, 1)
    child = kernel.fork_bound_child()
    if child == 0:
        os.setsid()
        ptrace.be_traced()
        run_child()
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    if not os.WIFSTOPPED(os.waitpid(child, 0)[1]):
        return {"failure": "a session's processes could not be traced"}
    ptrace.follow(child)
    ptrace.resume(child)
    return _Tree(child, Calls(request, watch.folder, child, shared, own)).watch(watch)


class _Tree:
    """A session's processes. A new thread cannot run until it is resumed here, so none goes uncounted."""

    def __init__(self, first: int, calls: Calls) -> None:
        self._first, self._calls = first, calls
        self._threads = {first}
        self._unreaped: set[int] = set()
        """Processes that have ended. Each holds an id of the machine's until its parent waits for it."""
        self._vforks: dict[int, int] = {}
        """Each process that still runs in its parent's memory, and the thread that waits for it meanwhile."""
        self._on_return: dict[int, OnReturn] = {}
        """What is left to do for each thread's system call, once the kernel has done it."""
        self._ended_cpu_seconds = 0.0
        self._exit_code: int | None = None

    def watch(self, watch: Watchdog) -> Report:
        breach: Ending | None = None
        while self._exit_code is None and not breach and not watch.is_starved:
            began, cpu_before = time.monotonic(), time.process_time()
            self._handle_events(until=began + POLL_SECONDS)
            self._ended_cpu_seconds += time.process_time() - cpu_before  # This work is done for the session.
            breach = self._breach(watch, time.monotonic() - began)
        self._kill_all()
        if watch.is_starved:
            return STARVED
        if self._exit_code == -signal.SIGXCPU:
            breach = breach or "time"
        # Unlike on the quick path, SIGKILL may be the code's own doing, so it is no failure of the server's.
        return watch.report(breach, self._exit_code or 0)

    def _kill_all(self) -> None:
        """Kills every process, and waits until none is left. One that was being forked meanwhile stops as it begins."""
        for thread in self._threads:
            with contextlib.suppress(ProcessLookupError):
                os.kill(thread, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            while True:
                thread, status = os.waitpid(-1, ptrace.ALL_THREADS)
                if os.WIFSTOPPED(status):
                    os.kill(thread, signal.SIGKILL)

    def _breach(self, watch: Watchdog, elapsed: float) -> Ending | None:
        self._unreaped = {pid for pid in self._unreaped if os.path.exists(f"/proc/{pid}")}
        if len(self._threads) + len(self._unreaped) > MOST_THREADS:
            return "processes"
        clocks = {pid: spent for pid in self._threads if (spent := usage.cpu_seconds(pid)) is not None}
        spent = self._ended_cpu_seconds + sum(clocks.values())
        if spent > watch.limits.cpu_seconds:
            return "time"
        vforks = {child: parent for child, parent in self._vforks.items() if parent in self._threads}
        return watch.breach(clocks.keys(), spent, elapsed, vforks)

    def _handle_events(self, until: float) -> None:
        while self._exit_code is None and len(self._threads) <= MOST_THREADS and (left := until - time.monotonic()) > 0:
            # It only looks, since a process's clock is gone once it has been waited for.
            event = os.waitid(os.P_ALL, 0, _LOOK)
            if event is None:
                signal.sigtimedwait([signal.SIGCHLD], left)
                continue
            spent = usage.cpu_seconds(event.si_pid) if event.si_code in _ENDINGS else None
            thread, status = os.waitpid(event.si_pid, os.WNOHANG | ptrace.ALL_THREADS)
            if thread and os.WIFSTOPPED(status):
                with contextlib.suppress(ProcessLookupError):  # Another of the session's processes has killed it.
                    self._stopped(thread, os.WSTOPSIG(status), status >> 16)
            elif thread:
                self._ended(thread, status, spent)

    def _stopped(self, thread: int, by_signal: int, event: int) -> None:
        self._threads.add(thread)
        on_return = self._on_return.pop(thread, None)
        if event == ptrace.SECCOMP or by_signal == ptrace.RETURN_SIGNAL:
            self._at_call(ptrace.Call(thread), None if event else on_return)
            return
        if event == ptrace.EXEC:  # A thread that calls it takes its process's id.
            self._threads -= {ptrace.other_thread(thread)} - {thread}
        elif event == ptrace.VFORK_DONE:
            self._vforks.pop(ptrace.other_thread(thread), None)
        elif event and ptrace.is_traced(new := ptrace.other_thread(thread)):
            self._threads.add(new)
            if event == ptrace.VFORK:
                self._vforks[new] = thread
        ptrace.resume(thread, 0 if event or by_signal in _STOPS else by_signal)

    def _at_call(self, call: ptrace.Call, on_return: OnReturn | None) -> None:
        if on_return is None:
            on_return = self._calls.answer(call, self._threads)
        elif call.has_returned:
            on_return(call)
            on_return = None
        if on_return:
            self._on_return[call.thread] = on_return
            ptrace.resume_until_return(call.thread)
        else:
            ptrace.resume(call.thread)

    def _ended(self, thread: int, status: int, cpu_seconds: float | None) -> None:
        if thread not in self._threads:  # An orphan is reported to its tracer, and again to its new parent.
            return
        self._threads.remove(thread)
        self._on_return.pop(thread, None)
        if cpu_seconds is not None:
            self._ended_cpu_seconds += cpu_seconds
            self._unreaped.add(thread)
        if thread == self._first:
            self._exit_code = os.waitstatus_to_exitcode(status)
