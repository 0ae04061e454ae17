"""A task, ready to be served and graded."""

from __future__ import annotations

from dataclasses import dataclass

from bugs_buddy.edits import apply_edits
from bugs_buddy.models import BugReport
from bugs_buddy.packs.format import Script, Summary, TaskRecord
from bugs_buddy.workspace import Workspace


@dataclass(frozen=True)
class Codebase:
    name: str
    healthy: Workspace
    scripts: list[Script]


def reference_for(served: Workspace, healthy: Workspace) -> Workspace:
    """The served files with the source mended. What the bug did to tests or documents stays."""
    return served.with_files({path: file for path, file in healthy.files.items() if healthy.layout.is_source(path)})


class Task:
    def __init__(self, summary: Summary, record: TaskRecord, codebase: Codebase) -> None:
        self.summary, self.record, self.codebase = summary, record, codebase
        self.served = apply_edits(codebase.healthy, record.bug)
        self.reference = reference_for(self.served, codebase.healthy)
        self.bug_report = BugReport(**record.report.model_dump(), task_id=summary.id, difficulty=summary.difficulty)

    def check_scripts(self, *, direct: bool) -> list[Script]:
        checks = self.record.checks
        scripts = self.codebase.scripts + checks.scripts
        return [check.steps(scripts) for check in (checks.direct if direct else checks.public)]
