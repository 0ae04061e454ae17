"""Scans real projects as their developers would, and prints every alarm, error and skip for a reader to judge.

uv run python benchmarks/alarms.py [SOURCE...] [--most N] [--keep FOLDER]

A source is pypi:NAME==VERSION, a git URL or a folder. The default is ten releases that the scan was not tuned on. Once
one of them has been used to change the scan, put another in its place.
"""

from __future__ import annotations

import argparse
import ast
import asyncio
import random
import tempfile
import time
import venv
from collections import Counter
from pathlib import Path

from bugs_buddy import ProofDebugger
from bugs_buddy.buggy.debugger import parts_of
from bugs_buddy.buggy.scan import scan
from bugs_buddy.core.project_folder import read_working_copy
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.projects.dependencies import with_dependencies
from bugs_buddy.factory.projects.fetching import fetched
from bugs_buddy.languages.python.statements import FUNCTIONS, parse_python
from bugs_buddy.sandbox.packages import uv_pip

APPLICATIONS = "bump-my-version==1.9.1 commitizen==4.21.3 django-tasks==0.12.0 todoman==4.7.0 towncrier==26.9.0"
LIBRARIES = "cron-descriptor==2.3.29 python-barcode==0.16.1 python-ulid==4.2.0 schwifty==2026.11.4 url-normalize==4.1.0"


def install(source: str, home: Path) -> tuple[Path, Workspace]:
    """Copies a project, and gives it an environment with what it and its tests need. An earlier copy is used again."""
    with fetched(source) as project:
        if not (root := home / project.name).exists():
            pinned = with_dependencies(read_working_copy(project.folder), project.name)
            pinned.write_to(root)
            venv.create(root / ".venv", symlinks=True)
            if pins := pinned.layout.requirements:
                uv_pip(["install", "--compile-bytecode", *pins], str(home), str(root / ".venv"))
    return root, read_working_copy(root)


def typed_functions(body: list[ast.stmt], prefix: str = "") -> dict[str, bool]:
    """Says of each function whether it has a hint, and one on each parameter but `self` and `cls`."""
    found = {}
    for node in body:
        if isinstance(node, FUNCTIONS):
            parameters = [each for each in ast.walk(node.args) if isinstance(each, ast.arg)]
            hints = [each.annotation for each in parameters if each.arg not in ("self", "cls")]
            found[prefix + node.name] = all(hints) and bool(hints or node.returns)
        else:
            inner = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.stmt)]
            found |= typed_functions(inner, f"{prefix}{node.name}." if isinstance(node, ast.ClassDef) else prefix)
    return found


async def measure(root: Path, workspace: Workspace, most: int | None) -> Counter[str]:
    paths = [path for path in workspace.files if workspace.layout.is_library(path)]
    functions, started = dict[str, bool](), time.monotonic()
    for path in random.Random(0).sample(paths, len(paths)):
        if most is None or len(functions) < most:
            tree = parse_python(workspace.text(path))
            functions |= typed_functions(tree.body if tree else [], f"{path}::")
    async with ProofDebugger(root) as debugger:
        files = sorted({name.partition("::")[0] for name in functions})
        report = await scan(parts_of(debugger).project, files, force=True)
    for each in report.findings:
        print(f"ALARM {each.file}:{each.line}: {each.call} {each.observed} [{each.violated}]")
    for skipped in report.skipped:
        print(f"SKIPPED {skipped.file}:{skipped.line} {skipped.function}: {skipped.reason}")
    for error in report.errors:
        print(f"ERROR {error.file}: {error.message}")
    untried = {f"{each.file}::{each.function}" for each in report.skipped}
    untried |= {name for name in functions if name.partition("::")[0] in {each.file for each in report.errors}}
    typed = {name for name in {*report.scanned, *untried} if functions.get(name)}
    tally = Counter(functions=report.counts.functions, typed=len(typed), untried=len(typed & untried))
    tally.update(alarms=len(report.findings), seconds=round(time.monotonic() - started))
    print(f"{root.name}: {summary(tally)}\n", flush=True)
    return tally


def summary(tally: Counter[str]) -> str:
    return (
        f"{tally['functions']} functions: {tally['alarms']} alarms. Of {tally['typed']} typed, {tally['untried']} "
        f"({tally['untried'] / max(tally['typed'], 1):.0%}) were skipped or did not import. {tally['seconds']} s."
    )


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="*", default=[f"pypi:{e}" for e in f"{APPLICATIONS} {LIBRARIES}".split()])
    parser.add_argument(
        "--most", type=int, help="Take a project's files at random, until they hold this many functions."
    )
    parser.add_argument("--keep", type=Path, help="Keep the projects in this folder, to read the alarms there.")
    options, total = parser.parse_args(), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        for source in options.sources:
            total += await measure(*install(source, (options.keep or Path(scratch)).resolve()), options.most)
    print(summary(total))


if __name__ == "__main__":
    asyncio.run(main())
