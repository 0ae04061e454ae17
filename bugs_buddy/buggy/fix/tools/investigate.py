from __future__ import annotations

import asyncio
from dataclasses import dataclass, replace
from typing import ClassVar, TypeVar, cast

from pydantic import Field

from bugs_buddy.buggy.fix.tools.base import ProjectContext, in_project_terms
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools import investigate
from bugs_buddy.env.tools.base import Context, ToolResult
from bugs_buddy.languages.callgraph import call_graph
from bugs_buddy.languages.python.guest.jobs import RunTests
from bugs_buddy.languages.python.import_roots import with_import_roots
from bugs_buddy.languages.readable import code_paths
from bugs_buddy.proof.language import language_of
from bugs_buddy.proof.runner import LIMITS, InvestigationRunner
from bugs_buddy.sandbox import Job, Limits, Run, Sandbox, SeedAndClock

T = TypeVar("T")


class Investigate(investigate.Investigate):
    """Search for an input on which a function crashes, hangs, or breaks its docstring's examples or your conditions.

    It may also give the suspicious lines and a checked patch. It suits functions that need no database or network.
    """

    hides_condition_errors: ClassVar[bool] = False  # This agent may run any code, and its steps earn nothing.

    preconditions: investigate.Conditions = Field(
        default=[], description="Expressions over the parameters, in the function's language: `n >= 0`."
    )
    postconditions: investigate.Conditions = Field(default=[], description="The same, with `result`: `result <= n`.")

    async def run(self, context: Context) -> ToolResult:
        with in_project_terms():
            workspace = await asyncio.to_thread(with_import_roots, context.workspace)
            path = await asyncio.to_thread(self._path, workspace)
            if isinstance(context, ProjectContext):
                sandbox = _ProjectRunner(await context.project.runner(path), language_of(path).runs_tests)
                context = replace(context, sandbox=cast(Sandbox, sandbox))  # Only `run` is called.
            elif is_script(path):
                raise BadInputError("Only Python can be investigated here. Read the function instead.")
            located = self.model_copy(update={"filename": path})
            return await investigate.Investigate.run(located, replace(context, workspace=workspace))

    def _path(self, workspace: Workspace) -> str:
        path = call_graph(workspace).find_one(self.function_name, self.filename, paths=code_paths(workspace)).path
        if error := language_of(path).compile_error(workspace, path):
            raise BadInputError(f"The file does not compile: {error}. Mend that first.")
        return path


@dataclass(frozen=True)
class _ProjectRunner:
    """The project's own lab has its interpreter or runtime, and the user's limits and oracles."""

    runner: InvestigationRunner
    runs_tests: bool

    async def run(self, workspace: Workspace, job: Job[T], limits: Limits = LIMITS, *more: SeedAndClock) -> Run[T]:
        if isinstance(job, RunTests) and not self.runs_tests:
            return Run("exited", None, "", limits)
        if target := vars(job).get("target"):  # A hang is still told by a count of lines, as in an episode.
            oracles = {name: value for name, value in self.runner.effort.oracles.items() if name != "seconds"}
            job = type(job)(**{**vars(job), "target": replace(target, **oracles)})
        return await self.runner.run(workspace, job, limits, *more)
