"""Supplies a bug that an author wrote: it reads their diff, their report and their witness."""

from __future__ import annotations

import re
import textwrap
from pathlib import Path

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.patching import apply_diff
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.tools.base import MAX_SNIPPET_CHARS
from bugs_buddy.languages.python.statements import compile_error
from bugs_buddy.packs.format import Report
from bugs_buddy.packs.task import reference_for

MAX_INPUT_BYTES = 200_000
_FENCED_TRACEBACK = re.compile(r"^```[\w-]*\n(Traceback \(most recent call last\):\n.*?)\n```$\n*", re.M | re.S)
_HOW_TO_DIFF = "Make it with `git diff` or `diff -u`, from the healthy code to the buggy."


def read_text(file: Path, role: str) -> str:
    try:
        if file.stat().st_size > MAX_INPUT_BYTES:
            raise BadInputError(f"The {role} {file} is over the limit of {MAX_INPUT_BYTES:,} bytes. Shorten it.")
        text = file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInputError(f"The {role} {file} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise BadInputError(f"The {role} {file} is not UTF-8 text. Save it as UTF-8.")
    if not text.strip():
        raise BadInputError(f"The {role} {file} is empty.")
    return text


def parse_report(text: str) -> Report:
    title, _, body = "\n".join(line.rstrip() for line in text.strip().split("\n")).partition("\n")
    body = re.sub(r"\A(={3,}|-{3,})$", "", body, flags=re.M)
    trace = _FENCED_TRACEBACK.search(body)
    return Report(
        title=re.sub(r"^#+\s*|\s+#+$", "", title),
        description=_FENCED_TRACEBACK.sub("", body, count=1).strip(),
        stack_trace=trace[1] if trace else None,
    )


def parse_witness(text: str) -> str:
    code = textwrap.dedent(text).strip() + "\n"
    if error := compile_error(Workspace.of_texts({"witness": code}), "witness"):
        raise BadInputError(f"The witness is not valid Python: {error}.")
    if len(code) > MAX_SNIPPET_CHARS:
        raise BadInputError(f"The witness is over the limit of {MAX_SNIPPET_CHARS:,} characters. Shorten it.")
    return code


def apply_bug(healthy: Workspace, diff: str) -> Workspace:
    return apply_diff(healthy, diff, "bug", _HOW_TO_DIFF)


def fault_in(healthy: Workspace, diff: str) -> FaultDiff:
    return fault_between(healthy, apply_bug(healthy, diff))


def fault_between(healthy: Workspace, served: Workspace) -> FaultDiff:
    """Refuses a change that does not compile, or that changes no statement."""
    fault = FaultDiff(served, reference_for(served, healthy))
    for path in fault.paths:
        if error := compile_error(healthy, path) or compile_error(served, path):
            raise BadInputError(f"The code must compile, with the bug and without it: {error}.")
    if not fault.changes:
        raise BadInputError("The bug changes no statement in the project's source. Tests and comments don't count.")
    return fault
