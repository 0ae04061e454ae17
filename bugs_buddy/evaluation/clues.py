"""What a policy with no model can read in the report and in the tools' text."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any, Self

from bugs_buddy.models import BugReport

_CALLED = re.compile(r"(?<!\w)([^\W\d]\w*)\(")
_FRAME = re.compile(r'([^\s"]+\.py)(?::|", line )(\d+)[:,] in (\w+)')
_ASSERTION = re.compile(r"^    (assert .*)\nE ", re.M)
_HEADING = re.compile(r"^([\w.]+) in (.+)$", re.M)
_NUMBERED = re.compile(r"^ *(\d+) \| ?(.*)$", re.M)
_CALLEE = re.compile(r"^  ([\w.]+) \((.+):\d+\)", re.M)
_LABELS = "Setup|Input|Expected|Observed"
_LABELLED = re.compile(rf"^({_LABELS}): (.*?)(?=\n(?:{_LABELS}): |\nSuspects:|\Z)", re.M | re.S)
_PATCH = re.compile(r"^Approved patch: (\[.*\])$", re.M)
_OPERATOR = re.compile(r" (?:[-+*/%<>]|//|[-+*/<>=!]=|and|or) ")
_WORD = re.compile(r"[A-Za-z][a-z]{3,}")
_STEM = 5  # So that "counted" meets "counting".


@dataclass(frozen=True)
class Function:
    name: str
    path: str
    lines: dict[int, str]
    callees: list[tuple[str, str]]
    """Each one's name and file."""

    @classmethod
    def read(cls, inspected: str) -> Self | None:
        text = inspected.partition("\n\n")[0]
        heading, lines = _HEADING.match(text), {int(number): line for number, line in _NUMBERED.findall(text)}
        callees = _CALLEE.findall(text.partition("\nCallees:")[2])
        return cls(heading[1], heading[2], lines, callees) if heading and lines else None

    @property
    def has_examples(self) -> bool:
        return any(line.lstrip().startswith(">>>") for line in self.lines.values())

    @property
    def computing_lines(self) -> list[int]:
        """Those that calculate or compare, outside docstrings and comments."""
        found, in_docstring = [], False
        for number, text in self.lines.items():
            quotes = text.count('"""') + text.count("'''")
            if not in_docstring and not quotes and _OPERATOR.search(text.partition("# ")[0]):
                found.append(number)
            in_docstring ^= quotes % 2 == 1
        return found


@dataclass(frozen=True)
class Proof:
    setup: list[str]
    call: str
    expected: str
    observed: str
    edits: list[dict[str, Any]]
    """The best approved patch, if there is one."""

    @classmethod
    def read(cls, investigated: str) -> Self | None:
        pairs = _LABELLED.findall(investigated)
        parts = dict(pairs)
        if not investigated.startswith("Proved") or not {"Input", "Expected", "Observed"} <= set(parts):
            return None
        setup = [text for label, text in pairs if label == "Setup"]
        patch = _PATCH.search(investigated)
        return cls(setup, parts["Input"], parts["Expected"], parts["Observed"], json.loads(patch[1]) if patch else [])

    @property
    def crash(self) -> str | None:
        """The class of the exception, if a generated input raised one."""
        return self.expected.removeprefix("does not raise ") if self.expected.startswith("does not raise ") else None


class Evidence:
    """The report, and the tests that fail."""

    def __init__(self, report: BugReport, test_output: str) -> None:
        failures = test_output.partition("FAILURES")[2]
        self.text = f"{failures}\n{report.title}\n{report.description}\n{report.stack_trace or ''}"
        self.assertions: list[str] = _ASSERTION.findall(failures)
        self._frames = [(path, int(line), name) for path, line, name in reversed(_FRAME.findall(self.text))]
        self._stems = _stems(self.text)

    @property
    def names(self) -> list[str]:
        """What may be functions: the innermost frames first, and then whatever is called."""
        names = [*(name for _, _, name in self._frames), *_CALLED.findall(self.text)]
        return [name for name in dict.fromkeys(names) if not name.startswith("test_")]

    def crash_line(self, function: Function) -> int | None:
        """Where a traceback passes through it."""
        in_file = (line for path, line, _ in self._frames if f"/{path}".endswith(f"/{function.path}"))
        return next((line for line in in_file if line in function.lines), None)

    def likeness(self, text: str) -> float:
        """The share of the text's words that the evidence uses too."""
        stems = _stems(text)
        return len(stems & self._stems) / max(len(stems), 1)


def _stems(text: str) -> set[str]:
    return {word.lower().removesuffix("s")[:_STEM] for word in _WORD.findall(text)}
