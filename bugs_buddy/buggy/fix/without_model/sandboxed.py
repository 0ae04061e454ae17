"""The quick way: reproduce the failure in the sandbox, locate it by coverage, and try thousands of patches there."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bugs_buddy.buggy.fix.without_model.command import Command
from bugs_buddy.buggy.fix.without_model.guest.jobs import CoverChecks, TryPatches
from bugs_buddy.buggy.fix.without_model.guest.messages import Covered, Plan, Tried
from bugs_buddy.buggy.fix.without_model.leads import frames_in
from bugs_buddy.buggy.fix.without_model.patches import Search, candidates_for, patch_of
from bugs_buddy.core.errors import counted
from bugs_buddy.languages.python.mutations import Module
from bugs_buddy.languages.python.statements import FUNCTIONS
from bugs_buddy.languages.python.suite import pytest_args
from bugs_buddy.proof.example import Example
from bugs_buddy.proof.prove.specify import test_files
from bugs_buddy.proof.repair.failing_tests import reranked
from bugs_buddy.proof.repair.search import Candidate, replacements_of
from bugs_buddy.proof.repair.suspects import Place, ochiai
from bugs_buddy.proof.report import Suspect
from bugs_buddy.proof.runner import InvestigationRunner
from bugs_buddy.sandbox import Limits, SeedAndClock

EXAMPLE = "the description's example"
_PROGRAM = "the script"
REAL_CLOCK = SeedAndClock(epoch_ns=None)
_LIMITS = Limits(cpu_seconds=20, idle_seconds=30, output_bytes=16 << 20)
_MOST_TEST_FILES, _ALWAYS_SUSPECT = 200, 20
_SECONDS_COVERING, _SECONDS_A_BATCH, _MOST_SECONDS = 8, 5, 60
_MOST_TRIED, _MOST_A_RUN, _LEAST_TO_SHARE = 2800, 1300, 500
_FIRST_BATCH = 800  # Most fixes are among these, and one run can stop as soon as it has found one and its rivals.
_RIVALS_WITHIN = 0.6  # In cost. Once a patch passes, those up to this much odder are still tried.
_MOST_PASSING = 40
# A patched check may run this much longer before it counts as looping.
_SLACK, _LEAST_SECONDS = 3, 0.05


@dataclass(frozen=True)
class Reproduced:
    command: Command
    plan: Plan
    seen: dict[str, Covered]
    failing: list[str]
    """The checks that a patch must mend, the quickest first."""

    @cached_property
    def passing(self) -> list[str]:
        return sorted((name for name in self.seen if self.seen[name].passed), key=lambda name: self.seen[name].seconds)

    @cached_property
    def hoped(self) -> list[str]:
        """Other checks that fail. The same bug may be why."""
        others = (name for name in self.seen if name not in self.failing)
        return [name for name in others if not self.seen[name].passed and not self.seen[name].was_denied][:20]

    @cached_property
    def runs(self) -> dict[Place, list[str]]:
        """The passing checks that run each line."""
        found: dict[Place, list[str]] = {}
        for name in self.passing:
            for place in self.seen[name].lines:
                found.setdefault(place, []).append(name)
        return found

    def suspects(self) -> list[Suspect]:
        """It blocks."""
        workspace = self.command.workspace
        failing = [self.seen[name].lines for name in self.failing]
        if EXAMPLE in self.hoped and self.seen[EXAMPLE].lines:
            failing.append(self.seen[EXAMPLE].lines)
        scores = ochiai(failing, [self.seen[name].lines for name in self.passing])
        # One change can mend them all only where they all run, though a cache may hide that from all but the first.
        shares = ochiai(failing, [])
        paths = {path for path, _ in scores if self.command.may_change(path)}
        paths = paths - set(self.command.files) or paths
        texts = {path: workspace.lines(path) for path in paths}
        at_work = {(path, line) for path in paths for line in _lines_in_bodies(path, workspace.text(path))}
        raised_at = [place for place in frames_in(self.command, self.command.output) if place in at_work][:1]
        found = [
            Suspect(file=path, line=line, code=texts[path][line - 1].strip(), score=score * shares[path, line] ** 4)
            for (path, line), score in scores.items()
            if (path, line) in at_work
        ]
        found.sort(key=lambda each: (-each.score, (each.file, each.line) not in raised_at, each.file, each.line))
        return [each for at, each in enumerate(found) if at < _ALWAYS_SUSPECT or shares[each.file, each.line] == 1]


def _lines_in_bodies(path: str, text: str) -> set[int]:
    """The rest run on import, whichever check comes first."""
    module = Module(path, text)
    inside = (each for each, function in module.statements if function and not isinstance(each, FUNCTIONS))
    return {line for each in inside for line in module.own_lines(each)}


async def reproduce(runner: InvestigationRunner, command: Command, description: str) -> Reproduced | None:
    """None unless a check that the user saw fail also fails in the sandbox, without being refused anything."""
    layout, example = command.workspace.layout, Example.of(description)
    files = list(dict.fromkeys([*command.test_files, *test_files(command.workspace)]))[:_MOST_TEST_FILES]
    files = [path for path in files if [path] != command.program[:1]]
    plan = Plan(
        pytest_args(replace(layout, pytest_args=_importing(layout.pytest_args)), files) if files else [],
        {_PROGRAM: command.program} if command.program else {},
        {EXAMPLE: example.witness} if example else {},
        command.environment,
    )
    if not (files or plan.programs or plan.snippets):
        return None
    job = CoverChecks(plan=plan, output=command.output, seconds=_SECONDS_COVERING)
    run = await runner.run(command.workspace, job, _LIMITS, REAL_CLOCK)
    seen = run.value or {}
    failed = [name for name, each in seen.items() if not each.passed and not each.was_denied and each.lines]
    if command.program:
        failing = [name for name in failed if name == _PROGRAM]
    elif command.text:
        failing = command.reported([name for name in failed if name != EXAMPLE])
    else:
        failing = [EXAMPLE] if EXAMPLE in failed else failed
    return Reproduced(command, plan, seen, sorted(failing, key=lambda name: seen[name].seconds)) if failing else None


def _importing(options: tuple[str, ...]) -> tuple[str, ...]:
    """Of a project's own options, not those that select: the command may have chosen otherwise."""
    pairs = zip(options, ("", *options), strict=False)
    kept = (word for word, previous in pairs if not {word, previous} & {"-m", "-k"})
    return (*kept, "--assert=plain")  # Nobody reads the failures, and rewriting is a third of a short run.


async def search(
    runner: InvestigationRunner, reproduced: Reproduced, suspects: list[Suspect], say: Callable[[str], None]
) -> Search:
    command, deadline = reproduced.command, time.monotonic() + _MOST_SECONDS
    pending = await asyncio.to_thread(candidates_for, command, suspects)
    found, judged = Search(suspects, len(pending)), list[tuple[Candidate, int]]()
    del pending[_MOST_TRIED:]
    while pending and len(found.passing) < _MOST_PASSING and time.monotonic() < deadline:
        size = 2 * _MOST_A_RUN if judged else _FIRST_BATCH
        batch, pending = pending[:size], pending[size:]
        say(f"Trying {counted(len(batch), 'small change')} in the sandbox")
        halves = [batch[::2], batch[1::2]] if judged and len(batch) >= _LEAST_TO_SHARE else [batch]
        for half, results in zip(
            halves, await asyncio.gather(*(_try(runner, reproduced, e) for e in halves)), strict=True
        ):
            pending += half[len(results) :] if results else []  # With none, one of them took the process down.
            for candidate, tried in zip(half, results, strict=False):
                found.tried += tried.verdict != "unswappable"
                found.left += [candidate] * (tried.verdict == "unswappable")
                judged.append((candidate, {"passes": 2, "cures some": 1}.get(tried.verdict, 0)))
                if tried.verdict == "passes" and len(found.passing) < 2 * _MOST_PASSING:
                    patch = await asyncio.to_thread(patch_of, command, candidate, tried.also_mends)
                    found.passing += filter(None, [patch])
        sound = [each for each in found.passing if not each.flags and not fails_example(reproduced, each.also_mends)]
        ceiling = min((each.order for each in sound), default=float("inf")) + _RIVALS_WITHIN
        pending = sorted((each for each in pending if each.cost <= ceiling), key=lambda each: each.cost)
    found.left.sort(key=lambda each: each.cost)
    found.suspects = await asyncio.to_thread(reranked, suspects[:30], [each for each in judged if each[1]])
    return found


def fails_example(reproduced: Reproduced, also_mends: Sequence[str]) -> bool:
    return EXAMPLE in reproduced.hoped and EXAMPLE not in also_mends


async def _try(runner: InvestigationRunner, reproduced: Reproduced, candidates: list[Candidate]) -> list[Tried]:
    """As many as there was time for."""
    seen, groups = reproduced.seen, dict[tuple[str, ...], int]()
    reaching = [name for name in reproduced.passing if seen[name].lines]
    mutations = [each.mutation for each in candidates]
    guarding = [reproduced.runs.get((each.path, each.line), []) if each.in_body else reaching for each in mutations]
    places = [groups.setdefault(tuple(each), len(groups)) for each in guarding]
    # A check that failed early may have much more to do once it is mended.
    usual = seen[reaching[len(reaching) * 3 // 4]].seconds if reaching else 0
    job = TryPatches(
        plan=reproduced.plan,
        patches=list(zip(replacements_of(mutations), places, (each.cost for each in candidates), strict=True)),
        window=_RIVALS_WITHIN,
        passing=[list(group) for group in groups],
        limits={name: _LEAST_SECONDS + _SLACK * max(each.seconds, usual) for name, each in seen.items()},
        failing=reproduced.failing,
        hoped=reproduced.hoped,
        seconds=_SECONDS_A_BATCH,
    )
    workspace = reproduced.command.workspace
    return (await runner.run(workspace, job, _LIMITS, REAL_CLOCK)).value or []
