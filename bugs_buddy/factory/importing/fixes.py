"""Makes location-only tasks from a repository's real fixes. Nothing of the repository is run."""

from __future__ import annotations

from bugs_buddy.core.layout import Layout
from bugs_buddy.core.models import Split
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.bug_sources.diff import parse_report
from bugs_buddy.factory.importing.places import places_of
from bugs_buddy.factory.importing.repositories import Repository
from bugs_buddy.factory.importing.rows import Row
from bugs_buddy.factory.naming import codebase_name
from bugs_buddy.packs.format import UNPROVED, UNSIGNED, HiddenChecks, Summary, TaskRecord
from bugs_buddy.packs.task import Codebase
from bugs_buddy.packs.writing import NewTask

_NO_CHECKS = HiddenChecks(scripts=[], public=[], direct=[])


def code_at(repository: Repository, commit: str) -> Workspace:
    files = repository.files(repository.commit(commit))
    roots = [root for root in ("src", "lib") if f"{root}/__init__.py" not in files]
    return Workspace(files, Layout(import_roots=(".", *roots)))


def located_task(repository: Repository, row: Row, split: Split) -> NewTask:
    """Makes the task without the pipeline, since it has nothing to prove. The patch is not kept. It blocks."""
    commit = repository.commit(row.commit)
    served = code_at(repository, commit)
    record = TaskRecord(
        report=parse_report(row.report),
        bug=[],
        witness="",
        certificate=UNSIGNED,
        places=places_of(served, row.patch),
    )
    name = codebase_name(row.project, served, commit)
    summary = Summary(id=row.id, difficulty=row.difficulty or "medium", split=split, codebase=name, origin=UNPROVED)
    return NewTask(summary, record, _NO_CHECKS, Codebase(name, served, [], [], f"git:{row.project}@{commit}"))
