"""The pipeline's first step: gets a bug's hidden checks, from its witness, its failing tests or its mutation."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace
from random import Random

from bugs_buddy.checks.behaviour import replay_and_compare
from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.checks.pytest_modules import is_pytest_module
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.models import Difficulty
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.grading.witness import passed, run_witness
from bugs_buddy.factory.candidate import Candidate, PlantedBug
from bugs_buddy.factory.guest.messages import CheckEffort, Example, Mutant
from bugs_buddy.factory.projects.parts import Part, module_of, part_of
from bugs_buddy.factory.projects.recording import record, scripts_reaching, with_only_tests
from bugs_buddy.factory.projects.sampling import samples_of
from bugs_buddy.factory.projects.targets import target_for
from bugs_buddy.factory.rejection import Rejected
from bugs_buddy.factory.sandboxes import Sandboxes
from bugs_buddy.factory.steps import pytest_checks
from bugs_buddy.factory.steps.check_search import WEAKEST, CheckSet, CheckSpec, find_checks, mutant_with, other_mutants
from bugs_buddy.factory.steps.effort import FROM_A_WITNESS, FROM_TESTS, for_planting
from bugs_buddy.factory.steps.served_tests import failing_tests
from bugs_buddy.languages.python.guest.swapping import Replacement
from bugs_buddy.languages.python.mutations.mutation import with_mutations
from bugs_buddy.languages.python.statements import FUNCTIONS
from bugs_buddy.packs.task import Codebase
from bugs_buddy.proof.repair.candidates import as_mutation
from bugs_buddy.sandbox import Limits, Runner

_SEEDED_RUNS = 3
_FEWEST_EXPOSING = 3  # With fewer, a fix could list them.
_MOST_BUGS_TRIED_ON_TESTS, _OTHER_MUTANTS = 16, 8
_EXPOSING_LIMITS = Limits(
    cpu_seconds=2, idle_seconds=1
)  # For a few of the checks. All of them together took under 3 s.


async def from_witness(
    sandboxes: Sandboxes, codebase: Codebase, fault: FaultDiff, witness: str, effort: CheckEffort = FROM_A_WITNESS
) -> CheckSet:
    """Starts the search from what the witness does."""
    if is_pytest_module(witness):
        target = await target_for(sandboxes.main, codebase.healthy, await asyncio.to_thread(part_of, fault))
        own = samples_of(codebase.healthy, witness)
        return await pytest_checks.for_witness(sandboxes, codebase, target, fault.served, own)
    scripts = await record(sandboxes.main, fault.reference, witness)
    check_set = await _for_one_bug(sandboxes, codebase, fault, scripts, effort, examples=0)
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
    if is_pytest_module(witness):
        return None
    scripts, effort = await record(sandboxes.main, fault.reference, witness), replace(FROM_TESTS, rounds=1, mutants=0)
    try:
        return (await _for_one_bug(sandboxes, codebase, fault, scripts, effort, examples=1)).found.examples.get(0)
    except Rejected:
        return None


async def from_tests(sandboxes: Sandboxes, codebase: Codebase, candidate: Candidate) -> CheckSet:
    """Finds checks and an example for a bug with no witness. If no script will do, a failing test is the example."""
    fault = candidate.fault
    failing = candidate.fix_tests or await failing_tests(sandboxes.main, fault.served, must_import=True)
    try:
        check_set = await by_scripts(sandboxes, codebase, fault, failing)
        await require_strong(sandboxes.main, check_set, 0, fault.served)
    except Rejected as error:
        if not failing or error.is_uncomparable:
            raise
        try:
            return await _by_failing_tests(sandboxes, codebase, fault, failing)
        except Rejected:
            raise error from None
    return check_set


async def by_scripts(sandboxes: Sandboxes, codebase: Codebase, fault: FaultDiff, failing: Collection[str]) -> CheckSet:
    """Starts the search from what the failing tests do, if there are any."""
    scripts = await record(sandboxes.main, with_only_tests(codebase.healthy, failing)) if failing else []
    check_set = await _for_one_bug(sandboxes, codebase, fault, scripts, FROM_TESTS, examples=1)
    if not check_set.found.examples:
        reason = check_set.found.refused.get(0, "equivalent")
        raise Rejected("not_seen_from_outside" if failing and reason == "equivalent" else reason)
    return check_set


async def _by_failing_tests(
    sandboxes: Sandboxes, codebase: Codebase, fault: FaultDiff, failing: Collection[str]
) -> CheckSet:
    healthy, rng = codebase.healthy, Random(0)
    target = await target_for(sandboxes.main, healthy, await asyncio.to_thread(part_of, fault))
    others = await asyncio.to_thread(other_mutants, healthy, target.part, [], _OTHER_MUTANTS, rng)
    return await pytest_checks.for_failing_tests(sandboxes, codebase, target, fault.served, failing, others, rng)


async def for_planted(
    sandboxes: Sandboxes,
    codebase: Codebase,
    bugs: Sequence[PlantedBug],
    examples: int,
    effort: int,
    seed: int,
    level: Difficulty | None = None,
) -> CheckSet:
    """Searches once for all the bugs of one target, and finds an example for up to `examples` of them.

    A bug that is made of separate faults must come alone. Each of its faults gets checks too, numbered after it.
    """
    part, faults = bugs[0].target.part, bugs[0].separate_faults
    showing = list(dict.fromkeys(at for each in bugs for at in each.showing))
    reaching = list(dict.fromkeys([*showing, *bugs[0].target.scripts]))
    mutants = [mutant_with(codebase.healthy, each.mutations) for each in bugs]
    mutants += [mutant_with(codebase.healthy, [each]) for each in faults]
    work = for_planting(part.statements, effort + 1 if faults else effort)  # It gets no help from direct calls.
    spec = CheckSpec(codebase, part, reaching, mutants, work, examples, level=level, seed=seed)
    return await find_checks(sandboxes, replace(spec, shown=len(showing), remnants=len(faults)), seeded_runs=1)


async def for_planted_by_tests(
    sandboxes: Sandboxes, codebase: Codebase, bugs: Sequence[PlantedBug], examples: int, effort: int, seed: int
) -> CheckSet:
    """Does the same with the project's own tests in place of recorded scripts."""
    healthy, target, rng = codebase.healthy, bugs[0].target, Random(seed)
    tried = bugs[: _MOST_BUGS_TRIED_ON_TESTS * effort]
    mutants = [mutant_with(healthy, each.mutations) for each in tried]
    others = await asyncio.to_thread(other_mutants, healthy, target.part, mutants, _OTHER_MUTANTS * effort, rng)
    with_files = [(mutant, each.applied_to(healthy)) for mutant, each in zip(mutants, tried, strict=True)]
    return await pytest_checks.for_mutations(sandboxes, codebase, target, with_files, others, examples, rng)


async def require_strong(sandbox: Runner, check_set: CheckSet, bug: int, buggy: Workspace) -> None:
    """Runs the checks on the buggy files, as a grade would. The search only swapped the bug in and out of memory."""
    if (example := check_set.found.examples.get(bug)) and example.test:  # Its checks were chosen by such runs.
        return
    scripts, expected = check_set.exposing(bug)
    if check_set.strength < WEAKEST or len(scripts) < _FEWEST_EXPOSING:
        raise Rejected("weak_checks")
    run, departed = await replay_and_compare(sandbox, buggy, scripts, expected, _EXPOSING_LIMITS)
    if run.value is None or len(departed) < _FEWEST_EXPOSING:
        raise Rejected("weak_checks" if run.value else "hangs")


async def require_separate(sandbox: Runner, check_set: CheckSet, healthy: Workspace, bug: PlantedBug) -> None:
    """Requires that the checks catch each of the bug's faults alone, and that its example shows only one of them."""
    faults, witness = bug.separate_faults, check_set.found.examples[0].witness
    for at, fault in enumerate(faults, 1):
        await require_strong(sandbox, check_set, at, fault.applied_to(healthy))
    for mended in faults:
        rest = with_mutations(healthy, [each for each in faults if each != mended])
        if passed(await run_witness(sandbox, rest, witness)):
            return
    raise Rejected("shows_several_sites")


async def _for_one_bug(
    sandboxes: Sandboxes,
    codebase: Codebase,
    fault: FaultDiff,
    exposing: list[Script],
    effort: CheckEffort,
    examples: int,
) -> CheckSet:
    healthy, part = codebase.healthy, await asyncio.to_thread(part_of, fault)
    (reaching,) = await scripts_reaching(sandboxes.main, healthy, codebase.scripts, [part])
    changes = [Replacement(path, 0, len(healthy.text(path)), fault.served.text(path), False) for path in fault.paths]
    if examples:
        changes = _narrowed_to_a_body(healthy, part, changes)
    spec = CheckSpec(codebase, part, reaching.scripts, [Mutant(changes, [])], effort, examples, exposing, fault.served)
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
