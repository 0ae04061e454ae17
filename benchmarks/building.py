"""What `tasks build` makes in a minute, in how much memory and disk, and what a large pack costs a server's start.

uv run python benchmarks/building.py NEW_PACK [ARGUMENTS OF tasks build]     # by default --catalogue
uv run python benchmarks/building.py NEW_PACK tasks/codebases/ledgerly-1efa3d41 --limit 200     # a small library
uv run python benchmarks/building.py NEW_PACK pypi:sqlglot==30.41.0 --limit 80                  # a large one
"""

from __future__ import annotations

import os
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from measuring import measure
from playing import BUGS_BUDDY, serving
from sizes import sized

from bugs_buddy.packs.reading import Pack

STARTS = sized(7, tiny=1)


def seconds_to_serve(pack: Path) -> float:
    with serving(pack) as server:
        return server.seconds_to_start


def start_against_three_tasks(pack: Pack) -> float:
    small = pack.folder.with_name(f"{pack.folder.name}-index-of-three")  # A start reads nothing but the index.
    small.mkdir(exist_ok=True)
    (small / "pack.json").write_text(pack.index.model_copy(update={"tasks": pack.index.tasks[:3]}).model_dump_json())
    pairs = [(seconds_to_serve(pack.folder), seconds_to_serve(small)) for _ in range(STARTS)]
    (small / "pack.json").unlink()
    small.rmdir()
    return statistics.median(large / three for large, three in pairs)


def main(folder: Path, arguments: list[str]) -> None:
    began = time.time()
    built = measure([BUGS_BUDDY, "tasks", "build", *arguments, "--out", str(folder), "--json"], every=2, quiet=False)
    cpu_seconds, made = os.times().children_user + os.times().children_system, built.report["tasks"]
    print(built.report)
    pack = Pack(folder)
    tasks = pack.index.tasks
    for name in pack.index.codebases:
        print(f"{name:<36}", dict(sorted(Counter(each.difficulty for each in tasks if each.codebase == name).items())))
    stored = sum(file.stat().st_size for part in ("tasks", "checks") for file in (folder / part).iterdir())
    print(f"{len(tasks)} tasks: {dict(Counter(each.difficulty for each in tasks))}")
    print(f"{made} in this run, in {built.seconds:.0f} s, with {built.megabytes:.0f} MB at most")
    print(f"{60 * made / built.seconds:.1f} a minute, and {cpu_seconds / max(made, 1):.2f} s of CPU each")
    # A codebase is written with its first tasks.
    first = min(file.stat().st_mtime for file in (folder / "codebases").glob("*.json")) - began
    if first > 0:
        print(f"The first were written after {first:.0f} s")
    print(f"{stored / len(tasks) / 1000:.1f} KB a task beyond its codebase")
    print(f"A server starts in {start_against_three_tasks(pack):.2f}x the time that it takes with three tasks")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["--catalogue"])
