"""How often the grader accepts a wrong fix or rejects a right one. Both kinds pass all that an agent can see.

uv run python benchmarks/grading.py [FIXES.json ...] [--bundled-only]

Each row has `task_id`, `label` ("right" or "wrong"), `why`, and `edits` or a submission's `args`. The fixes in
`cases/` are model-written and model-labelled. A row with `known_miss` is one that the grader is known to get wrong.
Any other wrong verdict makes this exit with 1.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from io import BytesIO
from pathlib import Path
from typing import Any

import platformdirs
from uv import find_uv_bin

from bugs_buddy.core.concurrency import cores, in_turns
from bugs_buddy.core.config import Settings
from bugs_buddy.core.git import run_git
from bugs_buddy.env.host import Host
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.packs.reading import bundled_pack

HERE = Path(__file__).resolve().parent
RELEASE = "50feb5a"
PROJECTS = (
    *("inflection==0.6.1", "semver==3.2.2", "isodate==0.7.2", "cachetools==8.0.5", "tinydb==4.9.0"),
    *("humanize==4.17.0", "schedule==1.2.2", "jsonpatch==1.49", "rfc3986==2.0.0", "cssselect==1.6.0"),
)
Row = dict[str, Any]


def catalogue_pack() -> Path:
    """The tasks that the fixes were written for. Release 0.1 builds them, so a later factory cannot change them."""
    pack = platformdirs.user_cache_path("bugs-buddy") / f"benchmark-pack-{RELEASE}"
    if not (pack / "finished").exists():
        print(f"Building tasks in {pack}. It takes about ten minutes, once.", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            with tarfile.open(fileobj=BytesIO(run_git(HERE.parent, "archive", RELEASE))) as archive:
                archive.extractall(folder, filter="data")
            uv = [find_uv_bin(), "run", "--quiet", "--frozen", "--no-dev", "--python", "3.11"]
            for project in PROJECTS:
                build = ["tasks", "build", f"pypi:{project}", "--limit", "12", "--per-function", "1"]
                subprocess.run([*uv, "bugs-buddy", *build, "--out", pack], cwd=folder, check=True, stdout=sys.stderr)
        (pack / "finished").touch()
    return pack


async def verdict_on(host: Host, row: Row) -> tuple[str, float]:
    env, began = LocalEnv(host), time.perf_counter()
    await env.reset(task_id=row["task_id"])
    result = await env.step({"tool": "submit_root_cause", "args": row.get("args") or {"edits": row["edits"]}})
    if result.observation.grade is None:
        raise SystemExit(f"The fix {row['why']!r} for {row['task_id']} was refused. {result.observation.tool_output}")
    return result.observation.grade.fix, time.perf_counter() - began


async def surprises_in(host: Host, file: Path) -> int:
    """Prints a file's figures, and counts the wrong verdicts that were not known."""
    rows, served = json.loads(file.read_bytes()), {entry.id for entry in host.library.entries}
    playable = [row for row in rows if row["task_id"] in served]
    counts, seconds = Counter[str](), {"right": list[float](), "wrong": list[float]()}

    def note(row: Row, result: tuple[str, float]) -> None:
        seconds[row["label"]].append(result[1])
        if (result[0] == "correct") != (row["label"] == "right"):
            kind = "known" if row.get("known_miss") else "new"
            counts.update([row["label"], kind])
            print(f"  {kind}: a {row['label']} fix is {result[0]}: {row['task_id']}, {row['why']}", flush=True)

    print(f"{file.name}: {len(playable)} fixes, and {len(rows) - len(playable)} more on tasks that are not here")
    await in_turns(lambda row: verdict_on(host, row), playable, note, at_once=cores())
    for label, mistake in (("wrong", "accepted"), ("right", "rejected")):
        if times := seconds[label]:
            share = f"{counts[label]} of {len(times)} ({counts[label] / len(times):.1%})"
            print(f"  {label} fixes {mistake}: {share}, in a median of {statistics.median(times):.1f} s each")
    return counts["new"]


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(HERE.glob("cases/fixes_*.json")))
    parser.add_argument("--bundled-only", action="store_true", help="Build nothing, and leave out the other tasks.")
    options = parser.parse_args()
    packs = [bundled_pack()] if options.bundled_only else [bundled_pack(), catalogue_pack()]
    async with Host.of(Settings.from_environment(), packs) as host:
        return int(any([await surprises_in(host, file) for file in options.files]))


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
