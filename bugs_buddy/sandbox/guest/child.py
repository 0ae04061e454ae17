"""Does one run: reads the request, confines this process, does the job and writes its result."""

from __future__ import annotations

import json
import os
import sys
import tempfile
import traceback
from collections.abc import Callable
from typing import NoReturn

from . import codebase, determinism, footprint, program, tracer
from .compiled import unpacked
from .confine import confine
from .protocol import OUTPUT_FILE, RESULT_FILE, SCRATCH_FOLDER, VENV_FOLDER, read_request
from .session import files, start_up

OUT_OF_MEMORY_EXIT, TIME_LIMIT_EXIT = 112, 113
_exit, _getpid, _dumps = os._exit, os.getpid, json.dumps  # The job may leave these patched.


def run(folder: str, on_confined: Callable[[], object]) -> NoReturn:
    """Does the run in `folder`, and exits. Until `on_confined` is called, any failure is the sandbox's own."""
    status, pid = 1, _getpid()
    try:
        _redirect(os.path.join(folder, OUTPUT_FILE))
        request = read_request(folder)
        compiled = unpacked(request.compiled) if request.compiled else {}
        scratch = tempfile.tempdir = os.path.join(folder, SCRATCH_FOLDER)
        os.environ.update(HOME=scratch, TMPDIR=scratch)
        if request.program:
            program.become(request, folder, scratch, on_confined)
        with open(os.path.join(folder, RESULT_FILE), "wb") as result:
            confine(request, folder)
            if request.session:
                files.activate(os.path.join(folder, VENV_FOLDER))
                start_up.prepare_for_children()
            tools = request.packages.tools if request.packages else ()
            handler = request.job.load(tools) if request.pytest_files is None else None
            if not request.mounts:
                codebase.enter(request, scratch, compiled)
                os.chdir(request.project)
                os.environ.update(codebase.environment)
                determinism.pin(request.seed_and_clock.seed, request.seed_and_clock.epoch_ns)
            on_confined()
            if handler is None:  # pytest will import the codebase, so a failure here is the codebase's.
                handler = request.job.load()
                codebase.forget(request.provides)
            watch = footprint.Watch() if request.packages and footprint.WANTED in codebase.environment else None
            value = handler(request.job)
            if _getpid() == pid:  # Code that forks may come back here twice.
                result.write(_dumps(value, default=vars).encode())
                result.write(f"\n{_dumps(watch.result())}".encode() if watch else b"")
        status = TIME_LIMIT_EXIT if tracer.hit_time_limit else 0
    except MemoryError:
        status = OUT_OF_MEMORY_EXIT
    except BaseException:
        traceback.print_exc(file=sys.__stderr__)
    finally:
        _exit(status)


def _redirect(output_path: str) -> None:
    nothing = os.open(os.devnull, os.O_RDONLY)
    output = os.open(output_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    for source, target in ((nothing, 0), (output, 1), (output, 2)):
        os.dup2(source, target)
    os.close(nothing)
    os.close(output)
