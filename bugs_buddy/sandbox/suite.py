"""Runs a codebase's tests."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel

from bugs_buddy.layout import Layout
from bugs_buddy.sandbox.guest.protocol import Chance, Limits
from bugs_buddy.sandbox.pool import Run, Runner
from bugs_buddy.workspace import Workspace

LIMITS = Limits(cpu_seconds=20, idle_seconds=20)
# A project must fit well inside, or a slower server would fail a right fix.
_LIMITS_FOR_A_NEW_PROJECT = Limits(cpu_seconds=12, idle_seconds=12)
_DEFAULT_CHANCE = Chance()
_DURATION = re.compile(r" in 0s$", re.MULTILINE)


class SuiteResult(BaseModel):
    status: int
    """pytest's exit code."""
    outcomes: dict[str, str]
    denied: list[str]
    import_roots: list[str]

    def having(self, *outcomes: str) -> set[str]:
        return {test for test, outcome in self.outcomes.items() if outcome in outcomes}


def pytest_args(layout: Layout, select: Sequence[str] = ()) -> list[str]:
    # Always naming a configuration file stops pytest from searching the folders above the project.
    return ["-c", layout.pytest_config or os.devnull, *layout.pytest_args, *(select or layout.test_paths)]


async def run_suite(
    sandbox: Runner,
    workspace: Workspace,
    select: Sequence[str] = (),
    *,
    chance: Chance = _DEFAULT_CHANCE,
    diagnose: bool = False,
    limits: Limits = LIMITS,
) -> Run[SuiteResult]:
    layout = workspace.layout
    arguments = {"args": pytest_args(layout, select), "set_aside": layout.set_aside, "diagnose": diagnose}
    limits = _LIMITS_FOR_A_NEW_PROJECT if diagnose else limits
    run = await sandbox.run(workspace, "tests", arguments, SuiteResult, limits, chance)
    return replace(run, output=_DURATION.sub("", run.output).strip())
