"""Runs the pipeline one stage at a time. Each stage is recorded as an investigation, whose id the next one takes."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from cachetools import LRUCache
from pydantic import TypeAdapter

from bugs_buddy.buggy.investigations import Investigations, OnProgress, parse_specification
from bugs_buddy.buggy.project.open_project import OpenProject, PathLike
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.patching import apply_diff
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.guest.jobs import RunSnippet
from bugs_buddy.proof.certificate import Claim, SigningKey
from bugs_buddy.proof.pipeline import Investigation, ProvedBug
from bugs_buddy.proof.prove.guest.messages import Case
from bugs_buddy.proof.repair.failing_inputs import Repairs
from bugs_buddy.proof.report import Patch, Report, Result
from bugs_buddy.proof.specification import Specification
from bugs_buddy.proof.trace.given_patches import classify_given
from bugs_buddy.proof.verification import trusted_claim

MAX_PATCHES, MAX_OUTPUT_CHARS = 8, 20_000
_MOST_CACHED = 8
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
class _Progress:
    proved: ProvedBug
    repairs: Repairs | None = None


class Stages:
    def __init__(self, project: OpenProject, investigations: Investigations) -> None:
        self._project, self._investigations = project, investigations
        self._progress = LRUCache[str, _Progress](_MOST_CACHED)

    async def prove(
        self,
        function_id: str | None,
        file_path: PathLike | None,
        specification: Specification,
        witness: str | None,
        on_progress: OnProgress,
    ) -> Report:
        async def work(investigation: Investigation) -> None:
            if proved := await investigation.prove():
                self._progress[investigation.report.id] = _Progress(proved)
            investigation.finish()

        _, make = await self._investigations.prepare(function_id, file_path, specification, witness)
        with self._investigations.begun(make, on_progress) as investigation:
            if isinstance(investigation, Investigation):
                await self._investigations.until_halted(investigation.report, work(investigation))
            else:
                await self._investigations.run(investigation, proof_only=True)
        return investigation.report

    async def repair(self, investigation_id: str, on_progress: OnProgress) -> Repaired:
        candidates: list[Patch] = []

        async def stage(investigation: Investigation, found: _Progress, _: list[Workspace]) -> None:
            found.repairs = await investigation.repair(found.proved)
            candidates.extend(await investigation.shortlist(found.proved, found.repairs))

        report = await self._continue_from(investigation_id, [], stage, on_progress)
        return Repaired(**dict(report), candidates=candidates or report.approved_patches)

    async def classify(self, investigation_id: str, diffs: Sequence[str], on_progress: OnProgress) -> Report:
        """Judges the patches in `diffs`, or if there are none, those that the repair stage proposes."""

        async def stage(investigation: Investigation, found: _Progress, patches: list[Workspace]) -> None:
            if patches:
                await investigation.classify_given(
                    found.proved, {e: _reason_to_reject(found.proved, e) for e in patches}
                )
                return
            repairs = found.repairs or await investigation.repair(found.proved)
            investigation.report.search.candidate_patches = repairs.tried
            await investigation.classify(found.proved, repairs)

        if len(diffs) > MAX_PATCHES:
            raise BadInputError(f"{len(diffs)} patches are over the limit of {MAX_PATCHES}. Give fewer at a time.")
        return await self._continue_from(investigation_id, diffs, stage, on_progress)

    async def execute(self, code: str, path: str | None, *, as_script: bool) -> Executed:
        """Runs code in the language of `path`, which it can import. With no path, `as_script` means JavaScript."""
        runner = await self._project.runner(path or ("snippet.js" if as_script else ""))
        run = await runner.run(await self._project.workspace_to_run(path), RunSnippet(code), runner.suite_limits)
        output = run.output[-MAX_OUTPUT_CHARS:]
        if left_out := len(run.output) - len(output):
            output = f"[{left_out:,} characters left out]\n{output}"
        stopped = f"The code {run.complaint}." if run.value is None else None
        return Executed(success=bool(run.value), output=output, stopped=stopped)

    async def _continue_from(
        self,
        earlier_id: str,
        diffs: Sequence[str],
        stage: Callable[[Investigation, _Progress, list[Workspace]], Awaitable[None]],
        on_progress: OnProgress,
    ) -> Report:
        """Runs a stage after an earlier investigation. If another process ran that, its certificate is replayed."""
        earlier = await asyncio.to_thread(self._project.history.status, earlier_id)
        claim = _claim_in(earlier)
        if earlier.proof and earlier.proof.engine == "witness":
            return await self._continue_from_witness(earlier, claim, diffs, on_progress)
        runner, workspace, function = await self._project.runnable(earlier.function, earlier.file)
        _check_unchanged(workspace, claim, earlier)
        patches = await asyncio.to_thread(lambda: [_patched(workspace, each, function.path) for each in diffs])

        async def work(investigation: Investigation) -> None:
            found = self._progress.get(earlier_id)
            if found and found.proved.specified.workspace.digest == workspace.digest:
                investigation.reuse_proof(found.proved)
            elif proved := await investigation.prove([_case_in(claim)]):
                found = _Progress(proved)
            else:
                found = None
                investigation.report.notes.append(f"The failure of {earlier_id} no longer happens.")
            if found:
                self._progress[investigation.report.id] = found
                await stage(investigation, found, patches)
            investigation.finish()

        make = partial(Investigation, runner, workspace, function, _specification_in(claim))
        with self._investigations.begun(make, on_progress) as investigation:
            await self._investigations.until_halted(investigation.report, work(investigation))
        return investigation.report

    async def _continue_from_witness(
        self, earlier: Report, claim: Claim, diffs: Sequence[str], on_progress: OnProgress
    ) -> Report:
        """Runs the witness again, and judges the caller's patches. With none, it finds and judges its own."""
        (witness,), path = claim.inputs.values(), claim.specification["path"]
        workspace, make = await self._investigations.prepare(None, path, Specification(), witness)
        _check_unchanged(workspace, claim, earlier)
        patches = await asyncio.to_thread(lambda: [_patched(workspace, each, path) for each in diffs])
        with self._investigations.begun(make, on_progress) as investigation:
            report = investigation.report
            await self._investigations.run(investigation, proof_only=bool(patches))
            if patches and report.proof:
                judging = classify_given(await self._project.runner(""), workspace, report, patches)
                await self._investigations.until_halted(report, judging)
        return report


def _check_unchanged(workspace: Workspace, claim: Claim, earlier: Report) -> None:
    path = claim.specification["path"]
    if path not in workspace.files or workspace.files[path].digest != claim.source_sha256:
        raise BadInputError(f"{path} has changed since {earlier.id}. Prove the bug again, if it is left.")


def _claim_in(report: Report) -> Claim:
    if not report.proof:
        cure = "Wait for it to finish." if report.status == "running" else "Prove one first, with a postcondition."
        raise BadInputError(f"{report.id} is {report.status}, and has proved no bug. {cure}")
    claim = trusted_claim(report.proof.certificate, [SigningKey.for_signing().public])
    if claim is None:
        raise BadInputError(f"The proof of {report.id} was not signed by your key. Prove the bug again.")
    return claim


def _specification_in(claim: Claim) -> Specification:
    given = {key: value for key, value in claim.specification.items() if key in Specification.model_fields and value}
    parameters = [{"name": name, "type": kind} for name, kind in given.get("parameters", {}).items()]
    return parse_specification({**given, "parameters": parameters})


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


def _reason_to_reject(proved: ProvedBug, patched: Workspace) -> str | None:
    """Rejects a patch that changes the tests or examples that the code is judged by, as a caller's can."""
    workspace, failure = proved.specified.workspace, proved.outcome.failure
    (path,) = patched.changed_since(workspace)
    if workspace.layout.is_test(path) and path != proved.specified.target.path:
        return "It changes a test, and not the code that fails."
    before, after = ({" ".join(e.split()) for e in _EXAMPLE.findall(each.text(path))} for each in (workspace, patched))
    if failure and failure.case.origin and not before <= after:
        return "It changes an example by which the result is judged. If the example is wrong, just correct it."
    return None
