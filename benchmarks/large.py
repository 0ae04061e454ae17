"""What a large codebase costs an episode: reset against `task_hard`, search against ripgrep, and memory.

uv run python benchmarks/large.py PACK     # its first task. It needs `rg`
"""

from __future__ import annotations

import asyncio
import contextlib
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from measuring import megabytes_of
from playing import Server, Times, serving
from sizes import sized

from bugs_buddy import BugsBuddyEnv
from bugs_buddy.packs.reading import Library, bundled_pack
from bugs_buddy.packs.task import Task

RESETS, SEARCHES, EPISODES = sized(200, tiny=1), sized(9, tiny=1), sized(100, tiny=2)
QUERIES = {  # None has a full page of matches, so each must cover the whole codebase.
    "no_such_name_anywhere": False,
    "def __getstate__": False,
    "raise KeyError(": False,
    r"class \w+Error\(": True,
    r"(tempfile|shutil)\.\w+\(": True,
    r"\d{4}-\d\d-\d\d": True,
}


async def use(env: BugsBuddyEnv, tool: str, **args: Any) -> str:
    seen = (await env.step({"tool": tool, "args": args})).observation
    assert seen.tool_success, seen.tool_output
    return seen.tool_output


async def resets(large: Server, task: Task) -> None:
    times = Times()
    with serving(bundled_pack()) as small:
        async with BugsBuddyEnv(large.url) as one, BugsBuddyEnv(small.url) as other:
            for _ in range(1 + RESETS):
                for env, task_id in ((one, task.summary.id), (other, "task_hard")):
                    with times.of(task_id):
                        await env.reset(task_id=task_id)
    ours, base = (statistics.median(each[1:]) for each in times.values())
    print(f"reset: {ours / base:.2f}x task_hard's, after a first of {times[task.summary.id][0]:.1f} s")


async def searches(server: Server, task: Task, folder: Path) -> None:
    async with BugsBuddyEnv(server.url) as env:
        for query, regex in QUERIES.items():
            times = Times()
            await env.reset(task_id=task.summary.id, max_output_chars=1_000_000)
            command = ["rg", "--ignore-case", "--no-ignore", "--hidden", *["--fixed-strings"] * (not regex), query, "."]
            for _ in range(SEARCHES):
                with times.of("ours"):
                    found = await use(env, "search_code", query=query, regex=regex)
                with times.of("ripgrep"):
                    expected = subprocess.run(command, cwd=folder, capture_output=True).stdout.count(b"\n")
            count = 0 if found.startswith("No line") else len(found.split("\n"))
            assert count == expected or min(count, expected) > 200, (query, count, expected)
            ratio = statistics.median(times["ours"]) / statistics.median(times["ripgrep"])
            print(f"search {query:28} {ratio:5.2f}x ripgrep's, {count} lines, the first in {times['ours'][0]:.2f} s")


async def memory(server: Server, task: Task) -> None:
    paths = [path for path, file in task.served.files.items() if path.endswith(".py") and file.text]
    sizes = []
    async with contextlib.AsyncExitStack() as stack:
        for at in range(EPISODES):
            env = await stack.enter_async_context(BugsBuddyEnv(server.url))
            await env.reset(task_id=task.summary.id)
            await use(env, "search_code", query=f"absent_name_{at}")
            await use(env, "read_file", filename=paths[at * len(paths) // EPISODES])
            sizes += [megabytes_of(server.process)] if at in (0, EPISODES - 1) else []
    print(f"{EPISODES} episodes: {sizes[1] / sizes[0]:.2f}x the memory of one, which is {sizes[0]:.0f} MB")


async def main(pack: Path) -> None:
    library = Library([pack])
    task = library.load(library.entries[0].id)
    lines = sum(file.data.count(b"\n") for path, file in task.served.files.items() if path.endswith(".py"))
    print(f"{task.summary.codebase}: {lines:,} lines of Python, {len(task.served.files):,} files")
    with serving(pack, BUGS_BUDDY_CACHE_MB="0") as server, tempfile.TemporaryDirectory() as folder:
        task.served.write_to(Path(folder))
        await resets(server, task)
        await searches(server, task, Path(folder))
    with serving(pack) as server:
        await memory(server, task)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
