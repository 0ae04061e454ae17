"""Reads a repository's commits, and follows each file through renames to its newest name."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bugs_buddy.buggy.predict.fix_messages import is_fix
from bugs_buddy.core.git import run_git
from bugs_buddy.core.layout import SCRIPT_SUFFIXES

MOST_COMMITS = 20_000
SOURCE_FILES = tuple(f":/*{suffix}" for suffix in (".py", *SCRIPT_SUFFIXES))
PLAIN_LOG = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature", "--no-relative", "--no-notes")
"""These options give the same log whatever the user's settings for git."""


@dataclass(frozen=True, slots=True)
class Commit:
    id: str
    time: int
    is_fix: bool
    """Whether its message reads like that of a bug fix."""
    paths: dict[str, str]
    """Maps each changed source file's name at the time to its newest. Both count from the repository's top."""


@dataclass(frozen=True)
class Log:
    commits: list[Commit]
    """The commits that touch source, newest first, without merges. A file that was only moved has not changed."""
    names: dict[str, str]
    """The newest name of each file that was moved."""


def log_of(folder: Path, revisions: str = "HEAD", *, has_contents: bool = True, is_shallow: bool = False) -> Log:
    """Reads the log of these revisions. Raises GitError if git fails."""
    renames = "--find-renames" if has_contents else "--find-renames=100%"
    first = "--min-parents=1" if is_shallow else "--root"  # Where a history is cut off, every file seems to be added.
    log = run_git(
        folder,
        *("log", *PLAIN_LOG, "--no-merges", "--date-order", first, f"--max-count={MOST_COMMITS}", renames),
        *("--name-status", "-z", "--encoding=UTF-8", "--format=%x00%x00%H %at%n%B", revisions),
        *("--full-history", "--", *SOURCE_FILES),
    )
    commits, names = list[Commit](), dict[str, str]()
    for record in re.split(rb"\0\0(?=[0-9a-f]{40})", log)[1:]:
        text, *fields = record.rstrip(b"\0").split(b"\0")
        heading, _, message = text.decode(errors="replace").partition("\n")
        id, _, time = heading.partition(" ")
        changes = list(_changes(fields))
        paths = {new: names.get(new, new) for _, new, is_edited in changes if is_edited}
        names |= {old: names.get(new, new) for old, new, _ in changes if old != new}
        commits.append(Commit(id, int(time or 0), is_fix(message), paths))
    return Log(commits, names)


def _changes(fields: list[bytes]) -> Iterator[tuple[str, str, bool]]:
    """A file's name before and after, and whether its content changed."""
    words = map(os.fsdecode, fields)
    for status in map(str.strip, words):
        old = next(words, "")
        new = next(words, "") if status.startswith("R") else old
        if status != "D":
            yield old, new, status != "R100"
