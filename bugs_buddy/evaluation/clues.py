"""Parses the bug report and the tools' output, for the policies that have no model."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any, Self

from bugs_buddy.core.models import BugReport
from bugs_buddy.proof.example import Example
from bugs_buddy.proof.wording import stems_of, word_overlap

_CALLED = re.compile(r"(?<!\w)([^\W\d]\w*)\(")
_USED = re.compile(rf"{_CALLED.pattern}|(?<=\w|\))\.([a-z_]\w*)(?![\w(.]| import)")
_FRAME = re.compile(r'([^\s"]+\.py)(?::|", line )(\d+)[:,] in (\w+)')
_ASSERTION = re.compile(r"^    (assert .*)\nE ", re.M)
_HEADING = re.compile(r"^([\w.]+) in (.+)$", re.M)
_NUMBERED = re.compile(r"^ *(\d+) \| ?(.*)$", re.M)
_CALLEE = re.compile(r"^  ([\w.]+) \((.+):\d+\)", re.M)
_LABELS = "Setup|Input|Expected|Observed"
_LABELLED = re.compile(rf"^({_LABELS}): (.*?)(?=\n(?:{_LABELS}): |\nSuspects:|\nFailing tests that|\Z)", re.M | re.S)
_PATCH = re.compile(r"^Approved patch: (\[.*\])$", re.M)
_TESTED_PLACE = re.compile(r"^Failing tests that run it: .*\n  (.+?):(\d+): ", re.M)
_TESTED_PATCH = re.compile(r"^Patch that only the tests vouch for: (\[.*\])$", re.M)
_PATCH_THAT_FIXES_TESTS = re.compile(r"^Approved patch: (\[.*\])\n.* of them newly", re.M)
_OPERATOR = re.compile(r" (?:[-+*/%<>]|//|[-+*/<>=!]=|and|or) ")
_ERROR_PRONE = re.compile(rf"{_OPERATOR.pattern}|\b(?:\d+|not|if|while|min|max)\b|\w[(\[]")
_FAILED = re.compile(r"^(?:FAILED|ERROR) (.+?)(?: - .*)?$", re.M)


def numbered_lines(text: str) -> dict[int, str]:
    return {int(number): line for number, line in _NUMBERED.findall(text)}


def failing_tests(test_output: str) -> list[str]:
    return _FAILED.findall(test_output)


def count_error_prone_tokens(code: str) -> int:
    """Counts a line's operators, numbers and calls."""
    return (
        0 if code.lstrip().startswith(("raise", "def ", "@")) else len(_ERROR_PRONE.findall(code.partition("  # ")[0]))
    )


@dataclass(frozen=True)
class InspectedFunction:
    """The output of `inspect_function`."""

    name: str
    path: str
    lines: dict[int, str]
    callees: list[tuple[str, str]]
    """Each callee's name and file."""

    @classmethod
    def read(cls, inspected: str) -> Self | None:
        text = inspected.partition("\n\n")[0]
        heading, lines = _HEADING.match(text), numbered_lines(text)
        callees = _CALLEE.findall(text.partition("\nCallees:")[2])
        return cls(heading[1], heading[2], lines, callees) if heading and lines else None

    @property
    def has_examples(self) -> bool:
        return any(line.lstrip().startswith(">>>") for line in self.lines.values())

    def guard_of(self, line: int) -> int:
        """Gives the line of the `if` just above a `raise`, and any other line as it is."""
        is_guarded = self.lines.get(line - 1, "").lstrip().startswith(("if ", "elif "))
        return line - 1 if is_guarded and self.lines.get(line, "").lstrip().startswith("raise") else line

    @property
    def computing_lines(self) -> list[int]:
        """The lines that calculate or compare, outside docstrings and comments."""
        found, in_docstring = [], False
        for number, text in self.lines.items():
            quotes = text.count('"""') + text.count("'''")
            if not in_docstring and not quotes and _OPERATOR.search(text.partition("# ")[0]):
                found.append(number)
            in_docstring ^= quotes % 2 == 1
        return found


@dataclass(frozen=True)
class Proof:
    """The output of `investigate`, when it proves a bug."""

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


def submission_by_tests(investigated: str) -> dict[str, Any] | None:
    """Reads where the failing tests point, and any patch that fixes them, as the arguments of a submission."""
    place, patch = (
        _TESTED_PLACE.search(investigated),
        _PATCH_THAT_FIXES_TESTS.search(investigated) or _TESTED_PATCH.search(investigated),
    )
    if place and patch:
        return submission_of(json.loads(patch[1]))
    return {"filename": place[1], "line": int(place[2])} if place else None


def submission_of(edits: list[dict[str, Any]]) -> dict[str, Any]:
    """Blames the place of the first edit."""
    return {"edits": edits, "filename": edits[0]["filename"], "line": edits[0]["line"]}


class Evidence:
    """The report, and the tests that fail."""

    def __init__(self, report: BugReport, test_output: str) -> None:
        failures = test_output.partition("FAILURES")[2]
        self.text = f"{failures}\n{report.title}\n{report.description}\n{report.stack_trace or ''}"
        self.has_failing_tests = bool(failing_tests(test_output))
        self.assertions: list[str] = _ASSERTION.findall(failures)
        self.frames = [(path, int(line), name) for path, line, name in reversed(_FRAME.findall(self.text))]
        self._stems = stems_of(self.text)
        self.example = Example.of(report.description)

    @property
    def names(self) -> list[str]:
        """Likely function names: the innermost frames, then the example's calls from its end, then other calls."""
        used = _USED.findall(self.example.code)[::-1] if self.example else []
        names = [*(name for _, _, name in self.frames), *map("".join, used), *_CALLED.findall(self.text)]
        return [name for name in dict.fromkeys(names) if not name.startswith("test_") and name != "print"]

    def crash_line(self, function: InspectedFunction) -> int | None:
        """Finds the line at which a traceback passes through the function."""
        in_file = (line for path, line, _ in self.frames if f"/{path}".endswith(f"/{function.path}"))
        return next((line for line in in_file if line in function.lines), None)

    def likeness(self, text: str) -> float:
        """Gives the share of the text's words that the evidence uses too."""
        return word_overlap(text, self._stems)
