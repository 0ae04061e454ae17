"""How much faster `run_tests` is than a cold `python -m pytest` on a task of each codebase, timed in turn in one run.

uv run python benchmarks/sandbox.py [PACK ...]
"""

from __future__ import annotations

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bugs_buddy.config import Settings
from bugs_buddy.env.host import Host
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.sandbox.suite import pytest_args
from bugs_buddy.workspace import Workspace

ROUNDS = 15


def cold_pytest(files: Workspace, folder: Path) -> str:
    """As quick as a cold run gets: bytecode is cached and no plugin is loaded. Returns the counts."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": os.pathsep.join(files.layout.import_roots)}
    options = [
        "-q",
        "--tb=short",
        "--rootdir=.",
        "-o",
        "addopts=",
        "-p",
        "no:cacheprovider",
        *pytest_args(files.layout),
    ]
    options += [f"--deselect={test}" for test in files.layout.set_aside]
    command = [sys.executable, "-m", "pytest", *options]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout.splitlines()[-1]


async def compare(host: Host, task_id: str) -> str:
    env, files = LocalEnv(host), host.library.load(task_id).served
    await env.reset(task_id=task_id, max_steps=ROUNDS + 2)
    colds, warms = [], []
    with tempfile.TemporaryDirectory() as folder:
        files.write_to(Path(folder))
        for _ in range(ROUNDS + 1):
            start = time.perf_counter()
            theirs = cold_pytest(files, Path(folder))
            middle = time.perf_counter()
            ours = (await env.step({"tool": "run_tests"})).observation.tool_output.splitlines()[-1]
            colds.append(middle - start)
            warms.append(time.perf_counter() - middle)
            if ours.partition(" passed")[0] != theirs.partition(" passed")[0]:
                sys.exit(f"{task_id}: the sandbox counted {ours!r}, and pytest {theirs!r}.")
    cold, warm = statistics.median(colds[1:]), statistics.median(warms[1:])  # The first of each fills its caches.
    return f"{task_id:<24}{cold * 1000:>8.0f} ms{warm * 1000:>8.0f} ms{cold / warm:>7.1f}x   {ours}"


async def main(packs: list[Path]) -> None:
    async with Host.of(Settings.from_environment(), packs) as host:
        print(f"{'task':<24}{'cold':>11}{'sandbox':>11}{'ratio':>8}   (sandbox level: {await host.sandbox.level()})")
        for entry in {each.codebase: each for each in host.library.entries}.values():
            print(await compare(host, entry.id), flush=True)


if __name__ == "__main__":
    asyncio.run(main([Path(argument) for argument in sys.argv[1:]]))
