"""A warm worker: imports everything once, then forks a child for each line on its standard input."""

from __future__ import annotations

import gc
import importlib
import json
import mimetypes
import os
import signal
import site
import subprocess
import sys
import traceback
from typing import NoReturn

from . import child, confine, jobs, kernel
from .discarding import discard
from .protocol import OUTPUT_FILE, PYTEST_PACKAGES, Limits
from .watchdog import KILLED, Report, Watchdog

# Cheap to keep, slow to import, and in most codebases.
_COMMON_MODULES = ("csv", "dataclasses", "decimal", "fractions", "statistics", "unittest.mock", "uuid", "_strptime")
_NOT_CONFINED: Report = {"failure": "a child could not be confined"}


def main(package_folders: list[str], warm_folder: str, can_fork: bool, run_folder: str | None = None) -> None:
    """Serves runs until its input ends. With no `package_folders` it starts sooner, and leaves pytest to each child."""
    for name in (*PYTEST_PACKAGES, *_COMMON_MODULES) if package_folders else ():
        importlib.import_module(name)
    wanted = ("always", "for episodes") if package_folders else ("always",)
    preloaded = [job for job in jobs.all_jobs() if job.preload in wanted]
    for job in preloaded:
        job.handler()
    sys.dont_write_bytecode = True
    _forget_inherited_settings()
    site.setquit()
    mimetypes.knownfiles.clear()  # The machine's own tables can't be read in the sandbox, and differ.
    if can_fork and package_folders:
        for job in preloaded:
            job.warm_up(warm_folder)
    sys.path[:] = [folder for folder in sys.path if folder not in package_folders]
    sys.argv[:] = ["python"]
    if run_folder:
        child.run(run_folder, lambda: None)
    confine.prepare()
    gc.collect()
    gc.freeze()  # Or each child's first collection would copy the whole heap.
    run_quickly = _fork if can_fork else _spawn
    os.write(1, b"ready\n")
    # Unbuffered, since a child would find what is left in a buffer on its own standard input.
    while line := os.read(0, 65536):
        order = json.loads(line)
        watch = Watchdog(order["folder"], Limits(**order["limits"]), lambda: _say({"slow": True}))
        report = _session(watch) if order["is_session"] else run_quickly(watch)
        discard(watch.work)
        _say(report)
        if not order["is_session"]:  # A session leaves what is prepared as it was.
            confine.prepare()


def _forget_inherited_settings() -> None:
    """Makes runs the same however the server was started. A shell has a job in the background ignore SIGINT."""
    os.umask(0o022)
    # PYTHONIOENCODING could say this too, but programs read that variable as the name of an encoding.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    if sys.platform == "win32":
        return
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:  # Python itself ignores those two.
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)


def _say(report: Report) -> None:
    os.write(1, json.dumps(report).encode() + b"\n")


def _fork(watch: Watchdog) -> Report:
    confined, announce = os.pipe()
    pid = kernel.fork_bound_child()
    if pid == 0:
        os.close(confined)
        child.run(watch.folder, lambda: _announce(announce))
    os.close(announce)
    began = os.read(confined, 1)
    os.close(confined)
    report = watch.forked(pid)
    return report if began else _NOT_CONFINED


def _session(watch: Watchdog) -> Report:
    """Leaves a session to a supervisor of its own, since that reads the request and the paths that the code uses."""
    from .session.supervisor import supervise

    confine.prepare_sessions()
    (confined, announce), (reports, report_to) = os.pipe(), os.pipe()

    def run_child() -> NoReturn:
        for descriptor in (confined, reports, report_to):
            os.close(descriptor)
        child.run(watch.folder, lambda: _announce(announce))

    pid = kernel.fork_bound_child()
    if pid == 0:
        try:
            os.write(report_to, json.dumps(supervise(watch, run_child)).encode())
        except Exception:
            with open(os.path.join(watch.folder, OUTPUT_FILE), "a", encoding="utf-8") as output:
                traceback.print_exc(file=output)
        finally:
            os._exit(0)
    os.close(announce)
    os.close(report_to)
    _, status = os.waitpid(pid, 0)
    began, report = os.read(confined, 1), os.read(reports, 4096)
    os.close(confined)
    os.close(reports)
    if os.WIFSIGNALED(status):
        return KILLED
    if not began:
        return _NOT_CONFINED
    # Once the code is running, a fault in its supervisor may be its doing, and must not spare it a grade.
    return json.loads(report) if report else watch.report(None, 1)


def _announce(pipe: int) -> None:
    os.write(pipe, b"!")
    os.close(pipe)


def _spawn(watch: Watchdog) -> Report:
    """Starts a new interpreter for one run, where there is no fork."""
    with subprocess.Popen([*sys.orig_argv, watch.folder], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as run:
        return watch.spawned(run)
