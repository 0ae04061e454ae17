"""Shares projects among the machines that build them. Whatever they make is written to the pack from here."""

from __future__ import annotations

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from bugs_buddy.core.concurrency import abandon
from bugs_buddy.core.config import SandboxLevel
from bugs_buddy.core.errors import BadInputError, SandboxError
from bugs_buddy.factory.bug_sources.history import plan_history
from bugs_buddy.factory.building.run import Plan, Report, Request, Tally, carry_out, plan_mutations
from bugs_buddy.factory.building.workers import Workers
from bugs_buddy.factory.validation import Bench, open_bench
from bugs_buddy.proof.certificate import SigningKey


class HostLostError(SandboxError):
    """Another site can go on with its projects."""


class BuildHost(Protocol):
    cores: int
    public_key: str
    """Of the key that signs its tasks, which never leaves it."""

    async def plan(self, request: Request) -> Plan: ...


class _ThisMachine:
    def __init__(self, bench: Bench, workers: Workers, pack: Path) -> None:
        self._bench, self._workers, self._pack = bench, workers, pack
        self.cores, self.public_key = workers.count, SigningKey.of_user().public

    async def plan(self, request: Request) -> Plan:
        plan = plan_history if request.from_history else plan_mutations
        return await plan(self._bench, self._workers, request, self._pack)


@contextlib.contextmanager
def this_machine(weakest: SandboxLevel, cores: int, pack: Path) -> Iterator[BuildHost]:
    SigningKey.of_user()  # Or each worker might make one.
    with Workers(weakest, cores) as workers, open_bench(weakest) as bench:
        yield _ThisMachine(bench, workers, pack)


async def build_at(
    sites: Sequence[BuildHost],
    requests: Sequence[Request],
    pack: Path,
    watching: Callable[[Request], AbstractContextManager[Report]],
    on_failure: Callable[[Request, BadInputError], object],
) -> Tally:
    waiting, total = deque(requests), Tally()

    async def work(site: BuildHost) -> BuildHost | HostLostError:
        taken = deque[tuple[Request, asyncio.Future[Plan]]]()

        def take() -> None:
            if waiting:
                taken.append((waiting[0], asyncio.ensure_future(site.plan(waiting.popleft()))))

        take()
        try:
            while taken:
                request, planning = taken[0]
                with watching(request) as report:
                    await asyncio.wait([planning])
                    take()  # The next project is fetched and studied meanwhile.
                    await finish(site, request, planning, report)
                taken.popleft()
        except HostLostError as error:
            waiting.extend(request for request, _ in taken)
            return error
        finally:
            abandon(planning for _, planning in taken)
        return site

    async def finish(site: BuildHost, request: Request, planning: asyncio.Future[Plan], report: Report) -> None:
        tally = Tally()
        try:
            await carry_out(planning.result(), site.cores, pack, site.public_key, tally, report)
        except BadInputError as error:
            on_failure(request, error)
        except HostLostError:
            total.held -= tally.tasks + tally.held  # The site that goes on will count these as held.
            raise
        finally:
            total.tasks += tally.tasks
            total.held += tally.held
            total.rejected += tally.rejected

    while waiting:
        endings = await asyncio.gather(*map(work, sites))
        if not (sites := [each for each in endings if not isinstance(each, HostLostError)]):
            raise SandboxError(f"{endings[0]} The tasks made so far are kept: run the same command to go on.")
    return total
