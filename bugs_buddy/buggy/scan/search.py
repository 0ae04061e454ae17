"""Searches one function for a bug. Whatever that function does, the scan goes on."""

from __future__ import annotations

import asyncio
import base64
import logging
import posixpath
import re
from dataclasses import replace

from bugs_buddy.buggy.project.open_project import OpenProject
from bugs_buddy.buggy.scan.database import FunctionResult
from bugs_buddy.buggy.scan.plan import Function
from bugs_buddy.core.errors import BadInputError, BugsBuddyError, shortened
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol
from bugs_buddy.proof.certificate import Claim
from bugs_buddy.proof.pipeline import Investigation
from bugs_buddy.proof.report import Proof
from bugs_buddy.proof.runner import Effort, InvestigationRunner
from bugs_buddy.proof.specification import Specification
from bugs_buddy.proof.verification import verify

log = logging.getLogger("bugs_buddy")
_QUICK_INPUTS, _QUICK_PATIENCE, _QUICK_PATIENCE_AN_ARC, _QUICK_SECONDS = 1500, 100, 15, 1
_RUNS_A_FUNCTION = 3  # Each is allowed `sandbox.timeout_seconds`.
_FAILED_IMPORT, _NOT_COUNTED = "cannot be imported", "is not counted"


class FunctionSearcher:
    def __init__(self, project: OpenProject, workspace: Workspace, *, deep: bool) -> None:
        self._project, self._workspace, self._deep = project, workspace, deep
        self._workspaces: dict[object, Workspace] = {}
        self._reading = asyncio.Lock()
        self._unimportable: dict[str, str] = {}

    async def runner(self, path: str) -> InvestigationRunner:
        runner = await self._project.runner(path)
        effort = runner.effort if self._deep else _quick_effort(runner.effort, path)
        return replace(runner, effort=replace(effort, most_properties=0))

    async def outcome(self, function: Function, earlier: Proof | None) -> FunctionResult:
        if error := self._unimportable.get(function.file):
            return FunctionResult(error=error)
        runner = await self.runner(function.file)
        seconds = _RUNS_A_FUNCTION * self._project.settings.sandbox.timeout_seconds
        try:
            workspace = await self.workspace_for(function.file)
            async with asyncio.timeout(max(seconds, 60)):
                return await _search(runner, workspace, function, earlier)
        except TimeoutError:
            return FunctionResult(skipped="Its search took too long, and was stopped.")
        except BadInputError as error:
            if _FAILED_IMPORT not in str(error):
                return FunctionResult(skipped=str(error))
            return FunctionResult(error=self._unimportable.setdefault(function.file, str(error).strip()))
        except BugsBuddyError:
            raise
        except Exception as error:
            log.info("The search of %s failed.", function.name, exc_info=True)
            return FunctionResult(skipped=f"Buggy itself failed on it: {shortened(repr(error), 200)}.")

    async def workspace_for(self, path: str) -> Workspace:
        """Returns the files as they were when the scan began, with the set-up that this file needs."""
        is_relative = bool(re.search(r"^\s*from \.", self._workspace.text(path), re.M))
        key = is_script(path) or (posixpath.dirname(path), is_relative)
        async with self._reading:
            if key not in self._workspaces:
                self._workspaces[key] = await self._project.workspace_to_run(path, self._workspace)
        return self._workspaces[key]


def _quick_effort(effort: Effort, path: str) -> Effort:
    divisor = 2 if is_script(path) else 1  # A script's search multiplies its patience, as it has no engines.
    search = replace(
        effort.search,
        inputs=_QUICK_INPUTS,
        patience=_QUICK_PATIENCE // divisor,
        patience_an_arc=_QUICK_PATIENCE_AN_ARC // divisor,
        seconds=min(effort.search.seconds, _QUICK_SECONDS),
    )
    return replace(effort, search=search, use_engines=False)


async def _search(
    runner: InvestigationRunner, workspace: Workspace, function: Function, earlier: Proof | None
) -> FunctionResult:
    investigation = Investigation(runner, workspace, Symbol(function.file, function.name), Specification())
    report = await investigation.run(proof_only=True)
    if report.proof:
        return FunctionResult(proof=report.proof)
    if earlier and await _still_fails(runner, workspace, function, earlier):
        return FunctionResult(proof=earlier)
    if report.search.valid_inputs or report.search.examples:
        return FunctionResult(doubt=next((each for each in report.notes if _NOT_COUNTED in each), None))
    return FunctionResult(skipped=" ".join(report.notes) or "No input could be tried.")


async def _still_fails(runner: InvestigationRunner, workspace: Workspace, function: Function, proof: Proof) -> bool:
    """Replays an earlier proof, since a search that misses a known bug has not shown it to be fixed."""
    try:
        claim = Claim.model_validate_json(base64.b64decode(proof.certificate.payload))
        now = {
            "source_sha256": workspace.files[function.file].digest,
            "sources": {},
            "specification": claim.specification | runner.effort.oracles | {"is_internal": function.is_internal},
        }
        return (await verify(runner, workspace, claim.model_copy(update=now))).replayed
    except (BadInputError, ValueError):  # The input no longer fits the function.
        return False
