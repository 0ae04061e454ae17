"""Writes accepted changes into the user's project, which they may have edited meanwhile."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bugs_buddy.buggy.fix.changes import Change, grouped_for_review, is_writable, patch_of
from bugs_buddy.buggy.project.history import state_folder
from bugs_buddy.core.atomic import write_atomically
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.git import GitError, GitMissingError, run_git
from bugs_buddy.core.workspace import File
from bugs_buddy.sandbox.temporary import TemporaryFolder


@dataclass
class Applied:
    written: list[str] = field(default_factory=list)
    unapplied: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _ConflictError(Exception):
    """Says why a file is left alone."""


def apply_changes(root: Path, changes: Sequence[Change]) -> Applied:
    """Writes the changes. This blocks, so that no signal handler of the event loop can run between two files."""
    applied = Applied()
    for together in grouped_for_review(changes):
        try:
            for change, rebased in [(each, _rebased(root, each)) for each in together]:
                _write(root, rebased)
                applied.written.append(change.path)
                if rebased is not change:
                    applied.notes.append(
                        f"{change.path} was edited meanwhile, and the change was merged with that. "
                        "The merged file has not been verified."
                    )
        except (_ConflictError, OSError) as error:
            unapplied = [each for each in together if each.path not in applied.written]
            applied.unapplied += unapplied
            reason = getattr(error, "strerror", None) or error
            applied.notes.append(f"{' and '.join(each.path for each in unapplied)} was left alone: {reason}.")
    if applied.unapplied:
        applied.notes.append(f"What was not applied is saved in {_saved(root, applied.unapplied)}.")
    return applied


def _rebased(root: Path, change: Change) -> Change:
    """Returns the change, merged with any edits that the user has made to the file meanwhile."""
    if not is_writable(root, change.path):
        raise _ConflictError("it now leads outside the project")
    file = root / change.path
    now = file.read_bytes() if file.exists() else None
    if now in (each and each.data for each in (change.before, change.after)):
        return change
    if now is None:
        raise _ConflictError("it was deleted meanwhile")
    if not change.before or not change.after:
        raise _ConflictError("it was edited meanwhile" if change.before else "it exists")
    return replace(change, after=File(_merged(now, change.before.data, change.after.data)))


def _merged(theirs: bytes, base: bytes, ours: bytes) -> bytes:
    with TemporaryFolder() as folder:
        sides = {"theirs": theirs, "base": base, "ours": ours}
        for name, data in sides.items():
            Path(folder, name).write_bytes(data)
        try:
            return run_git(folder, "merge-file", "-p", *sides)
        except GitMissingError:
            raise _ConflictError("it was edited meanwhile, and merging needs git") from None
        except GitError:
            raise _ConflictError("it was edited meanwhile, in the same lines") from None


def _write(root: Path, change: Change) -> None:
    file = root / change.path
    if not change.after:
        return file.unlink(missing_ok=True)
    write_atomically(file, change.after.data)
    if not change.before and change.mode is not None:
        file.chmod(change.mode)
    return None


def _saved(root: Path, changes: Sequence[Change]) -> str:
    try:
        folder = state_folder(root)
    except BadInputError:  # The project can't be written to, which may be why the change was not.
        folder = None
    prefix = time.strftime("fix-%Y%m%d-%H%M%S-")
    with tempfile.NamedTemporaryFile(prefix=prefix, suffix=".patch", dir=folder, delete=False) as file:
        file.write(patch_of(changes).encode())
    return file.name
