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
from collections.abc import Awaitable, Callable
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
from bugs_buddy.packs.reading import Pack, bundled_pack

TASKS, GROUP, FRAMES, TRIES = sized(8, tiny=1), sized(8, tiny=1), sized(8000, tiny=8), sized(5, tiny=1)
STEPS = ("reset", "read", "search", "tests", "investigate", "grading")
PARTS = ("bundled", "project", "frames", "memory", "start")
Play = Callable[[Script, BugsBuddyEnv, Times], Awaitable[None]]


def scripts_from(pack: Pack) -> list[Script]:
    """Evenly spaced through the pack, of those whose fault is in a function. The last is for warming up."""
    entries = pack.index.tasks
    stretches = (entries[at * len(entries) // (TASKS + 1) :] for at in range(TASKS + 1))
    return [next(each for each in map(Script, map(pack.load, stretch)) if each.function) for stretch in stretches]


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


async def episodes(label: str, pack: Pack, levels: list[int], gym: Path, scratch: Path) -> None:
    *scripts, spare = scripts_from(pack)
    print(f"\n{label + ', median ms':<28}{''.join(f'{step:>12}' for step in STEPS)}")
    cold, theirs, ratios = Times(), Times(), []
    for script in scripts:
        rivals.cold_pytest(script, scratch, cold)
    show("cold pytest", cold)
    alone = rivals.debug_gym(gym, scripts, scratch, theirs, processes=1)
    show("debug-gym, one at once", theirs, f"{alone:.2f} episodes/s")
    best = max(alone, rivals.debug_gym(gym, scripts, scratch, theirs := Times()))
    show("debug-gym, one a core", theirs, f"{best:.2f} episodes/s")
    for cache, megabytes in (("off", "0"), ("on", "64")):
        for at_once in levels:
            each_task = max(GROUP if cache == "on" else 2, at_once // TASKS)
            played = [script for script in scripts for _ in range(each_task)]
            with serving(pack.folder, BUGS_BUDDY_CACHE_MB=megabytes) as server:
                for play in (Script.play, Script.investigate):
                    await rate_of(play, server.url, [spare] * 4, min(at_once, 4), Times())
                rate = await rate_of(Script.play, server.url, played, at_once, times := Times())
                sample = scripts * (1 if cache == "off" else GROUP)
                await rate_of(Script.investigate, server.url, sample, at_once, times)
            against = rate / (alone if at_once == 1 else best)
            show(f"cache {cache}, {at_once} at once", times, f"{rate:.2f} episodes/s, {against:.1f}x debug-gym")
            if at_once == 1:
                tests, search = (median(times[step]) / median(cold["tests"]) for step in ("tests", "investigate"))
                ratios.append(f"Cache {cache}: run_tests {1 / tests:.1f}x cold pytest, investigate {search:.2f} runs.")
    with serving(pack.folder) as server:
        await rate_of(Script.play, server.url, [Script(spare.task, with_comment=True)] * 4, 4, Times())
        played = [each for script in scripts for each in [Script(script.task, with_comment=True)] * GROUP]
        rate = await rate_of(Script.play, server.url, played, len(played), times := Times())
    show(f"cache on, {len(played)}, other fix", times, f"{rate:.2f} episodes/s, {rate / best:.1f}x debug-gym")
    print(*ratios, sep="\n")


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
        build = ["tasks", "build", asked.project, "--limit", "18", "--per-function", "1", "--json"]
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
