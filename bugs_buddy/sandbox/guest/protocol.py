"""What the server and the sandbox say to each other.

Each run has a folder. The server writes the request there, and the child reads it and writes the result and the
output. The worker is told only the folder and the limits: whatever it read, every later child could find in its heap.
"""

from __future__ import annotations

import io
import os
import pickle
from dataclasses import dataclass
from typing import Any, Literal

from .folders import ALIAS
from .jobs import Job

REQUEST_FILE, RESULT_FILE, OUTPUT_FILE, VENV_FOLDER, ROOT_FOLDER = "request", "result", "output", "venv", "root"
GRANTS_FILE = "grants"
"""What a developer's own command has in place of a request."""
WORK_FOLDER = "work"
"""It holds all that a run can write."""
SCRATCH_FOLDER, COPY_FOLDER, SHARED_MEMORY_FOLDER = (
    os.path.join(WORK_FOLDER, name) for name in ("scratch", "project", "shm")
)
MOST_THREADS = 128
"""For all of a run's processes together."""
FILE_TIME, READ_TIME = 1_767_225_600, 4_102_444_800
"""When each of a codebase's files was written and read: 2026 and 2100. Reading leaves a time in the future alone."""
USER_IN_NAMESPACE, USER_IN_JAIL = 1000, 65534
"""The ids of a run's user and group. Under Landlock they are the server's."""
ENTRY_BYTES = 16 << 10
"""What any file or folder counts for at least, which bounds their number too."""
BYTECODE = "/bytecode"
"""Where a warm session with mounts finds its codebase compiled."""
HAND_OVER = 200
"""A session with mounts may send descriptors through the socket that its first process has under this number."""
PYTEST_PACKAGES = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments")
_PICKLE_PROTOCOL = 5  # A project's Python may be older than ours.

Ending = Literal["finished", "exited", "time", "memory", "output", "disk", "processes"]
"""How a run ended. Each is the doing of the code that ran."""
Method = Literal["landlock", "namespaces", "chroot"]
"""A way to confine a run's files."""


@dataclass(frozen=True)
class Confinement:
    """How runs of one kind are confined on this host."""

    level: Literal["full", "partial", "none"]
    home: str
    """The folder that holds the workspaces and the runs."""
    method: Method | None = None
    """Only `full` has one."""
    jail: str = ""
    """The new root, for `chroot`."""
    has_sockets: bool = False
    can_move_files: bool = True
    """Whether the kernel lets a run move a file to another folder."""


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
class Session:
    """What a run needs for a writable copy of the codebase, and for the programs that it starts."""

    source: str
    """The folder to copy."""
    commands: tuple[str, ...]
    """The project's own programs, each as `name=module:function`."""
    pytest_files: dict[str, str]
    """Where each of pytest's packages is, less any that the codebase has."""


@dataclass(frozen=True)
class Mounts:
    """Folders that outlast a session, which it sees at fixed paths and in place of a copy of a codebase.

    Each table gives the real file or folder for a fixed path. All of them lie in the confinement's `home`, or else are
    packages that a run may read.
    """

    writable: dict[str, str]
    readable: dict[str, str]
    shared: tuple[str, ...]
    """What the session can also read, each at its own path."""
    work: str
    """The real folder that holds the writable ones, and nothing else."""
    present_bytes: int
    """How much of the limit on disk its files would take up, were they new."""
    wants_sockets: bool

    @property
    def all(self) -> dict[str, str]:
        return self.writable | self.readable


@dataclass(frozen=True)
class Request:
    """All that a child is told of one run."""

    job: Job[Any]
    project: str
    compiled: str
    import_roots: list[str]
    provides: list[str]
    """The top-level modules that the codebase has."""
    confinement: Confinement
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
    session: Session | None = None
    mounts: Mounts | None = None

    @property
    def is_session(self) -> bool:
        return bool(self.session or self.mounts)


def read_request(folder: str) -> Request:
    with open(os.path.join(folder, REQUEST_FILE), "rb") as file:
        request: Request = decoded(file.read())
    return request


def encoded(message: object) -> bytes:
    return pickle.dumps(message, _PICKLE_PROTOCOL)


def decoded(data: bytes) -> Any:
    return _Unpickler(io.BytesIO(data)).load()


class _Unpickler(pickle.Unpickler):
    """Finds the server's classes under the name that the package has in a worker. Only the server writes a pickle."""

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(module.replace("bugs_buddy.", f"{ALIAS}.", 1), name)
