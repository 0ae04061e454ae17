"""Searches one function for a bug. Whatever that function does, the scan goes on."""

from __future__ import annotations

import asyncio
import base64
import logging
import posixpath
import re
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from bugs_buddy.buggy.project.open_project import OpenProject
from bugs_buddy.buggy.project.set_up import variables_of, with_variables
from bugs_buddy.buggy.scan.database import FunctionResult
from bugs_buddy.buggy.scan.plan import Function
from bugs_buddy.core.errors import BadInputError, BugsBuddyError, shortened
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol
from bugs_buddy.languages.python.guest.django_app import SETTINGS_MODULE
from bugs_buddy.proof.certificate import Claim
from bugs_buddy.proof.pipeline import Investigation
from bugs_buddy.proof.prove.specify import is_well_formed
from bugs_buddy.proof.report import Proof
from bugs_buddy.proof.runner import Effort, InvestigationRunner
from bugs_buddy.proof.specification import Specification
from bugs_buddy.proof.verification import verify
from bugs_buddy.sandbox import Job, Run, Runner
from bugs_buddy.sandbox.guest import footprint
from bugs_buddy.sandbox.guest.footprint import Footprint

T = TypeVar("T")
log = logging.getLogger("bugs_buddy")
_QUICK_INPUTS, _QUICK_PATIENCE, _QUICK_PATIENCE_AN_ARC, _QUICK_SECONDS = 1500, 100, 15, 1
_RUNS_A_FUNCTION = 3  # Each is allowed `sandbox.timeout_seconds`.
_FAILED_IMPORT, _NOT_COUNTED = "cannot be imported", "is not counted"
_ADD_A_TEST = "Add a test that calls it with real objects, not mocks or fakes, and the scan will start from those."
_SKIPS = {
    r"^No inputs could be made: (.*has no type hint.*)": "No inputs could be made: {}. Add a hint, or a test of it.",
    r"^No inputs could be made: (.*cannot be resolved.*)": "No inputs could be made: {}. Import or install that name.",
    r"^No inputs could be made: (.*)": f"No inputs could be made: {{}}. {_ADD_A_TEST}",
    r"^Some calls need .*?network\. (.*)": "It needs a file, a process or a server that the sandbox lacks ({}). Move "
    "its logic to a function that takes the data, or mark it `# buggy: ignore`.",
    r" (raised .*)\. That is not counted, since (.*?)\. A precondition": "Every input failed in a way that may be "
    f"misuse, since {{1}}. One {{0}}. {_ADD_A_TEST}",
    r"^(None of \d+ inputs .*)": f"{{}}. {_ADD_A_TEST}",
}
"""The reason to give for each kind of note, from the one that explains most."""
_BY_THE_CLOCK = re.compile("time limit|took too long")
_LONGEST_CAUSE = 200


@dataclass
class _Watched:
    """Stands in front of the sandbox, and adds up what the runs for one function use."""

    sandbox: Runner
    footprint: Footprint | None = field(default_factory=Footprint)
    """None if the search ended its process, and so told nothing."""

    async def run(self, workspace: Workspace, job: Job[T], *settings: Any, **named: Any) -> Run[T]:
        run = await self.sandbox.run(workspace, job, *settings, **named)
        if self.footprint and run.footprint:
            self.footprint.add(run.footprint)
        elif not self.footprint or not self.footprint.functions:
            self.footprint = None
        return run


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
        runner, workspace = await self.runner(function.file), await self.workspace_for(function.file)
        watched = _Watched(runner.sandbox)
        result = await self._outcome(replace(runner, sandbox=watched), workspace, function, earlier)
        result.footprint = watched.footprint if watched.footprint != Footprint() else None
        if result.footprint and (module := variables_of(workspace).get(SETTINGS_MODULE)):  # Any code may read any.
            result.footprint.files |= {e for e in result.footprint.modules if workspace.layout.module_name(e) == module}
        return result

    async def can_import(self, function: Function) -> bool:
        runner, workspace = await self.runner(function.file), await self.workspace_for(function.file)
        return await is_well_formed(runner, workspace, Symbol(function.file, function.name), Specification())

    async def _outcome(
        self, runner: InvestigationRunner, workspace: Workspace, function: Function, earlier: Proof | None
    ) -> FunctionResult:
        try:
            async with asyncio.timeout(max(_RUNS_A_FUNCTION * self._project.settings.sandbox.timeout_seconds, 60)):
                return await _search(runner, workspace, function, earlier)
        except TimeoutError:
            return FunctionResult(skipped="Its search took too long. Raise sandbox.timeout_seconds.", may_vary=True)
        except BadInputError as error:
            if _FAILED_IMPORT not in str(error):
                return FunctionResult(skipped=str(error))
            return FunctionResult(error=self._unimportable.setdefault(function.file, str(error).strip()))
        except BugsBuddyError:
            raise
        except Exception as error:
            log.info("The search of %s failed.", function.name, exc_info=True)
            return FunctionResult(skipped=f"Buggy itself failed on it: {shortened(repr(error), 200)}.", may_vary=True)

    async def workspace_for(self, path: str) -> Workspace:
        """Returns the files as they were when the scan began, with the set-up that this file needs."""
        is_relative = bool(re.search(r"^\s*from \.", self._workspace.text(path), re.M))
        key = is_script(path) or (posixpath.dirname(path), is_relative)
        async with self._reading:
            if key not in self._workspaces:
                workspace = await self._project.workspace_to_run(path, self._workspace)
                self._workspaces[key] = with_variables(workspace, {footprint.WANTED: "1"})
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
    return FunctionResult(
        skipped=(reason := _reason_and_cure(report.notes)), may_vary=bool(_BY_THE_CLOCK.search(reason))
    )


def _reason_and_cure(notes: list[str]) -> str:
    """Picks from a search's notes the one that says best why no input could be judged."""
    for pattern, form in _SKIPS.items():
        if match := next(filter(None, (re.search(pattern, note, re.S) for note in notes)), None):
            return form.format(*(shortened(each.rstrip("."), _LONGEST_CAUSE) for each in match.groups()))
    return (
        " ".join(each for each in notes if "were guessed" not in each)
        or f"Finding an input took too long. {_ADD_A_TEST}"
    )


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
