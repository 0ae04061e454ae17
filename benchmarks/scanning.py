"""How long `buggy scan` takes from a cold command, in each language.

uv run python benchmarks/scanning.py [python] [typescript] [javascript]

The saved file has 20 functions, of which 3 have bugs. The project has 25 such files.
"""

from __future__ import annotations

import json
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from sizes import sized

BUGGY = Path(sys.executable).with_name("buggy")
CASES = Path(__file__).with_name("cases")
FILES = {"python": "shop.py", "typescript": "shop.ts", "javascript": "shop.js"}
_RUNS, _FILES_IN_THE_PROJECT = sized(5, tiny=1), sized(25, tiny=1)


def timed(title: str, folder: Path, *arguments: str, before: Callable[[int], object] = lambda _: None) -> None:
    walls, cpus = [], []
    for run in range(_RUNS):
        before(run)
        began, used = time.perf_counter(), _cpu_seconds()
        done = subprocess.run([BUGGY, "scan", "--json", *arguments], cwd=folder, capture_output=True, check=False)
        walls.append(time.perf_counter() - began)
        cpus.append(_cpu_seconds() - used)
    report = json.loads(done.stdout)
    counts = ", ".join(f"{count} {name}" for name, count in report["counts"].items() if count)
    print(
        f"  {title:<26} median {statistics.median(walls):.2f} s, worst {max(walls):.2f} s, "
        f"CPU {statistics.median(cpus):.2f} s: {len(report['findings'])} bugs, {counts}",
        flush=True,
    )


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def source_of(name: str) -> str:
    """The JavaScript is the TypeScript, with its types moved into comments."""
    if not name.endswith(".js"):
        return (CASES / f"{name}.txt").read_text(encoding="utf-8")

    def documented(match: re.Match[str]) -> str:
        pairs = [each.split(": ") for each in match[2].split(", ")]
        tags = "".join(f" * @param {{{kind}}} {parameter}\n" for parameter, kind in pairs)
        return f"/**\n{tags} * @returns {{{match[3]}}}\n */\n{match[1]}({', '.join(each for each, _ in pairs)}) {{"

    functions = re.sub(r"(export function \w+)\((.*)\): (.*) \{", documented, source_of("shop.ts").partition("}")[2])
    return "/** @typedef {{name: string, cents: number, quantity: number}} Item */" + functions


def measure(name: str, folder: Path) -> None:
    source, file = source_of(name), folder / name
    (folder / "package.json").write_text('{"type": "module"}')
    file.write_text(source, encoding="utf-8")
    timed("a file, never scanned", folder, name, before=lambda _: (folder / ".debugger/scans.db").unlink(True))
    for number in range(1, _FILES_IN_THE_PROJECT):
        file.with_stem(f"shop{number}").write_text(source, encoding="utf-8")
    began = time.perf_counter()
    subprocess.run([BUGGY, "scan"], cwd=folder, capture_output=True, check=False)
    print(f"  {'the rest of the project':<26} {time.perf_counter() - began:.1f} s")
    timed("the project, unchanged", folder)
    timed("one function edited", folder, before=lambda run: file.write_text(source.replace("499", f"50{run}")))


def main(*languages: str) -> None:
    for language in languages or FILES:
        print(language)
        with tempfile.TemporaryDirectory() as name:
            measure(FILES[language], Path(name))


if __name__ == "__main__":
    main(*sys.argv[1:])
