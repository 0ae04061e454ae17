"""Runs a task's reference to learn what a fix must do. Each part is run when first needed, and then kept."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from bugs_buddy.checks.behaviour import disagreements, replay, without_chance
from bugs_buddy.checks.guest.messages import Behaviour
from bugs_buddy.checks.guest.scripts import Script
from bugs_buddy.core.errors import PackError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.packs.task import Task
from bugs_buddy.sandbox import Runner

T = TypeVar("T")


class Checks:
    """Scripts, with what the reference does on them."""

    def __init__(self, sandbox: Runner, reference: Workspace, scripts: list[Script], expected: list[Behaviour]) -> None:
        self.scripts, self.expected = scripts, expected
        self._sandbox, self._reference = sandbox, reference
        self._ignores_chance, self._lock = False, asyncio.Lock()

    async def mismatches(self, actual: list[Behaviour]) -> list[int] | None:
        """Returns the positions of the scripts on which `actual` differs, or None if the reference cannot run them.

        The first time that any differ, whatever depends on the seed or on addresses is dropped from what is expected.
        """
        if not await asyncio.to_thread(disagreements, self.expected, actual):
            return []
        async with self._lock:  # Only the reference is run again: more tries for a fix would pay it to guess.
            if not self._ignores_chance:
                stable = await without_chance(self._sandbox, self._reference, self.scripts, self.expected)
                if stable is None:
                    return None
                self.expected, self._ignores_chance = stable, True
        return await asyncio.to_thread(disagreements, self.expected, actual)


async def checks_of(sandbox: Runner, reference: Workspace, scripts: list[Script]) -> Checks | None:
    """Runs the scripts on the reference. Returns None if it does not get through them."""
    expected = await _behaviour_on(sandbox, reference, scripts)
    return None if expected is None else Checks(sandbox, reference, scripts, expected)


async def _behaviour_on(sandbox: Runner, reference: Workspace, scripts: list[Script]) -> list[Behaviour] | None:
    found = (await replay(sandbox, reference, scripts)).value
    return found if found is not None and len(found) == len(scripts) else None


class Reference:
    def __init__(self, runner: Runner, task: Task, original: Reference | None = None) -> None:
        """`runner` may keep its runs. A variant is known to behave as its `original` does, so that answers for it."""
        self.runner, self._task, self._original = runner, task, original
        self._kept: dict[str, Any] = {}
        self._locks: dict[str, asyncio.Lock] = {}
        self._shares_with: Reference | None = None

    def sharing_tests(self, task: Task) -> Reference:
        """Returns the reference of a task that has the same files and tests as this one, and checks of its own."""
        other = Reference(self.runner, task)
        other._shares_with = self
        return other

    async def visible_outcomes(self) -> dict[str, str]:
        """Returns what comes of each served test on the reference."""

        async def find() -> dict[str, str] | None:
            if self._original:
                outcomes = await self._original.visible_outcomes()
                return {self._task.with_served_names(test): outcome for test, outcome in outcomes.items()}
            suite = (await run_suite(self.runner, self._task.reference)).value
            return suite.outcomes if suite else None

        return await (self._shares_with.visible_outcomes() if self._shares_with else self._once("visible", find))

    async def visible_tests(self) -> set[str]:
        """Returns the served tests that the reference passes."""
        return {test for test, outcome in (await self.visible_outcomes()).items() if outcome == "passed"}

    async def all_tests(self) -> set[str]:
        """Returns all of the project's tests that the reference passes, held-back ones included."""
        if self._shares_with:
            return await self._shares_with.all_tests()
        task = self._task
        if not await asyncio.to_thread(lambda: task.all_tests):
            return await self.visible_tests()
        return await self._once("all", lambda: self._passing(task.reference.with_files(task.all_tests)))

    async def stored_checks(self) -> Checks:
        async def find() -> Checks:
            scripts = await asyncio.to_thread(self._task.all_check_scripts)
            return Checks(self.runner, self._task.reference, scripts, await (self._original or self)._behaviour())

        return await self._once("checks", find)

    async def _behaviour(self) -> list[Behaviour]:
        async def find() -> list[Behaviour] | None:
            scripts = await asyncio.to_thread(self._task.all_check_scripts)
            return await _behaviour_on(self.runner, self._task.reference, scripts)

        return await self._once("behaviour", find)

    async def _passing(self, workspace: Workspace) -> set[str] | None:
        suite = (await run_suite(self.runner, workspace)).value
        return suite.having("passed") if suite else None

    async def _once(self, name: str, find: Callable[[], Awaitable[T | None]]) -> T:
        async with self._locks.setdefault(name, asyncio.Lock()):
            if self._kept.get(name) is None:
                self._kept[name] = await find()
        found: T | None = self._kept[name]
        if found is None:
            raise unrunnable(self._task)
        return found


def unrunnable(task: Task) -> PackError:
    return PackError(
        f"The correct code of the task {task.summary.id!r} does not run on this server, so no fix can be judged. "
        "Run `bugs-buddy tasks verify` here."
    )
