"""Shows that a witness tells a bug from the healthy code, and that neither depends on luck."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from bugs_buddy.core.config import SandboxLevel
from bugs_buddy.core.errors import BadInputError, shortened
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault import Fault
from bugs_buddy.env.grading.twins import builds_of
from bugs_buddy.env.grading.witness import passed, run_witness, witness_flaw
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.sandbox import Runner, Sandbox, SeedAndClock

_BUGGY_RUNS, _WITNESS_RUNS = 3, 10
_CLOCK_STEP_NS = 1_234_567_891  # Odd in every unit, and small enough to stay on the same day.
_MOST_TESTS_NAMED = 5


@dataclass(frozen=True)
class Bench:
    """Two sandboxes, since a parent's string hashes are fixed when it starts."""

    sandbox: Runner
    rehashed: Runner

    def seeded_runs(self, count: int) -> list[tuple[Runner, SeedAndClock]]:
        """Ways to run that differ in randomness, clock and hash order. The first is an episode's."""
        epoch = SeedAndClock().epoch_ns or 0
        sandboxes = self.sandbox, self.rehashed
        return [(sandboxes[each % 2], SeedAndClock(each, epoch + each * _CLOCK_STEP_NS)) for each in range(count)]


@contextlib.contextmanager
def open_bench(weakest: SandboxLevel) -> Iterator[Bench]:
    with contextlib.closing(Sandbox(weakest)) as sandbox, contextlib.closing(Sandbox(weakest, hash_seed=1)) as rehashed:
        yield Bench(sandbox, rehashed)


async def prove_bug(bench: Bench, fault: Fault, witness: str) -> str:
    """Returns how the witness fails on the buggy code."""
    builds = await asyncio.to_thread(builds_of, fault)
    outcomes = []
    for sandbox, seed_and_clock in bench.seeded_runs(_WITNESS_RUNS):
        each = (
            run_witness(sandbox, builds.workspace, witness, build, seed_and_clock)
            for build in (builds.buggy, builds.reference)
        )
        outcomes.append(await asyncio.gather(*each))
        if any(run.value is None for run in outcomes[-1]):
            break
    buggy, healthy = outcomes[0]
    if len({(passed(one), passed(other)) for one, other in outcomes}) > 1:
        raise BadInputError("The witness's results vary between runs. Take randomness, time and hash order out of it.")
    if healthy.value and healthy.value.error:
        raise BadInputError(
            f"The witness does not tell buggy from healthy: it fails on the healthy code, with {healthy.value.error}"
        )
    if flaw := await witness_flaw(bench.sandbox, builds, witness):
        raise BadInputError(f"The witness does not tell buggy from healthy. {flaw}")
    await same_outcomes(bench, fault.served, _BUGGY_RUNS, "the tests on the buggy code")
    assert buggy.value and buggy.value.error
    return buggy.value.error


async def same_outcomes(bench: Bench, workspace: Workspace, count: int, subject: str) -> None:
    runs = await asyncio.gather(
        *(
            run_suite(each, workspace, seed_and_clock=seed_and_clock)
            for each, seed_and_clock in bench.seeded_runs(count)
        )
    )
    results = [run.value.outcomes if run.value else {"the whole run": run.ending} for run in runs]
    # An id may hold a random parameter, so only those that fail somewhere matter.
    failed = {test for each in results for test, outcome in each.items() if outcome not in ("passed", "skipped")}
    if varying := {test for test in failed if len({each.get(test) for each in results}) > 1}:
        raise BadInputError(
            f"The results of {subject} vary between runs: {named_tests(varying)}. Take randomness, time and hash order "
            "out of them, or choose others with --tests."
        )


def named_tests(tests: set[str]) -> str:
    more = f" and {len(tests) - _MOST_TESTS_NAMED} more" * (len(tests) > _MOST_TESTS_NAMED)
    return ", ".join(shortened(test, 120) for test in sorted(tests)[:_MOST_TESTS_NAMED]) + more
