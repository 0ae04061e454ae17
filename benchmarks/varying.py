"""Whether variants keep their behaviour, how much they change, and what they cost.

uv run python benchmarks/varying.py [PACK...] [--variants N] [--codebase NAME]

Nothing is kept on disk, as on a new machine. The cold runs of the tests are outside the sandbox, so give it only packs
that you trust.
"""

from __future__ import annotations

import argparse
import asyncio
import itertools
import random
import statistics
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from measuring import Cost, measured
from rivals import pytest_command
from sizes import sized

from bugs_buddy.core.config import Settings
from bugs_buddy.core.models import TaskForm
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.env.host import Host
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.packs.format import Entry
from bugs_buddy.packs.task import Task
from bugs_buddy.packs.variants.task import Variant


@dataclass(frozen=True)
class Tried:
    depth: str
    share_changed: float
    is_right: bool
    cold: Cost
    first: Cost
    """Of the task's first variant."""
    second: Cost


def cold_run(task: Task) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        task.reference.write_to(Path(folder))
        for _ in range(2):  # The first writes the bytecode.
            with measured() as cost:
                ended = subprocess.run(pytest_command(task.reference), cwd=folder, capture_output=True, text=True)
    if " passed" not in ended.stdout:
        raise SystemExit(f"The tests of {task.summary.id} do not run under plain pytest.\n{ended.stdout[-2000:]}")
    return cost


def share_changed(original: Task, variant: Task) -> float:
    """Of the library's lines with something on them, those that are nowhere in the file as it was."""
    changed = total = 0
    for path in filter(original.served.layout.is_library, original.served.files):
        old, new = ((each.served.files[path].text or "").split("\n") for each in (original, variant))
        known, lines = set(map(str.strip, old)), list(filter(None, map(str.strip, new)))
        changed, total = changed + sum(line not in known for line in lines), total + len(lines)
    return changed / total


async def tried(host: Host, entry: Entry, seed: int) -> Tried:
    env = LocalEnv(host)
    with measured() as first:
        await env.reset(task_id=entry.id, variant=2 * seed)
    with measured() as second:
        await env.reset(task_id=entry.id, variant=2 * seed + 1)
    original, task = [(await host.grader(entry.id, TaskForm(variant=each))).task for each in (None, 2 * seed + 1)]
    graded = await env.step({"tool": "submit_root_cause", "args": answer_to(task)})
    suite = (await run_suite(host.sandbox, task.reference)).value
    passes = bool(suite and suite.having("passed") and not suite.having("failed", "error"))
    depth = task.refactoring.depth.name if isinstance(task, Variant) else "NOTHING"
    is_right = passes and graded.observation.grader_score == 1
    return Tried(depth, share_changed(original, task), is_right, cold_run(original), first, second)


async def main(asked: argparse.Namespace) -> None:
    results = defaultdict[str, list[Tried]](list)
    async with Host.of(Settings.from_environment().model_copy(update={"store_mb": 0}), asked.packs) as host:
        await asyncio.gather(*(run_suite(host.sandbox, Workspace({})) for _ in range(16)))  # It starts the workers.
        families = defaultdict[str, list[Entry]](list)
        for entry in random.Random(0).sample(host.library.entries, len(host.library.entries)):
            if entry.codebase.startswith(asked.codebase):
                families[entry.codebase].append(entry)
        turns = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*families.values())))
        for seed, entry in enumerate(itertools.islice(turns, asked.variants)):
            results[entry.codebase].append(await tried(host, entry, seed))
    for name, own in results.items():
        show(name, own[:1], own[1:])
    show("all", [own[0] for own in results.values()], [each for own in results.values() for each in own[1:]])


def show(name: str, firsts: list[Tried], later: list[Tried]) -> None:
    """`firsts` were each the first of their codebase."""
    results = firsts + later
    right, share = sum(each.is_right for each in results), statistics.mean(each.share_changed for each in results)
    depths = {depth: len(list(some)) for depth, some in itertools.groupby(sorted(e.depth for e in results))}
    kinds = {
        "a codebase's first": [(each.first, each.cold) for each in firsts],
        "a task's first": [(each.first, each.cold) for each in later],
        "a task's next": [(each.second, each.cold) for each in results],
    }
    resets = ", ".join(f"{kind} {in_cold_runs(pairs)}" for kind, pairs in kinds.items() if pairs)
    print(f"{name:26} {right}/{len(results)} pass and score 1, {share:.0%} changed, {depths}. In cold runs: {resets}")


def in_cold_runs(pairs: list[tuple[Cost, Cost]]) -> str:
    seconds = statistics.median(reset.seconds / cold.seconds for reset, cold in pairs)
    return f"{seconds:.1f} (CPU {statistics.median(reset.cpu / cold.cpu for reset, cold in pairs):.1f})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packs", nargs="*", type=Path)
    parser.add_argument("--variants", type=int, default=sized(100, tiny=1), help="How many tasks get two variants.")
    parser.add_argument("--codebase", default="", help="Only the codebases whose names begin so.")
    asyncio.run(main(parser.parse_args()))
