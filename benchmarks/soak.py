"""Plays 200,000 episodes while servers and workers are killed. It fails on any loss, changed result or growth.

uv run python benchmarks/soak.py [--episodes N]

It mixes plain tasks, variants, hunts and shells, over WebSockets and HTTP. Each episode ends in a submission whose
score is known, and must see what every other episode with its options and actions saw. As in training, the cache
answers most steps. But the tasks keep changing, and some episodes run code or submit a fix that no server has seen.

The servers' caches are made small, so that they are full long before half way.
"""

from __future__ import annotations

import argparse
import asyncio
import itertools
import os
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median

import uvloop
from sizes import sized
from soaking.rollouts import KINDS, Rollout, rollouts_on
from soaking.servers import SMALL_CACHES, Servers
from soaking.transports import over_http, over_websocket
from soaking.usage import ALLOWED, Usage, growth, is_flat, usage_of

from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import BugsBuddyError
from bugs_buddy.core.models import StepResult
from bugs_buddy.env.host import Host

AT_ONCE, SHARE_OVER_HTTP = sized(16, tiny=4), 0.2
# Each is a count of episodes. After a round everything waits, while the server that is never killed is measured.
A_ROUND, A_TASK, A_WORKER_KILLED = sized(5000, tiny=16), sized(1250, tiny=4), sized(1000, tiny=8)
A_NEW_STEP, A_NEW_WITNESS, A_NEW_FIX = sized(64, tiny=3), sized(200, tiny=3), sized(1500, tiny=8)
FEWEST_TO_JUDGE_GROWTH = 100_000  # In a shorter run, caches are still filling in the second half.
SHARE_OF_OLD_TASKS, MOST_FAILURES_SHOWN = 0.2, 20


class Soak:
    def __init__(self, host: Host, servers: Servers) -> None:
        """The host only works out each task's answer. Every episode is played on the servers."""
        self._host, self._servers = host, servers
        self.mix, self.failures = Counter[str](), Counter[str]()
        self._tasks: dict[int, asyncio.Task[list[Rollout]]] = {}
        self._first_seen: dict[int, list[int]] = {}

    async def play_round(self, numbers: range) -> None:
        """Plays these episodes, while several workers and one server are killed."""
        due, waiting = asyncio.Queue[int | None](), iter(numbers)
        killing = asyncio.create_task(self._kill_when_due(due))
        await asyncio.gather(*(self._player(waiting, due) for _ in range(AT_ONCE)))
        due.put_nowait(None)
        await killing
        for leftover in self._servers.left_behind():
            self.fail("left behind", leftover)

    def fail(self, kind: str, detail: str) -> None:
        self.failures[kind] += 1
        if self.failures.total() <= MOST_FAILURES_SHOWN:
            print(f"FAILED, {kind}: {detail}", flush=True)

    async def _kill_when_due(self, due: asyncio.Queue[int | None]) -> None:
        while (number := await due.get()) is not None:
            if number % A_WORKER_KILLED == 0:
                await self._servers.kill_worker()
            if number % A_ROUND == A_ROUND // 2:
                await self._servers.kill_server()

    async def _player(self, numbers: Iterator[int], due: asyncio.Queue[int | None]) -> None:
        for number in numbers:
            rollouts = await self._rollouts(number // A_TASK)
            due.put_nowait(number)
            await self._play(number, rollouts[number % len(rollouts)])

    async def _rollouts(self, turn: int) -> list[Rollout]:
        """Some turns go back to an old task, which the servers have forgotten and must grade as before."""
        if turn not in self._tasks:
            chance = random.Random(turn)
            if turn >= len(KINDS) and chance.random() < SHARE_OF_OLD_TASKS:
                self._tasks[turn] = self._tasks[chance.randrange(turn // 2)]
            else:
                self._tasks[turn] = asyncio.create_task(rollouts_on(self._host, turn))
                self.mix["different tasks"] += 1
        return await self._tasks[turn]

    async def _play(self, number: int, plain: Rollout) -> None:
        chance, rollout = random.Random(number), plain
        if chance.randrange(A_NEW_STEP) == 0:
            rollout = plain.with_new_code(number)
            self.mix["ran new code"] += 1
        elif chance.randrange(A_NEW_WITNESS) == 0:
            rollout = plain.with_new_witness(number)
            self.mix["had a new witness graded"] += rollout is not plain
        elif chance.randrange(A_NEW_FIX) == 0:
            rollout = plain.with_new_fix(number)
            self.mix["had a new fix graded"] += rollout is not plain
        is_http = chance.random() < SHARE_OVER_HTTP
        urls = self._servers.urls[:: chance.choice((1, -1))]
        self.mix.update([rollout.kind, "HTTP" if is_http else "WebSocket"])
        try:
            results = await (over_http if is_http else over_websocket)(urls, rollout)
        except (BugsBuddyError, TimeoutError) as error:
            self.fail("lost", f"episode {number}, {rollout.options}: {error}")
            return
        graded, before = results[-1].observation, results[-2].observation
        if graded.grader_score != rollout.score or rollout.prints not in before.tool_output:
            self.fail("wrong", f"episode {number}, {rollout.options}: {before.tool_output[-500:]} {graded.grade}")
        if rollout is not plain:  # Only the steps that it shares with the plain one can be compared.
            results = results[: len(plain.actions)]
        self._compare(number, plain, results)

    def _compare(self, number: int, plain: Rollout, results: list[StepResult]) -> None:
        seen = [hash(each.model_dump_json()) for each in results]
        first = self._first_seen.setdefault(id(plain), [])
        first += seen[len(first) :]
        for result, now, then in zip(results, seen, first, strict=False):
            if now != then:
                self.fail("changed", f"episode {number}, {plain.options}: {result.observation.tool_output[-2000:]}")


def show_growth(usages: list[Usage], soak: Soak) -> None:
    print("Over the second half, on the server that was never killed:")
    for name in ALLOWED:
        samples = [each[name] for each in usages[len(usages) // 2 - 1 :]]
        print(f"  {name}: {median(samples):.1f}, with a trend of {growth(samples):+.1f}")
        if not is_flat(name, samples):
            soak.fail("growing", name)


async def main(episodes: int, scratch: Path) -> int:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * AT_ONCE))
    os.environ.update(SMALL_CACHES, XDG_CACHE_HOME=str(scratch / "cache"))
    usages, began = list[Usage](), time.monotonic()
    async with Host.of(Settings.from_environment()) as host:
        with closing(Servers(scratch)) as servers:
            soak = Soak(host, servers)
            print(*(f"{name:>12}" for name in ("episodes", "seconds", "kills", "failures", *ALLOWED)))
            for start, end in itertools.pairwise([*range(0, episodes, A_ROUND), episodes]):
                await soak.play_round(range(start, end))
                usages.append(usage_of(servers.lasting.process, [servers.lasting_folder, scratch / "cache"]))
                figures = end, time.monotonic() - began, servers.kills.total(), soak.failures.total()
                print(*(f"{each:>12,.0f}" for each in (*figures, *usages[-1].values())), flush=True)
    for label, counts in (("Episodes", soak.mix), ("Killed", servers.kills)):
        print(f"{label}: {', '.join(f'{count:,} {name}' for name, count in sorted(counts.items()))}.")
    if episodes >= FEWEST_TO_JUDGE_GROWTH:
        show_growth(usages, soak)
    else:
        print(f"Growth is judged only from {FEWEST_TO_JUDGE_GROWTH:,} episodes.")
    print(f"Failed: {dict(soak.failures)}" if soak.failures else "No rollout was lost, and no result changed.")
    return int(bool(soak.failures))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--episodes", type=int, default=sized(200_000, tiny=16))
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(uvloop.run(main(parser.parse_args().episodes, Path(folder))))
