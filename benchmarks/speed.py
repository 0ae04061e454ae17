"""The server against debug-gym, cold pytest and a bare WebSocket: the same tasks, in one run, every result checked.

uv run python benchmarks/speed.py [--at-once N ...] [--project SOURCE] [--only PART ...] [--python FOR_DEBUG_GYM]
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Sequence
from operator import add
from pathlib import Path
from statistics import median

import rivals
import uvloop
from measuring import megabytes_of
from playing import BUGS_BUDDY, Script, Times, serving
from sizes import sized
from websockets.asyncio.client import connect

from bugs_buddy import BugsBuddyEnv
from bugs_buddy.core.sockets import allow_many_connections
from bugs_buddy.packs.format import Entry
from bugs_buddy.packs.reading import Pack, bundled_pack

TASKS, GROUP, FRAMES, TRIES = sized(8, tiny=1), sized(8, tiny=1), sized(8000, tiny=8), sized(5, tiny=1)
WARMING = sized(4, tiny=1)
STEPS = ("reset", "read", "search", "tests", "investigate", "grading")
PARTS = ("bundled", "project", "frames", "memory", "start")
Play = Callable[[Script, BugsBuddyEnv, Times], Awaitable[None]]


def scripts_from(pack: Pack) -> list[Script]:
    """Evenly spaced through the pack, of those whose fault is in a function."""
    entries = pack.index.tasks
    return [_first_in_a_function(pack, entries[at * len(entries) // TASKS :]) for at in range(TASKS)]


def spares_for(pack: Pack, scripts: list[Script]) -> list[Script]:
    """Another task of each of their codebases, since a server meets a codebase once and its tasks by the hundred."""
    taken = {each.task.summary.id for each in scripts}
    others = [each for each in reversed(pack.index.tasks) if each.id not in taken]
    codebases = sorted({each.task.summary.codebase for each in scripts})
    return [_first_in_a_function(pack, [each for each in others if each.codebase == name]) for name in codebases]


def _first_in_a_function(pack: Pack, entries: Sequence[Entry]) -> Script:
    return next(each for each in map(Script, map(pack.load, entries)) if each.function)


async def rate_of(play: Play, url: str, scripts: list[Script], at_once: int, times: Times) -> float:
    waiting = iter(scripts)

    async def player() -> None:
        async with BugsBuddyEnv(url, timeout=None) as env:
            for script in waiting:
                await play(script, env, times)

    began = time.perf_counter()
    await asyncio.gather(*(player() for _ in range(at_once)))
    return len(scripts) / (time.perf_counter() - began)


def show(label: str, times: Times, ending: str = "") -> None:
    cells = (f"{1000 * median(times[step]):>12.1f}" if times[step] else " " * 12 for step in STEPS)
    print(f"{label:<28}{''.join(cells)}  {ending}", flush=True)


class Comparison:
    """Plays one pack's sample on debug-gym and on cold pytest, and then on a new server for each row."""

    def __init__(self, pack: Pack, gym: Path, scratch: Path) -> None:
        self._pack, self.scripts = pack, scripts_from(pack)
        self._spares, cold, theirs = spares_for(pack, self.scripts), Times(), Times()
        for script in self.scripts:
            rivals.cold_pytest(script, scratch, cold)
        show("cold pytest", cold)
        self._cold_seconds = median(cold["tests"])
        self._alone = rivals.debug_gym(gym, self.scripts, scratch, theirs, processes=1)
        show("debug-gym, one at once", theirs, f"{self._alone:.2f} episodes/s")
        self._best = max(self._alone, rivals.debug_gym(gym, self.scripts, scratch, theirs := Times()))
        show("debug-gym, one a core", theirs, f"{self._best:.2f} episodes/s")

    async def row(self, label: str, played: list[Script], at_once: int, megabytes: int = 64) -> None:
        with serving(self._pack.folder, BUGS_BUDDY_CACHE_MB=str(megabytes)) as server:
            await self._warm(server.url)
            rate = await rate_of(Script.play, server.url, played, at_once, times := Times())
        against = rate / (self._alone if at_once == 1 else self._best)
        show(label, times, f"{rate:.2f} episodes/s, {against:.2f}x debug-gym")

    async def in_cold_runs(self) -> None:
        """Gives the times of single episodes and tools with the cache off."""
        with serving(self._pack.folder, BUGS_BUDDY_CACHE_MB="0") as server:
            episodes = {"a codebase's first": await self._warm(server.url), "a task's first": Times()}
            episodes["later ones"] = later = Times()
            for times in (episodes["a task's first"], later):
                await rate_of(Script.play, server.url, self.scripts, 1, times)
            for scripts, times in ((self._spares[:1], Times()), (self.scripts, later)):
                await rate_of(Script.investigate, server.url, scripts, 1, times)
        print("In cold pytest runs, with the cache off:")
        for label, times in episodes.items():
            seconds = median(map(add, times["tests"], times["grading"]))
            print(f"  The tests and a grade, {label}: {seconds / self._cold_seconds:.2f}")
        for step in ("tests", "investigate"):
            print(f"  The step `{step}`: {median(later[step]) / self._cold_seconds:.2f}", flush=True)

    async def _warm(self, url: str) -> Times:
        """Plays the spare tasks, and then enough at once to start every worker."""
        await rate_of(Script.play, url, self._spares, 1, times := Times())
        await rate_of(Script.play, url, self._spares[:1] * WARMING, WARMING, Times())
        return times


async def episodes(label: str, pack: Pack, levels: list[int], gym: Path, scratch: Path) -> None:
    print(f"\n{label + ', median ms':<28}{''.join(f'{step:>12}' for step in STEPS)}")
    comparison = Comparison(pack, gym, scratch)
    scripts = comparison.scripts
    for cache, megabytes, least in (("off", 0, 2), ("on", 64, GROUP)):
        for at_once in levels:
            played = [script for script in scripts for _ in range(max(least, at_once // TASKS))]
            await comparison.row(f"cache {cache}, {at_once} at once", played, at_once, megabytes)
    # A fix with new statements is searched for differences, which takes seconds, so two tasks are enough.
    for kind, line, sample in (("comments", "# Attempt {}.", scripts), ("statements", "attempt = {}", scripts[::4])):
        played = [Script(script.task, line.format(number)) for script in sample for number in range(GROUP)]
        await comparison.row(f"each fix its own {kind}", played, len(played))
    await comparison.in_cold_runs()


async def frames_a_second(url: str, opening: str, frame: str, expected: str, at_once: int) -> float:
    """The same plain client for both servers."""
    async with contextlib.AsyncExitStack() as stack:
        address = url.replace("http", "ws") + "/ws"
        sockets = [
            await stack.enter_async_context(connect(address, compression=None, proxy=None)) for _ in range(at_once)
        ]

        async def ask(index: int, frames: list[str]) -> None:
            for each in frames:
                await sockets[index].send(each)
                assert expected in str(await sockets[index].recv()) or each != frame

        began, rounds = time.perf_counter(), [opening, frame, frame, frame] * (FRAMES // 4 // at_once)
        await asyncio.gather(*(ask(index, rounds) for index in range(at_once)))
        return at_once * len(rounds) / (time.perf_counter() - began)


async def frames(pack: Pack, levels: list[int]) -> None:
    script = scripts_from(pack)[0]
    reset = json.dumps({"type": "reset", "data": {"task_id": script.task.summary.id}})
    read = json.dumps({"type": "step", "data": {"tool": "read_file", "args": {"filename": script.reads[0][0]}}})
    checks = {"reset": (reset, "Find the root cause"), "a reset and three reads": (read, '"tool_success":true')}
    print()
    with serving(pack.folder) as ours:
        async with connect(ours.url.replace("http", "ws") + "/ws", proxy=None) as socket:
            replies = {}
            for frame in (reset, read):
                await socket.send(frame)
                replies[frame] = str(await socket.recv())
        with rivals.bare_socket(replies) as bare:
            for label, (frame, expected) in checks.items():
                for at_once in levels:
                    pairs = [
                        [await frames_a_second(each.url, reset, frame, expected, at_once) for each in (ours, bare)]
                        for _ in range(TRIES)
                    ]
                    rate, share = median(a for a, _ in pairs), median(a / b for a, b in pairs)
                    print(f"{label}, {at_once} at once: {rate:.0f} frames/s, {share:.2f} of a bare WebSocket's rate")


async def memory(pack: Pack) -> None:
    """Each episode has run the tests and read a file. They are in groups, over the whole pack."""
    ids = [each.id for each in pack.index.tasks]

    async def hold(env: BugsBuddyEnv, task_id: str) -> None:
        path = (await env.reset(task_id=task_id)).observation.available_files[-1]
        assert " passed" in (await env.step({"tool": "run_tests"})).observation.tool_output
        assert (await env.step({"tool": "read_file", "args": {"filename": path}})).observation.tool_success

    print()
    for count in (sized(200, tiny=1), sized(2000, tiny=2)):
        with serving(pack.folder) as server:
            async with contextlib.AsyncExitStack() as stack:
                envs = [await stack.enter_async_context(BugsBuddyEnv(server.url)) for _ in range(count)]
                chosen = [ids[index // GROUP * GROUP * len(ids) // count] for index in range(count)]
                await asyncio.gather(*map(hold, envs, chosen))
                print(f"{count} open episodes of {len(set(chosen))} tasks: {megabytes_of(server.process):.0f} MB")


def start(pack: Pack) -> None:
    times = Times()
    for _ in range(TRIES):
        with serving(pack.folder) as server:
            times["server"].append(server.seconds_to_start)
        with times.of("client"):
            subprocess.run([sys.executable, "-c", "from bugs_buddy import BugsBuddyEnv"], check=True)
    print(f"\nServer ready: {median(times['server']):.2f} s. Client imported: {median(times['client']):.2f} s.")


async def main(asked: argparse.Namespace, scratch: Path) -> None:
    allow_many_connections()
    bundled = Pack(bundled_pack())
    packs = {"bundled": bundled} if "bundled" in asked.only else {}
    if "project" in asked.only:
        build = ["tasks", "build", asked.project, "--limit", str(2 * TASKS + 2), "--per-function", "1", "--json"]
        subprocess.run([BUGS_BUDDY, *build, "--out", scratch / "pack"], check=True, capture_output=True)
        packs[asked.project] = Pack(scratch / "pack")
    if packs:
        gym = rivals.install_debug_gym(asked.python)
    for label, pack in packs.items():
        await episodes(label, pack, asked.at_once, gym, scratch)
    if "frames" in asked.only:
        await frames(bundled, asked.at_once)
    if "memory" in asked.only:
        await memory(bundled)
    if "start" in asked.only:
        start(bundled)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--at-once", type=int, nargs="+", default=[1, 64, 1000])
    parser.add_argument("--project", default="pypi:semver==3.2.2", help="One with no dependencies.")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--python", default="3.12", help="For debug-gym, which needs 3.12 or later.")
    with tempfile.TemporaryDirectory() as folder:
        uvloop.run(main(parser.parse_args(), Path(folder)))
