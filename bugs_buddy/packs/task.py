"""Builds a task's served files, reference and hidden checks from what a pack stores."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from cachetools import LRUCache

from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.core.edits import apply_edits
from bugs_buddy.core.models import BugReport
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.python.units import Unit, differing
from bugs_buddy.packs.cutting_tests import with_all_cuts, with_cuts
from bugs_buddy.packs.format import Cuts, HiddenChecks, Report, ServedTests, Summary, TaskRecord

_MOST_ORIGINS_KEPT = 32
_BYTES_A_FILE, _BYTES_A_FAULT = 50_000, 500_000


@dataclass(frozen=True)
class Codebase:
    """A project's healthy files and recorded tests, which all of its tasks share."""

    name: str
    healthy: Workspace
    scripts: list[Script]
    test_subsets: list[Cuts] = field(default_factory=list)
    source: str = ""
    _cut_files: dict[tuple[int | None, str, str], File] = field(default_factory=dict, init=False, compare=False)
    """The cut test files, which tasks with the same test subset share."""
    _origins: LRUCache[frozenset[str], Workspace] = field(
        default_factory=lambda: LRUCache(_MOST_ORIGINS_KEPT), init=False, compare=False
    )
    """For each set of test files that are cut to nothing, the healthy files without them. Tasks share these too."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr((self.healthy.digest, self.healthy.layout, self.scripts)).encode()).hexdigest()

    @cached_property
    def size(self) -> int:
        """About how many bytes it may come to hold. It reads no file, since a large codebase's are read on demand."""
        return _BYTES_A_FILE * len(self.healthy.files) + sum(100 + len(step) for each in self.scripts for step in each)

    def with_tests(self, workspace: Workspace, tests: ServedTests) -> Workspace:
        """Returns the workspace with only these of its tests."""
        return with_all_cuts(self.with_test_subset(workspace, tests.subset), tests.cuts)

    def with_test_subset(self, workspace: Workspace, subset: int | None) -> Workspace:
        """Returns the workspace with only one subset of its tests. A file that is cut to nothing is left out."""
        cut = {}
        for path, cuts in self.test_subsets[subset].items() if subset is not None else ():
            if (key := (subset, path, workspace.files[path].digest)) not in self._cut_files:
                self._cut_files[key] = with_cuts(workspace, path, cuts)
            cut[path] = self._cut_files[key]
        edited = workspace.with_files(cut)
        if not (emptied := frozenset(path for path, file in cut.items() if not file.text)):
            return edited
        if edited.origin is not self.healthy.origin:
            return edited.with_files(dict.fromkeys(emptied))
        if not (origin := self._origins.get(emptied)):
            origin = self._origins[emptied] = edited.origin.with_files(dict.fromkeys(emptied))
        return origin.with_files({path: file for path, file in edited.changes.items() if path not in emptied})


def reference_for(served: Workspace, healthy: Workspace) -> Workspace:
    """Returns the served files with the source fixed. What the bug did to tests or documents stays."""
    paths = healthy.changed_since(served) if served.origin is healthy.origin else healthy.files
    others = (path for path in paths if served.files.get(path) is not healthy.files[path])
    return served.with_files({path: healthy.files[path] for path in filter(healthy.layout.is_source, others)})


class Task:
    """A codebase with a fault in it, and all that is needed to serve it and to grade a fix.

    Attributes:
        served: The files that an agent is given.
        reference: The same files with the fault fixed.
        bug_report: The report, as an agent is given it.
    """

    is_hunt = False

    def __init__(self, summary: Summary, record: TaskRecord, codebase: Codebase, checks: HiddenChecks) -> None:
        self.summary, self.record, self.codebase, self.checks = summary, record, codebase, checks
        self.served = codebase.with_tests(
            apply_edits(codebase.healthy, record.bug), ServedTests(record.edition, record.cuts)
        )
        self.reference = reference_for(self.served, codebase.healthy)
        self.set_report(record.report)

    def set_report(self, report: Report) -> None:
        """Replaces the report. Call it only while the task is being made, before its digest is taken."""
        self.record, summary = self.record.model_copy(update={"report": report}), self.summary
        self.bug_report = BugReport(**report.model_dump(), task_id=summary.id, difficulty=summary.difficulty)

    @property
    def members(self) -> list[Task]:
        """The stored tasks whose faults the served files have. Only a hunt has more than one."""
        return [self]

    @property
    def size(self) -> int:
        """About how many bytes it may come to hold with its grader. It counts a share of the codebase that it pins."""
        return _BYTES_A_FAULT * len(self.members) + self.codebase.size // 8

    @cached_property
    def units(self) -> list[Unit]:
        """The functions, constants and so on that are faulty. The first use parses files."""
        return differing(self.reference, self.served)

    @cached_property
    def digest(self) -> str:
        """A hash of all that an episode's results depend on. Who signed the task makes no difference."""
        record = self.record.model_dump_json(exclude={"certificate"})
        parts = self.bug_report, record, self.served.digest, self.codebase.digest
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def all_check_scripts(self) -> list[Script]:
        """Returns every fault's hidden checks. Those that call the faulty function itself come last."""
        public, direct = [], []
        for member in self.members:
            scripts = self.codebase.scripts + member.checks.scripts
            public += [check.steps(scripts) for check in member.checks.public]
            direct += [check.steps(scripts) for check in member.checks.direct]
        return self._as_served(public + direct)

    def recorded_scripts(self) -> list[Script]:
        """Returns what the project's tests do to the library."""
        return self._as_served(self.codebase.scripts)

    @cached_property
    def all_tests(self) -> dict[str, File]:
        """The project's own version of each test file that is served cut, changed or not at all."""
        healthy, served = self.codebase.healthy, self.served
        paths = [
            path for path in healthy.changed_since(served) if path in healthy.files and healthy.layout.is_test(path)
        ]
        files = {path: healthy.files[path] for path in paths}
        for path, file in files.items():
            if file.text and (text := self.with_served_names(file.text)) != file.text:
                files[path] = file.rewritten(text)
        return files

    def with_served_names(self, code: str) -> str:
        """Rewrites code that was written for the pack's codebase, to use the names that the served files have."""
        return code

    def _as_served(self, scripts: Iterable[Script]) -> list[Script]:
        return [[*map(self.with_served_names, script)] for script in scripts]
