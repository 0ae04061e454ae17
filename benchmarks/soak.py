"""Plays many episodes against one server, and fails unless its memory, descriptors and processes stay flat.

uv run python benchmarks/soak.py [EPISODES]

They are of every bundled task, each on a new connection. Some run new code, some are left unfinished, and some are
solved. Meanwhile one client blocks its event loop for ten minutes, as a model would, and must keep its connection.
"""

from __future__ import annotations

import asyncio
import json
import random
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import psutil
import uvloop
from measuring import megabytes_of
from playing import Script, Server, Times, serving
from websockets.asyncio.client import connect

from bugs_buddy import BugsBuddyEnv
from bugs_buddy.packs.reading import Pack, bundled_pack

AT_ONCE, ROUNDS, SECONDS_THINKING = 64, 10, 600
MOST_GROWTH = 1.1


class Usage(NamedTuple):
    megabytes: float
    descriptors: int
    processes: int


def usage_of(server: Server) -> Usage:
    tree = [server.process, *server.process.children(recursive=True)]
    return Usage(round(megabytes_of(server.process)), sum(map(psutil.Process.num_fds, tree)), len(tree))


async def play(url: str, script: Script, number: int) -> None:
    async with BugsBuddyEnv(url, reconnect_seconds=0) as env:
        if number % 100 == 0:
            await script.play(env, Times())
            return
        await env.reset(task_id=script.task.summary.id, tools=["read_file", "run_python", "submit_root_cause"])
        path, line = script.reads[0]
        assert line in (await env.step({"tool": "read_file", "args": {"filename": path}})).observation.tool_output
        if number % 10 == 0:  # Never in the cache, which it fills.
            code = f"print({number} * 2, 'x' * 5000)"
            seen = (await env.step({"tool": "run_python", "args": {"code": code}})).observation
            assert str(number * 2) in seen.tool_output
        if number % 3:
            located = {name: script.answer[name] for name in ("filename", "line")}
            assert (await env.step({"tool": "submit_root_cause", "args": located})).observation.grader_score == 0.6


async def think(url: str) -> None:
    """With a plain client, which would not hide a lost connection."""
    async with connect(url.replace("http", "ws") + "/ws", proxy=None, ping_interval=None) as socket:
        await socket.send(json.dumps({"type": "reset", "data": {"task_id": "task_easy"}}))
        await socket.recv()
        time.sleep(SECONDS_THINKING)
        await socket.send(json.dumps({"type": "step", "data": {"tool": "run_tests"}}))
        assert " passed" in str(await socket.recv())
    print(f"A client that was blocked for {SECONDS_THINKING} s kept its connection.", flush=True)


async def main(episodes: int) -> None:
    pack, seed_and_clock = Pack(bundled_pack()), random.Random(0)
    scripts, usages = [Script(pack.load(entry)) for entry in pack.index.tasks], []

    async def player(numbers: Iterator[int]) -> None:
        for number in numbers:
            await play(server.url, seed_and_clock.choice(scripts), number)

    with serving(pack.folder, BUGS_BUDDY_CACHE_MB="16") as server:  # Small, so that it is full by half way.
        thinking = asyncio.create_task(asyncio.to_thread(asyncio.run, think(server.url)))
        for done in range(1, ROUNDS + 1):
            numbers = iter(range((done - 1) * episodes // ROUNDS, done * episodes // ROUNDS))
            await asyncio.gather(*(player(numbers) for _ in range(AT_ONCE)))
            await asyncio.sleep(1)
            usages.append(usage_of(server))
            print(f"{done * episodes // ROUNDS:>7} {usages[-1]}", flush=True)
        await thinking
    growth = [last / max(earlier) for last, *earlier in zip(usages[-1], *usages[: ROUNDS // 2], strict=True)]
    print("At the end, against the most in the first half:", *(f"{each:.2f}x" for each in growth))
    sys.exit(max(growth) > MOST_GROWTH)


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1]) if sys.argv[1:] else 50_000))
