"""Shows that a project is healthy, that a witness tells the bug from it, and that neither depends on luck."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, replace
from typing import Self

from bugs_buddy.config import SandboxLevel
from bugs_buddy.errors import BadInputError, shortened
from bugs_buddy.grading.fault import Fault
from bugs_buddy.grading.twins import builds_of
from bugs_buddy.grading.witness import passed, run_witness, witness_flaw
from bugs_buddy.layout import Layout
from bugs_buddy.sandbox import Chance, Run, Sandbox
from bugs_buddy.sandbox.suite import SuiteResult, run_suite
from bugs_buddy.workspace import Workspace

_HEALTHY_RUNS, _BUGGY_RUNS, _WITNESS_RUNS = 6, 3, 10
_CLOCK_STEP_NS = 1_234_567_891  # Odd in every unit, and small enough to stay on the same day.
_MOST_TESTS_NAMED = 5
_OUTPUT_SHOWN = 1500


@dataclass(frozen=True)
class Bench:
    """Two sandboxes, since a parent's string hashes are fixed when it starts."""

    sandbox: Sandbox
    rehashed: Sandbox

    @classmethod
    def of(cls, weakest: SandboxLevel) -> Self:
        return cls(Sandbox(weakest), Sandbox(weakest, hash_seed=1))

    async def __aenter__(self) -> Self:
        await self.sandbox.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(self.sandbox.__aexit__(), self.rehashed.__aexit__())

    def fortunes(self, count: int) -> list[tuple[Sandbox, Chance]]:
        """Ways to run that differ in randomness, clock and hash order. The first is an episode's."""
        epoch = Chance().epoch_ns or 0
        sandboxes = self.sandbox, self.rehashed
        return [(sandboxes[each % 2], Chance(each, epoch + each * _CLOCK_STEP_NS)) for each in range(count)]


async def healthy_project(bench: Bench, project: Workspace) -> Workspace:
    """The project with its layout completed by a run of its tests, which must pass every time."""
    run = await run_suite(bench.sandbox, project, diagnose=True)
    if _failing(run) and "--doctest-modules" in project.layout.pytest_args:
        project, run = await _without_documents(bench.sandbox, project, run)
    result = _finished(run, "The project's tests")
    failing = _failing(run)
    set_aside = failing & set(result.denied)
    if failing - set_aside:
        unpinned = await run_suite(bench.sandbox, project, chance=Chance(epoch_ns=None))
        again = await run_suite(bench.sandbox, project, chance=Chance(epoch_ns=None))
        if unpinned.value and again.value:  # These compare the clock with something real, such as a file's age.
            set_aside |= failing & unpinned.value.having("passed") & again.value.having("passed")
    if not result.outcomes:
        raise BadInputError(f"The project has no tests that pytest can run.\n{run.output[-_OUTPUT_SHOWN:]}")
    if failing - set_aside:
        raise BadInputError(
            f"The project fails its own tests before the bug is applied: {_named(failing - set_aside)}. Mend them, or "
            f"choose others with --tests. Only Python's own library and pytest can be imported.\n"
            f"{run.output[-_OUTPUT_SHOWN:]}"
        )
    if not result.having("passed"):
        raise BadInputError(f"None of the project's tests can run in the sandbox.\n{run.output[-_OUTPUT_SHOWN:]}")
    healthy = Workspace(project.files, _completed(project, result, set_aside))
    await _same_outcomes(bench, healthy, _HEALTHY_RUNS, "the project's tests")
    return healthy


async def _without_documents(
    sandbox: Sandbox, project: Workspace, run: Run[SuiteResult]
) -> tuple[Workspace, Run[SuiteResult]]:
    """Examples in `docs/` are often written for tools that only the project's authors have."""
    if not all(
        test.startswith(("docs/", "doc/")) for test in _failing(run) - set(run.value.denied if run.value else ())
    ):
        return project, run
    args = (*project.layout.pytest_args, "--ignore-glob=docs/*", "--ignore-glob=doc/*")
    project = Workspace(project.files, replace(project.layout, pytest_args=args))
    return project, await run_suite(sandbox, project, diagnose=True)


def _completed(project: Workspace, result: SuiteResult, set_aside: set[str]) -> Layout:
    layout = project.layout
    # A doctest's id has a dotted name after its file.
    collected = {
        test.partition("::")[0] for test in result.outcomes if "." not in test.partition("::")[2].split("[")[0]
    }
    test_files = tuple(sorted(path for path in collected if path in project.files and layout.is_source(path)))
    layout = replace(layout, test_files=test_files, set_aside=tuple(sorted(set_aside)))
    sources = [path for path in project.files if layout.is_source(path)]
    learned = [root for root in result.import_roots if any(path.startswith(f"{root}/") for path in sources)]
    return replace(layout, import_roots=tuple(dict.fromkeys([*layout.import_roots, *learned])))


async def prove_bug(bench: Bench, fault: Fault, witness: str) -> str:
    """Returns how the witness fails on the buggy code."""
    builds = await asyncio.to_thread(builds_of, fault)
    outcomes = []
    for sandbox, chance in bench.fortunes(_WITNESS_RUNS):
        each = (
            run_witness(sandbox, builds.workspace, witness, build, chance) for build in (builds.buggy, builds.reference)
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
    await _same_outcomes(bench, fault.served, _BUGGY_RUNS, "the tests on the buggy code")
    assert buggy.value and buggy.value.error
    return buggy.value.error


async def _same_outcomes(bench: Bench, workspace: Workspace, count: int, subject: str) -> None:
    runs = await asyncio.gather(*(run_suite(each, workspace, chance=chance) for each, chance in bench.fortunes(count)))
    results = [run.value.outcomes if run.value else {"the whole run": run.ending} for run in runs]
    # An id may hold a random parameter, so only those that fail somewhere matter.
    failed = {test for each in results for test, outcome in each.items() if outcome not in ("passed", "skipped")}
    if varying := {test for test in failed if len({each.get(test) for each in results}) > 1}:
        raise BadInputError(
            f"The results of {subject} vary between runs: {_named(varying)}. Take randomness, time and hash order "
            "out of them, or choose others with --tests."
        )


def _finished(run: Run[SuiteResult], subject: str) -> SuiteResult:
    if run.value is None:
        raise BadInputError(f"{subject} {run.complaint}. Choose fewer with --tests.")
    return run.value


def _failing(run: Run[SuiteResult]) -> set[str]:
    return run.value.having("failed", "error") if run.value else set()


def _named(tests: set[str]) -> str:
    more = f" and {len(tests) - _MOST_TESTS_NAMED} more" * (len(tests) > _MOST_TESTS_NAMED)
    return ", ".join(shortened(test, 120) for test in sorted(tests)[:_MOST_TESTS_NAMED]) + more
