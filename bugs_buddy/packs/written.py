"""A written bug as plain data, which any server that has its codebase can play."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from bugs_buddy.core.edits import Edit
from bugs_buddy.core.errors import BadInputError, explain, other_format, quoted
from bugs_buddy.core.models import Difficulty, Split
from bugs_buddy.packs.format import FORMAT, UNSIGNED, WRITTEN, Cuts, HiddenChecks, Name, Report, Summary, TaskRecord
from bugs_buddy.packs.task import Codebase, Task

_CURE = "Give it exactly as the writer's last observation had it."


class WrittenBug(BaseModel):
    """It holds the answer, so it is for whoever runs the episodes, and never for a solver."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1]
    id: Name
    difficulty: Difficulty
    codebase: Name
    codebase_sha256: str
    report: Report
    edits: list[Edit]
    witness: str
    edition: int | None
    cuts: Cuts
    checks: HiddenChecks
    sha256: str
    """The hash of the rest. It shows that nothing was changed on the way, but not who proved it."""

    @classmethod
    def of(cls, task: Task) -> Self:
        record = task.record
        unsealed = cls(
            format=FORMAT,
            id=task.summary.id,
            difficulty=task.summary.difficulty,
            codebase=task.codebase.name,
            codebase_sha256=_hash_of(task.codebase),
            report=record.report,
            edits=record.bug,
            witness=record.witness,
            edition=record.edition,
            cuts=record.cuts,
            checks=task.checks,
            sha256="",
        )
        return unsealed.model_copy(update={"sha256": unsealed._hash()})

    @classmethod
    def read(cls, data: Mapping[str, Any]) -> Self:
        """Raises `BadInputError` unless the data is as `of` made it."""
        if data.get("format", FORMAT) != FORMAT:
            raise BadInputError(f"{other_format('The `bug`', data['format'], FORMAT)} Or else it was altered.")
        try:
            bug = cls.model_validate(data)
        except ValidationError as error:
            raise BadInputError(f"The `bug` was altered, or is not one. {explain(error, 'field')} {_CURE}") from None
        if bug.sha256 != bug._hash():
            raise BadInputError(f"The `bug` {quoted(bug.id)} was altered: it does not match its hash. {_CURE}")
        return bug

    def task(self, codebase: Codebase, split: Split) -> Task:
        """Returns the bug as a task, whose certificate is unsigned."""
        if self.codebase_sha256 != _hash_of(codebase):
            raise BadInputError(
                f"The `bug` {quoted(self.id)} belongs to another version of the codebase {self.codebase!r}. Play it on "
                "a server that has the writer's pack."
            )
        summary = Summary(id=self.id, difficulty=self.difficulty, split=split, codebase=codebase.name, origin=WRITTEN)
        record = TaskRecord(
            report=self.report,
            bug=self.edits,
            edition=self.edition,
            cuts=self.cuts,
            witness=self.witness,
            certificate=UNSIGNED,
            checks=self.sha256,  # So that the task's digest covers its checks.
        )
        try:
            task = Task(summary, record, codebase, self.checks)
            task.all_check_scripts()
            if task.units:
                return task
        except (BadInputError, LookupError):
            pass
        raise BadInputError(f"The `bug` {quoted(self.id)} was altered: it does not fit its codebase. {_CURE}")

    def _hash(self) -> str:
        return _digest(self.model_dump(mode="json", exclude={"sha256"}))


def _hash_of(codebase: Codebase) -> str:
    """Covers all that a bug refers to by position."""
    return _digest([codebase.healthy.digest, codebase.scripts, codebase.test_subsets])


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()
