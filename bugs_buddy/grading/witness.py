"""Judges a witness: does it fail on the buggy code and pass on the reference, because of behaviour?"""

from __future__ import annotations

import asyncio
import re

from pydantic import BaseModel

from bugs_buddy.errors import shortened
from bugs_buddy.grading.twins import Build, Builds
from bugs_buddy.sandbox import Chance, Run, Runner
from bugs_buddy.source.statements import syntax_error
from bugs_buddy.workspace import Workspace

_DEFAULT_CHANCE = Chance()
_CLASS = re.compile(r"(?:[\w<>]+\.)*(\w{1,80})(?::|$)")
_ABOUT_NAMES = ("NameError", "UnboundLocalError", "AttributeError", "ImportError", "ModuleNotFoundError")
_LONGEST_MESSAGE = 200


class WitnessResult(BaseModel):
    error: str | None
    reached: bool
    refused: bool
    ran_text: bool = False
    """The codebase ran text as code, as `exec` does."""
    caught: str | None = None
    """The exception that was being handled when an assertion failed."""

    @property
    def raised(self) -> str:
        """The class of what went wrong."""
        found = _CLASS.match(self.caught or self.error or "")
        return found[1] if found else "an exception"

    @property
    def summary(self) -> str:
        """The class, and the message too if it is about a name. Any other could hold values from a hidden script."""
        if self.raised in _ABOUT_NAMES:
            return shortened(self.caught or self.error or "", _LONGEST_MESSAGE).rstrip(".")
        return self.raised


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

    if error := await asyncio.to_thread(syntax_error, code):
        return f"The witness does not compile: {error.msg}, on line {error.lineno or 1}."
    buggy, reference = await on(builds.buggy, builds.reference)
    if buggy.value is None or reference.value is None:
        return f"The witness {(buggy if buggy.value is None else reference).complaint}."
    hint = " It cannot read source or code objects." if buggy.value.refused else ""
    if buggy.value.error is None:
        return f"The witness passes on the buggy code, where it should fail.{hint}"
    if reference.value.error is not None and not buggy.value.reached and buggy.value.raised != "AssertionError":
        return f"The witness raises {buggy.value.summary} before it reaches the faulty code.{hint}"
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
