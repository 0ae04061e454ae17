"""A server in its own process, and a whole episode against it with every result checked."""

from __future__ import annotations

import ast
import contextlib
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from bugs_buddy import BugsBuddyEnv
from bugs_buddy.core.edits import edits_between
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.languages.python.statements import FUNCTIONS, after_preamble, first_line
from bugs_buddy.languages.python.symbols import symbols_of
from bugs_buddy.packs.task import Task

BUGS_BUDDY = str(Path(sys.executable).with_name("bugs-buddy"))


@dataclass
class Server:
    url: str
    process: psutil.Process
    seconds_to_start: float


@contextlib.contextmanager
def started(command: list[str], given: str = "", **variables: str) -> Iterator[Server]:
    """The command prints its URL as JSON once it is ready."""
    began, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen(command, env={**os.environ, **variables}, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdin and process.stdout
        try:
            with process.stdin:
                process.stdin.write(given)
            url = json.loads(process.stdout.readline())["url"]
            yield Server(url, psutil.Process(process.pid), time.perf_counter() - began)
        finally:
            process.terminate()


def serving(pack: Path, **variables: str) -> contextlib.AbstractContextManager[Server]:
    """The server finds nothing that an earlier one kept on disk."""
    command = [BUGS_BUDDY, "serve", "--port", "0", "--json", "--tasks", str(pack)]
    return started(command, **{"BUGS_BUDDY_LOG_LEVEL": "warning", "BUGS_BUDDY_STORE_MB": "0", **variables})


class Times(defaultdict[str, list[float]]):
    """Seconds, by what was done."""

    def __init__(self) -> None:
        super().__init__(list)

    @contextlib.contextmanager
    def of(self, label: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self[label].append(time.perf_counter() - began)


def _with_line(files: Workspace, path: str, function: str, line: str) -> Workspace:
    start, lines = symbols_of(files.files[path]).definitions[function].first, files.text(path).split("\n")
    functions = (each for each in ast.walk(ast.parse(files.text(path))) if isinstance(each, FUNCTIONS))
    body = next(each.body for each in functions if first_line(each) == start)
    first = body[after_preamble(body)]
    lines.insert(first_line(first) - 1, " " * first.col_offset + line)
    return files.with_text(path, "\n".join(lines))


class Script:
    """What an agent that solves the task does."""

    def __init__(self, task: Task, added: str = "") -> None:
        """The fix is the reference's own, with any `added` line at the start of the faulty function."""
        self.task, files = task, task.served
        fault = FaultDiff(files, task.reference)
        scope = fault.changes[0].scope
        self.answer = answer_to(task, fault)
        # A written bug may begin in a function that the reference lacks.
        in_both = (
            scope.is_function and scope.name in symbols_of(task.reference.files[self.answer["filename"]]).definitions
        )
        self.function = scope.name if in_both else ""
        if added:
            fixed = _with_line(task.reference, self.answer["filename"], self.function, added)
            self.answer["edits"] = [edit.model_dump() for edit in edits_between(files, fixed)]
        code = [path for path in files.files if path.endswith(".py") and files.text(path).strip()]
        paths = [self.answer["filename"], *sorted(code, key=lambda path: not files.layout.is_source(path))]
        self.reads = [(path, files.text(path).strip().splitlines()[0]) for path in list(dict.fromkeys(paths))[:3]]
        """Each file with its first line."""
        self.query = f"def {self.function.rpartition('.')[2]}" if self.function else "def "
        self.counts = " passed"
        """What the tests must end with."""

    async def play(self, env: BugsBuddyEnv, times: Times) -> None:
        async def use(label: str, tool: str, expected: str, **args: Any) -> Any:
            with times.of(label):
                seen = (await env.step({"tool": tool, "args": args})).observation
            assert expected in seen.tool_output, f"{self.task.summary.id}: {tool} gave {seen.tool_output}"
            return seen

        with times.of("reset"):
            await env.reset(task_id=self.task.summary.id)
        await use("tests", "run_tests", self.counts)
        for path, line in self.reads:
            await use("read", "read_file", line, filename=path)
        await use("search", "search_code", f"{self.query}(" if self.function else self.query, query=self.query)
        assert (await use("grading", "submit_root_cause", "", **self.answer)).grader_score == 1

    async def investigate(self, env: BugsBuddyEnv, times: Times) -> None:
        await env.reset(task_id=self.task.summary.id)
        with times.of("investigate"):
            args = {"function_name": self.function, "filename": self.answer["filename"]}
            seen = (await env.step({"tool": "investigate", "args": args})).observation
        assert seen.tool_success and f" in {self.function} " in seen.tool_output, seen.tool_output
