"""How often each pattern's findings are right, on published packages that the rules were not tuned on.

Run: python benchmarks/predicting_patterns.py FOLDER [CASES.json]

It installs the packages of cases/pattern_labels.json in FOLDER with uv and npm, and runs none of their code. From each
pattern's findings in each language it takes a fixed sample, and counts the labels. It lists those that have no label.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import shutil
import subprocess
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bugs_buddy.buggy.predict.patterns import PATTERNS, Finding, find_patterns
from bugs_buddy.buggy.predict.source_files import select_source_files
from bugs_buddy.core.layout import is_script

CASES = Path(__file__).with_name("cases") / "pattern_labels.json"
SAMPLE = 25


def projects(folder: Path, cases: dict[str, Any]) -> Iterator[Path]:
    """Yields each package's source as a project of its own. ty reads their dependencies from `venv`."""
    venv = folder / "venv"
    if not all((folder / module).exists() for module in cases["pypi"]):
        subprocess.run(["uv", "venv", "--quiet", "--clear", "--python=3.11", venv], check=True)
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", venv, *cases["pypi"].values()], check=True)
    for module in cases["pypi"]:
        if not (project := folder / module).exists():
            shutil.copytree(next(venv.glob(f"lib/*/site-packages/{module}")), project / module)
            (project / "pyproject.toml").touch()
        yield project
    for name, release in cases["npm"].items():
        if not (project := folder / name).exists():
            packed = subprocess.check_output(["npm", "pack", "--silent", release], cwd=folder, text=True)
            with tarfile.open(folder / packed.strip()) as archive:
                archive.extractall(project, filter="data")
        yield next(project.iterdir())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", type=Path, nargs="?", default=CASES)
    given = parser.parse_args()
    folder, cases = given.folder.resolve(), json.loads(given.cases.read_text(encoding="utf-8"))
    folder.mkdir(parents=True, exist_ok=True)
    groups, lines = defaultdict[tuple[str, bool], dict[str, Finding]](dict), 0
    for project in projects(folder, cases):
        sources, python = select_source_files(str(project)), str(folder / "venv/bin/python")
        found = find_patterns(
            sources.root, sources.workspace, sources.paths, python=python, acceptable_contexts=(), check_types=True
        )
        lines += sum(len(sources.lines(path)) for path in sources.paths)
        for each in (each for each in found.findings if not each.needs_proof and each.pattern in cases["patterns"]):
            place = f"{(sources.root / each.file).relative_to(folder)}:{each.line} {each.pattern}"
            groups[each.pattern, is_script(each.file)][place] = each
    for (pattern, in_scripts), group in sorted(groups.items(), key=lambda each: list(PATTERNS).index(each[0][0])):
        sample = sorted(group, key=lambda place: hashlib.sha256(place.encode()).digest())[:SAMPLE]
        labels = [cases["labels"][place] for place in sample if place in cases["labels"]]
        right = sum(label.startswith("right") for label in labels)
        print(f"{pattern:<16} {'scripts' if in_scripts else 'Python':<8} {right} of {len(labels)}, from {len(group)}")
        for place in (place for place in sorted(sample) if place not in cases["labels"]):
            print(f"  no label: {place} {group[place].source}: {group[place].description}")
    print(f"{sum(map(len, groups.values())):,} findings in {lines:,} lines")


if __name__ == "__main__":
    main()
