"""Runs scripts with one fault in the code. A reset tries many faults, so it gives none a folder of its own."""

from __future__ import annotations

from bugs_buddy.checks.behaviour import REPLAY_LIMITS, replay
from bugs_buddy.checks.guest.jobs import Replay
from bugs_buddy.checks.guest.messages import Behaviour
from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.checks.pytest_modules import is_pytest_check
from bugs_buddy.packs.task import Task
from bugs_buddy.sandbox import Run, Runner


async def replay_with_fault(sandbox: Runner, fault: Task, scripts: list[Script]) -> Run[list[Behaviour]]:
    healthy, served = fault.codebase.healthy, fault.served
    layout = healthy.layout
    paths = [path for path in served.changed_since(healthy) if not layout.is_test(path)]
    only_modules = all(layout.is_source(path) and path in healthy.files and path in served.files for path in paths)
    # A child process, or code that opens a file, would find the healthy version.
    if layout.needs_session or not only_modules or any(map(is_pytest_check, scripts)):
        return await replay(sandbox, served, scripts)
    sources = {path: served.files[path].data for path in paths}
    return await sandbox.run(healthy, Replay(scripts, sources=sources), REPLAY_LIMITS)
