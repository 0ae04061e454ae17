"""Reads from git how often each file and function was changed and fixed. Ages count from the newest commit."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from bugs_buddy.buggy.predict.commits import MOST_COMMITS, PLAIN_LOG, SOURCE_FILES, Commit, log_of
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.git import GitError, run_git
from bugs_buddy.core.layout import SCRIPT_SUFFIXES
from bugs_buddy.sandbox.temporary import TemporaryFolder

YEAR = 365.25 * 86400
_NEWEST = 5  # A commit may be written long before it lands, and an old one may bear a wrong date.
_WITHOUT = "Files are ranked by their code alone."
_MOST_FIXES_READ, _MOST_FILES_IN_A_FIX = 300, 10
# After a hunk's @@, git puts the nearest line above that matches. Unlike git's own patterns, these keep its indent.
_PYTHON_HEADING = r"^([ \t]*(class|(async +)?def) .*)$"
_SCRIPT_HEADING = (
    r"!^[ \t]*(if|for|while|switch|catch|return|else)[ (]"
    "\n"
    r"^([ \t]*(((export|default|async|static|public|private|protected|function\*?) +)*[[:alnum:]_$#]+ *[<(].*\{"
    r"|((export|default|async) +)*function[ *].*|(export +)?const [^=]+= *(async *)?(function|\(|<).*))$"
)
_NAME_IN_HEADING = re.compile(r"\b(?:def|function\*?|const) +([\w$]+)|^\s*(?!class )(?:\w+ +)*([\w$#]+) *[<(]")


@dataclass(frozen=True, slots=True)
class FileChange:
    years_ago: float
    is_fix: bool
    files: int
    """How many source files its commit changed. A sweep over many says little about each."""


@dataclass(frozen=True, slots=True)
class FunctionFix:
    change: FileChange
    added: set[str]
    """The lines that it added, stripped. They tell apart methods that have the same name."""


@dataclass
class GitHistory:
    changes: dict[str, list[FileChange]] = field(default_factory=dict)
    """By path in the project, newest first. Without a history there are none."""
    function_fixes: dict[tuple[str, str], list[FunctionFix]] = field(default_factory=dict)
    """By path, and the last part of the function's name."""
    notes: list[str] = field(default_factory=list)


def read_history(root: Path, paths: Sequence[str], *, by_function: bool) -> GitHistory:
    """Reads the history of these files, and blocks. If there is none, the result's notes say why."""
    try:
        asked = run_git(root, "rev-parse", "--is-shallow-repository", "--show-prefix")
        is_shallow, prefix = asked.startswith(b"true"), asked.decode(errors="replace").split("\n")[1]
        has_contents = b".promisor=true" not in run_git(root, "config", "--list")  # Else git would download them.
        commits = log_of(root, has_contents=has_contents, is_shallow=is_shallow).commits
    except (GitError, BadInputError) as error:
        is_plain = re.search("not a git repo|bad revision|does not have any commits", str(error))
        cause = "There is no git history" if is_plain else f"The git history cannot be read ({error})"
        return GitHistory(notes=[f"{cause}. {_WITHOUT}"])
    now = max((each.time for each in commits[:_NEWEST]), default=0)
    wanted = {prefix + path: path for path in paths}
    changes = {each.id: FileChange(max(now - each.time, 0) / YEAR, each.is_fix, len(each.paths)) for each in commits}
    by_path = defaultdict[str, list[FileChange]](list)
    for commit in commits:
        for path in commit.paths.values():
            if path in wanted:
                by_path[wanted[path]].append(changes[commit.id])
    history = GitHistory(notes=_notes(len(commits), is_shallow=is_shallow, has_contents=has_contents))
    if not any(len(each) > 1 for each in by_path.values()):
        history.notes.append(f"No file has changed in the git history since it was added. {_WITHOUT}")
        return history
    history.changes = {path: by_path[path] for path in paths}
    if by_function and has_contents:
        fixes = [each for each in commits if each.is_fix and len(each.paths) <= _MOST_FILES_IN_A_FIX]
        fixes = [each for each in fixes if not wanted.keys().isdisjoint(each.paths.values())]
        for (id, path, name), added in _functions_changed(root, fixes[:_MOST_FIXES_READ]).items():
            if path in wanted:
                history.function_fixes.setdefault((wanted[path], name), []).append(FunctionFix(changes[id], added))
    return history


def _notes(commits: int, *, is_shallow: bool, has_contents: bool) -> list[str]:
    notes = {
        "This is a shallow clone, so older history was left out. `git fetch --unshallow` gets it.": is_shallow,
        f"Only the newest {MOST_COMMITS:,} commits were read.": commits >= MOST_COMMITS,
        "This is a partial clone, so fixes were not traced to functions, nor a file that was moved and edited at "
        "once to its old name.": not has_contents,
    }
    return [note for note, holds in notes.items() if holds]


def _functions_changed(root: Path, commits: list[Commit]) -> dict[tuple[str, str, str], set[str]]:
    """Returns the lines added to each changed function, by the commit's id, the file's newest name and the function."""
    by_id, found = {each.id: each for each in commits}, dict[tuple[str, str, str], set[str]]()
    commit, path, heading = None, None, ""
    for line in _patches(root, list(by_id)).decode(errors="replace").split("\n"):
        if line in by_id:
            commit = by_id[line]
        elif commit and line.startswith("+++ "):
            path = commit.paths.get(line[4:].rstrip("\t"))
        elif line.startswith("@@"):
            heading = line.partition(" @@ ")[2]
        elif commit and path and heading and line.startswith(("+", "-")) and (code := line[1:].strip()):
            # What is not indented under the heading comes after that function, such as a new one or a constant.
            if _indent(line[1:]) <= _indent(heading) or not (name := _NAME_IN_HEADING.search(heading)):
                heading = ""
                continue
            added = found.setdefault((commit.id, path, name[1] or name[2]), set())
            if line.startswith("+"):
                added.add(code)
    return found


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _patches(root: Path, ids: list[str]) -> bytes:
    with TemporaryFolder() as folder, suppress(GitError):
        drivers = {".py": "python", **dict.fromkeys(SCRIPT_SUFFIXES, "script")}
        (attributes := Path(folder, "attributes")).write_text("".join(f"*{a} diff={b}\n" for a, b in drivers.items()))
        settings = (
            f"core.attributesFile={attributes}",
            "core.quotePath=false",
            f"diff.python.xfuncname={_PYTHON_HEADING}",
            f"diff.script.xfuncname={_SCRIPT_HEADING}",
        )
        options = "--no-walk=unsorted", "--format=%H", "--unified=0", "--no-prefix", "--diff-filter=M"
        prefixed = (word for each in settings for word in ("-c", each))
        return run_git(root, *prefixed, "log", *PLAIN_LOG, *options, *ids, "--", *SOURCE_FILES) if ids else b""
    return b""
