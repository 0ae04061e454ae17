"""Runs `buggy fix` from start to end: reproduce, propose, verify, review and apply."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from bugs_buddy.buggy.fix.applying import apply_changes
from bugs_buddy.buggy.fix.case import Case, Choice, ProgressKind, Proposal, RootCause, Verdict
from bugs_buddy.buggy.fix.changes import Change, changes_between, patch_of
from bugs_buddy.buggy.fix.processes import Scratch, in_thread, scratch_folder
from bugs_buddy.buggy.fix.repeating import RepeatedSteps
from bugs_buddy.buggy.fix.verifying import Steps, Verifier
from bugs_buddy.buggy.fix.weakening import is_test_change
from bugs_buddy.buggy.project.open_project import OpenProject
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.llm.costs import CostReport
from bugs_buddy.llm.model import Model, choose_model
from bugs_buddy.proof.report import Result

_WORTH_FIXING = ("failed", "build_failed", "hung")
_NO_MODEL = (
    "No model is configured, so only the repairs that need none are tried. "
    "To use one, give --model, or set MODEL_NAME, API_BASE_URL and API_KEY."
)


class FixResult(Result):
    status: Literal["fixed", "not_fixed"] = "not_fixed"
    root_cause: RootCause | None = None
    diff: str = ""
    verified: bool = False
    applied: bool = False
    """Whether something was accepted, and all of that was written."""
    applied_files: list[str] = []  # noqa: RUF012 - Pydantic copies it.
    cost_report: CostReport = CostReport()
    reproduction: Verdict | None = None
    choices: list[Choice] = []  # noqa: RUF012
    """The changes that pass and behave differently, the likeliest first."""
    notes: list[str] = []  # noqa: RUF012


class User(Protocol):
    """Whoever follows the progress and reviews the fix: a person at a terminal, an editor, or nobody."""

    stopped: asyncio.Event

    def begin(self, root: Path, model: str | None) -> None: ...

    def say(self, kind: ProgressKind, text: str) -> None: ...

    def feedback(self) -> list[str]: ...

    async def choose(self, choices: list[Choice]) -> str | None:
        """Returns the id of the one that is picked, which is empty for none of them, or None if nobody can answer."""

    async def review(self, result: FixResult, changes: Sequence[Change]) -> list[str]:
        """Returns the paths whose changes are accepted."""


@dataclass
class FixRun:
    root: Path
    folder: Path
    """The folder in which the user gave the commands."""
    description: str
    steps: Steps
    user: User
    model_name: str | None = None
    max_steps: int | None = None
    accept: bool = False
    """Whether a verified change is applied without asking."""
    chosen: str | None = None
    """The id of a choice that an earlier run showed."""
    result: FixResult = field(default_factory=FixResult)
    changes: list[Change] = field(default_factory=list)
    _repeated: RepeatedSteps | None = None

    async def run(self) -> FixResult:
        if not self.description.strip():
            raise BadInputError("The description is empty. Say what goes wrong.")
        with scratch_folder() as scratch:
            work, stop = asyncio.create_task(self._work(scratch)), asyncio.create_task(self.user.stopped.wait())
            try:
                await asyncio.wait([work, stop], return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in (work, stop):
                    task.cancel()
                await asyncio.wait([work, stop])
        if work.cancelled():
            self.result.notes.append("Stopped. Nothing was applied.")
        else:
            work.result()
        return self.result

    async def _work(self, scratch: Scratch) -> None:
        # With its database in the scratch folder, not even .debugger/ appears in the project.
        project = await in_thread(OpenProject, self.root, None, scratch.path / "graph.db", {})
        async with AsyncExitStack() as stack:
            stack.push_async_callback(project.close)
            named = project.settings.model.name
            if model := choose_model(self.model_name, name=named, cheap_name=None, cheap=False):
                stack.push_async_callback(model.close)
                self.result.cost_report = CostReport(model=model.name)
            if model and self.chosen:
                raise BadInputError("--choose picks among the changes found with no model. Leave out one of the two.")
            await self._find_fix(project, model, scratch)
        if self.changes:
            self._apply(await self._accepted())

    async def _find_fix(self, project: OpenProject, model: Model | None, scratch: Scratch) -> None:
        self.user.begin(self.root, model.name if model else None)
        self.result.notes += project.warnings
        if model is None:
            self.result.notes.append(_NO_MODEL)
        case = await self._reproduce(project, model, scratch)
        if case.reproduced and case.reproduced.ending not in _WORTH_FIXING:
            return
        proposal = await self._propose(case, model)
        self._record(case, proposal)
        if self.changes and await self._is_verified(case, proposal, self.changes):
            self.result.verified, self.result.status = True, "fixed"

    def _record(self, case: Case, proposal: Proposal) -> None:
        result = self.result
        self.changes, refused = changes_between(self.root, case.workspace, proposal.workspace)
        result.root_cause, result.diff = proposal.root_cause, patch_of(self.changes)
        result.notes += proposal.notes
        result.notes += [f"A change to {path} was left out: it is not the project's own." for path in refused]

    async def _propose(self, case: Case, model: Model | None) -> Proposal:
        if model is None:
            from bugs_buddy.buggy.fix import without_model

            return await without_model.propose(case, self._choose, self.chosen)
        from bugs_buddy.buggy.fix import with_model

        def on_stop(so_far: Proposal, cost: CostReport) -> None:
            self.result.cost_report = cost
            self._record(case, so_far)

        proposal, self.result.cost_report = await with_model.propose(
            case, model, max_steps=self.max_steps, on_stop=on_stop
        )
        return proposal

    async def _choose(self, choices: list[Choice]) -> str | None:
        self.result.choices = choices
        return None if self.accept or self.chosen else await self.user.choose(choices)

    async def _reproduce(self, project: OpenProject, model: Model | None, scratch: Scratch) -> Case:
        steps, user, workspace = self.steps, self.user, await project.workspace_to_run()
        verify = verdict = None
        if steps.test:
            user.say("status", "Reproducing the bug in a copy of the project")
            verifier = await in_thread(Verifier, self.root, self.folder, workspace, steps, scratch)
            self.result.notes += filter(None, [await in_thread(verifier.note_on_variables)])
            self._repeated = RepeatedSteps(verifier.verify, workspace, steps.repeat)
            verify, verdict = self._repeated.verify, await self._repeated.reproduce()
            texts = astuple(verdict)[1:]  # The key may be in .env too.
            self._report_reproduction(Verdict(verdict.ending, *map(model.redacted, texts)) if model else verdict)
        elif steps.build:
            self.result.notes.append("The build step was not run, since there is no --test to follow it.")
        return Case(
            self.description, project, workspace, steps.test, steps.build, verify, verdict, user.say, user.feedback
        )

    def _report_reproduction(self, verdict: Verdict) -> None:
        if verdict.ending == "not_found":
            raise BadInputError(verdict.summary)
        self.result.reproduction = verdict
        for output in filter(str.strip, (verdict.build_output, verdict.test_output)):
            self.user.say("output", output)
        if verdict.ending in _WORTH_FIXING:
            self.user.say("status", f"Reproduced. {verdict.summary}")
            self.result.notes += filter(None, [verdict.refusal])
        elif verdict.ending == "passed":
            self.result.notes.append("The reproduction already passes. Give a --test that fails because of the bug.")
        else:
            self.result.notes.append(verdict.summary)

    async def _is_verified(self, case: Case, proposal: Proposal, changes: list[Change]) -> bool:
        """Runs the user's steps on the change. The fixer's own claim counts only if there are no steps to run."""
        notes, start = self.result.notes, case.workspace
        if proposal.objection:
            notes.append(f"Not verified. {proposal.objection}")
            return False
        test_changes = {each.path for each in changes if is_test_change(each, start.layout, case.test_command or "")}
        if len(test_changes) == len(changes):
            notes.append("Not verified: the change is only to tests, or to how they are run.")
            return False
        if self._repeated is None:
            if not proposal.reproduction_passes:
                notes.append("Not verified: no reproduction was seen to fail and then pass.")
            return proposal.reproduction_passes
        self.user.say("status", "Verifying the change")
        if doubt := await self._repeated.doubt_about(proposal.workspace):
            notes.append(f"Not verified. {doubt}")
            return False
        if test_changes:
            self.user.say("status", "Verifying it again, with the tests as they were")
            rest = {each.path: each.after for each in changes if each.path not in test_changes}
            if await self._repeated.doubt_about(start.with_files(rest)):
                notes.append(f"Not verified: it passes only with its changes to {', '.join(sorted(test_changes))}.")
                return False
        notes += filter(None, [self._repeated.note])
        return True

    async def _accepted(self) -> list[str]:
        if not self.accept:
            return await self.user.review(self.result, self.changes)
        if not self.result.verified:
            self.result.notes.append("Nothing was applied: --yes accepts only a verified change.")
        return [each.path for each in self.changes if self.result.verified]

    def _apply(self, accepted: list[str]) -> None:
        result = self.result
        half_renamed = {each.moved_from for each in self.changes if each.path not in accepted}.intersection(accepted)
        result.notes += [f"{path} was not deleted, since its new name was rejected." for path in half_renamed]
        applied = apply_changes(self.root, [each for each in self.changes if each.path in set(accepted) - half_renamed])
        result.applied, result.applied_files = bool(applied.written) and not applied.unapplied, applied.written
        result.notes += applied.notes
        if result.verified and 0 < len(applied.written) < len(self.changes):
            result.notes.append("Only part of the change was applied, so it is no longer the change that was verified.")
