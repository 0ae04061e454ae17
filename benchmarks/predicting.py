"""Replays history: ranks a repository's files at a past commit, and scores that against the fixes that followed.

Run: python benchmarks/predicting.py CLONES [CASES.json ...] [--fit]

CLONES holds a full clone of each repository, as OWNER/NAME. `--fit` prints the weights for predict/signals.py.

Each column has an AUC, and then the share of later fixes in the top 20% of lines. The last two rank functions, and
their second figure is the share of the top ten that were fixed.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import math
import os
import random
import re
import statistics
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from bugs_buddy.buggy.predict.commits import Log, log_of
from bugs_buddy.buggy.predict.signals import CODE_ALONE, WITH_HISTORY
from bugs_buddy.buggy.predict.source_files import select_source_files
from bugs_buddy.buggy.predict.workflow import gather_evidence
from bugs_buddy.core.git import GitError, run_git
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.callgraph import CallGraph

CASES = Path(__file__).with_name("cases") / "later_fixes.json"
# Size alone explains most of what these do. They are kept in, so that they still decide between files of a size.
LEAST_WEIGHTS = {"findings": 0.2, "fixes": 0.3, "branches": 0.05, "coupling": 0.05}
SIMPLE = ("size", "past commits", "past fixes")
Scores = Mapping[str, float]


@dataclass(frozen=True)
class Replay:
    folder: Path
    """The library's, in a clone that has no later commit."""
    later_fixes: dict[str, int]
    """Of each file that is not empty, by its path in that folder."""
    fixed_functions: set[str]
    """As a path, a space and a name: those that a later fix of at most ten files changed."""


@contextmanager
def replayed(clones: Path, case: dict[str, Any]) -> Iterator[Replay]:
    origin, given = clones.resolve() / case["repo"], case.get("later_fix_counts")
    inner = case.get("folder") or os.path.commonpath(list(given or ()))
    with tempfile.TemporaryDirectory() as scratch:
        run_git(clone := Path(scratch), "init", "--quiet")
        (clone / ".git/objects/info/alternates").write_bytes(
            run_git(origin, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        )
        run_git(clone, "checkout", "--quiet", case["cut"])
        later, sources = log_of(origin, f"{case['cut']}..{case['head']}"), select_source_files(str(clone / inner))
        fixes = Counter(path for each in later.commits if each.is_fix for path in each.paths.values())
        paths = [sources.shown(each) for each in sources.paths if sources.workspace.text(each).strip()]
        counts = given or {(whole := f"{inner}/{each}"): fixes[later.names.get(whole, whole)] for each in paths}
        functions = fixed_functions(origin, later, list(counts))
        yield Replay(
            clone / inner,
            {path.removeprefix(f"{inner}/"): count for path, count in counts.items()},
            {f"{path} {name}".removeprefix(f"{inner}/") for path, name in functions},
        )


def fixed_functions(origin: Path, later: Log, paths: list[str]) -> Iterator[tuple[str, str]]:
    """Parses each file as it was just before each fix, which is exact, and too slow for `predict` itself."""
    at_the_cut = {later.names.get(path, path): path for path in paths}
    for commit in (each for each in later.commits if each.is_fix and len(each.paths) <= 10):
        for path in (path for path, newest in commit.paths.items() if newest in at_the_cut):
            try:
                before = Workspace({path: File(run_git(origin, "show", f"{commit.id}^:{path}"))})
            except GitError:  # The fix moved or added it.
                continue
            functions = [e for e in CallGraph(before).symbols(path).definitions.values() if e.kind == "function"]
            patch = run_git(origin, "diff", "--unified=0", f"{commit.id}^", commit.id, "--", path)
            for start, count in re.findall(rb"(?m)^@@ -(\d+)(?:,(\d+))?", patch):
                # Lines that are only inserted come after `start`, so a function must go on beyond it.
                first = int(start) + (count == b"0")
                around = [each for each in functions if each.first <= int(start) and first <= each.last]
                if around:
                    yield at_the_cut[commit.paths[path]], max(around, key=lambda each: each.first).name


def auc(scores: Scores, fixes: Mapping[str, int]) -> float:
    """The chance that a file that was fixed ranks above one that was not."""
    fixed, calm = ([scores[path] for path in fixes if bool(fixes[path]) == kind] for kind in (True, False))
    return statistics.mean((a > b) + (a == b) / 2 for a in fixed for b in calm)


def share_in_top_fifth(scores: Scores, fixes: Mapping[str, int], lines: Mapping[str, int]) -> float:
    """Of lines. Files that tie, or that straddle the edge, count in proportion."""
    room, found = sum(lines[path] for path in fixes) / 5, 0.0
    for _, group in groupby(sorted(fixes, key=lambda path: -scores[path]), key=lambda path: scores[path]):
        tied = list(group)
        size = sum(lines[path] for path in tied)
        found += sum(fixes[path] for path in tied) * min(max(room, 0) / size, 1)
        room -= size
    return found / sum(fixes.values())


def scored(replay: Replay) -> dict[str, tuple[float, float]]:
    evidence = asyncio.run(gather_evidence(select_source_files(str(replay.folder)), is_thorough=True))
    correlator, shown, fixes = evidence.correlator(), evidence.sources.shown, replay.later_fixes
    files = {shown(each.path): each for each in correlator.files()}
    past = {shown(path): changes for path, changes in evidence.history.changes.items()}
    lines = {path: files[path].lines for path in fixes}
    rankings: dict[str, Scores] = {
        "size": lines,
        "past commits": {path: len(past[path]) for path in fixes},
        "past fixes": {path: sum(0.5**each.years_ago for each in past[path] if each.is_fix) for path in fixes},
        "risk": {path: files[path].risk for path in fixes},
        "per line": {path: files[path].fixes_per_kloc for path in fixes},
        "smallest": {path: -lines[path] for path in fixes},
        "perfect": {path: fixes[path] / lines[path] for path in fixes},
    }
    risks = {f"{shown(each.file)} {each.name}": each.risk for each in correlator.functions()}
    lengths = {
        f"{shown(path)} {each.name}": len(each.code)
        for path, structure in evidence.structures.items()
        for each in structure.functions
    }
    fixed = {name: int(name in replay.fixed_functions) for name in risks}
    by_file = {name: (auc(each, fixes), share_in_top_fifth(each, fixes, lines)) for name, each in rankings.items()}
    by_function: dict[str, Scores] = {"def length": lengths, "def risk": risks}
    return by_file | {name: (auc(each, fixed), fixed_in_top_ten(each, fixed)) for name, each in by_function.items()}


def fixed_in_top_ten(scores: Scores, fixes: Mapping[str, int]) -> float:
    return statistics.mean(fixes[name] for name in sorted(fixes, key=lambda name: -scores[name])[:10])


def evaluate(clones: Path, cases: list[dict[str, Any]]) -> None:
    results = []
    for case in cases:
        with replayed(clones, case) as replay:
            results.append(result := scored(replay))
        if len(results) == 1:
            print(f"{'':<40}" + "".join(f"{name:>14}" for name in result))
        print_row(f"{case['repo']} ({len(replay.later_fixes)} files)", [result])
    print_row("mean", results)
    best = max(SIMPLE, key=lambda name: sum(each[name][0] for each in results))
    leads, seed_and_clock = [each["risk"][0] - each[best][0] for each in results], random.Random(0)
    cuts = statistics.quantiles(
        (statistics.mean(seed_and_clock.choices(leads, k=len(leads))) for _ in range(2000)), n=40
    )
    print(
        f"AUC over {best}: {statistics.mean(leads):+.3f} (95%: {cuts[0]:+.3f} to {cuts[-1]:+.3f}), "
        f"ahead on {sum(each > 0 for each in leads)} and behind on {sum(each < 0 for each in leads)}"
    )


def print_row(name: str, results: list[dict[str, tuple[float, float]]]) -> None:
    means = ([statistics.mean(each[ranking][at] for each in results) for at in (0, 1)] for ranking in results[0])
    print(f"{name:<40}" + "".join(f"{area:9.3f} {share:.2f}" for area, share in means), flush=True)


def fit(clones: Path, cases: list[dict[str, Any]]) -> None:
    replays = []
    for case in cases:
        with replayed(clones, case) as replay:
            evidence = asyncio.run(gather_evidence(select_source_files(str(replay.folder)), is_thorough=True))
        signals = {evidence.sources.shown(path): each for path, each in evidence.correlator().signals.items()}
        replays.append([(signals[path], count) for path, count in replay.later_fixes.items()])
    for label, weights in (("WITH_HISTORY", WITH_HISTORY), ("CODE_ALONE", CODE_ALONE)):
        print(label, *regression(replays, list(weights.each)))


def regression(replays: list[list[tuple[dict[str, float], int]]], names: list[str]) -> tuple[float, dict[str, float]]:
    """Geometric, with a base for each replay, since projects differ in how much they fix. Each weighs the same."""
    rows = [(at, signals, count) for at, replay in enumerate(replays) for signals, count in replay]
    signs = np.array([[signals[name] for name in names] for _, signals, _ in rows])
    which, counts = np.array([at for at, _, _ in rows]), np.array([count for _, _, count in rows])
    shares, middle = 1 / np.bincount(which)[which], signs.mean(axis=0)
    least = np.array([LEAST_WEIGHTS.get(name, 0) for name in names])
    weights, bases = least.astype(float), np.zeros(len(replays))
    for _ in range(20_000):
        expected = np.exp(bases[which] + (signs - middle) @ weights)
        slope = shares * (counts - expected) / (1 + expected)
        bases += np.bincount(which, slope) / 2
        weights = np.maximum(weights + slope @ (signs - middle) / len(replays) / 10, least)
    base = float(np.median(bases) - middle @ weights)
    assert math.isfinite(base)
    return round(base, 2), {name: round(float(each), 2) for name, each in zip(names, weights, strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("cases", type=Path, nargs="*", default=[CASES])
    parser.add_argument("--fit", action="store_true")
    given = parser.parse_args()
    cases = [case for file in given.cases for case in json.loads(file.read_text(encoding="utf-8"))["repos"]]
    (fit if given.fit else evaluate)(given.clones, [each for each in cases if each.get("fit", False) == given.fit])


if __name__ == "__main__":
    main()
