"""How well Classify tells right patches from overfitted ones, beside a random pick and beside "the tests pass".

uv run python benchmarks/overfitting.py [benchmarks/cases/patches.json]
"""

from __future__ import annotations

import asyncio
import json
import statistics
import sys
from pathlib import Path
from typing import Any

from bugs_buddy.buggy.project.open_project import effort_for
from bugs_buddy.buggy.project.settings import OracleSettings, ProjectSettings
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.proof.certificate import SigningKey
from bugs_buddy.proof.classify.classifier import Classifier
from bugs_buddy.proof.prove.search import prove
from bugs_buddy.proof.prove.specify import specify
from bugs_buddy.proof.runner import InvestigationRunner
from bugs_buddy.proof.specification import Specification
from bugs_buddy.sandbox import Sandbox
from bugs_buddy.sandbox.interpreter import Interpreter

PATH = "subject.py"
Row = dict[str, Any]


async def judged(runner: InvestigationRunner, case: dict[str, Any]) -> list[Row]:
    buggy = Workspace.of_texts({PATH: case["buggy_source"], "test_subject.py": case["tests"]})
    stated = Specification(preconditions=case["preconditions"], postconditions=case["postconditions"])
    specified = await specify(runner, buggy, Symbol(PATH, case["name"]), stated)
    outcome = await prove(runner, specified, runner.effort.search, specified.expected, use_engines=True)
    if not outcome.failure:
        print(f"{case['name']}: not proved, so left out")
        return []
    classifier, rows = Classifier(runner, specified, outcome), []
    for patch in case["patches"]:
        patched = buggy.with_text(PATH, patch["source"])
        judgement, suite = await asyncio.gather(classifier.judge(patched), run_suite(runner, patched))
        shape = classifier.shape(PATH, patch["source"])
        tests_pass = bool(suite.value and suite.value.status == 0)
        rows.append({"right": patch["right"], "cost": shape.cost, "random pick": True, "the tests pass": tests_pass})
        rows[-1] |= {"the vector alone": not shape.flags, "Classify": judgement.approved}
        if judgement.approved != patch["right"]:
            print(
                f"{case['name']}: {'right' if patch['right'] else 'overfitted'} ({patch['kind']}). {judgement.reason}"
            )
    return rows


def chance_that_the_pick_is_right(rows: list[Row], method: str) -> float:
    """Among those that the method keeps, and that it ranks first if it ranks. Keeping none counts as wrong."""
    kept = [row for row in rows if row[method]]
    if kept and method in ("Classify", "the vector alone"):
        kept = [row for row in kept if row["cost"] == min(each["cost"] for each in kept)]
    return statistics.mean(row["right"] for row in kept) if kept else 0


async def main(file: str = str(Path(__file__).with_name("cases") / "patches.json")) -> None:
    effort = effort_for(ProjectSettings(oracles=OracleSettings(timeout_threshold_seconds=1)))
    async with Sandbox(interpreter=Interpreter.of_project(Path.cwd(), sys.executable)) as sandbox:
        bugs = [
            await judged(InvestigationRunner(sandbox, SigningKey(), effort), case)
            for case in json.loads(Path(file).read_bytes())
        ]
    right, wrong = ([row for rows in bugs for row in rows if row["right"] == kind] for kind in (True, False))
    print(f"\n{sum(map(bool, bugs))} bugs, {len(right)} right patches, {len(wrong)} overfitted")
    for method in ("random pick", "the tests pass", "the vector alone", "Classify"):
        kept, refused = sum(row[method] for row in right), sum(not row[method] for row in wrong)
        first = statistics.mean(chance_that_the_pick_is_right(rows, method) for rows in bugs if rows)
        print(f"{method:<18} right kept {kept:>3}   overfitted refused {refused:>3}   first pick is right {first:.0%}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
