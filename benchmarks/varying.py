"""Whether variants keep their behaviour, how much they change, and what they cost.

uv run python benchmarks/varying.py PACK...
"""

from __future__ import annotations

import asyncio
import itertools
import statistics
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from sizes import sized

from bugs_buddy.core.concurrency import in_turns
from bugs_buddy.core.config import Settings
from bugs_buddy.core.models import TaskForm
from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.env.host import Host
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.packs.format import Entry
from bugs_buddy.packs.task import Task
from bugs_buddy.packs.variants.task import Variant

VARIANTS = sized(200, tiny=1)


@dataclass(frozen=True)
class Tried:
    depth: str
    share_changed: float
    seconds: float
    passes: bool
    score: float | None


def share_changed(original: Task, variant: Task) -> float:
    """Of the library's lines with something on them, those that are nowhere in the file as it was."""
    changed = total = 0
    for path in filter(original.served.layout.is_library, original.served.files):
        old, new = ((each.served.files[path].text or "").split("\n") for each in (original, variant))
        known, lines = set(map(str.strip, old)), list(filter(None, map(str.strip, new)))
        changed, total = changed + sum(line not in known for line in lines), total + len(lines)
    return changed / total


async def tried(host: Host, entry: Entry, seed: int) -> Tried:
    env, original, began = LocalEnv(host), (await host.grader(entry.id)).task, time.perf_counter()
    await env.reset(task_id=entry.id, variant=seed)
    seconds, task = time.perf_counter() - began, (await host.grader(entry.id, TaskForm(variant=seed))).task
    graded = await env.step({"tool": "submit_root_cause", "args": answer_to(task)})
    suite = (await run_suite(host.sandbox, task.reference)).value
    passes = bool(suite and suite.having("passed") and not suite.having("failed", "error"))
    depth = task.refactoring.depth.name if isinstance(task, Variant) else "NOTHING"
    return Tried(depth, share_changed(original, task), seconds, passes, graded.observation.grader_score)


async def main(packs: list[Path]) -> None:
    async with Host.of(Settings.from_environment(), packs) as host:
        families = defaultdict[str, list[Entry]](list)
        for entry in host.library.entries:
            families[entry.codebase].append(entry)
        turns = itertools.chain.from_iterable(zip(*map(itertools.cycle, families.values()), strict=False))
        plan = list(enumerate(itertools.islice(turns, VARIANTS)))
        results = await in_turns(lambda each: tried(host, each[1], each[0]), plan, lambda *_: None)
    for name in families:
        own = [each for (_, entry), each in zip(plan, results, strict=True) if entry.codebase == name]
        show(name, own)
    show("all", results)


def show(name: str, results: list[Tried]) -> None:
    if results:
        right = sum(each.passes and each.score == 1 for each in results)
        share = statistics.mean(each.share_changed for each in results)
        seconds = statistics.median(each.seconds for each in results)
        depths = {depth: len(list(some)) for depth, some in itertools.groupby(sorted(e.depth for e in results))}
        print(f"{name:34} {right}/{len(results)} pass and score 1, {share:4.0%} changed, {seconds:4.1f} s, {depths}")


if __name__ == "__main__":
    asyncio.run(main([*map(Path, sys.argv[1:])]))
