"""Runs investigations on a project on disk, so that other processes can watch and halt them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from bugs_buddy.buggy.project.history import POLL_SECONDS
from bugs_buddy.buggy.project.open_project import OpenProject
from bugs_buddy.core.errors import BadInputError, BugsBuddyError, explain
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol
from bugs_buddy.proof.pipeline import Investigation
from bugs_buddy.proof.report import Report
from bugs_buddy.proof.runner import InvestigationRunner
from bugs_buddy.proof.specification import Specification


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
    def begun(
        self,
        runner: InvestigationRunner,
        workspace: Workspace,
        function: Symbol,
        specification: Specification,
        on_progress: Callable[[Report], object],
    ) -> Iterator[Investigation]:
        """Creates an investigation with an id. Its report is saved at each stage, and however it ends."""
        history = self._project.history

        def on_stage(report: Report) -> None:
            history.store.save(report)
            on_progress(report)

        investigation = Investigation(runner, workspace, function, specification, on_stage)
        report = investigation.report
        report.notes += self._project.warnings
        with history.running(report):
            on_progress(report)
            try:
                yield investigation
            except BugsBuddyError as error:
                report.notes.append(str(error))
                raise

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
