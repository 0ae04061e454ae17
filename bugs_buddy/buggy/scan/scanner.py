"""Runs one scan: chooses the functions, searches those that have changed, and records the findings."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Sequence

from bugs_buddy.buggy.project.open_project import OpenProject, PathLike
from bugs_buddy.buggy.scan.database import FunctionResult, Key, ScanDatabase, Stamp
from bugs_buddy.buggy.scan.environment import environment_hash
from bugs_buddy.buggy.scan.fingerprints import Fingerprinter
from bugs_buddy.buggy.scan.freshness import Freshness
from bugs_buddy.buggy.scan.plan import Function, Plan, Planner
from bugs_buddy.buggy.scan.report import Counts, Doubt, Finding, Problem, ScanReport, Skipped
from bugs_buddy.buggy.scan.revision import workspace_at
from bugs_buddy.buggy.scan.search import FunctionSearcher
from bugs_buddy.buggy.scan.selection import Selection, is_within, resolve_targets
from bugs_buddy.core.concurrency import cores, in_turns
from bugs_buddy.core.errors import BadInputError, counted
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol

OnProgress = Callable[[int, int, str], object]
_MOST_AT_ONCE = 16


async def scan(
    project: OpenProject,
    path: PathLike | Sequence[PathLike] | None = None,
    *,
    diff: str | None = None,
    deep: bool = False,
    force: bool = False,
    on_progress: OnProgress = lambda *_: None,
) -> ScanReport:
    """Scans files and folders, or the whole project. If it is cancelled, the next scan goes on from there.

    `diff` keeps to what has changed since that git revision, and what depends on it. `force` uses no earlier result.
    `on_progress` gets how many functions are done, out of how many, and the latest.
    """
    paths = [] if path is None else [path] if isinstance(path, str | os.PathLike) else path
    targets = resolve_targets(project.root, paths)
    database = await asyncio.to_thread(ScanDatabase, project.history.store.file.with_name("scans.db"))
    return await _Scan(project, await project.workspace(), database, targets, deep=deep).run(diff, force, on_progress)


class _Scan:
    def __init__(
        self, project: OpenProject, workspace: Workspace, database: ScanDatabase, targets: list[str], *, deep: bool
    ) -> None:
        self._project, self._workspace, self._database, self._targets = project, workspace, database, targets
        self._deep, self._searcher = deep, FunctionSearcher(project, workspace, deep=deep)
        self._selection = Selection(project.root, workspace, project.settings.language)
        self._environments: dict[bool, str] = {}
        self._language_errors: dict[bool, str] = {}
        """Why a whole language can't be scanned. The key of both is True for scripts and False for Python."""
        self._fingerprinter = Fingerprinter(workspace)
        self._freshness = Freshness(workspace, self._fingerprinter, self._environments)
        self._plans: dict[str, Plan] = {}
        self._outcomes: dict[Key, FunctionResult] = {}
        self._report = ScanReport()

    async def run(self, diff: str | None, force: bool, on_progress: OnProgress) -> ScanReport:
        files, self._report.notes = await asyncio.to_thread(self._selection.within, self._targets)
        self._report.notes += self._project.warnings
        if (question := self._project.trust.question) and question.changes_results:
            self._report.untrusted = question
        before = None
        if diff is not None:
            before = await asyncio.to_thread(workspace_at, self._project.root, diff, self._workspace)
        await self._plan(files)
        functions = [each for plan in self._plans.values() for each in plan.functions]
        if before is not None:
            functions = await asyncio.to_thread(_changed_since, before, self._fingerprinter, functions)
            touched = {each.file for each in functions}
            files = [path for path in files if path in touched or not _is_same(path, before, self._workspace)]
        self._outcomes = await asyncio.to_thread(self._database.outcomes, set(files))
        stamps = {} if force else await asyncio.to_thread(self._still_holding, functions)
        stale = [each for each in functions if each not in stamps]
        await self._search_all(stale, on_progress)
        broken = await self._no_longer_importing(stamps, stale)
        await self._search_all(broken, on_progress)
        await asyncio.to_thread(self._complete_report, files, functions, {*stale, *broken}, is_whole=before is None)
        return self._report

    async def _plan(self, files: list[str]) -> None:
        for scripts in {is_script(path) for path in files}:
            try:
                found = await asyncio.to_thread(environment_hash, self._project, self._workspace, scripts=scripts)
                self._environments[scripts] = found
            except BadInputError as error:
                self._language_errors[scripts] = str(error)
        states = {path: self._state(path) for path in files if is_script(path) in self._environments}
        known, made = await asyncio.to_thread(self._database.plans, states), {}
        planner = Planner(self._project, self._workspace)
        for path in (each for each in states if each not in known and is_script(each) not in self._language_errors):
            try:
                made[path] = await asyncio.to_thread(planner.plan, path)
            except BadInputError as error:  # An extra is missing.
                self._language_errors[is_script(path)] = str(error)
        if made:
            await asyncio.to_thread(self._database.save_plans, made, states)
        self._plans = dict(sorted((known | made).items()))

    def _state(self, path: str) -> str:
        return self._environments[is_script(path)] + self._workspace.digest

    def _still_holding(self, functions: list[Function]) -> dict[Function, Stamp]:
        """Returns the new stamp of each result that holds. A failed import is always tried again."""
        stamps = {}
        for each in functions:
            outcome = self._outcomes.get(each.key)
            is_lasting = outcome and not (outcome.error or outcome.may_vary)
            if outcome and is_lasting and (outcome.is_deep or outcome.proof or not self._deep):
                now = self._freshness.stamp(each, outcome)
                if (now.outside, now.inside) == (outcome.stamp.outside, outcome.stamp.inside):
                    stamps[each] = now
        return stamps

    async def _no_longer_importing(self, stamps: dict[Function, Stamp], searched: list[Function]) -> list[Function]:
        """Any edit can stop a module from importing. One run checks that for all the functions that need no more."""
        outcomes = {each: self._outcomes[each.key] for each in (*stamps, *searched) if each.key in self._outcomes}
        unsure = [each for each in stamps if stamps[each].modules != outcomes[each].stamp.modules]
        modules = {each: self._freshness.modules(each, outcomes[each]) for each in outcomes} if unsure else {}
        sound = {modules[each] for each in searched if each in modules and not outcomes[each].error}
        broken: list[Function] = []
        for each in sorted(unsure, key=lambda each: -len(modules[each])):
            if not any(modules[each] <= known for known in sound):
                if not any(each.file == other.file for other in broken) and await self._searcher.can_import(each):
                    sound.add(modules[each])
                else:
                    broken.append(each)
        moved = (each for each in stamps if stamps[each] != outcomes[each].stamp and each not in broken)
        if renewed := {each.key: outcomes[each].model_copy(update={"stamp": stamps[each]}) for each in moved}:
            await asyncio.to_thread(self._database.save_outcomes, renewed)
        return broken

    async def _search_all(self, functions: list[Function], on_progress: OnProgress) -> None:
        for scripts, path in {is_script(each.file): each.file for each in functions}.items():
            try:
                await self._searcher.runner(path)
            except BadInputError as error:
                self._language_errors[scripts] = str(error)
        wanted = [each for each in functions if is_script(each.file) not in self._language_errors]
        done = self._report.scanned
        total = len(done) + len(wanted)

        async def search(function: Function) -> None:
            earlier = self._outcomes.get(key := function.key, FunctionResult()).proof
            outcome = await self._searcher.outcome(function, earlier)
            outcome.stamp, outcome.is_deep = self._freshness.stamp(function, outcome), self._deep
            outcome.proof = earlier if outcome.error else outcome.proof  # To replay once the file imports again.
            self._outcomes[key] = outcome
            await asyncio.to_thread(self._database.save_outcomes, {key: outcome})
            done.append("::".join(key))
            on_progress(len(done), total, done[-1])

        # Twice the cores, so that functions which wait or hang don't hold up the rest.
        await in_turns(search, wanted, lambda *_: None, at_once=min(2 * cores(), _MOST_AT_ONCE))
        done.sort()

    def _complete_report(
        self, files: list[str], functions: list[Function], stale: set[Function], *, is_whole: bool
    ) -> None:
        report, tried = self._report, dict[Function, FunctionResult]()
        report.counts = counts = Counts(files=len(files), functions=len(functions))
        errors = {path: plan.error for path in files if (plan := self._plans.get(path)) and plan.error}
        for each in functions:
            if each in stale and is_script(each.file) in self._language_errors:
                counts.failed += 1
                continue
            outcome = self._outcomes[each.key]
            if outcome.error:
                counts.failed += 1
                errors[each.file] = Problem(file=each.file, message=outcome.error)
                continue
            tried[each] = outcome
            if outcome.doubt:
                report.doubts.append(Doubt(function=each.name, file=each.file, line=each.line, reason=outcome.doubt))
            if reason := outcome.skipped:
                report.skipped.append(Skipped(function=each.name, file=each.file, line=each.line, reason=reason))
                counts.skipped += 1
            elif each in stale:
                counts.scanned += 1
            else:
                counts.unchanged += 1
        blocked = {is_script(path) for path in files}.intersection(self._language_errors)
        report.errors = [*(Problem(message=self._language_errors[each]) for each in sorted(blocked)), *errors.values()]
        cleared = {each.key for each, outcome in tried.items() if not (outcome.proof or report.untrusted)}
        found, report.fixed = self._database.record_scan(
            {each: outcome.proof for each, outcome in tried.items() if outcome.proof},
            lambda each: (each.file, each.function) in cleared or self._no_longer_exists(each),
            self._workspace.files,
        )
        asked, covered = {each.key for each in functions}, set(files)
        report.findings = [
            each
            for each in found
            if (each.file, each.function) in asked or (each.file in covered and (is_whole or each.file in errors))
        ]
        if (untried := counts.skipped + counts.failed) * 2 >= counts.functions > 0:
            report.notes.append(f"{untried} of {counted(counts.functions, 'function')} could not be tried.")
        report.trends = self._database.trends()

    def _no_longer_exists(self, finding: Finding) -> bool:
        """Whether a finding's function is no longer one that is scanned. False if its file can't be read."""
        if not is_within(finding.file, self._targets):
            return False
        plan = self._plans.get(finding.file)
        if plan is None:
            return bool(self._selection.reason_to_leave_out(finding.file))
        return not plan.error and all(each.name != finding.function for each in plan.functions)


def _changed_since(before: Workspace, now: Fingerprinter, functions: list[Function]) -> list[Function]:
    then = Fingerprinter(before)
    return [each for each in functions if then.fingerprint(Symbol(*each.key)) != now.fingerprint(Symbol(*each.key))]


def _is_same(path: str, before: Workspace, now: Workspace) -> bool:
    return path in before.files and before.files[path].text == now.files[path].text
