"""Imports a file's rows into a pack, a repository at a time. A row that fails costs only itself."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import logging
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
from bugs_buddy.factory.adding import codebase_for
from bugs_buddy.factory.bug_sources.imported import checked_out, fault_of, healthy_commit, proved_task
from bugs_buddy.factory.importing.fixes import located_task
from bugs_buddy.factory.importing.repositories import opened, source_named
from bugs_buddy.factory.importing.rows import PatchKind, Row, Skipped, read_rows
from bugs_buddy.factory.naming import project_of, split_for
from bugs_buddy.factory.projects.fetching import Source, fetched
from bugs_buddy.factory.projects.preparing import usable_project
from bugs_buddy.factory.steps.proving import CachingRunner
from bugs_buddy.factory.validation import Bench, open_bench
from bugs_buddy.packs.format import TaskRecord, task_file
from bugs_buddy.packs.writing import NewTask, add_to_pack, existing_pack
from bugs_buddy.proof.certificate import SigningKey

log = logging.getLogger("bugs_buddy")
Rows = dict[int, Row]
"""By line."""
_SECONDS_BETWEEN_WRITES = 2


@dataclass(frozen=True)
class ImportRequest:
    file: Path
    out: Path
    sandbox: SandboxLevel
    kind: PatchKind | None = None
    split: Split | None = None
    tests: Sequence[str] = ()


class Import:
    def __init__(self, order: ImportRequest, say: Callable[[str], object]) -> None:
        self._order, self._say = order, say
        self.added = Counter[str]()
        """By origin."""
        self.skipped: dict[int, Skipped] = {}
        self._waiting: Rows = {}
        self._unwritten: list[NewTask] = []
        self._written_at, self._public_key = time.monotonic(), ""
        self._held = contextlib.ExitStack()

    async def run(self) -> None:
        groups: dict[tuple[str, PatchKind, bool], Rows] = defaultdict(dict)
        for line, row in self._new_rows():
            source = source_named(row.repo, self._order.file.parent)
            row = self._waiting[line] = replace(row, repo=source)
            groups[source, row.kind, bool(row.commit)][line] = row
        with self._held:
            self._held.callback(self._write)
            for (source, kind, has_commits), rows in groups.items():
                with self._skipping(rows, "cannot_fetch"), contextlib.ExitStack() as stack:
                    if kind == "fix":
                        await self._import_fixes(source, rows, stack)
                    elif has_commits:
                        await self._import_bugs_at_commits(source, rows, stack)
                    else:
                        await self._import_bugs(await asyncio.to_thread(stack.enter_context, fetched(source)), rows)

    def _new_rows(self) -> Iterator[tuple[int, Row]]:
        pack = existing_pack(self._order.out)
        stored, seen = {each.id.lower(): each.id for each in pack.index.tasks} if pack else {}, dict[str, str]()
        for line, row in read_rows(self._order.file, self._order.kind):
            if isinstance(row, Skipped):
                self._skip(line, row)
                continue
            if not row.given_id:  # Its id is from the project's name, which `.` does not tell.
                row = replace(row, repo=source_named(row.repo, self._order.file.parent))
            if (name := row.id.lower()) in stored and name not in seen:
                seen[name] = _fingerprint_of(task_file(self._order.out, stored[name]))
            if name not in seen:
                seen[name] = row.fingerprint
                yield line, row
            elif seen[name] == row.fingerprint:
                self.skipped[line] = Skipped("duplicate", f"The pack or an earlier line has {row.id} already.")
            else:
                self._skip(line, Skipped("id_taken", f"Another task is named {row.id}. Give another `instance_id`."))

    async def _import_fixes(self, source: str, rows: Rows, stack: contextlib.ExitStack) -> None:
        project = next(iter(rows.values())).project
        split = self._split_for(project)
        with contextlib.suppress(Skipped):  # So that a trainer does not take up a benchmark unasked.
            split = self._split_for(project, "test")
        repository = await asyncio.to_thread(stack.enter_context, opened(source))
        for line, row in rows.items():
            with self._skipping({line: row}, "cannot_fetch"):
                task = await asyncio.to_thread(located_task, repository, row, split)
            if line in self._waiting:
                self._add(line, task)

    async def _import_bugs_at_commits(self, source: str, rows: Rows, stack: contextlib.ExitStack) -> None:
        repository = await asyncio.to_thread(stack.enter_context, opened(source))
        by_commit: dict[str, Rows] = defaultdict(dict)
        for line, row in rows.items():
            with self._skipping({line: row}, "cannot_fetch"):
                by_commit[await asyncio.to_thread(healthy_commit, repository, row)][line] = row
        for commit, some in by_commit.items():
            name = next(iter(some.values())).project
            with self._skipping(some, "cannot_fetch"), checked_out(repository, commit, name) as project:
                await self._import_bugs(project, some)

    async def _import_bugs(self, source: Source, rows: Rows) -> None:
        order = self._order
        leave_out = [order.out, order.file]  # The file would tell an agent every answer.
        with self._skipping(rows, "does_not_run"):
            self._split_for(source.name)
            as_read = await asyncio.to_thread(read_project, source.folder, leave_out, order.tests)
            for line, row in rows.items():  # Before the tests are run.
                with self._skipping({line: row}, "not_a_bug"):
                    await asyncio.to_thread(fault_of, as_read, row)
            if not (lines := [line for line in rows if line in self._waiting]):
                return
            self._say(f"{source.name}: running the tests")
            healthy = await usable_project(self._bench, source, order.tests, leave_out)
            codebase = await codebase_for(self._bench, existing_pack(order.out), source.name, healthy, source.origin)
            split, key = self._split_for(project_of(codebase.name)), SigningKey.of_user()
            bench = Bench(CachingRunner(self._bench.sandbox, healthy), self._bench.rehashed)
            self._public_key = key.public

            async def prove(line: int) -> NewTask | None:
                with self._skipping({line: rows[line]}, "not_proved"):
                    return await proved_task(bench, codebase, rows[line], split, key)
                return None

            await in_turns(prove, lines, lambda line, task: self._add(line, task) if task else None)

    @functools.cached_property
    def _bench(self) -> Bench:
        """Location-only rows need no sandbox."""
        return self._held.enter_context(open_bench(self._order.sandbox))

    def _split_for(self, project: str, otherwise: Split | None = None) -> Split:
        self._write()
        try:
            return split_for(existing_pack(self._order.out), project, self._order.split or otherwise)
        except BadInputError as error:
            raise Skipped("other_split", str(error)) from None

    @contextlib.contextmanager
    def _skipping(self, rows: Rows, reason: str) -> Iterator[None]:
        """An error skips those of the rows that are not yet settled. `reason` is for one that gives none."""
        try:
            yield
        except BadInputError as error:
            fault = error if isinstance(error, Skipped) else Skipped(reason, str(error))
        except (BugsBuddyError, OSError):
            raise
        except Exception as error:  # One odd row must not cost an import that takes hours.
            log.exception("A fault in Bugs Buddy, on line %d.", min(rows))
            fault = Skipped("internal_error", f"Bugs Buddy itself failed, with {error!r}.")
        else:
            return
        for line in rows:
            if self._waiting.pop(line, None):
                self._skip(line, fault)

    def _skip(self, line: int, fault: Skipped) -> None:
        self.skipped[line] = fault.with_traceback(None)
        self._say(f"Skipped line {line}: {fault}")

    def _add(self, line: int, task: NewTask) -> None:
        record = task.record.model_copy(update={"row": self._waiting.pop(line).fingerprint})
        self._unwritten.append(task._replace(record=record))
        self._say(f"Made {task.summary.id}")
        if time.monotonic() - self._written_at > _SECONDS_BETWEEN_WRITES:
            self._write()

    def _write(self) -> None:
        tasks, self._unwritten = self._unwritten, []
        if tasks:
            try:
                add_to_pack(self._order.out, tasks, self._public_key)
            except BadInputError as error:  # It is no row's fault.
                raise BugsBuddyError(str(error)) from None
            self.added.update(each.summary.origin for each in tasks)
        self._written_at = time.monotonic()


def _fingerprint_of(file: Path) -> str:
    try:
        return TaskRecord.model_validate_json(file.read_bytes()).row
    except (OSError, ValueError):  # `tasks verify` is what reports damage.
        return ""
