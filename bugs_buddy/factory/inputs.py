"""Reads the three files that a task's author writes: the bug, the report and the witness."""

from __future__ import annotations

import re
import textwrap
from pathlib import Path

import unidiff

from bugs_buddy.errors import BadInputError, did_you_mean, shortened
from bugs_buddy.packs.format import Report
from bugs_buddy.source.statements import compile_error
from bugs_buddy.workspace import Workspace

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
    return code


def apply_diff(healthy: Workspace, diff: str) -> Workspace:
    try:
        patches = unidiff.PatchSet(diff if diff.endswith("\n") else diff + "\n")
    except unidiff.UnidiffParseError as error:
        raise BadInputError(f"The bug is not a valid unified diff ({str(error).strip()}). {_HOW_TO_DIFF}") from None
    if not any(patches):
        raise BadInputError(f"The bug holds no change in the form of a unified diff. {_HOW_TO_DIFF}")
    buggy = healthy
    for patch in filter(None, patches):
        if "/dev/null" in (patch.source_file, patch.target_file):
            raise BadInputError(f"The bug adds or deletes {patch.path}. It can only change files that the project has.")
        path = _patched_path(healthy, [patch.target_file, patch.source_file])
        text = buggy.text(path)
        lines, shift = buggy.lines(path), 0
        for hunk in patch:
            old, new = (
                [line.value.rstrip("\n") for line in side] for side in (hunk.source_lines(), hunk.target_lines())
            )
            at = _place(lines, old, hunk.source_start - bool(old) + shift)
            if at is None:
                reverse = " It looks reversed, or already applied." * (_place(lines, new, 0) is not None)
                raise BadInputError(
                    f"The bug does not apply to {path}: near line {hunk.source_start} the file differs from the diff, "
                    f"which expects {shortened(next(iter(old), ''))!r} and what follows.{reverse} {_HOW_TO_DIFF}"
                )
            original, kept = iter(lines[at : at + len(old)]), []
            for line in hunk:  # Editors trim and pad a diff's lines, and stray spaces would mark the faulty one.
                before = next(original) if line.is_context or line.is_removed else None
                kept += [before or ""] if line.is_context else [line.value.rstrip()] if line.is_added else []
            lines[at : at + len(old)] = kept
            shift += len(kept) - len(old)
        buggy = buggy.with_text(path, "\n".join(lines) + "\n" * text.endswith("\n"))
    return buggy


def _patched_path(healthy: Workspace, names: list[str]) -> str:
    """Diffs put anything before the path: `a/`, `healthy/` or a whole absolute one."""
    split = [name.strip().strip('"').replace("\\", "/").split("/") for name in names]
    for skipped in range(max(map(len, split))):
        for parts in split:
            if "/".join(parts[skipped:]) in healthy.files:
                return "/".join(parts[skipped:])
    hint = did_you_mean("/".join(split[0][1:] or split[0]), healthy.files, "Make the diff from the project's folder.")
    raise BadInputError(f"The bug changes {names[0]}, which is not in the project. {hint}")


def _place(lines: list[str], wanted: list[str], expected: int) -> int | None:
    """The nearest place where the lines stand, as `patch` finds it."""
    trimmed, target = ([line.rstrip().removeprefix("\ufeff") for line in each] for each in (lines, wanted))
    places = [at for at in range(len(lines) + 1) if trimmed[at : at + len(target)] == target]
    return min(places, key=lambda at: abs(at - expected), default=None)
