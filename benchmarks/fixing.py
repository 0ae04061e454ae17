"""Measures how often `buggy fix` with no model is right, wrong or silent, given a description and a test command.

uv run python benchmarks/fixing.py tasks [--count 100] [--skip 0] [--no-report]
uv run python benchmarks/fixing.py functions [benchmarks/cases/patches.json] [--count N]
uv run python benchmarks/fixing.py quixbugs CLONE [NAME ...]
"""

from __future__ import annotations

import argparse
import ast
import asyncio
import inspect
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bugs_buddy.buggy.project.open_project import effort_for
from bugs_buddy.buggy.project.settings import OracleSettings, ProjectSettings
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.env.grading.grader import BlamedLine, Grader
from bugs_buddy.languages.callgraph import Symbol
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.packs.reading import Library, bundled_pack
from bugs_buddy.proof.certificate import SigningKey
from bugs_buddy.proof.prove.search import prove
from bugs_buddy.proof.prove.specify import specify
from bugs_buddy.proof.runner import InvestigationRunner
from bugs_buddy.proof.specification import Specification
from bugs_buddy.sandbox import Sandbox
from bugs_buddy.sandbox.interpreter import Interpreter

BIN = Path(sys.executable).parent
PATH, NO_REPORT = "subject.py", "The tests fail."


@dataclass(frozen=True)
class Attempt:
    fixed: Workspace | None
    place: tuple[str, int] | None
    seconds: float
    cpu_seconds: float
    diff: str
    choices: list[dict[str, Any]]


@dataclass(frozen=True)
class Row:
    name: str
    verdict: str
    attempt: Attempt
    location: str = ""


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def attempt(files: Workspace, description: str, *options: str) -> Attempt:
    """Runs `buggy fix` on the files, written as `bugs-buddy tasks export` writes them."""
    environment = {name: value for name, value in os.environ.items() if name not in ("MODEL_NAME", "API_BASE_URL")}
    environment["PATH"] = f"{BIN}{os.pathsep}{environment['PATH']}"
    command = [
        str(BIN / "buggy"),
        "fix",
        "--test",
        "python -m pytest -q",
        "--json",
        "--repeat=1",
        *options,
        "--",
        description,
    ]
    with tempfile.TemporaryDirectory() as name:
        files.write_to(folder := Path(name))
        began, cpu = time.perf_counter(), cpu_of_children()
        run = subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
        times = time.perf_counter() - began, cpu_of_children() - cpu
        if run.returncode not in (0, 1) or not run.stdout:
            raise SystemExit(f"`buggy fix` exited with {run.returncode}:\n{run.stderr.decode()}")
        result, fixed = json.loads(run.stdout), None
        if result["status"] == "fixed":
            subprocess.run(["git", "apply"], cwd=folder, input=result["diff"].encode(), check=True)
            fixed = files.with_files({path: File((folder / path).read_bytes()) for path in files.files})
    cause = result["root_cause"]
    return Attempt(fixed, cause and (cause["filename"], cause["line"]), *times, result["diff"], result["choices"])


async def has_a_failing_test(sandbox: Sandbox, files: Workspace) -> bool:
    suite = (await run_suite(sandbox, files)).value
    return bool(suite and suite.having("failed", "error"))


async def on_tasks(options: argparse.Namespace) -> AsyncIterator[Row]:
    library, eligible = Library([bundled_pack()]), 0
    ids = sorted(entry.id for entry in library.select())
    random.Random(options.seed).shuffle(ids)
    async with Sandbox() as sandbox:
        for task in map(library.load, ids):
            if eligible == options.skip + options.count:
                return
            if not await has_a_failing_test(sandbox, task.served):
                continue
            eligible += 1
            if eligible <= options.skip:
                continue
            report = task.bug_report
            description = "\n\n".join(filter(None, (report.title, report.description, report.stack_trace)))
            result = attempt(task.served, NO_REPORT if options.no_report else description)
            place = BlamedLine(*result.place) if result.place else None
            grade = await Grader(sandbox, task).grade(place, None, result.fixed or task.served)
            verdict = {"correct": "right", "absent": "no fix"}.get(grade.fix, "wrong")
            yield Row(task.summary.id, verdict, result, grade.location)


def tests_of(case: dict[str, Any]) -> str:
    """Adds to the case's own tests one that expects, of its failing input, what the fixed function gives."""
    call, names = f"{case['name']}(**{case['witness']})", {"__name__": __name__, "asyncio": asyncio}
    exec(case["fixed_source"], names)
    function = names[case["name"]]
    call = f"list({call})" if inspect.isgeneratorfunction(function) else call
    call = f"repr(asyncio.run({call}))" if inspect.iscoroutinefunction(function) else f"repr({call})"
    reported = f"def test_reported():\n    assert {call} == {eval(call, names)!r}\n"
    return f"import asyncio\nfrom subject import *\n{case.get('tests', '')}\n\n{reported}"


async def on_functions(options: argparse.Namespace) -> AsyncIterator[Row]:
    """A fix is right if Prove finds no input that breaks the case's conditions, which `buggy fix` never sees."""
    effort = effort_for(ProjectSettings(oracles=OracleSettings(timeout_threshold_seconds=1)))
    async with Sandbox(interpreter=Interpreter.of_project(Path.cwd(), sys.executable)) as sandbox:
        for case in json.loads(options.file.read_bytes())[: options.count]:
            buggy = Workspace.of_texts({PATH: case["buggy_source"], "test_subject.py": tests_of(case)})
            if not await has_a_failing_test(sandbox, buggy):
                continue
            result, verdict = attempt(buggy, f"{case['name']} is wrong."), "no fix"
            if result.fixed:
                runner = InvestigationRunner(sandbox, SigningKey(), effort)
                stated = Specification(preconditions=case["preconditions"], postconditions=case["postconditions"])
                specified = await specify(runner, result.fixed, Symbol(PATH, case["name"]), stated)
                outcome = await prove(runner, specified, effort.search, specified.expected, use_engines=True)
                verdict = "right" if outcome.valid_inputs and not outcome.failure else "wrong"
            yield Row(case["name"], verdict, result)


def quixbugs_project(clone: Path, name: str) -> Workspace:
    """Returns one program with its tests, and without the corrected programs."""
    paths = ["conftest.py", f"python_programs/{name}.py", f"json_testcases/{name}.json"]
    paths += [f"python_testcases/{each}.py" for each in (f"test_{name}", "load_testdata", "node")]
    return Workspace({path: File((clone / path).read_bytes()) for path in paths if (clone / path).exists()})


def code_of(text: str) -> list[str]:
    return [ast.dump(each) for each in ast.parse(text).body if not isinstance(each, ast.Expr)]


async def on_quixbugs(options: argparse.Namespace) -> AsyncIterator[Row]:
    """A fix that is not the corrected program may still be right, so its diff is printed to be read."""
    tests = sorted(options.clone.glob("python_testcases/test_*.py"))
    for name in options.names or [each.stem.removeprefix("test_") for each in tests]:
        result = attempt(quixbugs_project(options.clone, name), NO_REPORT, "--timeout", str(options.timeout))
        verdict, corrected = "no fix", (options.clone / f"correct_python_programs/{name}.py").read_text("utf-8")
        if result.fixed:
            is_same = code_of(result.fixed.text(f"python_programs/{name}.py")) == code_of(corrected)
            verdict = "right" if is_same else "to read"
        yield Row(name, verdict, result)


async def main(options: argparse.Namespace) -> None:
    rows = []
    async for row in options.run(options):
        rows.append(row)
        took = f"{row.attempt.seconds:5.1f} s {row.attempt.cpu_seconds:5.1f} s of CPU"
        print(f"{row.name:28} {row.verdict:7} {took}  load {os.getloadavg()[0]:4.1f}  {row.location}", flush=True)
        if row.verdict in ("wrong", "to read"):
            print(row.attempt.diff)
        for choice in row.attempt.choices if row.verdict == "no fix" else ():
            print(f"    a choice: {choice['summary']}")
    counts = Counter(row.verdict for row in rows)
    print(f"\n{len(rows)} bugs: " + ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    for label, field in (("wall", "seconds"), ("CPU", "cpu_seconds")):
        times = [getattr(row.attempt, field) for row in rows]
        print(f"{label}: median {statistics.median(times):.1f} s, at most {max(times):.1f} s")
    if unfixed := Counter(row.location for row in rows if row.verdict == "no fix" and row.location):
        print(f"With no fix, the root cause was right to the: {dict(unfixed)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    kinds = parser.add_subparsers(required=True)
    tasks, functions = kinds.add_parser("tasks"), kinds.add_parser("functions")
    tasks.add_argument("--count", type=int, default=100)
    tasks.add_argument("--skip", type=int, default=0, help="The weights were set on tasks after the first 100.")
    tasks.add_argument("--seed", type=int, default=0)
    tasks.add_argument("--no-report", action="store_true", help=f"Describe each bug only as {NO_REPORT!r}")
    tasks.set_defaults(run=on_tasks)
    functions.add_argument("file", type=Path, nargs="?", default=Path(__file__).with_name("cases") / "patches.json")
    functions.add_argument("--count", type=int)
    functions.set_defaults(run=on_functions)
    quixbugs = kinds.add_parser("quixbugs")
    quixbugs.add_argument("clone", type=Path, help="A clone of github.com/jkoppel/QuixBugs")
    quixbugs.add_argument("names", nargs="*")
    quixbugs.add_argument("--timeout", type=float, default=15, help="Three of the programs hang for this long.")
    quixbugs.set_defaults(run=on_quixbugs)
    asyncio.run(main(parser.parse_args()))
