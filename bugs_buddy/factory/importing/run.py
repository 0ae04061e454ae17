"""Runs `tasks import`, one repository at a time. A row that fails is skipped, and the rest go on."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bugs_buddy.core.concurrency import in_turns
from bugs_buddy.core.config import SandboxLevel
from bugs_buddy.core.errors import BadInputError, BugsBuddyError
from bugs_buddy.core.models import Split
from bugs_buddy.core.project_folder import read_project
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.bug_sources.imported import fault_of, imported_candidate
from bugs_buddy.factory.importing.fixes import code_at, located_task
from bugs_buddy.factory.importing.repositories import checked_out, healthy_commit, opened, source_named
from bugs_buddy.factory.importing.rows import PatchKind, Row, read_rows
from bugs_buddy.factory.naming import project_of
from bugs_buddy.factory.pipeline import Pipeline
from bugs_buddy.factory.projects.fetching import FetchedProject, fetched
from bugs_buddy.factory.projects.preparing import usable_project
from bugs_buddy.factory.projects.recording import codebase_for
from bugs_buddy.factory.rejection import Rejected, catching_rejection, rejected_as
from bugs_buddy.factory.sandboxes import Sandboxes, open_sandboxes
from bugs_buddy.factory.splits import split_for
from bugs_buddy.packs.format import TaskRecord, task_file
from bugs_buddy.packs.writing import NewTask, add_to_pack, existing_pack
from bugs_buddy.proof.certificate import SigningKey

Rows = dict[int, Row]
"""Rows by their line in the file."""
_SECONDS_BETWEEN_WRITES = 2
_EXPLANATIONS = {
    "equivalent": "No input that was tried tells the buggy code from the healthy.",
    "not_seen_from_outside": "No public call that was tried shows the bug.",
    "no_short_example": "No script that shows the bug is short enough for a report.",
    "weak_checks": "The hidden checks that could be made are too weak to judge a fix.",
    "hangs": "The buggy code does not finish.",
    "varies": "The library's results vary between runs.",
    "breaks_imports": "The bug stops the tests from being collected.",
}


@dataclass(frozen=True)
class ImportRequest:
    file: Path
    out: Path
    sandbox: SandboxLevel
    kind: PatchKind | None = None
    split: Split | None = None
    tests: Sequence[str] = ()
    with_packages: Sequence[str] = ()


class Import:
    """One run of the command. Afterwards, `added` and `skipped` say what became of the rows."""

    def __init__(self, request: ImportRequest, on_message: Callable[[str], object]) -> None:
        self._request, self._on_message = request, on_message
        self.added = Counter[str]()
        """How many tasks were written, by origin."""
        self.skipped: dict[int, Rejected] = {}
        self._waiting: Rows = {}
        self._unwritten: list[NewTask] = []
        self._written_at, self._public_key = time.monotonic(), ""
        self._resources = contextlib.ExitStack()

    async def run(self) -> None:
        groups: dict[tuple[str, PatchKind, bool], Rows] = defaultdict(dict)
        for line, row in self._new_rows():
            source = source_named(row.repo, self._request.file.parent)
            row = self._waiting[line] = replace(row, repo=source)
            groups[source, row.kind, bool(row.commit)][line] = row
        with self._resources:
            self._resources.callback(self._write)
            for (source, kind, has_commits), rows in groups.items():
                with self._skipping(rows, "cannot_fetch"), contextlib.ExitStack() as stack:
                    if kind == "fix":
                        await self._import_fixes(source, rows, stack)
                    elif has_commits:
                        await self._import_bugs_at_commits(source, rows, stack)
                    else:
                        await self._import_bugs(await asyncio.to_thread(stack.enter_context, fetched(source)), rows)

    def _new_rows(self) -> Iterator[tuple[int, Row]]:
        """Yields the rows that are valid, and that neither the pack nor an earlier line has."""
        pack = existing_pack(self._request.out)
        stored, seen = {each.id.lower(): each.id for each in pack.index.tasks} if pack else {}, dict[str, str]()
        for line, row in read_rows(self._request.file, self._request.kind):
            if isinstance(row, Rejected):
                self._skip(line, row)
                continue
            if not row.given_id:  # Its id is made from the project's name, which a path such as `.` lacks.
                row = replace(row, repo=source_named(row.repo, self._request.file.parent))
            if (name := row.id.lower()) in stored and name not in seen:
                seen[name] = _fingerprint_of(task_file(self._request.out, stored[name]))
            if name not in seen:
                seen[name] = row.fingerprint
                yield line, row
            elif seen[name] == row.fingerprint:
                self.skipped[line] = Rejected("duplicate", f"The pack or an earlier line has {row.id} already.")
            else:
                self._skip(line, Rejected("id_taken", f"Another task is named {row.id}. Give another `instance_id`."))

    async def _import_fixes(self, source: str, rows: Rows, stack: contextlib.ExitStack) -> None:
        project = next(iter(rows.values())).project
        self._split_for(project)  # This refuses a wrong split before the download.
        split: Split | None = None
        repository = await asyncio.to_thread(stack.enter_context, opened(source))
        for line, row in rows.items():
            with self._skipping({line: row}, "cannot_fetch"):
                if not split:  # It is `test` by default, so that a trainer does not take up a benchmark unasked.
                    code = await asyncio.to_thread(code_at, repository, row.commit)
                    split = self._split_for(project, code, "test")
                task = await asyncio.to_thread(located_task, repository, row, split)
            if line in self._waiting:
                self._add(line, task)

    async def _import_bugs_at_commits(self, source: str, rows: Rows, stack: contextlib.ExitStack) -> None:
        repository = await asyncio.to_thread(stack.enter_context, opened(source))
        by_commit: dict[str, Rows] = defaultdict(dict)
        for line, row in rows.items():
            with self._skipping({line: row}, "cannot_fetch"):
                by_commit[await asyncio.to_thread(healthy_commit, repository, row)][line] = row
        for commit, at_commit in by_commit.items():
            name = next(iter(at_commit.values())).project
            with self._skipping(at_commit, "cannot_fetch"), checked_out(repository, commit, name) as project:
                await self._import_bugs(project, at_commit)

    async def _import_bugs(self, source: FetchedProject, rows: Rows) -> None:
        request = self._request
        leave_out = [request.out, request.file]  # The file would tell an agent every answer.
        with self._skipping(rows, "does_not_run"):
            self._split_for(source.name)
            as_read = await asyncio.to_thread(read_project, source.folder, leave_out, request.tests)
            for line, row in rows.items():  # A bad patch is found before the tests are run.
                with self._skipping({line: row}, "not_a_bug"):
                    await asyncio.to_thread(fault_of, as_read, row)
            if not (lines := [line for line in rows if line in self._waiting]):
                return
            self._on_message(f"{source.name}: running the tests")
            prepared = await usable_project(self._sandboxes, source, request.tests, leave_out, request.with_packages)
            self._on_message(f"{source.name}: {prepared.tests.describe()}")
            healthy = prepared.workspace
            codebase = await codebase_for(
                self._sandboxes.main, existing_pack(request.out), source.name, healthy, source.origin
            )
            split, key = self._split_for(project_of(codebase.name), codebase.healthy), SigningKey.for_signing()
            pipeline = Pipeline(self._sandboxes.caching(healthy), codebase, split, key)
            self._public_key = key.public

            async def prove(line: int) -> NewTask | None:
                with self._skipping({line: rows[line]}, "not_proved"):
                    return await _proved_task(pipeline, rows[line])
                return None

            await in_turns(prove, lines, lambda line, task: self._add(line, task) if task else None)

    @functools.cached_property
    def _sandboxes(self) -> Sandboxes:
        """They start on first use, since location-only rows need no sandbox."""
        return self._resources.enter_context(open_sandboxes(self._request.sandbox))

    def _split_for(self, project: str, code: Workspace | None = None, otherwise: Split = "train") -> Split:
        self._write()
        with rejected_as("other_split"):
            return split_for(existing_pack(self._request.out), project, self._request.split, code, otherwise)

    @contextlib.contextmanager
    def _skipping(self, rows: Rows, reason: str) -> Iterator[None]:
        """On an error, skips those of the rows that are still waiting. `reason` is for an error that has none."""

        def skip_waiting(problem: Rejected) -> None:
            for line in rows:
                if self._waiting.pop(line, None):
                    self._skip(line, problem)

        with catching_rejection(f"line {min(rows)}", skip_waiting), rejected_as(reason):
            yield

    def _skip(self, line: int, problem: Rejected) -> None:
        self.skipped[line] = Rejected(problem.reason, str(problem))  # A copy, so that its frames can be freed.
        self._on_message(f"Skipped line {line}: {problem}")

    def _add(self, line: int, task: NewTask) -> None:
        record = task.record.model_copy(update={"row": self._waiting.pop(line).fingerprint})
        self._unwritten.append(task._replace(record=record))
        self._on_message(f"Made {task.summary.id}")
        if time.monotonic() - self._written_at > _SECONDS_BETWEEN_WRITES:
            self._write()

    def _write(self) -> None:
        tasks, self._unwritten = self._unwritten, []
        if tasks:
            try:
                add_to_pack(self._request.out, tasks, self._public_key)
            except BadInputError as error:  # No row is to blame, so the import ends.
                raise BugsBuddyError(str(error)) from None
            self.added.update(each.summary.origin for each in tasks)
        self._written_at = time.monotonic()


async def _proved_task(pipeline: Pipeline, row: Row) -> NewTask:
    candidate = await asyncio.to_thread(imported_candidate, pipeline.codebase.healthy, row)
    try:
        task = await pipeline.make_task(candidate)
    except Rejected as error:
        raise _for_a_row(error) from None
    return NewTask(task.summary, task.record, task.checks, task.codebase)


def _for_a_row(error: Rejected) -> Rejected:
    """An import explains each rejection, and counts them under fewer reasons than a build does."""
    if str(error) and error.reason == "varies":
        return error
    if message := str(error):
        return Rejected("uncomparable" if error.is_uncomparable else "not_proved", message)
    message = _EXPLANATIONS.get(error.reason, "No example of the bug was found.")
    if error.reason != "varies":
        message += " A `witness` in the row may prove it."
    return Rejected(error.reason, message)


def _fingerprint_of(file: Path) -> str:
    try:
        return TaskRecord.model_validate_json(file.read_bytes()).row
    except (OSError, ValueError):  # `tasks verify` is what reports damage.
        return ""
