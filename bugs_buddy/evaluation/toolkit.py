"""Wraps an episode's tools for the policies that have no model."""

from __future__ import annotations

import json
import random
import re
from collections.abc import Iterable
from typing import Any

from bugs_buddy.core.layout import Layout
from bugs_buddy.evaluation import programs
from bugs_buddy.evaluation.clues import numbered_lines
from bugs_buddy.evaluation.play import Play
from bugs_buddy.proof.example import Example

_LAYOUT = Layout()
_NEXT_PAGE = re.compile(r"\[Output cut\. Go on with start_line=(\d+)")
_TEST_FILE = re.compile(r"(^|/)(test_?[^/]*|[^/]*_tests?)\.py$")


class Toolkit:
    def __init__(self, play: Play) -> None:
        self._play = play
        self.report, files = play.observation.bug_report, play.observation.available_files
        self.example = Example.of(self.report.description)
        self.library = [*filter(_LAYOUT.is_library, files)] or [*filter(_LAYOUT.is_source, files)] or files
        self.test_files = [path for path in files if _LAYOUT.is_test(path) and _TEST_FILE.search(path)]
        self.rng = random.Random(self.report.title + self.report.description + " " * play.rollout)

    def can_spend(self, steps: int) -> bool:
        return self._play.observation.steps_remaining > steps  # One is kept for submitting.

    async def use(self, tool: str, **args: Any) -> str:
        """Returns the tool's output, or nothing once only the step for submitting is left."""
        return (await self._play.act({"tool": tool, "args": args})).tool_output if self.can_spend(1) else ""

    async def read(self, paths: Iterable[str]) -> dict[str, str]:
        """Reads as much of each file as the steps allow."""
        texts = {}
        for path in paths:
            lines, start = dict[int, str](), 1
            while start and self.can_spend(1):
                page = await self.use("read_file", filename=path, start_line=start)
                lines |= numbered_lines(page)
                start = int(more[1]) if (more := _NEXT_PAGE.search(page)) else 0
            texts[path] = "".join(f"{line}\n" for line in lines.values())
        return texts

    async def run(self, function: str, **arguments: Any) -> Any:
        """Calls a function of `programs.inside` through `run_python`. Returns None if it did not finish."""
        return programs.result_in(await self.use("run_python", code=programs.program(function, arguments)))

    async def fetch(self, paths: list[str], most_steps: int) -> dict[str, str]:
        """Reads files through `run_python`. The text is compressed, so it takes a third of the steps of `read`."""
        text, texts = "", {}
        for _ in range(most_steps):
            page = await self.run("sources", paths=paths, start=len(text))
            text += page["text"] if page else ""
            if not page or page["is_last"]:
                break
        for line in text.split("\n")[:-1]:
            texts.update(json.loads(line))
        return texts

    async def submit(self, path: str, line: int, **more: Any) -> None:
        """Ends the episode. The report's example is the witness, unless another is given."""
        args = {"filename": path, "line": line, "witness": self.example and self.example.witness, **more}
        await self._play.act({"tool": "submit_root_cause", "args": {key: each for key, each in args.items() if each}})
