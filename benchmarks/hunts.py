"""What a reset to a hunt costs, which evidence its faults have, and whether each mended fault earns its share.

uv run python benchmarks/hunts.py [PACK...] [--hunts N]
"""

from __future__ import annotations

import argparse
import asyncio
import random
import statistics
from collections import Counter, defaultdict
from pathlib import Path

from measuring import measured
from sizes import sized

from bugs_buddy.core.config import Settings
from bugs_buddy.core.models import TaskForm
from bugs_buddy.env.host import Host
from bugs_buddy.env.hunts.fairness import Fairness
from bugs_buddy.languages.python.units import graft

FAULTS = sized(10, tiny=2)


async def measure(host: Host, codebase: str, task_ids: list[str], hunts: int) -> None:
    rng, fairness = random.Random(0), Fairness(host.sandbox, host.kept)
    resets, evidence, wrong = [], Counter[str](), 0
    for seed in range(hunts + 1):
        with measured() as reset:
            grader = await host.grader(rng.choice(task_ids), TaskForm(faults=FAULTS, seed=seed))
        resets.append(reset)
        hunt = grader.task
        evidence.update([str(await fairness.evidence(each, hunt.members[0])) for each in hunt.members[1:]])
        mended = rng.sample(hunt.members, rng.randint(1, FAULTS))
        fixed = graft(hunt.served, hunt.reference, [unit for each in mended for unit in each.units])
        grade = await grader.grade(None, None, fixed)
        wrong += not grade.faults or (grade.faults.mended, grade.regressions) != (len(mended), 0)
    first, *later = resets
    seconds, cpu = statistics.median(each.seconds for each in later), statistics.median(each.cpu for each in later)
    print(
        f"{codebase}: first reset {first.seconds:.2f} s ({first.cpu:.2f} s of CPU), then a median of {seconds:.2f} s "
        f"({cpu:.2f} s of CPU) and at most {max(each.seconds for each in later):.2f} s. "
        f"{wrong} of {len(resets)} partial fixes graded wrongly. Evidence: {dict(evidence)}",
        flush=True,
    )


async def main(asked: argparse.Namespace) -> None:
    async with Host.of(Settings.from_environment().model_copy(update={"store_mb": 0}), asked.packs) as host:
        by_codebase = defaultdict[str, list[str]](list)
        for entry in host.library.entries:
            by_codebase[entry.codebase].append(entry.id)
        for codebase, task_ids in by_codebase.items():
            if len(task_ids) >= 3 * FAULTS:
                await measure(host, codebase, task_ids, asked.hunts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packs", nargs="*", type=Path)
    parser.add_argument("--hunts", type=int, default=10, help="For each codebase, after the one that warms it.")
    asyncio.run(main(parser.parse_args()))
