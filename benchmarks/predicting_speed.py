"""How long `buggy predict` takes on 100,000 lines and 10,000 commits, and in how much memory.

Run: python benchmarks/predicting_speed.py [CHECKOUT ...]

The repositories are generated, in both languages. A CHECKOUT of real code is measured too.
"""

from __future__ import annotations

import os
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from indexing import BUGGY, LANGUAGES, UNITS_A_FILE, generate
from measuring import measure
from sizes import sized

from bugs_buddy.core.git import run_git

COMMITS, SECONDS_BETWEEN = sized(10_000, tiny=5), 6 * 3600


def history(folder: Path, files: list[Path]) -> Iterator[bytes]:
    """For `git fast-import`. After the first, each commit changes a number in one file, and a third are fixes."""
    seed_and_clock = random.Random(0)
    for at in range(COMMITS):
        message = seed_and_clock.choice(["Fix the total", "Tidy the total", "Raise the total"])
        author = f"Benchmark <benchmark@example.com> {at * SECONDS_BETWEEN} +0000"
        yield f"commit refs/heads/main\ncommitter {author}\ndata {len(message)}\n{message}\n".encode()
        for file in [seed_and_clock.choice(files)] if at else files:
            data = file.read_bytes().replace(b"(result, 0)", b"(result, %d)" % at, 1)
            yield b"M 644 inline %s\ndata %d\n%s\n" % (bytes(file.relative_to(folder)), len(data), data)


def show(label: str, folder: Path) -> None:
    commits = int(run_git(folder, "rev-list", "--count", "HEAD"))
    for depth in ("quick", "standard"):
        measured = measure([BUGGY, "predict", ".", "--depth", depth, "--json"], folder, every=0.2)
        lines = sum(each["lines"] for each in measured.report["final_output"]["files"])
        figures = f"{measured.seconds:5.1f} s {measured.megabytes:4.0f} MB"
        print(f"{label:<14} {depth:<9} {figures}  {lines:,} lines that are not blank, {commits:,} commits", flush=True)


def main() -> None:
    os.environ.pop("MODEL_NAME", None)
    for language in LANGUAGES:
        with tempfile.TemporaryDirectory() as scratch:
            files = generate(folder := Path(scratch), language, UNITS_A_FILE)
            run_git(folder, "init", "--initial-branch=main")
            run_git(folder, "fast-import", given=b"".join(history(folder, files)))
            run_git(folder, "reset", "--hard")
            show(language, folder)
    for given in map(Path, sys.argv[1:]):
        show(given.name, given)


if __name__ == "__main__":
    main()
