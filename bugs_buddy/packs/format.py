"""The records in a pack. `docs/environment/task-packs.md` describes the folder that holds them."""

from __future__ import annotations

from pathlib import Path, PurePosixPath
from typing import Annotated, Final, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

from bugs_buddy.checks.guest.scripts import Check, Script
from bugs_buddy.core.edits import Edit
from bugs_buddy.core.layout import Layout
from bugs_buddy.core.models import Difficulty, Split
from bugs_buddy.languages.python.statements import Scope
from bugs_buddy.proof.certificate import Certificate

FORMAT: Final = 1
UNPROVED: Final = "unproved"
WRITTEN: Final = "written"
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"
Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]
Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8,64}$")]
Cut = tuple[int, int, str]
"""A first and a last line, and the text that replaces them."""
Cuts = dict[str, list[Cut]]


def _stays_inside(path: str) -> str:
    if "\\" in path or ":" in path or PurePosixPath(path).is_absolute() or ".." in path.split("/"):
        raise ValueError("a path must stay inside its codebase")
    return path


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Summary(_Record):
    """All that may be told about a task before it is played."""

    id: Name
    difficulty: Difficulty
    split: Split
    codebase: Name
    origin: str
    """One of "mutation", "history", "added", "imported", "written" and "unproved"."""

    @property
    def is_location_only(self) -> bool:
        """Whether the task is unproved. Its code is never run, so only a location is graded."""
        return self.origin == UNPROVED


class Entry(Summary):
    sha256: str
    """The hash of the task's file."""

    @property
    def summary(self) -> dict[str, str]:
        return self.model_dump(exclude={"sha256"})


class ServedTests(NamedTuple):
    """Which of a codebase's tests a task is served with. See `edition` and `cuts` in `TaskRecord`."""

    subset: int | None = None
    cuts: Cuts = {}  # noqa: RUF012


class Progress(NamedTuple):
    """How far a build got."""

    steps: int
    tasks: int


class Index(_Record):
    format: Literal[1]
    public_keys: list[str] = []
    codebases: dict[Name, str] = {}
    """The hash of each codebase's manifest."""
    builds: dict[str, Progress] = {}
    tasks: list[Entry] = []


class Manifest(_Record):
    source: str = ""
    layout: Layout
    files: list[Annotated[str, AfterValidator(_stays_inside)]]
    files_sha256: str
    scripts: list[Script]
    """The calls that the project's tests make, as recorded."""
    editions: list[Cuts] = []
    """The test subsets. Each is stored as the cuts that take the other tests out."""
    blobs: list[Digest] = []
    """Each file's hash, in the order of `files`, if they are stored by content and shared with other codebases."""


class HiddenChecks(_Record):
    """The checks that the tasks of one function share. Their own scripts are numbered after the codebase's."""

    scripts: list[Script]
    public: list[Check]
    direct: list[Check]
    """These call the faulty function itself."""


class Report(_Record):
    title: str
    description: str
    stack_trace: str | None = None


class Place(_Record):
    """Where the fix of an unproved task acts, in the files as they are served."""

    path: str
    lines: list[int] = []
    """If there are none, only the file can be matched."""
    scope: Scope = Scope("", 0, 0, is_function=False)


class PassRate(_Record):
    """How often a model fixed a task's bug."""

    solver: str
    rollouts: int
    rate: float


class TaskRecord(_Record):
    report: Report
    bug: list[Edit]
    kind: str | None = None
    other_lines: list[int] = []
    """Where else a missing statement could go."""
    edition: int | None = None
    """Which of the codebase's test subsets is served. With None, all the tests are."""
    cuts: Cuts = {}
    """These take further tests out of that subset."""
    witness: str
    certificate: Certificate
    checks: Digest = ""
    """The name of the checks' file, which is the start of its hash. It is set when the task is written."""
    places: list[Place] = []
    """An unproved task has these, and no bug, witness or checks. Its codebase is the buggy code."""
    row: str = ""
    """The fingerprint of the row that it was imported from."""
    writer: str = ""
    """The model that wrote the bug."""
    pass_rate: PassRate | None = None

    @property
    def serves_a_subset(self) -> bool:
        """Whether the served tests are some of the project's. An author's diff may have changed them in any way."""
        return self.edition is not None or bool(self.cuts)


UNSIGNED = Certificate(payloadType="", payload="", signatures=[])


def index_file(pack: Path) -> Path:
    return pack / "pack.json"


def task_file(pack: Path, task_id: str) -> Path:
    return pack / "tasks" / f"{task_id}.json"


def checks_file(pack: Path, digest: str) -> Path:
    return pack / "checks" / f"{digest}.json"


def manifest_file(pack: Path, codebase: str) -> Path:
    return pack / "codebases" / f"{codebase}.json"


def files_folder(pack: Path, codebase: str) -> Path:
    return pack / "codebases" / codebase


def drafts_folder(pack: Path) -> Path:
    return pack / "drafts"


def blob_file(pack: Path, digest: str) -> Path:
    return pack / "blobs" / digest[:2] / digest
