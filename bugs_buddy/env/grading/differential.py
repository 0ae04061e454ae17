"""Differential testing: compares a fix with the reference on scripts that are generated for the code it changes."""

from __future__ import annotations

import asyncio
import logging
import re
from dataclasses import dataclass, replace
from functools import cached_property

from cachetools import LRUCache

from bugs_buddy.checks.behaviour import run_search
from bugs_buddy.checks.guest.scripts import Script, Span, is_public
from bugs_buddy.checks.pytest_modules import is_pytest_check
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.env.grading.example import as_script
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.grading.function_diff import (
    ChangedCode,
    changed_code,
    changed_sources,
    constants_named_by,
    file_statements,
)
from bugs_buddy.env.grading.guards import restored_guards
from bugs_buddy.env.grading.guest.jobs import ExploreReference, FindDifferences
from bugs_buddy.env.grading.guest.messages import (
    FIX_IS_ACTIVE,
    REFERENCE_IS_ACTIVE,
    CodeVersion,
    DifferentialRequest,
    Seed,
)
from bugs_buddy.env.grading.interface import Interface
from bugs_buddy.env.grading.reference import Checks, checks_of
from bugs_buddy.env.grading.renames import AliasedFix
from bugs_buddy.env.grading.signatures import none_only_in_reference
from bugs_buddy.languages.python.symbols import symbols_of
from bugs_buddy.packs.task import Task
from bugs_buddy.sandbox import Limits, Runner

log = logging.getLogger("bugs_buddy")
EXPLORING_WORK, COMPARING_WORK = 1_000_000, 4_000_000
_LIMITS = Limits(cpu_seconds=60, idle_seconds=20, memory_bytes=1 << 30, output_bytes=16 << 20)
_LONGEST_SCRIPT = 200_000
_MOST_EXPLORATIONS_KEPT, _MOST_DIFFERENCES, _MOST_EXAMPLES = 2, 3, 400


class ProcessEndedError(Exception):
    """The fix ends the search's process, even when the scripts on which it did so are left out."""


@dataclass(frozen=True)
class Exploration:
    """What was learnt from running the reference alone, around some of its functions."""

    corpus: list[Seed]
    checks: Checks | None
    """The part of the corpus on which a fix must match the reference."""
    unreachable: frozenset[tuple[str, ...]]
    """The stored checks that call a helper with arguments that no public call was seen to pass it."""


class DifferentialSearch:
    """Tests one task's fixes. What it learns of the reference is reused for fixes that change the same functions."""

    def __init__(self, sandbox: Runner, for_reference: Runner, task: Task, fault: FaultDiff) -> None:
        """`for_reference` is given only the reference, and may keep its runs."""
        self._sandbox, self._for_reference, self._task, self._fault = sandbox, for_reference, task, fault
        self._explorations: LRUCache[tuple[Span, ...], Exploration] = LRUCache(_MOST_EXPLORATIONS_KEPT)
        self._lock = asyncio.Lock()

    def is_realistic(self, script: Script) -> bool:
        """Whether a user could have written the script, or it was recorded from one of the project's tests."""
        return self._interface.is_public(script) or tuple(script) in self._recorded

    async def explore(self, changed: ChangedCode) -> Exploration:
        """Generates scripts for these functions of the reference, and for the faulty ones. No fix's code runs."""
        spans = await asyncio.to_thread(self._with_faulty, changed)
        async with self._lock:
            if tuple(spans) not in self._explorations:
                self._explorations[tuple(spans)] = await self._run_exploration(spans)
            return self._explorations[tuple(spans)]

    async def differences(self, aliased: AliasedFix, seeds: list[Seed]) -> Checks | None:
        """Runs the fix beside the reference, and returns the scripts on which they seemed to differ, if any."""
        reference, fixed = self._task.reference, aliased.workspace
        request = await asyncio.to_thread(self._comparison_request, aliased, seeds)
        added = {path: File(b"") for path in fixed.changed_since(reference) if path not in reference.files}
        added |= {path: fixed.files[path] for path in added if not path.endswith(".py")}
        on_disk = reference.with_files(added)
        run = await run_search(
            self._sandbox,
            on_disk,
            lambda skipped_runs: FindDifferences(replace(request, skipped_runs=skipped_runs)),
            _LIMITS,
        )
        if run.value is None:
            since_fix = run.output.rpartition(FIX_IS_ACTIVE)
            if (
                run.ending == "exited"
                and since_fix[1]
                and not re.search(f"{REFERENCE_IS_ACTIVE}|Traceback", since_fix[2])
            ):
                raise ProcessEndedError
            log.warning("The search around a fix for %s did not finish: it %s.", self._task.summary.id, run.complaint)
        scripts = [each for each in (run.value or [])[:_MOST_DIFFERENCES] if sum(map(len, each)) <= _LONGEST_SCRIPT]
        return await checks_of(self._sandbox, reference, scripts) if scripts else None

    async def _run_exploration(self, spans: list[Span]) -> Exploration:
        reference = self._task.reference
        seeds = await asyncio.to_thread(self._seeds, spans)
        request = await asyncio.to_thread(
            lambda: self._request(_code(reference, spans, self._faulty), None, seeds, EXPLORING_WORK)
        )
        run = await run_search(
            self._for_reference,
            reference,
            lambda skipped_runs: ExploreReference(replace(request, skipped_runs=skipped_runs)),
            _LIMITS,
        )
        found = run.value
        if found is None:
            log.warning("The search around a fix for %s could not run on the correct code.", self._task.summary.id)
            return Exploration(seeds, None, frozenset())
        checks = await checks_of(self._for_reference, reference, found.binding)
        return Exploration(found.corpus, checks, frozenset(tuple(seeds[at].steps) for at in found.unreachable))

    def _with_faulty(self, changed: ChangedCode) -> list[Span]:
        return sorted({*changed.spans, *self._faulty.spans})

    def _comparison_request(self, aliased: AliasedFix, seeds: list[Seed]) -> DifferentialRequest:
        reference, fixed = self._task.reference, aliased.workspace
        ours, theirs = changed_code(reference, fixed), changed_code(fixed, reference)
        sources = {path: fixed.text(path) for path in changed_sources(reference, fixed) if path in fixed.files}
        request = self._request(
            _code(reference, self._with_faulty(ours), ours),
            replace(_code(fixed, theirs.spans, theirs), sources=sources),
            [seed for seed in seeds if aliased.can_run(seed.steps)],
            COMPARING_WORK,
        )
        request, entry = replace(request, guards=restored_guards(self._fault, fixed)), self._fault.entry
        if not entry or not aliased.can_run([entry.name]):
            return request
        return replace(request, faulty=(entry.path, entry.name), may_change_contract=self.may_change_contract(fixed))

    def may_change_contract(self, fixed: Workspace) -> bool:
        """Whether the faulty function is private, and the fix rewrote it."""
        entry = self._fault.entry
        if not entry or is_public(f".{entry.name}"):
            return False
        served, in_fix = (file_statements(each, entry.path).functions for each in (self._task.served, fixed))
        return served.get(entry.name) != in_fix.get(entry.name)

    def _request(
        self, reference: CodeVersion, fix: CodeVersion | None, seeds: list[Seed], work: int
    ) -> DifferentialRequest:
        modules = sorted({self._task.reference.layout.module_name(path) for path, _, _ in reference.spans})
        recorded = list(self._recorded)[:: len(self._recorded) // _MOST_EXAMPLES + 1]
        examples = list(map(self._seed, recorded))
        return DifferentialRequest(reference, fix, modules, seeds, examples, none_only_in_reference(self._fault), work)

    def _seeds(self, spans: list[Span]) -> list[Seed]:
        """Returns the example, the recorded tests and the stored checks. Tests that name these functions come first."""
        names = set()
        for path, first, _ in spans:
            definitions = symbols_of(self._task.reference.files[path]).definitions
            names |= {part for name, each in definitions.items() if each.first == first for part in name.split(".")}

        def rank(script: tuple[str, ...]) -> tuple[int, int]:
            return -len(names.intersection(re.findall(r"\w+", " ".join(script)))), len(script)

        stored = (tuple(each) for each in self._task.all_check_scripts() if not is_pytest_check(each))
        scripts = dict.fromkeys([*sorted(self._recorded, key=rank), *stored])
        return [self._example, *map(self._seed, scripts)]

    def _seed(self, script: tuple[str, ...]) -> Seed:
        return Seed(list(script), self._interface.is_public(list(script)), script in self._recorded)

    @cached_property
    def _example(self) -> Seed:
        steps = as_script(self._task.record.witness)
        return Seed(steps, self._interface.is_public(steps), is_example=True)

    @cached_property
    def _faulty(self) -> ChangedCode:
        return changed_code(self._task.reference, self._task.served)

    @cached_property
    def _recorded(self) -> dict[tuple[str, ...], None]:
        return dict.fromkeys(map(tuple, self._task.recorded_scripts()))

    @cached_property
    def _interface(self) -> Interface:
        return Interface(self._task.reference, self._task.record.witness, self._task.recorded_scripts())


def _code(version: Workspace, spans: list[Span], changed: ChangedCode) -> CodeVersion:
    lines = [(path, each.first) for path, each in changed.statements]
    return CodeVersion(spans, lines, constants_named_by(version, [each for _, each in changed.statements]))
