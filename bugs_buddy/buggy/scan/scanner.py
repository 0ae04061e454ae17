"""One scan: choose the functions, try those that have changed, and settle the findings."""

from __future__ import annotations

import asyncio
import hashlib
import os
from collections.abc import Callable, Sequence

from bugs_buddy.buggy.project.opened import OpenProject, PathLike
from bugs_buddy.buggy.scan.dependence import Dependence
from bugs_buddy.buggy.scan.ledger import FunctionResult, Key, Ledger
from bugs_buddy.buggy.scan.plan import Function, Plan, Planner
from bugs_buddy.buggy.scan.report import Counts, Doubt, Finding, Problem, ScanReport, Skipped
from bugs_buddy.buggy.scan.revision import workspace_at
from bugs_buddy.buggy.scan.selection import Selection, is_within, places_in
from bugs_buddy.buggy.scan.surroundings import surroundings
from bugs_buddy.buggy.scan.trying import Trier
from bugs_buddy.core.concurrency import cores
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol

OnProgress = Callable[[int, int, str], object]
_MOST_AT_ONCE = 16


async def scan(
    opened: OpenProject,
    path: PathLike | Sequence[PathLike] | None = None,
    *,
    diff: str | None = None,
    deep: bool = False,
    force: bool = False,
    on_progress: OnProgress = lambda *_: None,
) -> ScanReport:
    """Scans files and folders, or the whole project. If it is cancelled, the next scan goes on from there.

    `diff` keeps to what has changed since that git revision, and what rests on it. `force` uses no earlier result.
    `on_progress` gets how many functions are done, out of how many, and the latest.
    """
    paths = [] if path is None else [path] if isinstance(path, str | os.PathLike) else path
    places = places_in(opened.root, paths)
    ledger = await asyncio.to_thread(Ledger, opened.history.store.file.with_name("scans.db"))
    return await _Scan(opened, await opened.workspace(), ledger, places, deep=deep).run(diff, force, on_progress)


class _Scan:
    def __init__(
        self, opened: OpenProject, workspace: Workspace, ledger: Ledger, places: list[str], *, deep: bool
    ) -> None:
        self._opened, self._workspace, self._ledger, self._places = opened, workspace, ledger, places
        self._deep, self._trier = deep, Trier(opened, workspace, deep=deep)
        self._selection = Selection(opened.root, workspace, opened.settings.language)
        self._surroundings: dict[bool, str] = {}
        self._obstacles: dict[bool, str] = {}
        """What keeps a whole language from being scanned. Both are by whether it is a script."""
        self._plans: dict[str, Plan] = {}
        self._outcomes: dict[Key, FunctionResult] = {}
        self._report = ScanReport()

    async def run(self, diff: str | None, force: bool, on_progress: OnProgress) -> ScanReport:
        files, self._report.notes = await asyncio.to_thread(self._selection.within, self._places)
        before = None
        if diff is not None:
            before = await asyncio.to_thread(workspace_at, self._opened.root, diff, self._workspace)
        await self._plan(files)
        functions = [each for plan in self._plans.values() for each in plan.functions]
        if before is not None:
            functions = await asyncio.to_thread(_changed_since, before, functions)
            touched = {each.file for each in functions}
            files = [path for path in files if path in touched or not _is_same(path, before, self._workspace)]
        self._outcomes = await asyncio.to_thread(self._ledger.outcomes, set(files))
        stale = [each for each in functions if force or not self._is_current(each)]
        await self._try_all(stale, on_progress)
        await asyncio.to_thread(self._conclude, files, functions, set(stale), is_whole=before is None)
        return self._report

    async def _plan(self, files: list[str]) -> None:
        for scripts in {is_script(path) for path in files}:
            try:
                found = await asyncio.to_thread(surroundings, self._opened, self._workspace, scripts=scripts)
                self._surroundings[scripts] = found
            except BadInputError as error:
                self._obstacles[scripts] = str(error)
        states = {path: self._state(path) for path in files if is_script(path) in self._surroundings}
        known, made = await asyncio.to_thread(self._ledger.plans, states), {}
        planner = Planner(self._opened, self._workspace)
        for path in (each for each in states if each not in known and is_script(each) not in self._obstacles):
            try:
                made[path] = await asyncio.to_thread(planner.plan, path)
            except BadInputError as error:  # An extra is missing.
                self._obstacles[is_script(path)] = str(error)
        if made:
            await asyncio.to_thread(self._ledger.save_plans, made, states)
        self._plans = dict(sorted((known | made).items()))

    def _state(self, path: str) -> str:
        return self._surroundings[is_script(path)] + self._workspace.digest

    def _basis(self, function: Function, outcome: FunctionResult) -> str:
        """Any file may be why an import failed."""
        rest = self._workspace.digest if outcome.error else f"{function.code} {function.tests} {function.is_internal}"
        return hashlib.sha256((self._surroundings[is_script(function.file)] + rest).encode()).hexdigest()

    def _is_current(self, function: Function) -> bool:
        outcome = self._outcomes.get((function.file, function.name))
        if outcome is None or outcome.holds_for != self._basis(function, outcome):
            return False
        return outcome.is_deep or not self._deep or bool(outcome.proof)

    async def _try_all(self, functions: list[Function], on_progress: OnProgress) -> None:
        for scripts, path in {is_script(each.file): each.file for each in functions}.items():
            try:
                await self._trier.runner(path)
            except BadInputError as error:
                self._obstacles[scripts] = str(error)
        wanted = [each for each in functions if is_script(each.file) not in self._obstacles]
        pending, done = iter(wanted), self._report.scanned

        async def work() -> None:
            for function in pending:
                earlier = self._outcomes.get(key := (function.file, function.name), FunctionResult()).proof
                outcome = await self._trier.outcome(function, earlier)
                outcome.holds_for, outcome.is_deep = self._basis(function, outcome), self._deep
                outcome.proof = earlier if outcome.error else outcome.proof  # To replay once the file imports again.
                self._outcomes[key] = outcome
                await asyncio.to_thread(self._ledger.save_outcome, function, outcome)
                done.append("::".join(key))
                on_progress(len(done), len(wanted), done[-1])

        # Twice the cores, so that functions which wait or hang don't hold up the rest.
        workers = [asyncio.create_task(work()) for _ in range(min(2 * cores(), _MOST_AT_ONCE))]
        try:
            await asyncio.gather(*workers)
        finally:
            for each in workers:
                each.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        done.sort()

    def _conclude(self, files: list[str], functions: list[Function], stale: set[Function], *, is_whole: bool) -> None:
        report, tried = self._report, dict[Function, FunctionResult]()
        report.counts = counts = Counts(files=len(files), functions=len(functions))
        errors = {path: plan.error for path in files if (plan := self._plans.get(path)) and plan.error}
        for each in functions:
            outcome = None if each in stale and is_script(each.file) in self._obstacles else self._outcome_of(each)
            if outcome is None or outcome.error:
                counts.failed += 1
                errors |= {each.file: Problem(file=each.file, message=outcome.error or "")} if outcome else {}
                continue
            tried[each] = outcome
            if outcome.skipped:
                report.skipped.append(
                    Skipped(function=each.name, file=each.file, line=each.line, reason=outcome.skipped)
                )
            if outcome.doubt:
                report.doubts.append(Doubt(function=each.name, file=each.file, line=each.line, reason=outcome.doubt))
            counts.skipped += bool(outcome.skipped)
            counts.scanned += not outcome.skipped and each in stale
            counts.unchanged += not outcome.skipped and each not in stale
        blocked = {is_script(path) for path in files}.intersection(self._obstacles)
        report.errors = [*(Problem(message=self._obstacles[each]) for each in sorted(blocked)), *errors.values()]
        cleared = {(each.file, each.name) for each, outcome in tried.items() if not outcome.proof}
        found, report.fixed = self._ledger.settle(
            {each: outcome.proof for each, outcome in tried.items() if outcome.proof},
            lambda each: (each.file, each.function) in cleared or self._has_vanished(each),
            self._workspace.files,
        )
        asked, covered = {(each.file, each.name) for each in functions}, set(files)
        report.findings = [
            each
            for each in found
            if (each.file, each.function) in asked or (each.file in covered and (is_whole or each.file in errors))
        ]
        report.trends = self._ledger.trends()

    def _outcome_of(self, function: Function) -> FunctionResult:
        return self._outcomes[function.file, function.name]

    def _has_vanished(self, finding: Finding) -> bool:
        """Its function is no longer one that is scanned. In a file that can't be read, nobody can say."""
        if not is_within(finding.file, self._places):
            return False
        plan = self._plans.get(finding.file)
        if plan is None:
            return bool(self._selection.reason_to_leave_out(finding.file))
        return not plan.error and all(each.name != finding.function for each in plan.functions)


def _changed_since(before: Workspace, functions: list[Function]) -> list[Function]:
    dependence = Dependence(before)
    return [each for each in functions if dependence.fingerprint(Symbol(each.file, each.name)) != each.code]


def _is_same(path: str, before: Workspace, now: Workspace) -> bool:
    return path in before.files and before.files[path].text == now.files[path].text
