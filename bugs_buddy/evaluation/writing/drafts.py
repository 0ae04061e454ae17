"""Keeps each bug that a model has written until it is in the pack or dropped, so that an interruption loses none."""

from __future__ import annotations

from pathlib import Path

from pydantic import BaseModel, ValidationError

from bugs_buddy.core.atomic import write_atomically
from bugs_buddy.core.errors import PackError
from bugs_buddy.factory.naming import short_hash
from bugs_buddy.packs.format import drafts_folder
from bugs_buddy.packs.written import WrittenBug


class Pending(BaseModel):
    bug: WrittenBug
    recipe: str
    writer: str
    scores: dict[str, list[float]] = {}
    """Those so far, by solver."""


class Drafts:
    def __init__(self, pack: Path, run: str) -> None:
        self._folder, self._prefix = drafts_folder(pack), short_hash(10, run)

    def all(self) -> list[Pending]:
        return [_read(file) for file in sorted(self._folder.glob(f"{self._prefix}-*.json"))]

    def save(self, pending: Pending) -> None:
        write_atomically(self._file(pending), pending.model_dump_json().encode())

    def remove(self, pending: Pending) -> None:
        self._file(pending).unlink(missing_ok=True)
        if self._folder.is_dir() and not any(self._folder.iterdir()):
            self._folder.rmdir()

    def _file(self, pending: Pending) -> Path:
        return self._folder / f"{self._prefix}-{pending.bug.id}.json"


def _read(file: Path) -> Pending:
    try:
        return Pending.model_validate_json(file.read_bytes())
    except ValidationError:
        raise PackError(f"The draft {file} is damaged. Delete it, and run the command again.") from None
