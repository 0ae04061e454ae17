"""Drops the checks that are slow or whose results vary. If none that matters is left, it says which varies and why."""

from __future__ import annotations

import asyncio
import statistics
from collections.abc import Awaitable, Callable

from bugs_buddy.checks.behaviour import disagreements, expected_behaviour, replay
from bugs_buddy.checks.guest.comparison import matches
from bugs_buddy.checks.guest.messages import Behaviour
from bugs_buddy.checks.guest.scripts import Script, last_line, result_name
from bugs_buddy.core.errors import shortened
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.guest.jobs import FindLeftovers
from bugs_buddy.factory.guest.messages import CheckSearchResult, ChosenCheck
from bugs_buddy.factory.rejection import Rejected
from bugs_buddy.factory.sandboxes import Sandboxes
from bugs_buddy.sandbox import Limits, Runner

_LIMITS = Limits(cpu_seconds=3, idle_seconds=1)  # A fifth of what a fix gets, so that a slower right one passes.
_LEFTOVER_LIMITS = Limits(cpu_seconds=20, idle_seconds=5)
_MOST_ROUNDS, _MOST_PROBES, _HEAPS = 8, 5, 4
_MANY = 0.25  # If this share of the checks depends on their order, it pays to look for those that cause it.
_TOO_SLOW = "The correct code does not get through any of the hidden checks in {} s of CPU. Use smaller inputs."


class Stabiliser:
    """Thins out the checks that one search found."""

    def __init__(
        self,
        sandboxes: Sandboxes,
        healthy: Workspace,
        found: CheckSearchResult,
        origin_of: Callable[[int], Awaitable[str]],
    ) -> None:
        """`origin_of` says where one of the search's scripts came from, given its number."""
        self._sandboxes, self._healthy, self._found, self._origin_of = sandboxes, healthy, found, origin_of
        self._chosen = sorted(found.checks, key=lambda each: each.is_direct)

    async def stable_checks(self, seeded_runs: int, *, in_any_order: bool) -> tuple[list[ChosenCheck], list[Behaviour]]:
        """Returns checks that are quick and agree under other seeds, with their results. Raises `Rejected` if none do.

        Unless `in_any_order`, a check may depend on those before it, as each call to a counter does.
        """
        if not self._chosen:
            return [], []
        others, step = self._sandboxes.seeded_runs(seeded_runs + 1)[1:], -1 if in_any_order else 1
        varying: list[ChosenCheck] = []
        looks_for_leftovers = True
        for _ in range(_MOST_ROUNDS):
            chosen, scripts = self._chosen, self._scripts(self._chosen)
            runs = await asyncio.gather(
                *(replay(each, self._healthy, scripts[::step], seeding.seed + 1, _LIMITS) for each, seeding in others)
            )
            finished = all(run.value is not None for run in runs)
            expected = await expected_behaviour(self._sandboxes.main, self._healthy, scripts) if finished else None
            if expected is None:
                self._drop_the_slower_half()
                continue
            unstable = {at for run in runs for at in disagreements(expected, (run.value or [])[::step])}
            if looks_for_leftovers:
                looks_for_leftovers = False
                if await self._drop_leftovers(unstable if in_any_order else await self._changed_in_reverse(expected)):
                    continue
            if not unstable:
                return chosen, expected
            # One that varies may agree by chance, so if dropping some was not enough, their variations go too.
            families = {chosen[at].check.script for at in unstable} if varying else set()
            varying += [chosen[at] for at in sorted(unstable)]
            self._chosen = [
                each for at, each in enumerate(chosen) if at not in unstable and each.check.script not in families
            ]
            if not self._chosen or _shows_a_bug(chosen) > _shows_a_bug(self._chosen):
                break
        if not varying:
            raise Rejected("too_slow", _TOO_SLOW.format(_LIMITS.cpu_seconds))
        worst = min(varying, key=lambda each: (not each.shows, len(each.check.changes), each.check.length))
        raise Rejected("varies", await self._explanation(worst))

    def _scripts(self, checks: list[ChosenCheck]) -> list[Script]:
        return [each.check.steps(self._found.scripts) for each in checks]

    def _drop_the_slower_half(self) -> None:
        median = statistics.median(each.cost for each in self._chosen)
        self._chosen = [each for each in self._chosen if each.cost < median] or self._chosen[1::2]
        if not self._chosen:
            raise Rejected("too_slow", _TOO_SLOW.format(_LIMITS.cpu_seconds))

    async def _changed_in_reverse(self, expected: list[Behaviour]) -> set[int]:
        run = await replay(self._sandboxes.main, self._healthy, self._scripts(self._chosen)[::-1])
        return set(disagreements(expected, run.value[::-1])) if run.value else set()

    async def _drop_leftovers(self, disturbed: set[int]) -> bool:
        """Drops the few checks that leave the library changed, to save the many after them. Says whether it did."""
        chosen = self._chosen
        if len(disturbed) < _MANY * len(chosen):
            return False
        probes = sorted((chosen[at] for at in sorted(disturbed)), key=lambda each: (not each.shows, each.cost))
        job = FindLeftovers(self._scripts(chosen), self._scripts(probes[:_MOST_PROBES]))
        guilty = set((await self._sandboxes.main.run(self._healthy, job, _LEFTOVER_LIMITS)).value or ())
        rest = [each for at, each in enumerate(chosen) if at not in guilty]
        if not 0 < len(guilty) < len(disturbed) or _shows_a_bug(chosen) > _shows_a_bug(rest):
            return False
        self._chosen = rest
        return True

    async def _explanation(self, check: ChosenCheck) -> str:
        (script,) = self._scripts([check])
        cause, step = await _cause(self._sandboxes, self._healthy, script)
        call = last_line(step).removeprefix(f"{result_name(step)} = ")
        return (
            f"The library's results vary between runs, so no hidden checks could be made. In "
            f"{await self._origin_of(check.check.script)}, the result of `{shortened(call)}` depends on {cause}"
        )


def _shows_a_bug(checks: list[ChosenCheck]) -> bool:
    return any(each.shows for each in checks)


async def _cause(sandboxes: Sandboxes, healthy: Workspace, script: Script) -> tuple[str, str]:
    """Changes one thing at a time. Returns what the script's result depends on with its cure, and the step."""
    main = sandboxes.main
    heaps = [(main, [script], 0, heap) for heap in range(1, _HEAPS + 1)]
    trials: dict[str, list[tuple[Runner, list[Script], int, int]]] = {
        "something that the sandbox cannot pin, such as a file's time, a process id or the timing of threads. Leave "
        "that out of the result.": [(main, [script], 0, 0)],
        "memory addresses, such as the order of a set of objects. Sort it, or use a list.": heaps,
        "hash order, such as the order of a set of strings. Sort it.": [(sandboxes.rehashed, [script], 0, 0)],
        "randomness. Give the library a seed.": [(main, [script], seed, 0) for seed in range(1, 5)],
        "state that an earlier call left behind. Reset that state first.": [(main, [script, script], 0, 0)],
    }
    alone = (await replay(main, healthy, [script])).value
    for cause, ways in trials.items():
        for sandbox, scripts, seed, heap in ways:
            again = (await replay(sandbox, healthy, scripts, seed, heap_seed=heap)).value
            if alone and again and not alone[0].agrees_with(again[-1]):
                return cause, _first_difference(script, alone[0], again[-1])
    return "state that another test left behind, or on a rare random draw. Reset that state first.", script[-1]


def _first_difference(script: Script, one: Behaviour, other: Behaviour) -> str:
    """Returns the first step whose outcome or output differs, or else the one whose result ends up different."""
    for step, *sides in zip(script, one.steps, other.steps, one.printed, other.printed, strict=False):
        if not matches(*sides[:2]) or not matches(*sides[2:]):
            return step
    changed = {name for name, data in one.state.items() if not matches(data, other.state.get(name))}
    return next((step for step in script if result_name(step) in changed), script[-1])
