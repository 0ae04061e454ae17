"""Runs investigations on a project on disk, so that other processes can watch and halt them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from pydantic import ValidationError

from bugs_buddy.buggy.project.history import POLL_SECONDS
from bugs_buddy.buggy.project.open_project import OpenProject, PathLike
from bugs_buddy.core.errors import BadInputError, BugsBuddyError, explain
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import call_graph
from bugs_buddy.proof.pipeline import Investigation
from bugs_buddy.proof.report import Report
from bugs_buddy.proof.specification import Specification
from bugs_buddy.proof.trace.investigation import WitnessInvestigation

OnProgress = Callable[[Report], object]
AnyInvestigation = Investigation | WitnessInvestigation
T = TypeVar("T", bound=AnyInvestigation)


def parse_specification(specification: Mapping[str, Any] | Specification | None) -> Specification:
    try:
        return Specification.model_validate(specification or {})
    except ValidationError as error:
        raise BadInputError(explain(error, "part of the specification")) from None


class Investigations:
    def __init__(self, project: OpenProject) -> None:
        self._project = project
        self._running: set[asyncio.Task[object]] = set()

    async def close(self) -> None:
        """Halts the investigations that are still running."""
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    @contextmanager
    def begun(self, make: Callable[[OnProgress], T], on_progress: OnProgress) -> Iterator[T]:
        """Makes an investigation, and gives it an id. Its report is saved at each stage, and however it ends."""
        history = self._project.history

        def on_stage(report: Report) -> None:
            history.store.save(report)
            on_progress(report)

        investigation = make(on_stage)
        report = investigation.report
        report.notes += self._project.warnings
        with history.running(report):
            on_progress(report)
            try:
                yield investigation
            except BugsBuddyError as error:
                report.notes.append(str(error))
                raise

    async def prepare(
        self, function_id: str | None, file_path: PathLike | None, specification: Specification, witness: str | None
    ) -> tuple[Workspace, Callable[[OnProgress], AnyInvestigation]]:
        """Reads the project, and returns it with what `begun` needs to investigate a witness, or else a function."""
        project = self._project
        if witness is None and function_id:
            runner, workspace, function = await project.runnable(function_id, file_path)
            return workspace, partial(Investigation, runner, workspace, function, specification)
        if witness is None:
            raise BadInputError("Give a witness, which is a script that fails or a failing test's id, or a function.")
        if specification != Specification():
            raise BadInputError("Conditions are for a search with no witness. Write them in the witness as `assert`s.")
        name, path = project.named(function_id or "", file_path)
        if path and is_script(path):
            raise BadInputError(f"Only Python can be traced. For {path}, leave out the witness and name a function.")
        runner, workspace = await project.runner(""), await project.workspace_to_run(path)
        watched = await asyncio.to_thread(call_graph(workspace).find_one, name, path) if name else None
        return workspace, partial(WitnessInvestigation, runner, workspace, witness, watched)

    async def run(self, investigation: AnyInvestigation, *, proof_only: bool = False) -> None:
        """Raises BadInputError for a witness that neither passes nor shows anything about the project."""
        report = investigation.report
        await self.until_halted(report, investigation.run(proof_only=proof_only))
        is_empty = report.status == "unconfirmed" and not report.trace
        if is_empty and isinstance(investigation, WitnessInvestigation) and not investigation.has_passed:
            raise BadInputError(report.notes.pop())

    async def until_halted(self, report: Report, work: Coroutine[Any, Any, object]) -> None:
        store, task = self._project.history.store, asyncio.create_task(work)
        self._running.add(task)
        try:
            while not (await asyncio.wait([task], timeout=POLL_SECONDS))[0]:
                if await asyncio.to_thread(store.is_halt_asked, report.id):
                    task.cancel()
        finally:
            task.cancel()
            self._running.discard(task)
        if not task.cancelled():
            task.result()
