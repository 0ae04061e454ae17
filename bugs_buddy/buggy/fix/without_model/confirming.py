"""Confirms a patch: the user's own command must pass, and no test in the project may begin to fail."""

from __future__ import annotations

import asyncio

from bugs_buddy.buggy.fix.case import Case
from bugs_buddy.buggy.fix.without_model.command import Command
from bugs_buddy.buggy.fix.without_model.patches import Patch
from bugs_buddy.buggy.fix.without_model.sandboxed import BUDGET
from bugs_buddy.core.errors import counted, shortened
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.guest.suite_result import SuiteResult
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.proof.prove.specify import test_files
from bugs_buddy.proof.runner import InvestigationRunner


class Confirmer:
    def __init__(self, case: Case, command: Command, runner: InvestigationRunner | None, endless: list[str]) -> None:
        """The `endless` tests are left out of the suite, which would otherwise give no result at all."""
        self._case, self._command, self._runner = case, command, runner
        self._options = ["--continue-on-collection-errors", *(f"--deselect={test}" for test in endless)]
        self._results: dict[str, SuiteResult | None] = {}
        self._passed: set[str] = set()

    def as_proposed(self, patch: Patch) -> Workspace:
        path = patch.mutation.path
        return self._case.workspace.with_files({path: patch.workspace.files[path]})

    async def passes_command(self, patch: Patch) -> bool:
        verify = self._case.verify
        if patch.id not in self._passed and verify and (await verify(self.as_proposed(patch))).ending != "passed":
            return False
        self._passed.add(patch.id)
        return True

    async def regression_by(self, patch: Patch) -> str | None:
        """Says which tests the patch breaks, if any, in words that follow "it"."""
        if is_script(patch.mutation.path):
            return None
        after = await self._suite(patch.workspace)
        if after and after.outcomes and after.having("passed") == set(after.outcomes):
            return None
        before = await self._suite(self._command.workspace)
        passing = before.having("passed") if before else set()
        broken = after.not_passing(passing) if after else sorted(passing)
        return f"breaks {counted(len(broken), 'test')}, such as {shortened(broken[0], 120)}" if broken else None

    async def objection_to(self, patch: Patch) -> str | None:
        """Says why the patch must be rejected, if it must, in words that follow "it"."""
        passes, regression = await asyncio.gather(self.passes_command(patch), self.regression_by(patch))
        return regression if passes else "does not make your test command pass"

    async def note_on(self, patch: Patch) -> str:
        """Says how the rest of the tests did with a patch that broke none."""
        suite = None if is_script(patch.mutation.path) else await self._suite(patch.workspace)
        if not suite or not suite.having("passed"):
            return "No other tests were run with it. If the project has more than your command runs, run them."
        note = f"In the sandbox, {len(suite.having('passed'))} of the project's tests pass with it."
        if failing := suite.having("failed", "error"):
            note += f" {len(failing)} fail there with or without it, so they say nothing about it."
        return note

    async def _suite(self, workspace: Workspace) -> SuiteResult | None:
        if self._runner and test_files(workspace) and workspace.digest not in self._results:
            run = await run_suite(self._runner, workspace, self._options, seed_and_clock=BUDGET.seed_and_clock)
            self._results[workspace.digest] = run.value
        return self._results.get(workspace.digest)
