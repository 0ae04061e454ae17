"""Has a model write bugs in one project, has another solve them, and adds those that are wanted to a pack."""

from __future__ import annotations

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bugs_buddy.core.concurrency import abandon
from bugs_buddy.core.config import Settings
from bugs_buddy.core.models import Split
from bugs_buddy.curriculum.self_play import pass_rate
from bugs_buddy.env.host import Host
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.env.writing.projects import Project
from bugs_buddy.env.writing.submit_bug import REFUSED
from bugs_buddy.evaluation.model_policy import ModelPolicy
from bugs_buddy.evaluation.play import Outcome, play_episode
from bugs_buddy.evaluation.writing.drafts import Drafts, Pending
from bugs_buddy.evaluation.writing.recipes import brief_for
from bugs_buddy.factory.building.plans import codebase_in
from bugs_buddy.factory.projects.fetching import fetched
from bugs_buddy.factory.projects.preparing import usable_project
from bugs_buddy.factory.projects.targets import MutationTarget
from bugs_buddy.factory.rejection import Rejected
from bugs_buddy.factory.sandboxes import open_sandboxes
from bugs_buddy.factory.splits import split_for
from bugs_buddy.factory.written.keeping import signed_task
from bugs_buddy.llm.costs import Budget
from bugs_buddy.packs.format import WRITTEN, PassRate, Progress, Summary
from bugs_buddy.packs.reading import Library
from bugs_buddy.packs.writing import add_to_pack, existing_pack
from bugs_buddy.packs.written import WrittenBug
from bugs_buddy.proof.certificate import SigningKey
from bugs_buddy.sandbox import Sandbox

MOST_DROPPED_IN_A_ROW, _MOST_ERRORS_IN_A_ROW = 10, 3


@dataclass(frozen=True)
class WriteRequest:
    """The options of `tasks write`."""

    source: str
    out: Path
    writer: ModelPolicy
    solver: ModelPolicy | None
    limit: int
    recipes: Sequence[str]
    rollouts: int
    pass_rates: tuple[float, float]
    max_steps: int
    concurrency: int
    seed: int
    split: Split | None
    tests: Sequence[str]
    with_packages: Sequence[str]


@dataclass
class Tally:
    earlier: int = 0
    """The tasks that earlier runs of the same command added."""
    tasks: list[str] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    stopped: str = ""
    """Why it ended before its limit, if it did."""


async def write_tasks(request: WriteRequest, settings: Settings, say: Callable[[str], object]) -> Tally:
    """`say` is given a line of progress now and then."""
    pack, key = existing_pack(request.out), SigningKey.for_signing()
    say(f"{request.source}: preparing")
    with open_sandboxes(settings.sandbox) as sandboxes, contextlib.ExitStack() as stack:
        source = await asyncio.to_thread(stack.enter_context, fetched(request.source))
        split_for(pack, source.name, request.split)  # This refuses a wrong split before the tests are run.
        prepared = await usable_project(sandboxes, source, request.tests, [request.out], request.with_packages)
        codebase, targets, split = await codebase_in(sandboxes, pack, source, prepared.workspace, request.split)
    say(prepared.tests.describe())
    summary = Summary(id=codebase.name, difficulty="medium", split=split, codebase=codebase.name, origin=WRITTEN)
    project = Project(summary, codebase)
    async with Host(Library([]), Sandbox.of(settings), settings, project) as host:
        return await _Run(request, host, project, targets, key, say).to_the_end()


class _Failed(Exception):
    """An episode could not be finished."""


class _Run:
    def __init__(
        self,
        request: WriteRequest,
        host: Host,
        project: Project,
        targets: list[MutationTarget],
        key: SigningKey,
        say: Callable[[str], object],
    ) -> None:
        self._request, self._host, self._project, self._targets = request, host, project, targets
        self._key, self._say = key, say
        self._name = f"{project.codebase.name} written, seed {request.seed}"
        pack = existing_pack(request.out)
        self._attempts, earlier = pack.index.builds.get(self._name, (0, 0)) if pack else (0, 0)
        self._drafts, self._tally = Drafts(request.out, self._name), Tally(earlier)
        self._stored = {entry.id for entry in pack.index.tasks} if pack else set()
        self._waiting = self._drafts.all()
        self._taken = self._stored | {each.bug.id for each in self._waiting}
        self._under_way = self._dropped_in_a_row = self._errors_in_a_row = 0

    @property
    def _kept(self) -> int:
        return self._tally.earlier + len(self._tally.tasks)

    async def to_the_end(self) -> Tally:
        workers = [asyncio.create_task(self._work()) for _ in range(self._request.concurrency)]
        try:
            await asyncio.gather(*workers)
        finally:
            abandon(workers)
        return self._tally

    async def _work(self) -> None:
        """Begins no bug that might go over the limit, since each costs money."""
        while not self._tally.stopped and self._kept + self._under_way < self._request.limit:
            self._under_way += 1
            pending = self._waiting.pop(0) if self._waiting else None
            try:
                if pending := pending or await self._write():
                    await self._judge(pending)
                self._errors_in_a_row = 0
            except _Failed as error:
                self._fail(str(error), pending)
            finally:
                self._under_way -= 1

    async def _write(self) -> Pending | None:
        request = self._request
        brief = brief_for(self._attempts, request.recipes, self._targets, request.seed)
        self._attempts += 1
        writer = replace(request.writer, instructions=brief.instructions)
        outcome = await self._play(writer, role="write", max_steps=request.max_steps)
        if not outcome.bug:
            outputs = (turn.result.observation.tool_output for turn in reversed(outcome.turns))
            self._drop("not_proved", next((each for each in outputs if each.startswith(REFUSED)), ""))
            return None
        bug = WrittenBug.read(outcome.bug)
        if bug.id in self._taken:
            self._drop("duplicate", bug.id)
            return None
        self._taken.add(bug.id)
        self._drafts.save(pending := Pending(bug=bug, recipe=brief.recipe, writer=writer.model.name))
        self._save_progress()
        return pending

    async def _judge(self, pending: Pending) -> None:
        if pending.bug.id in self._stored:  # The last run was stopped just after it had stored this one.
            return self._drafts.remove(pending)
        measured, (low, high) = await self._pass_rate(pending), self._request.pass_rates
        told = f"{pending.bug.id} ({pending.recipe}{f', pass rate {measured.rate:.2f}' if measured else ''})"
        if measured and not low <= measured.rate <= high:
            self._drop("too_hard" if measured.rate < low else "too_easy", told)
        else:
            await self._keep(pending, measured, told)
        return self._drafts.remove(pending)

    async def _pass_rate(self, pending: Pending) -> PassRate | None:
        if not (solver := self._request.solver):
            return None
        scores = pending.scores.setdefault(solver.model.name, [])
        while len(scores) < self._request.rollouts:
            scores.append((await self._play(solver, bug=pending.bug.model_dump(mode="json"))).score)
            self._drafts.save(pending)
        return PassRate(solver=solver.model.name, rollouts=len(scores), rate=pass_rate(scores))

    async def _keep(self, pending: Pending, measured: PassRate | None, told: str) -> None:
        facts = {"kind": pending.recipe, "writer": pending.writer, "pass_rate": measured}
        try:
            task = await signed_task(self._host.sandbox, self._project, pending.bug, self._key, facts)
        except Rejected as error:
            return self._drop(error.reason, told)
        progress = Progress(self._attempts, self._kept + 1)
        add_to_pack(self._request.out, [task], self._key.public, {self._name: progress})
        self._tally.tasks.append(pending.bug.id)
        self._dropped_in_a_row = 0
        return self._report(f"added {told}")

    async def _play(self, policy: ModelPolicy, **options: Any) -> Outcome:
        outcome = await play_episode(LocalEnv(self._host), policy, **options)
        if outcome.error:
            raise _Failed(outcome.error)
        return outcome

    def _save_progress(self) -> None:
        """Keeps the next run from handing out the same briefs again."""
        add_to_pack(self._request.out, [], "", {self._name: Progress(self._attempts, self._kept)})

    def _drop(self, reason: str, detail: str) -> None:
        self._tally.dropped[reason] += 1
        self._dropped_in_a_row += 1
        self._save_progress()
        self._report(f"dropped as {reason}. {detail}")
        if self._dropped_in_a_row >= MOST_DROPPED_IN_A_ROW:
            self._tally.stopped = (
                f"{MOST_DROPPED_IN_A_ROW} attempts in a row gave no task. Try more --max-steps, a wider range of pass "
                "rates, or another model."
            )

    def _fail(self, error: str, pending: Pending | None) -> None:
        self._errors_in_a_row += 1
        if pending:
            self._waiting.append(pending)
        is_capped = any(budget.report.stopped_by for budget in self._budgets)
        if is_capped or self._errors_in_a_row >= _MOST_ERRORS_IN_A_ROW:
            self._tally.stopped = error
        else:
            self._report(f"an episode failed. {error}")

    @property
    def _budgets(self) -> list[Budget]:
        return [each.budget for each in (self._request.writer, self._request.solver) if each and each.budget]

    def _report(self, event: str) -> None:
        cost = " ".join(budget.report.summary for budget in self._budgets)
        self._say(f"{self._kept} of {self._request.limit}: {event.strip()}\n  {cost}")
