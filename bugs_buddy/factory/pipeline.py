"""Turns a candidate bug from any source into a task: hidden checks, report, difficulty, proof and certificate."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

from bugs_buddy.core.edits import edits_between
from bugs_buddy.core.models import Difficulty, Split
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.grading.grader import Grader
from bugs_buddy.factory.candidate import Candidate
from bugs_buddy.factory.guest.messages import Example
from bugs_buddy.factory.projects.parts import module_of
from bugs_buddy.factory.rejection import Rejected
from bugs_buddy.factory.sandboxes import Sandboxes
from bugs_buddy.factory.steps import checks, measuring, proving, reports, served_tests
from bugs_buddy.factory.steps.check_search import CheckSet
from bugs_buddy.languages.python.mutations.planting import places_for
from bugs_buddy.packs.format import UNSIGNED, Report, ServedTests, Summary, TaskRecord
from bugs_buddy.packs.task import Codebase, Task
from bugs_buddy.proof.certificate import SigningKey

log = logging.getLogger(__name__)
_Search = Callable[..., Awaitable[CheckSet]]


@dataclass(frozen=True)
class Pipeline:
    """Makes the tasks of one codebase. It writes nothing: the caller adds them to a pack."""

    sandboxes: Sandboxes
    codebase: Codebase
    split: Split
    key: SigningKey
    on_step: Callable[[str], object] = lambda _: None
    is_wanted: Callable[[], bool] = lambda: True
    """It is asked between planted bugs, so that a build which has reached its limit leaves no work running."""
    difficulty: Difficulty | None = None
    """If it is given, the search for examples aims at it, and a bug that turns out otherwise is rejected."""
    notes: Path | None = None
    """A folder through which the workers of one build share what they learn of the codebase."""

    async def make_task(self, candidate: Candidate, check_set: CheckSet | None = None, bug: int = 0) -> Task:
        """Returns the signed task, or raises `BadInputError`, which is `Rejected` if it has a reason to count.

        `check_set` is for checks that have been found already, as for several bugs at once. `bug` is this one's
        number in it.
        """
        sandboxes, codebase, fault, rng = self.sandboxes, self.codebase, candidate.fault, Random(candidate.seed)

        # The hidden checks. They are made from the source's witness, or else the search for them finds a witness.
        failure, example = candidate.failure, None
        if witness := candidate.witness:
            self.on_step("Proving the bug")
            failure = failure or await proving.prove_thoroughly(sandboxes, fault, witness)
            self.on_step("Making hidden checks")
            check_set = check_set or await checks.from_witness(sandboxes, codebase, fault, witness)
        else:
            check_set = check_set or await checks.from_tests(sandboxes, codebase, candidate)
            example = check_set.found.examples[bug]
            witness = example.witness

        # The report.
        report = candidate.report
        if not report:
            example = example or await checks.example_from_witness(sandboxes, codebase, fault, witness)
            if example:
                report = await reports.report_of(sandboxes.main, fault.served, example)
            else:
                report = reports.report_of_witness(witness, failure or "")

        # The difficulty, and the tests that the task is served with.
        tests, level = ServedTests(), candidate.difficulty
        if not level:
            tests, level = await self._tests_and_difficulty(candidate, example, witness, report, rng)

        # The proof and the certificate.
        task = self._unsigned_task(candidate, check_set, witness, report, tests, level)
        grader = Grader(sandboxes.main, task, picks_tests=False)  # One run of them all answers for every task.
        if candidate.is_generated:
            failure = await proving.prove_quickly(sandboxes, grader)
        failure = failure or await proving.prove_thoroughly(sandboxes, fault, witness)
        self.on_step("Grading the answer")
        return await proving.certified(grader, failure, self.key)

    async def _tests_and_difficulty(
        self, candidate: Candidate, example: Example | None, witness: str, report: Report, rng: Random
    ) -> tuple[ServedTests, Difficulty]:
        sandbox, codebase, fault = self.sandboxes.main, self.codebase, candidate.fault
        part = candidate.planted.served_part(codebase.healthy) if candidate.planted else None
        level = measuring.level_of(await measuring.haystack_of(sandbox, fault, witness, report, part))
        if level != "hard":
            self._require(level, f"is_{level}")
        chooser = served_tests.Chooser(sandbox, codebase, self.notes, is_thorough=self.difficulty == "hard")
        subset, has_failure = await chooser.choose(candidate, example, level == "hard", rng)
        tests = candidate.served_tests or ServedTests(subset)
        if level == "hard":
            served, reference = (codebase.with_tests(each, tests) for each in (fault.served, fault.reference))
            shortcut: measuring.Shortcut | None = "failing_test"
            if not has_failure:
                shortcut = await measuring.shortcut_to(sandbox, FaultDiff(served, reference), witness, part)
            level = "medium" if shortcut else "hard"
            self._require(level, shortcut or "is_hard")
        return tests, level

    def _require(self, level: Difficulty, reason: str) -> None:
        if self.difficulty not in (None, level):
            raise Rejected(reason)

    async def make_planted_tasks(
        self, candidates: Sequence[Candidate], wanted: int, effort: int, seed: int
    ) -> tuple[list[Task], Counter[str]]:
        """Makes up to `wanted` tasks from one function's candidates, and counts the reasons for rejections.

        They share one search for hidden checks, except that a bug with faults in several functions has its own.
        """
        alone = [each for each in candidates if each.planted and each.planted.separate_faults]
        groups = [*([each] for each in alone), [each for each in candidates if each not in alone]]
        tasks, rejected = list[Task](), Counter[str]()
        for group in groups:
            if group and len(tasks) < wanted:
                made, reasons = await self._from_one_search(group, wanted - len(tasks), effort, seed)
                tasks += made
                rejected += reasons
        return tasks, rejected

    async def _from_one_search(
        self, candidates: Sequence[Candidate], wanted: int, effort: int, seed: int
    ) -> tuple[list[Task], Counter[str]]:
        """Prefers the earlier candidates. If recorded scripts give no task, the project's tests are the witnesses."""
        bugs = [each.planted for each in candidates if each.planted]
        target, rejected = bugs[0].target, Counter[str]()
        searches: list[_Search] = [partial(checks.for_planted, level=self.difficulty)] if target.scripts else []
        # Tests are slow, and can neither be aimed nor show a bug's faults one at a time.
        if target.is_tested and not (self.difficulty and target.scripts) and not bugs[0].separate_faults:
            searches.append(checks.for_planted_by_tests)
        for search in searches:
            if not self.is_wanted():
                break
            try:
                check_set = await search(self.sandboxes, self.codebase, bugs, wanted, effort, seed)
                tasks, reasons = await self._tasks_from(candidates, check_set)
            except Rejected as error:
                tasks, reasons = [], Counter({error.reason: min(len(candidates), wanted)})
                if error.is_uncomparable:
                    log.warning("No bug is planted at %s:%d. %s", *target.part.own[0][:2], error)
                    return tasks, reasons
            if tasks:
                return tasks, reasons
            rejected = rejected or reasons
        return [], rejected

    async def _tasks_from(
        self, candidates: Sequence[Candidate], check_set: CheckSet
    ) -> tuple[list[Task], Counter[str]]:
        tasks, rejected = [], Counter(check_set.found.refused.values())
        for bug in check_set.found.examples:
            if not self.is_wanted():
                break
            try:
                await checks.require_strong(self.sandboxes.main, check_set, bug, candidates[bug].fault.served)
                if (planted := candidates[bug].planted) and planted.separate_faults:
                    await checks.require_separate(self.sandboxes.main, check_set, self.codebase.healthy, planted)
                tasks.append(await self.make_task(candidates[bug], check_set, bug))
            except Rejected as error:
                rejected[error.reason] += 1
        return tasks, rejected

    def _unsigned_task(
        self,
        candidate: Candidate,
        check_set: CheckSet,
        witness: str,
        report: Report,
        tests: ServedTests,
        level: Difficulty,
    ) -> Task:
        codebase, planted = self.codebase, candidate.planted
        mutation = planted.mutations[0] if planted and len(planted.mutations) == 1 else None
        summary = Summary(
            id=candidate.id, difficulty=level, split=self.split, codebase=codebase.name, origin=candidate.origin
        )
        record = TaskRecord(
            report=report,
            bug=edits_between(codebase.healthy, candidate.fault.served),
            kind=planted.kind if planted else None,
            other_lines=places_for(module_of(codebase.healthy, mutation.path), mutation) if mutation else [],
            edition=tests.subset,
            cuts=tests.cuts,
            witness=witness,
            certificate=UNSIGNED,
        )
        return Task(summary, record, codebase, check_set.checks)
