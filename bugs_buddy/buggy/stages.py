"""The pipeline a stage at a time. Each is recorded as an investigation, whose id the next one takes."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from cachetools import LRUCache
from pydantic import TypeAdapter

from bugs_buddy.buggy.investigating import Investigations, stated
from bugs_buddy.buggy.project.opened import OpenProject, PathLike
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.patching import apply_diff
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.guest.jobs import RunSnippet
from bugs_buddy.proof.certificate import Claim, SigningKey
from bugs_buddy.proof.pipeline import Investigation, Proved
from bugs_buddy.proof.prove.guest.messages import Case
from bugs_buddy.proof.repair.search import Repairs
from bugs_buddy.proof.report import Patch, Report, Result
from bugs_buddy.proof.specification import Specification
from bugs_buddy.proof.verification import trusted_claim

OnProgress = Callable[[Report], object]
MAX_PATCHES, MAX_OUTPUT_CHARS = 8, 20_000
_MOST_KEPT = 8
_EXAMPLE = re.compile(r""">>> .*(?:\n(?![ \t]*(?:>>>|"{3}|'{3}|$)).*)*|@example(?s:.*?)(?=\*/|\* @)""", re.M)
_HOW_TO_DIFF = "Write it as `git diff` would, against the file as it is now."


class Repaired(Report):
    candidates: list[Patch]
    """Likeliest first. None has been checked for overfitting."""


class Executed(Result):
    success: bool
    """It ran to its end without an exception."""
    output: str
    stopped: str | None = None
    """Why it did not finish, such as a limit."""


@dataclass
class _Found:
    proved: Proved
    repairs: Repairs | None = None


class Stages:
    def __init__(self, opened: OpenProject, investigations: Investigations) -> None:
        self._opened, self._investigations = opened, investigations
        self._kept = LRUCache[str, _Found](_MOST_KEPT)

    async def prove(
        self, function_id: str, file_path: PathLike | None, specification: Specification, on_progress: OnProgress
    ) -> Report:
        async def work(investigation: Investigation) -> None:
            if proved := await investigation.prove():
                self._kept[investigation.report.id] = _Found(proved)
            investigation.finish()

        runnable = await self._opened.runnable(function_id, file_path)
        with self._investigations.begun(*runnable, specification, on_progress) as investigation:
            await self._investigations.until_halted(investigation.report, work(investigation))
        return investigation.report

    async def repair(self, investigation_id: str, on_progress: OnProgress) -> Repaired:
        candidates: list[Patch] = []

        async def stage(investigation: Investigation, found: _Found, _: list[Workspace]) -> None:
            found.repairs = await investigation.repair(found.proved)
            candidates.extend(await investigation.shortlist(found.proved, found.repairs))

        report = await self._after(investigation_id, [], stage, on_progress)
        return Repaired(**dict(report), candidates=candidates)

    async def classify(self, investigation_id: str, diffs: Sequence[str], on_progress: OnProgress) -> Report:
        """With no diffs, it judges those that Repair proposes."""

        async def stage(investigation: Investigation, found: _Found, patches: list[Workspace]) -> None:
            if patches:
                await investigation.classify_given(found.proved, {e: _objection(found.proved, e) for e in patches})
                return
            repairs = found.repairs or await investigation.repair(found.proved)
            investigation.report.search.candidate_patches = repairs.tried
            await investigation.classify(found.proved, repairs)

        if len(diffs) > MAX_PATCHES:
            raise BadInputError(f"{len(diffs)} patches are over the limit of {MAX_PATCHES}. Give fewer at a time.")
        return await self._after(investigation_id, diffs, stage, on_progress)

    async def execute(self, code: str, path: str | None, *, as_script: bool) -> Executed:
        """The code can import `path`, whose language it is in. With none, `as_script` says that it is JavaScript."""
        runner = await self._opened.runner(path or ("snippet.js" if as_script else ""))
        run = await runner.run(await self._opened.workspace(path), RunSnippet(code), runner.suite_limits)
        left_out = len(run.output) - MAX_OUTPUT_CHARS
        output = f"[{left_out:,} characters left out]\n" * (left_out > 0) + run.output[-MAX_OUTPUT_CHARS:]
        stopped = f"The code {run.complaint}." if run.value is None else None
        return Executed(success=bool(run.value), output=output, stopped=stopped)

    async def _after(
        self,
        earlier_id: str,
        diffs: Sequence[str],
        stage: Callable[[Investigation, _Found, list[Workspace]], Awaitable[None]],
        on_progress: OnProgress,
    ) -> Report:
        """The earlier one may be any process's: what is not in memory is found again from its certificate."""
        earlier = await asyncio.to_thread(self._opened.history.status, earlier_id)
        claim = _claim_in(earlier)
        runner, workspace, function = await self._opened.runnable(earlier.function, earlier.file)
        if workspace.files[function.path].digest != claim.source_sha256:
            raise BadInputError(f"{function.path} has changed since {earlier.id}. Prove the bug again, if it is left.")
        patches = await asyncio.to_thread(lambda: [_patched(workspace, each, function.path) for each in diffs])

        async def work(investigation: Investigation) -> None:
            found = self._kept.get(earlier_id)
            if found and found.proved.specified.workspace.digest == workspace.digest:
                investigation.take_up(found.proved)
            elif proved := await investigation.prove([_case_in(claim)]):
                found = _Found(proved)
            else:
                found = None
                investigation.report.notes.append(f"The failure of {earlier_id} no longer happens.")
            if found:
                self._kept[investigation.report.id] = found
                await stage(investigation, found, patches)
            investigation.finish()

        begun = self._investigations.begun(runner, workspace, function, _specification_in(claim), on_progress)
        with begun as investigation:
            await self._investigations.until_halted(investigation.report, work(investigation))
        return investigation.report


def _claim_in(report: Report) -> Claim:
    if not report.proof:
        cure = "Wait for it to finish." if report.status == "running" else "Prove one first, with a postcondition."
        raise BadInputError(f"{report.id} is {report.status}, and has proved no bug. {cure}")
    claim = trusted_claim(report.proof.certificate, [SigningKey.of_user().public])
    if claim is None:
        raise BadInputError(f"The proof of {report.id} was not signed by your key. Prove the bug again.")
    return claim


def _specification_in(claim: Claim) -> Specification:
    given = {key: value for key, value in claim.specification.items() if key in Specification.model_fields and value}
    parameters = [{"name": name, "type": kind} for name, kind in given.get("parameters", {}).items()]
    return stated({**given, "parameters": parameters})


def _case_in(claim: Claim) -> Case:
    return TypeAdapter(Case).validate_python({**(claim.replay or {}), "inputs": claim.inputs})


def _patched(workspace: Workspace, diff: str, faulty: str) -> Workspace:
    patched = apply_diff(workspace, diff, "patch", _HOW_TO_DIFF)
    changed = patched.changed_since(workspace)
    if len(changed) != 1:
        raise BadInputError(f"The patch changes {', '.join(changed) or 'nothing'}. It must change exactly one file.")
    (path,) = changed
    if not is_code(path) or is_script(path) != is_script(faulty):
        raise BadInputError(f"The patch changes {path}, which is not the code under test. Change what {faulty} runs.")
    return patched


def _objection(proved: Proved, patched: Workspace) -> str | None:
    """Unlike Buggy's own patches, a caller's can change what the code is judged by."""
    workspace, failure = proved.specified.workspace, proved.outcome.failure
    (path,) = patched.changed_since(workspace)
    if workspace.layout.is_test(path) and path != proved.specified.target.path:
        return "It changes a test, and not the code that fails."
    before, after = ({" ".join(e.split()) for e in _EXAMPLE.findall(each.text(path))} for each in (workspace, patched))
    if failure and failure.case.origin and not before <= after:
        return "It changes an example by which the result is judged. If the example is wrong, just correct it."
    return None
