"""How long a written bug takes to be proved and playable, in cold runs of its project's tests.

uv run python benchmarks/writing.py [--limit N]

It submits the bundled pack's model-written bugs again, each in a writer's episode of its own.
"""

from __future__ import annotations

import argparse
import asyncio
import tempfile
from pathlib import Path
from statistics import median

import rivals
from playing import Script, Times, serving
from sizes import IS_TINY

from bugs_buddy import BugsBuddyEnv
from bugs_buddy.packs.format import WRITTEN
from bugs_buddy.packs.reading import Pack, bundled_pack
from bugs_buddy.packs.task import Task


async def write_and_play(env: BugsBuddyEnv, task: Task, times: Times) -> None:
    report = task.record.report
    trace = f"\n\n```\n{report.stack_trace}\n```" if report.stack_trace else ""
    draft = {
        "report": f"{report.title}\n\n{report.description}{trace}",
        "witness": task.record.witness,
        "edits": [edit.model_dump() for edit in task.record.bug],
    }
    await env.reset(role="write", task_id=task.summary.id)
    with times.of("writing"):
        seen = (await env.step({"tool": "submit_bug", "args": draft})).observation
        assert seen.bug, f"{task.summary.id}: {seen.tool_output}"
        await env.reset(bug=seen.bug)


async def main(limit: int | None, scratch: Path) -> None:
    pack, ratios, warm = Pack(bundled_pack()), list[float](), set[str]()
    tasks = [pack.load(entry) for entry in pack.index.tasks if entry.origin == WRITTEN][:limit]
    with serving(pack.folder, BUGS_BUDDY_CACHE_MB="0") as server:
        async with BugsBuddyEnv(server.url) as env:
            for task in tasks:
                if task.summary.codebase not in warm and not IS_TINY:
                    warm.add(task.summary.codebase)
                    await write_and_play(env, task, Times())
                rivals.cold_pytest(Script(task), scratch, times := Times())
                await write_and_play(env, task, times)
                ratios.append(times["writing"][0] / median(times["tests"]))
                print(f"{task.summary.id}: {times['writing'][0]:.1f} s, {ratios[-1]:.1f} cold runs", flush=True)
    print(f"Median of {len(ratios)}: {median(ratios):.1f} cold runs, from {min(ratios):.1f} to {max(ratios):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(parser.parse_args().limit, Path(folder)))
