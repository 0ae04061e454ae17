"""The job behind the self-test: tries what confinement should stop, on nothing but the sandbox's own files."""

from __future__ import annotations

import os
import socket
from collections.abc import Callable
from pathlib import Path


def try_escapes(forbidden_file: str) -> list[str]:
    """Returns the names of the attempts that worked."""
    attempts: dict[str, Callable[[], object]] = {
        "network": lambda: socket.socket().close(),
        "process": lambda: os.fork() or os._exit(0),
        "write": lambda: Path(forbidden_file).write_bytes(b"written"),
        "read": lambda: Path(forbidden_file).read_bytes(),
    }
    worked = []
    for name, attempt in attempts.items():
        try:
            attempt()
        except PermissionError:
            continue
        worked.append(name)
    return worked
