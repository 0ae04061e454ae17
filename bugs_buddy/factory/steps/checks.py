"""The pipeline's first step: gets a bug's hidden checks, from its witness, its failing tests or its mutation."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace

from bugs_buddy.checks.behaviour import replay_and_compare
from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.factory.candidate import Candidate, PlantedBug
from bugs_buddy.factory.guest.messages import CheckEffort, Example, Mutant
from bugs_buddy.factory.projects.parts import Part, module_of, part_of
from bugs_buddy.factory.projects.recording import record, scripts_reaching, with_only_tests
from bugs_buddy.factory.rejection import Rejected
from bugs_buddy.factory.sandboxes import Sandboxes
from bugs_buddy.factory.steps.check_search import CheckSet, CheckSpec, find_checks, mutant_of
from bugs_buddy.factory.steps.difficulty import failing_tests
from bugs_buddy.factory.steps.effort import FROM_A_WITNESS, FROM_TESTS, for_planting
from bugs_buddy.languages.python.guest.swapping import Replacement
from bugs_buddy.languages.python.statements import FUNCTIONS
from bugs_buddy.packs.task import Codebase
from bugs_buddy.proof.repair.candidates import as_mutation
from bugs_buddy.sandbox import Limits, Runner

log = logging.getLogger(__name__)
_SEEDED_RUNS = 3
_FEWEST_EXPOSING = 3  # With fewer, a fix could list them.
_WEAKEST = 0.7  # Some mutants are equivalent, so no checks catch them all.
_EXPOSING_LIMITS = Limits(
    cpu_seconds=2, idle_seconds=1
)  # For a few of the checks. All of them together took under 3 s.


async def from_witness(sandboxes: Sandboxes, codebase: Codebase, fault: FaultDiff, witness: str) -> CheckSet:
    """Starts the search from what the witness does."""
    scripts = await record(sandboxes.main, fault.reference, witness)
    check_set = await _for_one_bug(sandboxes, codebase, fault, scripts, FROM_A_WITNESS, examples=0)
    if check_set is None:
        raise BadInputError("The library's results vary between runs, so no hidden checks could be made for it.")
    if not check_set.exposing(0)[0]:
        raise BadInputError(
            "No hidden check could be made that shows this bug, so a fix could not be judged. Checks compare "
            "results, public attributes, printed output and classes of exception, but never an exception's "
            "message or private state, and a subclass of the right exception is no bug. Have the witness call the "
            "library with plain values and assert on a result."
        )
    return check_set


async def example_from_witness(
    sandboxes: Sandboxes, codebase: Codebase, fault: FaultDiff, witness: str
) -> Example | None:
    """Cuts the witness down to an example for a report, with a smaller search whose checks are not kept."""
    scripts, effort = await record(sandboxes.main, fault.reference, witness), replace(FROM_TESTS, rounds=1, mutants=0)
    check_set = await _for_one_bug(sandboxes, codebase, fault, scripts, effort, examples=1)
    return check_set.found.examples.get(0) if check_set else None


async def from_tests(sandboxes: Sandboxes, codebase: Codebase, candidate: Candidate) -> CheckSet:
    """Starts the search from the tests that the bug breaks, if there are any. It also finds an example."""
    failing = candidate.fix_tests or await failing_tests(sandboxes.main, candidate.fault.served, must_import=True)
    scripts = await record(sandboxes.main, with_only_tests(codebase.healthy, failing)) if failing else []
    check_set = await _for_one_bug(sandboxes, codebase, candidate.fault, scripts, FROM_TESTS, examples=1)
    if check_set is None:
        raise Rejected("varies")
    if not check_set.found.examples:
        reason = check_set.found.refused.get(0, "equivalent")
        raise Rejected("not_seen_from_outside" if failing and reason == "equivalent" else reason)
    return check_set


async def for_planted(
    sandboxes: Sandboxes, codebase: Codebase, bugs: Sequence[PlantedBug], examples: int, effort: int, seed: int
) -> CheckSet:
    """Searches once for all the mutations of one target, and finds an example for up to `examples` of them."""
    part, reaching = bugs[0].target.part, bugs[0].target.scripts
    path, first, _ = part.own[0]
    mutants = [mutant_of(module_of(codebase.healthy, path), each.mutation) for each in bugs]
    spec = CheckSpec(codebase, part, reaching, mutants, for_planting(part.statements, effort), examples, seed=seed)
    try:
        check_set = await find_checks(sandboxes, spec, seeded_runs=1)
    except Rejected as error:
        log.warning("No bug is planted at %s:%d. %s", path, first, error)
        raise
    if check_set is None:
        raise Rejected("varies")
    return check_set


async def require_strong(sandbox: Runner, check_set: CheckSet, bug: int, buggy: Workspace) -> None:
    """Runs the checks on the buggy files, as a grade would. The search only swapped the bug in and out of memory."""
    scripts, expected = check_set.exposing(bug)
    if check_set.strength < _WEAKEST or len(scripts) < _FEWEST_EXPOSING:
        raise Rejected("weak_checks")
    run, departed = await replay_and_compare(sandbox, buggy, scripts, expected, _EXPOSING_LIMITS)
    if run.value is None or len(departed) < _FEWEST_EXPOSING:
        raise Rejected("weak_checks" if run.value else "hangs")


async def _for_one_bug(
    sandboxes: Sandboxes,
    codebase: Codebase,
    fault: FaultDiff,
    exposing: list[Script],
    effort: CheckEffort,
    examples: int,
) -> CheckSet | None:
    healthy, part = codebase.healthy, await asyncio.to_thread(part_of, fault)
    (reaching,) = await scripts_reaching(sandboxes.main, healthy, codebase.scripts, [part])
    changes = [Replacement(path, 0, len(healthy.text(path)), fault.served.text(path), False) for path in fault.paths]
    if examples:
        changes = _narrowed_to_a_body(healthy, part, changes)
    spec = CheckSpec(codebase, part, reaching, [Mutant(changes, [])], effort, examples, exposing, fault.served)
    return await find_checks(sandboxes, spec, _SEEDED_RUNS)


def _narrowed_to_a_body(healthy: Workspace, part: Part, changes: list[Replacement]) -> list[Replacement]:
    """A bug within one function's body can be swapped in with no import, which is a hundred times quicker."""
    if len(changes) == len(part.own) == 1 and part.function:
        (path, first, last), module = part.own[0], module_of(healthy, changes[0].path)
        body = next(node.body for node, _ in module.statements if isinstance(node, FUNCTIONS) and node.lineno >= first)
        change = as_mutation(path, module.text, changes[0].text)
        if module.offset(body[0].lineno) <= change.start and change.end < module.offset(last + 1):
            return [Replacement(path, change.start, change.end, change.text, True)]
    return changes
