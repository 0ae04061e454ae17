"""Makes variants of tasks, and serves one only after checking that it behaves as its original does."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from bugs_buddy.checks.behaviour import disagreements, replay
from bugs_buddy.checks.guest.messages import Behaviour
from bugs_buddy.core.errors import PackError, SandboxError
from bugs_buddy.core.memory import SharedCache
from bugs_buddy.env.grading.grader import Grader
from bugs_buddy.env.grading.reference import Reference
from bugs_buddy.env.grading.witness import witness_problem
from bugs_buddy.env.hunts.grading import HuntGrader
from bugs_buddy.env.kept import Kept
from bugs_buddy.languages.python.guest.jobs import GetTraceback
from bugs_buddy.languages.python.guest.suite_result import SuiteResult
from bugs_buddy.languages.python.statements import compile_error
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.packs.task import Task
from bugs_buddy.packs.variants.refactoring import Depth
from bugs_buddy.packs.variants.task import Variant, variant_of
from bugs_buddy.proof.example import Example
from bugs_buddy.sandbox import Run, Runner, Sandbox
from bugs_buddy.sandbox.cache import ResultCache


class _Conduct(NamedTuple):
    """What a task's correct code does."""

    outcomes: dict[str, str]
    """Of the visible tests."""
    behaviours: list[list[Behaviour]]
    """On each fault's checks, in one run."""


class Variants:
    """Makes and keeps a grader for each task and seed. Use it from one event loop."""

    def __init__(self, sandbox: Sandbox, cache: ResultCache, kept: Kept) -> None:
        self._sandbox, self._cache, self._kept = sandbox, cache, kept
        self._recent = SharedCache[tuple[str, int], Grader](lambda grader: grader.task.size)
        self._in_use: WeakValueDictionary[tuple[str, int], Grader] = WeakValueDictionary()
        self._making: WeakValueDictionary[tuple[str, int], asyncio.Lock] = WeakValueDictionary()
        self._refactoring = asyncio.Lock()  # More threads would only starve the event loop.

    async def grader(self, original: Grader, seed: int) -> Grader:
        key = original.task.digest, seed
        async with self._making.setdefault(key, asyncio.Lock()):
            grader = self._in_use.get(key) or await self._make(original, seed)
            self._in_use[key] = self._recent[key] = grader
        return grader

    async def _make(self, original: Grader, seed: int) -> Grader:
        """Tries the deepest refactoring first, and falls back to the original if none keeps its behaviour."""
        if original.task.summary.is_location_only:
            return original
        expected = asyncio.create_task(self._conduct_of(original))  # It runs while the code is being refactored.
        try:
            for depth in filter(None, reversed(Depth)):
                async with self._refactoring:
                    variant = await asyncio.to_thread(variant_of, original.task, seed, depth, self._sandbox.store)
                if variant and (grader := await self._checked(variant, original, expected)):
                    await self._update_traceback(variant)
                    return grader
            return original
        except PackError:
            raise _unrunnable(original.task) from None
        finally:
            await asyncio.gather(expected, return_exceptions=True)

    async def _conduct_of(self, original: Grader) -> _Conduct:
        async def behaviour(member: Task) -> list[Behaviour]:
            if (found := (await _replay_checks(self._kept, member)).value) is None:
                raise _unrunnable(member)
            return found

        async with self._cache.turn():
            on_checks = asyncio.gather(*map(behaviour, original.task.members))
            return _Conduct(*await asyncio.gather(original.reference.visible_outcomes(), on_checks))

    async def _checked(self, variant: Variant, original: Grader, expected: Awaitable[_Conduct]) -> Grader | None:
        """Returns the variant's grader if it behaves as its original does."""
        if not variant.served.changed_since(variant.original.served):
            return None
        reference = Reference(self._kept, variant, original.reference)
        grader = (HuntGrader if variant.is_hunt else Grader)(self._sandbox, variant, self._cache, reference)

        async def agrees() -> bool:
            async with self._cache.turn():
                actual = await self._try_out(variant, grader)
            return actual is not None and await self._agrees(grader, original, await expected, actual)

        is_faithful = await self._kept.result(variant.reference, ("faithful", variant.digest), agrees, bool, bool)
        return grader if is_faithful else None

    async def _try_out(self, variant: Variant, grader: Grader) -> _Conduct | None:
        """Returns None if the variant does not compile or run, or if a witness no longer shows its fault."""
        compiled = await self._sandbox.compiled_paths(variant.reference)
        if not await asyncio.to_thread(_compiles, variant, compiled):
            return None
        faults = [grader]
        if isinstance(grader, HuntGrader):
            if not await asyncio.to_thread(grader.comes_apart):
                return None
            faults = [Grader(self._sandbox, each) for each in grader.lone_faults]
        suite, replays, problems = await asyncio.gather(
            run_suite(self._sandbox, variant.reference),
            asyncio.gather(*(_replay_checks(self._sandbox, each.task) for each in faults)),
            asyncio.gather(*map(self._witness_problem, faults)),
        )
        _raise_on_timeout(suite, *replays)
        behaviours = [each.value for each in replays if each.value is not None]
        if suite.value is None or len(behaviours) < len(replays) or any(problems):
            return None
        return _Conduct(suite.value.outcomes, behaviours)

    async def _witness_problem(self, grader: Grader) -> str | None:
        witness = grader.task.record.witness
        return await witness_problem(self._sandbox, await grader.builds(), witness, is_deterministic=True)

    async def _agrees(self, grader: Grader, original: Grader, expected: _Conduct, actual: _Conduct) -> bool:
        if SuiteResult(0, actual.outcomes).not_passing(await grader.reference.visible_tests()):
            return False
        if sorted(actual.outcomes.values()) != sorted(expected.outcomes.values()):
            return False
        for member, ours, theirs in zip(original.task.members, expected.behaviours, actual.behaviours, strict=True):
            if await asyncio.to_thread(disagreements, ours, theirs):
                # More runs of the original tell whether they differ only in what depends on chance.
                reference = original.reference if member is original.task else Reference(self._kept, member)
                mismatches = await (await reference.stored_checks()).mismatches(theirs)
                if mismatches is None:
                    raise _unrunnable(member)
                if mismatches:
                    return False
        return True

    async def _update_traceback(self, variant: Variant) -> None:
        """Reruns a planted bug's example on the variant, so that the report's traceback is exact."""
        report = variant.record.report
        if report.stack_trace and variant.summary.origin == "mutation" and (example := Example.of(report.description)):
            crash = await self._kept.run(variant.served, GetTraceback(example.code))
            _raise_on_timeout(crash)
            variant.set_report(report.model_copy(update={"stack_trace": crash.value or report.stack_trace}))


async def _replay_checks(runner: Runner, task: Task) -> Run[list[Behaviour]]:
    return await replay(runner, task.reference, await asyncio.to_thread(task.all_check_scripts))


def _compiles(variant: Variant, compiled: frozenset[str]) -> bool:
    """Whether its changed library files compile, since the tests may not import them all.

    `compiled` are those that are known to in its reference.
    """
    before, served = variant.original.served, variant.served
    known = compiled.difference(served.changed_since(variant.reference))
    unknown = (path for path in served.changed_since(before) if served.layout.is_library(path) and path not in known)
    return not any(compile_error(served, path) and not compile_error(before, path) for path in unknown)


def _unrunnable(task: Task) -> SandboxError:
    return SandboxError(
        f"The correct code of the task {task.summary.id!r} does not run on this server, so no variant of it "
        "can be checked. Reset again, or run `bugs-buddy tasks verify` here."
    )


def _raise_on_timeout(*runs: Run[Any]) -> None:
    """Raises on a timeout. Falling back instead would make a slow server serve other files than a quick one."""
    if any(each.ending == "time" for each in runs):
        raise SandboxError("The variant could not be checked within the time limit. Reset again, or use another seed.")
