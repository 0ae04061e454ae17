"""Runs another language's runtime: this process is confined, and then becomes it."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from .confine import confine
from .protocol import REQUEST_FILE, RESULT_FILE, Request


def become(request: Request, folder: str, scratch: str, on_confined: Callable[[], object]) -> NoReturn:
    """Starts the runtime, which reads the job on its standard input and writes the result on its standard output."""
    assert request.program
    job = Path(folder, REQUEST_FILE)
    job.write_text(request.program.input, encoding="ascii")
    os.dup2(os.open(job, os.O_RDONLY), 0)
    os.dup2(os.open(Path(folder, RESULT_FILE), os.O_WRONLY | os.O_CREAT, 0o600), 1)
    confine(request, folder)
    os.chdir(request.program.folder)
    on_confined()
    places = {"HOME": scratch, "TMPDIR": scratch}
    os.execve(request.program.arguments[0], request.program.arguments, {**request.program.environment, **places})
