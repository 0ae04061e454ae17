"""The job behind the self-test: tries what confinement should allow and stop, on only the sandbox's own files."""

from __future__ import annotations

import importlib
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path


def try_everything(forbidden_file: str) -> list[str]:
    """Returns the names of the attempts that worked."""
    attempts: dict[str, Callable[[], object]] = {
        "import": lambda: importlib.import_module("colorsys"),
        "write a temporary file": lambda: (tempfile.mkstemp(), Path(os.devnull).write_bytes(b"lost")),
        "move a file": lambda: os.rename(tempfile.mkstemp()[1], os.path.join(tempfile.mkdtemp(), "moved")),
        "make a socket": lambda: socket.socket().close(),
        "connect to itself": _connect_to_itself,
        "fork": lambda: os.fork() or os._exit(0),
        "start Python": lambda: subprocess.run([sys.executable, "-S", "-c", "import colorsys"], check=True),
        "signal another process": lambda: os.kill(os.getppid(), 0),
        "write another file": lambda: os.close(os.open(forbidden_file, os.O_WRONLY)),
        "read another file": lambda: Path(forbidden_file).read_bytes(),
    }
    worked = []
    for name, attempt in attempts.items():
        try:
            attempt()
        except (OSError, ImportError, subprocess.CalledProcessError):
            continue
        worked.append(name)
    return worked


def _connect_to_itself() -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        socket.create_connection(listener.getsockname()).close()
