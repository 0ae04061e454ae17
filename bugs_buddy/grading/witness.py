"""Judges a witness: does it fail on the buggy code and pass on the reference, because of behaviour?"""

from __future__ import annotations

import asyncio

from pydantic import BaseModel

from bugs_buddy.grading.twins import Build, Builds
from bugs_buddy.sandbox import Chance, Run, Runner
from bugs_buddy.workspace import Workspace

_DEFAULT_CHANCE = Chance()


class WitnessResult(BaseModel):
    error: str | None
    reached: bool
    refused: bool


async def run_witness(
    sandbox: Runner, workspace: Workspace, code: str, build: Build | None = None, chance: Chance = _DEFAULT_CHANCE
) -> Run[WitnessResult]:
    return await sandbox.run(workspace, "witness", {"code": code, "builds": build or {}}, WitnessResult, chance=chance)


def passed(run: Run[WitnessResult]) -> bool:
    return run.value is not None and run.value.error is None


async def witness_flaw(sandbox: Runner, builds: Builds, code: str, is_steady: bool = False) -> str | None:
    """Why the witness proves nothing, or None if it is proved. It never quotes what the reference did.

    One that `is_steady` is already known to owe nothing to chance.
    """

    async def on(*each: Build) -> list[Run[WitnessResult]]:
        return await asyncio.gather(*(run_witness(sandbox, builds.workspace, code, build) for build in each))

    buggy, reference = await on(builds.buggy, builds.reference)
    if buggy.value is None or reference.value is None:
        return f"The witness {(buggy if buggy.value is None else reference).complaint}."
    hint = " It cannot read source or code objects." if buggy.value.refused else ""
    if buggy.value.error is None:
        return f"The witness passes on the buggy code, where it should fail.{hint}"
    if reference.value.error is not None:
        return f"The witness fails on the correct code too, where it should pass.{hint}"
    if not buggy.value.reached:
        return "The witness never reaches the faulty code."
    # Everything runs twice, so that a witness that tosses a coin wins one time in 256 and not in 16.
    expectations = [(builds.buggy_twin, False), (builds.reference_twin, True)]
    again = [*expectations, (builds.buggy, False), (builds.reference, True)]
    for wave in [expectations] if is_steady else [expectations, again]:
        runs = await on(*(build for build, _ in wave))
        if any(run.value is None or passed(run) != passes for run, (_, passes) in zip(runs, wave, strict=True)):
            return "The witness depends on how the code is written, or on chance, and not on what the code does."
    return None
