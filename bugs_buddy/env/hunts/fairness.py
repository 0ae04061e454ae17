"""Decides whether a fault may go unreported: an agent must be able to notice it, and to tell what is right."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from enum import StrEnum

from bugs_buddy.checks.pytest_modules import is_pytest_module
from bugs_buddy.core.errors import SandboxError
from bugs_buddy.core.memory import SharedCache
from bugs_buddy.env.grading.example import as_script
from bugs_buddy.env.grading.interface import Interface
from bugs_buddy.env.grading.reference import Reference
from bugs_buddy.env.hunts.documented import is_documented
from bugs_buddy.env.hunts.trials import replay_with_fault
from bugs_buddy.env.kept import Kept
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.packs.hunt import with_all_faults
from bugs_buddy.packs.task import Task
from bugs_buddy.sandbox import Runner


class Evidence(StrEnum):
    """How an agent can know of a fault that is not reported."""

    documented = "documented"
    crash = "crash"
    visible_test = "visible test"


class Fairness:
    """Finds the evidence for faults, and keeps what it learns of each."""

    def __init__(self, sandbox: Runner, kept: Kept) -> None:
        self._sandbox, self._kept = sandbox, kept
        # These also hold what is known of a fault that runs into a limit, which is slow to find out again.
        self._in_code = SharedCache[str, Evidence | None](lambda _: 0)
        self._failing = SharedCache[str, set[str]](lambda tests: 200 * len(tests))

    async def evidence(self, fault: Task, own: Task) -> Evidence | None:
        """Returns the evidence for a fault in a hunt that has the tests of `own`, or None if it must be reported."""
        if found := await self.evidence_in_code(fault):
            return found
        if not await asyncio.to_thread(_is_public, fault) or not (failing := await self._failing_tests(fault)):
            return None
        visible = await Reference(self._kept, own).visible_tests()
        return None if failing.isdisjoint(visible) else Evidence.visible_test

    async def evidence_in_code(self, fault: Task) -> Evidence | None:
        """Returns evidence that holds whichever tests are visible. It is much quicker to find."""
        try:
            return self._in_code[fault.digest]
        except KeyError:
            key, study = ("evidence", fault.digest), lambda: self._study(fault)
            found = self._in_code[fault.digest] = await self._kept.result(fault.served, key, study, Evidence | None)
            return found

    async def needless_failures(self, members: Sequence[Task]) -> list[str]:
        """Returns the visible tests that fail in a hunt, though no fault needs them as its evidence.

        With those in sight, one run of the tests would list the faults.
        """
        in_code = await asyncio.gather(*map(self.evidence_in_code, members))
        served = await asyncio.to_thread(with_all_faults, members)
        assert served
        if not any(in_code) or not (suite := (await run_suite(self._sandbox, served)).value):
            return []
        if not (failing := suite.having("failed", "error")):
            return []
        others = [each for each, found in zip(members, in_code, strict=True) if not found]
        return sorted(failing.difference(*await asyncio.gather(*map(self._failing_tests, others))))

    async def _study(self, fault: Task) -> Evidence | None:
        if not await asyncio.to_thread(_is_public, fault):
            return None
        if await asyncio.to_thread(is_documented, fault):
            return Evidence.documented
        if script := as_script(fault.record.witness):
            run = await replay_with_fault(self._sandbox, fault, [script])
            if run.ending == "time":  # Its witness ends, so going on would make a busy server pick other faults.
                raise SandboxError("A fault could not be checked within the time limit. Reset again.")
            if run.value is None or any(step[:1] == ["crashed"] for step in run.value[0].steps):
                return Evidence.crash
        return None

    async def _failing_tests(self, fault: Task) -> set[str]:
        """Returns those of all the project's tests that fail with this fault alone."""

        async def find() -> list[str]:
            with_every_test = await asyncio.to_thread(lambda: fault.served.with_files(fault.all_tests))
            suite = (await run_suite(self._sandbox, with_every_test)).value
            return sorted(suite.having("failed", "error")) if suite else []

        if (failing := self._failing.get(fault.digest)) is None:
            failing = set(await self._kept.result(fault.served, ("failing", fault.digest), find, list[str]))
            self._failing[fault.digest] = failing
        return failing


def _is_public(fault: Task) -> bool:
    """Whether the fault shows through the library's public interface, as it does to one of the project's tests."""
    witness = fault.record.witness
    interface = Interface(fault.codebase.healthy, "", fault.codebase.scripts)
    return is_pytest_module(witness) or interface.is_public(as_script(witness))
