"""Measures what each way of confining a run costs, against the first that works: `python benchmarks/confining.py`."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import statistics
import time
from collections import defaultdict
from dataclasses import replace

from sizes import sized

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.packs.reading import Library, bundled_pack
from bugs_buddy.sandbox import Sandbox
from bugs_buddy.sandbox.probe import METHODS

ROUNDS = sized(30, tiny=1)


async def main() -> None:
    logging.disable(logging.WARNING)
    quick = Library([bundled_pack()]).load("task_hard").served
    session = Workspace(quick.files, replace(quick.layout, needs_session=True))
    async with contextlib.AsyncExitStack() as stack:
        ways: dict[str, tuple[Sandbox, Workspace]] = {}
        for method in METHODS:
            sandbox = await stack.enter_async_context(Sandbox("none", methods=[method]))
            if await sandbox.level() == "full":
                ways[method] = sandbox, quick
            if (await sandbox.sessions()).available:
                ways[f"{method}, session"] = sandbox, session
        seconds = defaultdict(list)
        for _ in range(ROUNDS):  # In turn, so that a change in the machine's load falls on all alike.
            for name, (sandbox, workspace) in ways.items():
                began = time.perf_counter()
                run = await run_suite(sandbox, workspace)
                seconds[name].append(time.perf_counter() - began)
                assert run.value and run.value.outcomes, run.output
    medians = {name: statistics.median(each) for name, each in seconds.items()}
    first = next(iter(medians.values()))
    for name, median in medians.items():
        print(f"{name:<22}{median * 1000:6.1f} ms  {median / first:.2f}x")


if __name__ == "__main__":
    asyncio.run(main())
