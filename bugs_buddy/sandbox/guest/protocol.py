"""What the server and the sandbox say to each other.

Each run has a folder. The server writes the request there, and the child reads it and writes the result and the
output. The worker is told only the folder and the limits: whatever it read, every later child could find in its heap.
"""

from __future__ import annotations

import io
import pickle
from dataclasses import dataclass
from typing import Any, Literal

from .folders import ALIAS
from .jobs import Job

REQUEST_FILE, RESULT_FILE, OUTPUT_FILE, SCRATCH_FOLDER = "request", "result", "output", "scratch"
PYTEST_PACKAGES = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments")
_PICKLE_PROTOCOL = 5  # A project's Python may be older than ours.

Ending = Literal["finished", "exited", "time", "memory", "output", "disk"]
"""How a run ended. Each is the doing of the code that ran."""


@dataclass(frozen=True)
class Limits:
    cpu_seconds: int = 5
    idle_seconds: float = 5
    """Time spent asleep or blocked. Time spent waiting for a core counts toward neither limit."""
    memory_bytes: int = 640 << 20
    output_bytes: int = 1 << 20
    disk_bytes: int = 64 << 20


@dataclass(frozen=True)
class SeedAndClock:
    """Where randomness and the clock begin. The same values give the same run."""

    seed: int = 0
    epoch_ns: int | None = 1_799_841_600 * 10**9
    """Noon UTC on Wednesday 13 January 2027. None is the real clock."""


@dataclass(frozen=True)
class Packages:
    """What a developer's own code may import beyond the standard library."""

    path: list[str]
    tools: list[str]
    """Where the job's own imports are."""
    bytecode: str
    """A folder where runs keep what they compile."""


@dataclass(frozen=True)
class Program:
    """Another language's runtime, which does the job in Python's place."""

    arguments: list[str]
    environment: dict[str, str]
    folder: str
    readable: list[str]
    has_sockets: bool = False
    """The program itself must limit where they lead."""
    input: str = ""
    """What it reads on its standard input."""


@dataclass(frozen=True)
class Request:
    """All that a child is told of one run."""

    job: Job[Any]
    project: str
    compiled: str
    import_roots: list[str]
    provides: list[str]
    """The top-level modules that the codebase has."""
    level: str
    limits: Limits
    seed_and_clock: SeedAndClock
    packages: Packages | None = None
    dependencies: str = ""
    """The folder that holds the layout's requirements."""
    pytest_files: dict[str, str] | None = None
    """Given when the codebase is one of pytest's own packages: where the child finds each of the others."""
    program: Program | None = None
    environment: tuple[str, ...] = ()
    """The layout's variables."""

    def encode(self) -> bytes:
        return pickle.dumps(self, _PICKLE_PROTOCOL)

    @staticmethod
    def decode(data: bytes) -> Request:
        request: Request = _Unpickler(io.BytesIO(data)).load()
        return request


class _Unpickler(pickle.Unpickler):
    """Finds the server's classes under the name that the package has in a worker. Only the server writes a pickle."""

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(module.replace("bugs_buddy.", f"{ALIAS}.", 1), name)
