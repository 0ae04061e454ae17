"""Reads the project as it was at a git revision."""

from __future__ import annotations

import io
import re
from pathlib import Path

from bugs_buddy.core.errors import BadInputError, quoted, shortened
from bugs_buddy.core.git import GitError, GitMissingError, run_git
from bugs_buddy.core.layout import is_code
from bugs_buddy.core.workspace import File, Workspace


def workspace_at(root: Path, revision: str, now: Workspace) -> Workspace:
    """Reads the commit where this branch left `revision`, so that others' later work doesn't count. It blocks."""
    base = _merge_base(root, revision)
    if base is None:
        return Workspace({}, now.layout)
    changed = _list_paths(root, "diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", "--relative", base, "--")
    untracked = _list_paths(root, "ls-files", "-z", "--others", "--exclude-standard")
    files = {path: file for path, file in now.files.items() if path not in changed and path not in untracked}
    wanted = [path for path in changed if (path in now.files or is_code(path)) and path.isprintable()]
    asked = "".join(f"{base}:./{path}\n" for path in wanted).encode()
    answers = io.BytesIO(_output(root, "cat-file", "--batch", given=asked))
    for path in wanted:
        if header := re.fullmatch(rb"\w+ (\w+) (\d+)\n", answers.readline()):  # Otherwise it is new.
            data = answers.read(int(header[2]) + 1)[:-1]
            files |= {path: File(data)} if header[1] == b"blob" else {}
    return Workspace(files, now.layout)


def _merge_base(root: Path, revision: str) -> str | None:
    """Returns None before the first commit."""
    try:
        run_git(root, "rev-parse", "--git-dir")
    except GitMissingError:
        raise BadInputError("--diff needs git. Install it, as `apt install git` or `brew install git` does.") from None
    except GitError as error:
        raise BadInputError(f"--diff needs a git repository, and git says of {root}: {_git_message(error)}") from None
    name = re.sub(r"\.\.\.?(HEAD)?$", "", revision)
    commit = _commit(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    if not commit and name == "HEAD":
        return None
    if not commit:
        raise BadInputError(
            f"Git knows no revision {quoted(revision)}. Give one branch, tag or commit, such as HEAD or origin/main. "
            "In a shallow clone, fetch it first."
        )
    return _commit(root, "merge-base", commit, "HEAD") or commit


def _commit(root: Path, *arguments: str) -> str | None:
    try:
        return run_git(root, *arguments).decode().strip()
    except GitError:
        return None


def _list_paths(root: Path, *arguments: str) -> set[str]:
    return set(filter(None, _output(root, *arguments).decode(errors="replace").split("\0")))


def _output(root: Path, *arguments: str, given: bytes = b"") -> bytes:
    try:
        return run_git(root, *arguments, given=given)
    except GitError as error:
        raise BadInputError(f"Git could not list the changes: {_git_message(error)}") from None


def _git_message(error: GitError) -> str:
    return shortened(" ".join(error.stderr.split()), 300)
