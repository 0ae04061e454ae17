"""Runs tools for all of a host's episodes. Calls that run code are answered from a cache, or else queued."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from contextvars import ContextVar

from bugs_buddy.checks.pytest_modules import is_pytest_module
from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import BadInputError, BugsBuddyError, CapacityError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.grader import Grader
from bugs_buddy.env.submit import EpisodeContext, SubmitRootCause
from bugs_buddy.env.tools.base import Tool, ToolResult
from bugs_buddy.env.tools.context import Context
from bugs_buddy.env.tools.run_tests import RunTests
from bugs_buddy.env.writing.assignment import Assignment
from bugs_buddy.env.writing.submit_bug import SubmitBug, WritingContext
from bugs_buddy.packs.hunt import SECTION
from bugs_buddy.packs.task import Task
from bugs_buddy.proof.certificate import SigningKey
from bugs_buddy.proof.example import Example
from bugs_buddy.sandbox import Sandbox
from bugs_buddy.sandbox.cache import ResultCache
from bugs_buddy.shell import Disk, Shell

log = logging.getLogger("bugs_buddy")
_TOO_DEEP = "The code nests too deeply for this tool, as a very long chain of `elif`s or operators does. Simplify it."
_UNUSUAL = (
    "This tool cannot handle the files as they are, or these arguments. Undo any unusual edit, such as a huge number "
    "or another encoding, or use another tool."
)
_is_admitted = ContextVar("is_admitted", default=False)
"""True for a submission that began while the queue had room, so that it is not refused halfway."""


class Dispatcher:
    def __init__(self, sandbox: Sandbox, settings: Settings) -> None:
        self.cache = ResultCache(settings.cache_mb, self._slot)
        self.shell = Shell(sandbox, self.cache)
        self.queued = 0
        """How many steps are running code or waiting to. A submission's witness and fix count one each."""
        self._sandbox, self._most_queued = sandbox, settings.max_queued
        self._key = SigningKey()  # What an episode certifies is not kept, so it needs no lasting key.
        # A step makes many runs. If every step were let in, their runs would interleave and all would finish late.
        self._slots = asyncio.Semaphore(sandbox.most_at_once)

    async def run(
        self, tool: Tool, workspace: Workspace, disk: Disk, grader: Grader | Assignment, proof_only: bool
    ) -> ToolResult:
        """Runs a tool, and turns any failure that the agent may have caused into BadInputError.

        A server error would void the rollout, and let the agent escape a bad grade. Its files and arguments reach many
        parsers, and its code can forge what a run reports, so the possible failures cannot be listed.
        """
        try:
            return await self._run(tool, workspace, disk, grader, proof_only)
        except (RecursionError, MemoryError):  # Python's parser reports deep nesting as either.
            raise BadInputError(_TOO_DEEP) from None
        except Exception as error:
            if _is_not_from_input(error):
                raise
            log.exception("%s failed on an agent's files or arguments.", type(tool).__name__)
            raise BadInputError(_UNUSUAL) from None

    async def _run(
        self, tool: Tool, workspace: Workspace, disk: Disk, grader: Grader | Assignment, proof_only: bool
    ) -> ToolResult:
        if isinstance(tool, SubmitBug) and isinstance(grader, Assignment):
            _is_admitted.set(False)
            writing = WritingContext(workspace, self._sandbox, self._key, assignment=grader)
            return await self.cache.get((tool, workspace.revision, grader.task.digest), lambda: tool.run(writing))
        if isinstance(tool, SubmitRootCause) and isinstance(grader, Grader):  # It caches each part of a grade.
            _is_admitted.set(self.queued < self._most_queued)
            return await tool.run(EpisodeContext(workspace, self._sandbox, self._key, grader=grader))
        reported = _reported_tests(grader.task) if isinstance(tool, RunTests) and tool.select else ()
        context = Context(
            workspace,
            self._sandbox,
            self._key,
            proof_only=proof_only,
            reported_tests=reported,
            shell=self.shell,
            disk=disk,
        )
        _is_admitted.set(False)
        if not tool.runs_code:
            return await tool.run(context)
        key = tool, workspace.revision, workspace.layout, proof_only, reported
        return await self.cache.get(key, lambda: tool.run(context))

    @contextlib.asynccontextmanager
    async def _slot(self) -> AsyncIterator[None]:
        if self.queued >= self._most_queued and not _is_admitted.get():
            raise CapacityError(
                f"The server has its limit of {self._most_queued} steps running code or waiting to. No step was "
                "spent: send it again later, add a replica, or raise BUGS_BUDDY_MAX_QUEUED."
            )
        self.queued += 1
        try:
            async with self._slots:
                yield
        finally:
            self.queued -= 1


def _reported_tests(task: Task) -> tuple[str, ...]:
    """Takes them from the report, which the agent has seen, and never from the stored witnesses."""
    sections = task.bug_report.description.split(SECTION)
    examples = (Example.of(each) for each in sections if "def test" in each)
    return tuple(each.code for each in examples if each and is_pytest_module(each.code))


def _is_not_from_input(error: Exception) -> bool:
    """Our own errors already say whose fault they are. A plain RuntimeError means no threads, or a closed pool."""
    return isinstance(error, BugsBuddyError | OSError) or type(error) is RuntimeError
