"""Makes a host's variants, and serves one only after running it beside its original."""

from __future__ import annotations

import asyncio
from typing import Any
from weakref import WeakValueDictionary

from cachetools import LRUCache

from bugs_buddy.checks.behaviour import departures, disagreements, expected_behaviour, without_addresses
from bugs_buddy.checks.guest.messages import Behaviour
from bugs_buddy.core.errors import SandboxError
from bugs_buddy.env.grading.grader import Grader
from bugs_buddy.env.grading.reference import Baseline
from bugs_buddy.env.grading.witness import witness_flaw
from bugs_buddy.languages.python.guest.jobs import GetTraceback
from bugs_buddy.languages.python.statements import compile_error
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.packs.task import Task
from bugs_buddy.packs.variants.respelling import Depth
from bugs_buddy.packs.variants.task import Variant, variant_of
from bugs_buddy.proof.example import Example
from bugs_buddy.sandbox import Run, Runner
from bugs_buddy.sandbox.cache import ResultCache

_MOST_BYTES_KEPT = 64 << 20  # Of source. With its text and indexes, a file takes several times its size.
_LEAST_BYTES = _MOST_BYTES_KEPT // 256


class Variants:
    """Use it from one event loop."""

    def __init__(self, sandbox: Runner, cache: ResultCache) -> None:
        self._sandbox, self._cache = sandbox, cache
        self._recent: LRUCache[tuple[str, int], Grader] = LRUCache(_MOST_BYTES_KEPT, _size)
        self._in_use: WeakValueDictionary[tuple[str, int], Grader] = WeakValueDictionary()
        self._making: WeakValueDictionary[tuple[str, int], asyncio.Lock] = WeakValueDictionary()
        self._respelling = asyncio.Lock()  # More threads would only starve the event loop.

    async def grader(self, original: Grader, seed: int) -> Grader:
        key = original.task.summary.id, seed
        async with self._making.setdefault(key, asyncio.Lock()):
            grader = self._in_use.get(key) or await self._made(original, seed)
            self._in_use[key] = self._recent[key] = grader
        return grader

    async def _made(self, original: Grader, seed: int) -> Grader:
        """With as many changes as leave its behaviour the same, which may be none."""
        task = original.task
        for depth in () if task.summary.is_location_only else reversed(Depth):
            async with self._respelling:
                variant = await asyncio.to_thread(_compiling_variant, task, seed, depth)
            if variant and (grader := await self._checked(variant)):
                await self._trace_again(variant)
                return grader
        return original

    async def _checked(self, variant: Variant) -> Grader | None:
        """Its grader, if it does what its original does."""
        outcomes, behaviour = await asyncio.gather(self._outcomes(variant.original), self._behaviour(variant.original))
        tests = {variant.with_served_names(test): outcome for test, outcome in outcomes.items()}
        passing = {test for test, outcome in tests.items() if outcome == "passed"}
        grader = Grader(self._sandbox, variant, self._cache, Baseline(passing, behaviour))

        async def agrees_on_tests() -> bool:
            _require_time(suite := await run_suite(self._sandbox, variant.reference))
            if suite.value is None or suite.value.not_passing(passing):
                return False
            return sorted(suite.value.outcomes.values()) == sorted(tests.values())

        async def agrees_on_scripts() -> bool:
            scripts = await asyncio.to_thread(variant.all_check_scripts)
            checks, departed = await departures(self._sandbox, variant.reference, scripts, behaviour)
            _require_time(checks)
            if departed and checks.value:
                as_written = await asyncio.to_thread(variant.original.all_check_scripts)
                steady = await without_addresses(self._sandbox, variant.original.reference, as_written, behaviour)
                if steady is None:
                    raise _unrunnable(variant)
                departed = await asyncio.to_thread(disagreements, steady, checks.value)
            # The witness has a tree of its own, and comes second so as to find its files compiled.
            return checks.value is not None and not (
                departed
                or await witness_flaw(self._sandbox, await grader.builds(), variant.record.witness, is_steady=True)
            )

        async def agrees() -> bool:
            return all(await asyncio.gather(agrees_on_tests(), agrees_on_scripts()))

        return grader if await self._cache.get(("faithful", variant.digest), agrees) else None

    async def _outcomes(self, task: Task) -> dict[str, str]:
        """Tasks that have the same tests share them."""

        async def run() -> dict[str, str]:
            if (suite := (await run_suite(self._sandbox, task.reference)).value) is None:
                raise _unrunnable(task)
            return suite.outcomes

        return await self._cache.get(("outcomes", task.reference.revision, task.reference.layout), run)

    async def _behaviour(self, task: Task) -> list[Behaviour]:
        async def run() -> list[Behaviour]:
            scripts = await asyncio.to_thread(task.all_check_scripts)
            if (behaviour := await expected_behaviour(self._sandbox, task.reference, scripts)) is None:
                raise _unrunnable(task)
            return behaviour

        return await self._cache.get(("behaviour", task.digest), run)

    async def _trace_again(self, variant: Variant) -> None:
        """A planted bug's traceback came from running the example, so it can be had exactly."""
        report = variant.record.report
        if report.stack_trace and variant.summary.origin == "mutation" and (example := Example.of(report.description)):
            crash = await self._sandbox.run(variant.served, GetTraceback(example.code))
            _require_time(crash)
            variant.set_report(report.model_copy(update={"stack_trace": crash.value or report.stack_trace}))


def _compiling_variant(task: Task, seed: int, depth: Depth) -> Variant | None:
    """Its tests and checks may not import every file of the library. In a test, only names change."""
    variant = variant_of(task, seed, depth) if depth else None
    changed = variant.served.changed_since(task.served) if variant else []
    is_broken = variant and any(
        compile_error(variant.served, path) and not compile_error(task.served, path)
        for path in filter(task.served.layout.is_library, changed)
    )
    return variant if changed and not is_broken else None


def _unrunnable(task: Task) -> SandboxError:
    return SandboxError(
        f"The correct code of the task {task.summary.id!r} does not run on this server, so no variant of it "
        "can be checked. Reset again, or run `bugs-buddy tasks verify` here."
    )


def _require_time(run: Run[Any]) -> None:
    """Falling back instead would give a slow server other files than a quick one."""
    if run.ending == "time":
        raise SandboxError("The variant could not be checked within the time limit. Reset again, or use another seed.")


def _size(grader: Grader) -> int:
    task = grader.task
    size = task.size if isinstance(task, Variant) else 0
    return min(max(size, _LEAST_BYTES), _MOST_BYTES_KEPT)
