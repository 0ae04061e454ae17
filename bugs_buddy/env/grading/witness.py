"""Grades a witness: it must fail on the buggy code and pass on the reference, because of how they behave."""

from __future__ import annotations

import asyncio

from bugs_buddy.checks.guest.jobs import RunWitness
from bugs_buddy.checks.guest.messages import WitnessResult
from bugs_buddy.checks.pytest_modules import is_pytest_module, placed
from bugs_buddy.core.errors import shortened
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.plain_witness import is_plain
from bugs_buddy.env.grading.witness_builds import Build, Builds
from bugs_buddy.languages.python.statements import syntax_error
from bugs_buddy.languages.python.suite import suite_limits
from bugs_buddy.sandbox import Limits, Run, Runner, SeedAndClock

_DEFAULT_SEED_AND_CLOCK = SeedAndClock()
_ABOUT_NAMES = ("NameError", "UnboundLocalError", "AttributeError", "ImportError", "ModuleNotFoundError")
_LONGEST_MESSAGE = 200
_PYTEST_LIMITS = Limits(cpu_seconds=10, idle_seconds=10)  # Plugins and fixtures can take seconds to start.


def summary_of(result: WitnessResult) -> str:
    """Names the exception. Its message is added only if it is about a name, since others could hold hidden values."""
    if result.raised in _ABOUT_NAMES:
        return shortened(result.caught or result.error or "", _LONGEST_MESSAGE).rstrip(".")
    return result.raised


async def run_witness(
    sandbox: Runner,
    workspace: Workspace,
    code: str,
    build: Build | None = None,
    seed_and_clock: SeedAndClock = _DEFAULT_SEED_AND_CLOCK,
) -> Run[WitnessResult]:
    return await sandbox.run(*witness_run(workspace, code, build), seed_and_clock)


def witness_run(workspace: Workspace, code: str, build: Build | None) -> tuple[Workspace, RunWitness, Limits]:
    """Returns the files, the job and the limits with which a witness is run."""
    if not is_pytest_module(code):
        return workspace, RunWitness(code, build or {}), Limits()
    workspace, (path,), args = placed(workspace, [code])
    return workspace, RunWitness("", build or {}, (args, path)), suite_limits(workspace.layout, _PYTEST_LIMITS)


def passed(run: Run[WitnessResult]) -> bool:
    return run.value is not None and run.value.error is None


async def witness_problem(sandbox: Runner, builds: Builds, code: str, is_deterministic: bool = False) -> str | None:
    """Says why the witness proves nothing, or returns None if it is valid. It never quotes what the reference did.

    With `is_deterministic`, the runs that would catch a random witness are skipped.
    """

    async def on(*each: Build) -> list[Run[WitnessResult]]:
        return await asyncio.gather(*(run_witness(sandbox, builds.workspace, code, build) for build in each))

    if error := await asyncio.to_thread(syntax_error, code):
        return f"The witness does not compile: {error.msg}, on line {error.lineno or 1}."
    only_calls = not is_pytest_module(code) and await asyncio.to_thread(is_plain, code, builds.workspace)
    merged = builds.merged_as_buggy, builds.merged_as_reference
    buggy, reference = await (on(*merged) if only_calls else on(builds.buggy, builds.reference))
    if buggy.value is None or reference.value is None:
        return f"The witness {(buggy if buggy.value is None else reference).complaint}."
    hint = " It cannot read source or code objects." if buggy.value.refused else ""
    if buggy.value.error is None:
        return f"The witness passes on the buggy code, where it should fail.{hint}"
    if reference.value.error is not None and not buggy.value.reached and buggy.value.raised != "AssertionError":
        return f"The witness raises {summary_of(buggy.value)} before it reaches the faulty code.{hint}"
    if reference.value.error is not None:
        return f"The witness fails on the correct code too, where it should pass.{hint}"
    if not buggy.value.reached:
        return "The witness never reaches the faulty code."
    if only_calls:
        return None
    # Everything runs twice, so that a witness that tosses a coin wins one time in 256 and not in 16.
    expectations = [(builds.merged_as_buggy, False), (builds.merged_as_reference, True)]
    again = [*expectations, (builds.buggy, False), (builds.reference, True)]
    for batch in [expectations] if is_deterministic else [expectations, again]:
        runs = await on(*(build for build, _ in batch))
        if any(run.value is None or passed(run) != passes for run, (_, passes) in zip(runs, batch, strict=True)):
            return "The witness depends on how the code is written, or on chance, and not on what the code does."
    return None
