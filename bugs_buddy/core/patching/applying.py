"""Applies a diff to a workspace. A bug's diff may only change files, and a fix's may also add and delete them."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from bugs_buddy.core.errors import BadInputError, did_you_mean, first_few, quoted, shortened
from bugs_buddy.core.new_files import MAX_CHANGED_BYTES, MAX_CHANGED_FILES, check_new_paths
from bugs_buddy.core.patching.hunks import HunkError, apply_hunks
from bugs_buddy.core.patching.names import Names, path_ending
from bugs_buddy.core.patching.parsing import FileDiff, Hunk, Line, parse_diff
from bugs_buddy.core.project_folder import is_clutter
from bugs_buddy.core.workspace import File, Workspace

MAX_PATCH_CHARS, MAX_HUNKS, _MOST_LINES = 500_000, 1000, 500_000
_CURE = "Write it as `git diff` does, against the files as you last saw them."
_LEAVE_OUT = "Leave out what the fix does not need."


class Patched(NamedTuple):
    workspace: Workspace
    notes: list[str]
    """What the patch names, but could not be applied."""


def apply_diff(workspace: Workspace, diff: str, role: str, cure: str) -> Workspace:
    """Changes only files that are there. `role` is what the diff is called in an error, and `cure` how to mend it."""
    files = [file for file in parse_diff(diff, role, cure) if file.hunks]
    if not files:
        raise BadInputError(f"The {role} holds no change in the form of a unified diff. {cure}")
    for file in files:
        if file.action in ("add", "delete"):
            raise BadInputError(
                f"The {role} adds or deletes {shortened(file.new_name)}. It can only change files that the project has."
            )
        if not (path := path_ending(file, workspace.files)):
            raise _missing(workspace, file.new_name, role)
        workspace = workspace.with_files({path: changed_file(workspace.files[path], path, file.hunks, role, cure)})
    return workspace


def changed_file(file: File, path: str, hunks: list[Hunk], role: str, cure: str) -> File:
    """Applies a bug's hunks to a file. It adds no stray white space, which would mark the faulty line."""
    tidy = [
        replace(hunk, lines=[Line(mark, text.rstrip()) for mark, text in hunk.lines], unended=set()) for hunk in hunks
    ]
    return _with_hunks(file, path, tidy, role, cure, take_nearest=True)


def apply_patch(workspace: Workspace, patch: str) -> Patched:
    """Applies a fix, all of it or none. Raises BadInputError if it does not fit, or could mean two things."""
    if len(patch) > MAX_PATCH_CHARS:
        raise BadInputError(f"The patch is over the limit of {MAX_PATCH_CHARS:,} characters. {_LEAVE_OUT}")
    files = parse_diff(patch, "patch", _CURE)
    if sum(len(file.hunks) for file in files) > MAX_HUNKS:
        raise BadInputError(f"The patch is over the limit of {MAX_HUNKS:,} hunks. {_LEAVE_OUT}")
    patcher = _Patcher(workspace, Names(workspace, files))
    for file in files:
        patcher.apply(file)
    patched = workspace.with_files({path: patcher.files.get(path) for path in patcher.touched})
    check_new_paths(workspace, patched)
    notes = []
    if patcher.left_out:
        names = first_few([shortened(name) for name in patcher.left_out])
        notes.append(f"Left out of the patch, which gives no text for them: {names}.")
    return Patched(patched, notes)


class _Patcher:
    """Applies the parts of one patch in order."""

    def __init__(self, workspace: Workspace, names: Names) -> None:
        self._workspace, self._names = workspace, names
        self.files = dict(workspace.files.items())
        self.touched: set[str] = set()
        self.left_out: list[str] = []
        self._commit = self._parts = self._bytes = self._lines = 0
        self._before_commit: dict[str, File | None] = {}

    def apply(self, part: FileDiff) -> None:
        if part.commit != self._commit:
            self._commit, self._before_commit = part.commit, {}
        has_no_text = part.kind in ("only named", "submodule") or (
            part.kind == "binary" and part.action in ("add", "change")
        )
        if has_no_text:
            return self._leave_out(part)
        path = self._names.target(part) if part.action == "add" else self._names.source(part, self.files)
        if path not in self.files and is_clutter(path):
            return None
        if part.kind == "link":
            raise BadInputError(f"The patch makes {quoted(path)} a symbolic link. Make it a file, or leave it out.")
        if part.action == "add" or (path not in self.files and _starts_from_nothing(part)):
            return self._add(path, part)
        # Git compares a copy with its source as that was before the commit, whatever else the commit does to it.
        file = (self._before_commit.get(path) if part.action == "copy" else None) or self.files.get(path)
        if file is None:
            if part.kind == "binary":
                return self._leave_out(part)
            raise _missing(self._workspace, path, "patch")
        if part.action == "delete":
            if file.text is not None:
                self._changed(file, path, part)  # Lines that are not the file's suggest that another was meant.
            return self._write(path, None)
        changed = self._changed(file, path, part)
        if part.action == "change":
            return self._write(path, changed)
        if part.action == "rename":
            self._write(path, None)
        return self._write(self._free(self._names.target(part)), changed)

    def _add(self, path: str, part: FileDiff) -> None:
        if any(line.mark == "-" or (line.mark != "+" and line.text) for hunk in part.hunks for line in hunk.lines):
            raise BadInputError(f"The patch adds {quoted(path)}, so each of that file's lines must begin with `+`.")
        lines = [Line("+", line.text) for hunk in part.hunks for line in hunk.lines]
        whole = Hunk(0, lines=lines, unended=part.hunks[-1].unended if part.hunks else set())
        self._write(self._free(path), File(apply_hunks("", [whole]).encode()))

    def _changed(self, file: File, path: str, part: FileDiff) -> File:
        self._bytes += len(file.data)
        self._lines += file.data.count(b"\n")
        if self._bytes > MAX_CHANGED_BYTES or self._lines > _MOST_LINES:
            raise BadInputError(
                f"The files that the patch changes are over the limit of {MAX_CHANGED_BYTES >> 20} MB or "
                f"{_MOST_LINES:,} lines. {_LEAVE_OUT}"
            )
        return _with_hunks(file, path, part.hunks, "patch", "", take_nearest=False) if part.hunks else file

    def _free(self, path: str) -> str:
        if path in self.files:
            raise BadInputError(
                f"The patch makes {quoted(path)}, which already exists. Give a diff against it, or another name."
            )
        return path

    def _write(self, path: str, file: File | None) -> None:
        if file is self.files.get(path):
            return
        self._parts += 1
        if self._parts > MAX_CHANGED_FILES:
            raise BadInputError(f"The patch is over the limit of {MAX_CHANGED_FILES} files. {_LEAVE_OUT}")
        self._before_commit.setdefault(path, self.files.pop(path, None))
        self.touched.add(path)
        if file:
            self.files[path] = file

    def _leave_out(self, part: FileDiff) -> None:
        if part.kind == "binary" and (path := path_ending(part, self.files)) and path.endswith(".py"):
            raise BadInputError(f"The patch changes {path} as a binary file. Save that as UTF-8, and make it again.")
        if not is_clutter(part.new_name):
            self.left_out.append(part.new_name)


def _starts_from_nothing(part: FileDiff) -> bool:
    """Models name a new file on both sides, and leave its `@@ -0,0` to say that it is new."""
    return part.action == "change" and [(hunk.start, hunk.old) for hunk in part.hunks] == [(0, [])]


def _with_hunks(file: File, path: str, hunks: list[Hunk], role: str, cure: str, *, take_nearest: bool) -> File:
    try:
        return file.rewritten(apply_hunks(Workspace({path: file}).text(path), hunks, take_nearest=take_nearest))
    except HunkError as error:
        message = f"The {role} does not apply to {path}: {error} {cure}".rstrip()
        raise BadInputError(f"{message} The file has:\n{error.excerpt}" if error.excerpt else message) from None


def _missing(workspace: Workspace, name: str, role: str) -> BadInputError:
    hint = did_you_mean(name, workspace.files, "Give paths from the project's top folder.")
    return BadInputError(f"The {role} changes {quoted(name)}, which is not in the project. {hint}")
