"""Reviews a submitted fix: removes debugging prints, runs the reproduction, and checks for overfitting."""

from __future__ import annotations

import asyncio
import posixpath
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from bugs_buddy.buggy.fix.case import Case, RootCause, Verdict
from bugs_buddy.buggy.fix.changes import Change
from bugs_buddy.buggy.fix.weakening import is_test_change
from bugs_buddy.buggy.fix.with_model import prompts
from bugs_buddy.buggy.fix.with_model.overfitting import (
    Concern,
    concern_from_proofs,
    concern_from_tests,
    concerns_from_diff,
)
from bugs_buddy.buggy.fix.with_model.prints import AddedPrints, Print
from bugs_buddy.buggy.fix.with_model.reproducing import Reproduction
from bugs_buddy.buggy.fix.with_model.restricted_project import RestrictedProject
from bugs_buddy.core.errors import BadInputError, BugsBuddyError, counted, quoted
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.base import Tool, ToolResult
from bugs_buddy.env.tools.investigate import Investigate
from bugs_buddy.env.tools.syntax import first_syntax_error
from bugs_buddy.languages.callgraph import Symbol
from bugs_buddy.proof.report import Report
from bugs_buddy.proof.specification import Specification

_MOST_PRINTS_TRIED = 8  # Each costs a run of the user's steps.
_LACKS_A_NAME = re.compile(
    r"cannot import name '(\w+)'|has no attribute '(\w+)'|No module named '[\w.]*?(\w+)'|(\w+) is not a function"
)
FailureCheck = Callable[[Workspace], Awaitable[str | None]]
"""Runs the reproduction on these files, and says how it failed."""


@dataclass
class Review:
    workspace: Workspace
    complaint: str = ""
    """What the model is told to correct. It is empty if the fix is accepted."""
    objection: str | None = None
    reproduction_passes: bool = False
    notes: list[str] = field(default_factory=list)


class Reviewer:
    def __init__(self, case: Case, project: RestrictedProject) -> None:
        self._case, self._project, self._start = case, project, project.start
        self._passed: set[str] = set()
        self._proved: dict[Symbol, Specification] = {}

    def verdict_text(self, verdict: Verdict) -> str:
        """Removes secrets before the output is cut, since a cut could leave half of one."""
        case = self._case
        texts = map(self._project.redacted, (verdict.summary, verdict.build_output, verdict.test_output))
        commands = (each and self._project.redacted(each) for each in (case.build_command, case.test_command))
        return prompts.verdict_text(Verdict(verdict.ending, *texts), *commands)

    async def verify(self, workspace: Workspace) -> Verdict:
        assert self._case.verify
        if (verdict := await self._case.verify(self._project.whole(workspace))).ending == "passed":
            self._passed.add(workspace.digest)
        return verdict

    def note_proof(self, tool: Tool, result: ToolResult) -> None:
        """Remembers a bug that the model proved, since its fix must cure that too."""
        if isinstance(tool, Investigate) and not tool.witness and isinstance(report := result.data, Report):
            function = Symbol(report.file, report.function)
            if report.proof or function in self._proved:  # Later conditions replace those that proved too much.
                stated = Specification(preconditions=tool.preconditions, postconditions=tool.postconditions)
                self._proved[function] = stated

    async def review(self, edited: Workspace, cause: RootCause | None, witness: str | None, seen: Workspace) -> Review:
        """`seen` is the files without the edits that came with the submission."""
        self._case.say("status", "Checking the fix")
        prints = await asyncio.to_thread(AddedPrints, self._start, edited)
        intended = prints.intended(self._case.description, seen)
        review = Review(prints.keeping(intended))
        try:
            self._check_syntax(edited)
            if not self._without_test_changes(edited).changed_since(self._start):
                raise BadInputError(
                    "It changes only tests or how they are run, which is no fix. Mend the code that they test."
                    if edited.changed_since(self._start)
                    else "It changes nothing. Give the fix as `edits`, or make it with edit_file."
                )
            reproduction = None if self._case.verify else await self._reproduction(edited, cause, witness)
            await self._keep_needed_prints(review, prints, intended, self._failure_check(reproduction))
        except BugsBuddyError as error:
            review.complaint = self._project.redacted(str(error))
            review.objection = review.complaint.partition("\n")[0]
            return review
        concerns = await self._concerns(review.workspace, witness)
        review.complaint = self._project.redacted(" ".join(each.reason for each in concerns))
        review.objection = (
            self._project.redacted(" ".join(each.reason for each in concerns if each.is_blocking)) or None
        )
        review.notes += [f"Read it closely. {each.reason}" for each in concerns if not each.is_blocking]
        if reproduction:
            review.workspace = review.workspace.with_files({reproduction.path: reproduction.file})
            review.reproduction_passes = True
            review.notes.append(f"The reproduction in {reproduction.path} fails without the fix, and passes with it.")
        return review

    def _check_syntax(self, edited: Workspace) -> None:
        for path in edited.changed_since(self._start):
            is_text = all(path in each.files and each.files[path].text is not None for each in (self._start, edited))
            if is_text and (error := first_syntax_error(edited, path)) and not first_syntax_error(self._start, path):
                raise BadInputError(f"{path} would have a syntax error on line {error.line}: {error.message}.")

    def _without_test_changes(self, edited: Workspace) -> Workspace:
        """Returns the edited files with the tests, and how they are run, put back as they were."""
        start, command = self._start, self._case.test_command or ""
        changes = (Change(path, start.files.get(path), edited.files.get(path)) for path in edited.changed_since(start))
        return edited.with_files({e.path: e.before for e in changes if is_test_change(e, start.layout, command)})

    async def _reproduction(self, edited: Workspace, cause: RootCause | None, witness: str | None) -> Reproduction:
        if not (cause and witness and witness.strip()):
            raise BadInputError("It has no `witness`: a script that fails before the fix and passes after it.")
        reproduction = Reproduction(self._project, witness, cause.filename, edited)
        output = await reproduction.failure(self._start)
        if output is None:
            raise BadInputError("The witness passes on the code as it was, so it does not show the bug.")
        known = "\n".join([self._case.description, *(file.text or "" for file in self._start.files.values()), ""])
        lacking = [name for name in map("".join, _LACKS_A_NAME.findall(output)) if name not in known]
        if lacking:
            raise BadInputError(
                f"The witness fails on the code as it was only because that has no {quoted(lacking[0])}. "
                "Show the bug through code that was there."
            )
        self._case.say("output", self._project.redacted(output))
        self._case.say("status", "The reproduction fails on the original code")
        return reproduction

    def _failure_check(self, reproduction: Reproduction | None) -> FailureCheck:
        async def failure(edited: Workspace) -> str | None:
            alone = self._without_test_changes(edited)
            if reproduction:
                output = await reproduction.failure(alone)
                return None if output is None else f"The witness still fails with the fix.\n{output}"
            for each in (edited, alone):
                if each.digest not in self._passed and (verdict := await self.verify(each)).ending != "passed":
                    how = "The steps fail with the fix." if each is edited else "It passes only by changing the tests."
                    return f"{how} {self.verdict_text(verdict)}"
            return None

        return failure

    async def _keep_needed_prints(
        self, review: Review, prints: AddedPrints, intended: list[Print], failure: FailureCheck
    ) -> None:
        """The reproduction has the last word on which prints stay. Raises BadInputError if it fails either way."""
        complaints, unmarked = [], [each for each in prints.found if not prints.is_marked(each)]
        for kept in map(list, dict.fromkeys(map(tuple, (intended, unmarked, prints.found, [])))):
            if not (complaint := await failure(prints.keeping(kept))):
                break
            complaints.append(complaint)
        else:
            raise BadInputError(complaints[0])
        for each in [each for each in kept if each not in intended][:_MOST_PRINTS_TRIED]:
            fewer = [other for other in kept if other != each]
            if fewer != intended and not await failure(prints.keeping(fewer)):
                kept = fewer
        review.workspace = prints.keeping(kept)
        if removed := [quoted(str(each)) for each in prints.found if each not in kept]:
            review.notes.append(f"Took out {counted(len(removed), 'debugging print')}: {', '.join(removed[:5])}.")

    async def _concerns(self, edited: Workspace, witness: str | None) -> list[Concern]:
        self._case.say("status", "Checking the fix for overfitting")
        start, alone = self._start, self._without_test_changes(edited)
        concerns = await asyncio.to_thread(lambda: list(concerns_from_diff(start, alone, self._inputs(witness))))
        with suppress(BugsBuddyError):  # There is no sandbox here. The user's own steps have passed.
            concerns += filter(None, [await concern_from_proofs(self._project, start, alone, self._proved)])
            if not any(each.is_blocking for each in concerns):
                concerns += filter(None, [await concern_from_tests(self._project, start, edited, alone)])
        return concerns

    def _inputs(self, witness: str | None) -> str:
        """Returns text that holds the failing inputs, from the files that the test step names or else every test."""
        case, start = self._case, self._start
        said = f"{case.test_command} {case.reproduced.test_output}" if case.reproduced else ""
        emptied = {path: Change(path, file, None) for path, file in start.files.items() if file.text}
        named = [path for path in emptied if posixpath.basename(path) in said]
        checks = [path for path in named if is_test_change(emptied[path], start.layout, case.test_command or "")]
        checks = checks or [path for path in emptied if case.reproduced and start.layout.is_test(path)]
        return "\n".join([case.description, case.test_command or "", witness or "", *map(start.text, checks)])
