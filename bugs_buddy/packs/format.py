"""The records in a pack. `docs/task-packs.md` describes the folder that holds them."""

from __future__ import annotations

from pathlib import Path, PurePosixPath
from typing import Annotated, Final, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

from bugs_buddy.edits import Edit
from bugs_buddy.layout import Layout
from bugs_buddy.models import Difficulty, Split
from bugs_buddy.proof.certificate import Certificate

FORMAT: Final = 1
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"
Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]
Script = list[str]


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


class Entry(Summary):
    sha256: str
    """Of the task's file."""

    @property
    def summary(self) -> dict[str, str]:
        return self.model_dump(exclude={"sha256"})


class Index(_Record):
    format: Literal[1]
    public_keys: list[str] = []
    codebases: dict[Name, str] = {}
    """The hash of each one's manifest."""
    tasks: list[Entry] = []


class Manifest(_Record):
    layout: Layout
    files: list[Annotated[str, AfterValidator(_stays_inside)]]
    files_sha256: str
    scripts: list[Script]
    """What the project's tests do to it."""


class Check(NamedTuple):
    """The first `length` steps of a script, with some replaced. A task's own scripts come after its codebase's."""

    script: int
    length: int
    changes: dict[int, str]

    def steps(self, scripts: list[Script]) -> Script:
        return [self.changes.get(at, step) for at, step in enumerate(scripts[self.script][: self.length])]


class HiddenChecks(_Record):
    scripts: list[Script]
    public: list[Check]
    direct: list[Check]
    """These call the faulty function itself."""


class Report(_Record):
    title: str
    description: str
    stack_trace: str | None = None


class TaskRecord(_Record):
    report: Report
    bug: list[Edit]
    witness: str
    certificate: Certificate
    checks: HiddenChecks


def index_file(pack: Path) -> Path:
    return pack / "pack.json"


def task_file(pack: Path, task_id: str) -> Path:
    return pack / "tasks" / f"{task_id}.json"


def manifest_file(pack: Path, codebase: str) -> Path:
    return pack / "codebases" / f"{codebase}.json"


def files_folder(pack: Path, codebase: str) -> Path:
    return pack / "codebases" / codebase
